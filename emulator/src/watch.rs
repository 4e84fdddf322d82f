//! The more expensive checks on global memory, which a launch can ask for: races, and reads of scratch that nothing wrote.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::fault::FaultKind;
use crate::memory::Access;
use crate::race::{Clock, History, Moment};

/// Histories are made as they are needed, for this many bytes each.
const PAGE_BYTES: u64 = 256;

/// Which bytes of a call's scratch have been written, by any of its steps so far.
#[derive(Clone, Debug)]
pub struct Scratch {
    start: u64,
    written: Rc<RefCell<Vec<bool>>>,
}

impl Scratch {
    /// Scratch that nothing has written.
    pub fn new(start: u64, bytes: usize) -> Self {
        Self { start, written: Rc::new(RefCell::new(vec![false; bytes])) }
    }

    /// Notes a write, which may lie elsewhere.
    pub fn write(&self, address: u64, bytes: usize) {
        if let Some(written) = self.written.borrow_mut().get_mut(self.range(address, bytes)) {
            written.fill(true);
        }
    }

    fn is_unwritten(&self, address: u64, bytes: usize) -> bool {
        self.written.borrow().get(self.range(address, bytes)).is_some_and(|written| written.contains(&false))
    }

    fn range(&self, address: u64, bytes: usize) -> std::ops::Range<usize> {
        let offset = address.wrapping_sub(self.start) as usize;
        offset..offset.saturating_add(bytes)
    }
}

/// What the blocks of one launch have done to global memory.
pub(crate) struct Watch {
    pub clock: Clock,
    scratch: Scratch,
    pages: BTreeMap<u64, History>,
}

impl Watch {
    pub fn new(blocks: u32, scratch: Scratch) -> Self {
        Self { clock: Clock::new(blocks), scratch, pages: BTreeMap::new() }
    }

    pub fn check_written(&self, address: u64, bytes: usize, access: Access) -> Result<(), FaultKind> {
        // Atomic loads are exempt, since a look-back loads statuses from before the first and ignores them.
        if matches!(access, Access::Load | Access::Atomic) && self.scratch.is_unwritten(address, bytes) {
            return Err(FaultKind::ScratchUnwritten { address });
        }
        Ok(())
    }

    /// Notes an access to memory that the launch may write.
    pub fn note(&mut self, address: u64, bytes: usize, access: Access, now: Moment) -> Result<(), FaultKind> {
        if access.writes() {
            self.scratch.write(address, bytes);
        }
        if matches!(access, Access::Atomic | Access::AtomicLoad) {
            self.clock.tick(now.block);
        }

        let end = address + bytes as u64;
        for page in address / PAGE_BYTES..end.div_ceil(PAGE_BYTES) {
            let offset = |address: u64| address.saturating_sub(page * PAGE_BYTES).min(PAGE_BYTES) as usize;
            let history = self.pages.entry(page).or_insert_with(|| History::new(PAGE_BYTES as usize));
            if let Some(Moment { block, thread, .. }) =
                history.note(offset(address)..offset(end), access, now, &self.clock)
            {
                return Err(FaultKind::GlobalRace { address, block, thread });
            }
        }
        Ok(())
    }
}
