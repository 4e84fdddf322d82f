//! A stream, together with its small scratch and the slot in which its kernels report bad data.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use warpsort_kernels::fault::{FaultSlot, Report};
use warpsort_kernels::simt::Global;

use super::Device;
use crate::Result;

const SLOTS_PER_PAGE: usize = 128;

/// A stream keeps this much scratch, since for a small call the pool takes longer than the launches.
const KEPT_BYTES: usize = 1 << 20;

/// A device's slots that no stream has.
#[derive(Default)]
pub struct FaultSlots(Mutex<Vec<u64>>);

pub struct Lane {
    pub device: Arc<dyn Device>,
    pub handle: usize,
    pub fault: FaultSlot,
    /// The kept scratch, once a call has needed it.
    kept: Mutex<Option<u64>>,
    /// Whether the stream is ours to destroy.
    created: bool,
    #[cfg(feature = "cuda")]
    pub adopted: Option<crate::Stream>,
}

impl Lane {
    pub fn create(device: Arc<dyn Device>) -> Result<Self> {
        let mut lane = Self::without_stream(device)?;
        lane.handle = lane.device.create_stream()?;
        lane.created = true;
        Ok(lane)
    }

    #[cfg(feature = "cuda")]
    pub fn adopt(device: Arc<dyn Device>, stream: crate::Stream) -> Result<Self> {
        if !device.accepts(&stream)? {
            return Err(crate::Error::ForeignStream);
        }
        let mut lane = Self::without_stream(device)?;
        lane.handle = stream.handle;
        lane.adopted = Some(stream);
        Ok(lane)
    }

    fn without_stream(device: Arc<dyn Device>) -> Result<Self> {
        static NEXT_OWNER: AtomicU64 = AtomicU64::new(1);

        let mut idle = device.fault_slots().0.lock().unwrap_or_else(PoisonError::into_inner);
        let report = match idle.pop() {
            Some(slot) => Global::new(slot),
            None => {
                let page = Global::<Report>::new(device.allocate_mapped(SLOTS_PER_PAGE * size_of::<Report>())?);
                idle.extend((1..SLOTS_PER_PAGE as u64).map(|slot| page.at(slot).get()));
                page
            }
        };
        drop(idle);
        Ok(Self {
            device,
            handle: 0,
            fault: FaultSlot { report, owner: NEXT_OWNER.fetch_add(1, Ordering::Relaxed) },
            kept: Mutex::default(),
            created: false,
            #[cfg(feature = "cuda")]
            adopted: None,
        })
    }

    /// Gives `enqueue` the address of scratch that its work on the stream has to itself.
    pub fn with_scratch(&self, bytes: usize, enqueue: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        if bytes > KEPT_BYTES || !self.device.runs_in_order(self.handle)? {
            let scratch = self.device.take_scratch(self.handle, bytes)?;
            return enqueue(scratch).and(self.device.return_scratch(self.handle, scratch));
        }
        // The lock keeps other threads' launches from coming between this call's.
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let scratch = kept.map_or_else(|| self.device.take_scratch(self.handle, KEPT_BYTES), Ok)?;
        enqueue(*kept.insert(scratch))
    }

    /// The report of work that has finished, if there is one.
    pub fn take_report(&self) -> Option<Report> {
        // SAFETY: the slot is four aligned words of host memory that live as long as the device.
        let [owner, kind, first, second] = unsafe { &*(self.fault.report.get() as *const [AtomicU64; 4]) };
        if owner.load(Ordering::Acquire) != self.fault.owner {
            return None;
        }
        let [kind, first, second] = [kind, first, second].map(|word| word.load(Ordering::Relaxed));
        (owner.swap(0, Ordering::AcqRel) != 0).then_some(Report {
            owner: self.fault.owner,
            kind,
            details: [first, second],
        })
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        if let Some(scratch) = *self.kept.get_mut().unwrap_or_else(PoisonError::into_inner)
            && self.device.runs_in_order(self.handle) == Ok(true)
        {
            _ = self.device.return_scratch(self.handle, scratch);
        }
        if self.created {
            self.device.destroy_stream(self.handle);
        }
        self.device.fault_slots().0.lock().unwrap_or_else(PoisonError::into_inner).push(self.fault.report.get());
    }
}
