//! The work that a stream takes: programs, transfers and graphs.

use std::sync::Arc;

use warpsort_kernels::fault::FaultSlot;

use super::driver::call;
use super::graph::CudaGraph;
use super::launch;
use super::ordered::{CAPTURING, OrderedStream};
use crate::error::{Error, Result};
use crate::plan::Placement;
use crate::runtime::Planned;
use crate::runtime::backend::{Chunk, Footprint, Queue, Replay, Transfer};

/// A stream keeps this much scratch, since for a small call, allocating from the pool takes longer than the launches.
const KEPT_BYTES: usize = 1 << 20;

impl OrderedStream {
    /// # Safety
    /// The memory on both sides is live until the transfer is done.
    unsafe fn enqueue_transfer(&self, transfer: Transfer, is_captured: bool) -> Result<()> {
        let driver = self.context().driver;
        let stream = self.handle;
        // SAFETY: the stream is live, and the caller keeps the memory on both sides alive until the transfer is done.
        unsafe {
            match transfer {
                _ if is_captured => Err(CAPTURING),
                Transfer::Zero { to, bytes } => call!(driver, cuMemsetD8Async(to, 0, bytes, stream)),
                Transfer::Upload { from, to } => {
                    call!(driver, cuMemcpyHtoDAsync_v2(to, from.as_ptr(), from.len(), stream))
                }
                Transfer::Download { from, to } => {
                    call!(driver, cuMemcpyDtoHAsync_v2(to.as_mut_ptr(), from, to.len(), stream))
                }
            }
        }
    }
}

impl Queue for OrderedStream {
    fn handle(&self) -> usize {
        self.handle
    }

    fn slot(&self) -> FaultSlot {
        self.slot
    }

    fn take_slot(&self) -> Result<FaultSlot> {
        let _entered = self.context().enter()?;
        if self.is_capturing()? { Err(CAPTURING) } else { self.context().slots.take() }
    }

    fn give_back_slot(&self, slot: FaultSlot) {
        self.context().slots.give_back(slot);
    }

    fn holds(&self, address: u64, bytes: u64) -> Result<bool> {
        let _entered = self.context().enter()?;
        self.context().holds(address, bytes, || self.is_capturing())
    }

    fn synchronize(&self) -> Result<()> {
        Self::synchronize(self)
    }

    fn take_scratch(&self, bytes: usize) -> Result<u64> {
        let mut scratch = None;
        let take = |is_captured| {
            if is_captured {
                return Err(CAPTURING);
            }
            // SAFETY: the stream is live.
            scratch = Some(unsafe { self.context().pool.take(self.handle, bytes) }?);
            Ok(())
        };
        let taken = self.in_order(&Footprint::default(), take);
        scratch.filter(|_| taken.is_err()).into_iter().for_each(|scratch| self.give_back(scratch));
        taken.map(|()| scratch.unwrap_or_default())
    }

    fn give_back(&self, scratch: u64) {
        Self::give_back(self, scratch)
    }

    unsafe fn run(&self, call: &Planned, footprint: &Footprint, scratch: Option<u64>, slot: FaultSlot) -> Result<()> {
        let context = self.context();
        let pool = &context.pool;
        let functions = context.modules.functions_of(call)?;
        let bytes = call.program.scratch_bytes;
        // SAFETY: the caller's footprint is live memory that covers the call's arrays, and `in_order` makes the context
        // current. Other users of the kept or pooled scratch are ordered before or after this call.
        self.in_order(footprint, |is_captured| unsafe {
            let enqueue = |scratch| {
                launch::enqueue(
                    context.driver,
                    self.handle,
                    &call.program,
                    functions,
                    Placement { scratch, slot },
                    is_captured,
                )
            };
            if scratch.is_some() || bytes == 0 {
                return enqueue(scratch.unwrap_or_default());
            }
            if bytes <= KEPT_BYTES && !is_captured {
                let kept = self.kept.get().map_or_else(|| pool.take(self.handle, KEPT_BYTES), |&kept| Ok(kept))?;
                return enqueue(*self.kept.get_or_init(|| kept));
            }
            if is_captured && !pool.is_stream_ordered() {
                let needed = "memory pools, or your own scratch, to capture this call";
                return Err(Error::Unsupported { needed, found: format!("{} without pools", context.name) });
            }
            let scratch = pool.take(self.handle, bytes)?;
            enqueue(scratch).and(pool.give_back(self.handle, scratch))
        })
    }

    unsafe fn transfer(&self, footprint: &Footprint, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller's footprint is live memory that covers the device's side, and the host's slice stays
        // borrowed until the wait below has ended.
        let enqueued = self.in_order(footprint, |is_captured| unsafe { self.enqueue_transfer(transfer, is_captured) });
        enqueued.and(self.synchronize())
    }

    unsafe fn start(&self, footprint: &Footprint, transfer: Transfer, chunk: Chunk) -> Result<()> {
        // SAFETY: the caller's footprint is live memory that covers the device's side. The host's side is in the chunk,
        // which the caller holds until the transfer is done, and the event lives as long as its chunk.
        self.in_order(footprint, |is_captured| unsafe {
            self.enqueue_transfer(transfer, is_captured)?;
            call!(self.context().driver, cuEventRecord(chunk.event, self.handle))
        })
    }

    fn compile(self: Arc<Self>, calls: &[(&Planned, Placement)]) -> Result<Box<dyn Replay>> {
        Ok(Box::new(CudaGraph::new(self, calls)?))
    }
}
