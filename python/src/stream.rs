//! Runs calls on the stream of an array library, with its memory. The library orders its own streams, so we don't.

use std::alloc::Layout;

use warpsort::Error;
use warpsort::untyped::{Array, Job, LentStream};

use crate::arrays::Arrays;
use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::ops;

/// A call on device arrays that lacks only its scratch.
pub struct Planned {
    stream: LentStream,
    job: Job,
    /// Whether it waits for the device, so as to fail for its own bad data.
    waits: bool,
}

impl Planned {
    /// # Safety
    /// The `CUstream` with this `handle` outlives the result.
    pub unsafe fn new(device: usize, handle: usize, call: &Call) -> Result<Self> {
        let op = ops::op_of(call, &mut Arrays::new(None))?;
        // SAFETY: the caller's contract.
        let stream = unsafe { LentStream::new(device, handle) }?;
        let waits = call.flag("check").unwrap_or(false);
        Ok(Self { job: stream.plan(&op)?, stream, waits })
    }

    pub fn scratch_bytes(&self) -> usize {
        self.job.scratch_bytes()
    }

    /// Enqueues it, with its scratch at this address. A call that waits fails for its bad data, unless a graph is being
    /// captured.
    ///
    /// # Safety
    /// Until its work is done, its arrays and its scratch are live, nothing else writes them, and nothing reads those that it
    /// writes.
    pub unsafe fn enqueue(self, scratch: u64) -> Result<()> {
        let Self { stream, job, waits } = self;
        let scratch = Array::new(scratch, job.scratch_bytes(), Layout::new::<u8>());
        let job = job.with_scratch(Some(scratch));
        // SAFETY: the caller's contract, and the job is this stream's.
        let result = unsafe { if waits { stream.run(job) } else { stream.enqueue(job) } };
        result.map_err(|error| match error {
            Error::BadOffsets { .. } | Error::BadRow { .. } | Error::BadIndex { .. } if !waits => {
                Failure::Value(format!("in an earlier call on this stream, unchecked: {error}"))
            }
            error => error.into(),
        })
    }
}
