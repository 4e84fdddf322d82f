//! A context's slots for reports of invalid data. They are pinned host memory, which is freed with the context.

use std::sync::Mutex;

use warpsort_kernels::fault::FaultSlot;

use super::driver::{Driver, call};
use super::table::{self, Handle};
use crate::error::Result;
use crate::lock;
use crate::runtime::reports::{SLOT_BYTES, claim_slot};

/// Slots are allocated this many at a time.
const SLOTS_PER_PAGE: usize = 64;

pub struct Slots {
    driver: &'static Driver,
    /// The address of the first page.
    pub first_page: u64,
    unused: Mutex<Vec<u64>>,
    /// The slot of each caller's stream. It stays when the stream's last `Gpu` goes, since unfinished work or a graph may
    /// still report there.
    of_streams: Mutex<Vec<(Handle, FaultSlot)>>,
}

/// The context is current in every call that can fail.
impl Slots {
    pub fn new(driver: &'static Driver) -> Result<Self> {
        let unused = page_of_slots(driver)?;
        Ok(Self { driver, first_page: unused[0], unused: Mutex::new(unused), of_streams: Mutex::default() })
    }

    /// A slot that no kernel can still write.
    pub fn take(&self) -> Result<FaultSlot> {
        let mut unused = lock(&self.unused);
        if unused.is_empty() {
            *unused = page_of_slots(self.driver)?;
        }
        Ok(claim_slot(unused.pop().expect("a page has slots")))
    }

    /// Takes back a slot, once no work can report there.
    pub fn give_back(&self, slot: FaultSlot) {
        lock(&self.unused).push(slot.reports.get());
    }

    /// The slot that all calls on a caller's stream share, whichever `Gpu` makes them.
    pub fn shared_by(&self, stream: Handle) -> Result<FaultSlot> {
        let mut slots = lock(&self.of_streams);
        match slots.iter().find(|(other, _)| *other == stream) {
            Some(&(_, slot)) => Ok(slot),
            None => self.take().inspect(|&slot| slots.push((stream, slot))),
        }
    }
}

/// The addresses of zeroed slots, which are the same for the host and the device.
fn page_of_slots(driver: &Driver) -> Result<Vec<u64>> {
    let bytes = SLOTS_PER_PAGE * SLOT_BYTES;
    // SAFETY: the call only writes its result, which is new host memory of this size.
    unsafe {
        let page: u64 = call!(driver, cuMemHostAlloc(out, bytes, table::HOST_PORTABLE_AND_MAPPED))?;
        (page as *mut u8).write_bytes(0, bytes);
        Ok((page..page + bytes as u64).step_by(SLOT_BYTES).collect())
    }
}
