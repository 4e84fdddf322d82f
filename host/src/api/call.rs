//! What every `Device*` type does with a call once its arguments are checked.

use std::sync::atomic::Ordering;

use super::Operands;
use crate::memory::Loan;
use crate::plan::{Plan, SCRATCH_ALIGN};
use crate::{Error, Gpu, Result};

/// The options that all `Device*` types have.
pub struct Caller<'a> {
    pub gpu: &'a Gpu,
    pub scratch: Option<Loan<'a>>,
}

impl<'a> Caller<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, scratch: None }
    }

    pub fn operands(&self) -> Operands<'a> {
        Operands::new(self.gpu)
    }

    /// Plans the call once to size its scratch and, if it needs any, again with the scratch's address. Then enqueues
    /// it.
    pub fn run(&self, name: [&str; 2], mut operands: Operands, steps: &dyn Fn(&mut Plan)) -> Result<()> {
        #[cfg(feature = "nvtx")]
        let _range = nvtx::range!("warpsort::{}", name.join("::"));
        #[cfg(not(feature = "nvtx"))]
        let _ = name;

        let (gpu, device) = (self.gpu, self.gpu.device());
        let plan_at = |scratch: u64| {
            let mut plan = Plan::new(&gpu.tuning, gpu.lane.fault, scratch);
            steps(&mut plan);
            plan
        };
        // No array is at this address, so planning can't mistake scratch for one.
        let sized = plan_at(1 << 62);
        // The caller's scratch may start anywhere.
        let needed = if sized.scratch_bytes() == 0 { 0 } else { (sized.scratch_bytes() + SCRATCH_ALIGN - 1) as usize };
        if let Some(most) = &gpu.sizing {
            most.fetch_max(needed, Ordering::Relaxed);
            return Ok(());
        }

        let given = self.scratch.as_ref().map(|loan| operands.add("scratch", loan.span, 1, 1, true)).transpose()?;
        operands.check_homes()?;
        let enqueue = |mut plan: Plan| {
            operands.admit_to(&mut plan);
            // SAFETY: the arrays are this device's, are borrowed, and overlap only where all are read. The plan was
            // made for their lengths, and its scratch is this call's.
            unsafe { device.run(gpu.stream(), &plan) }
        };
        match given {
            _ if needed == 0 => enqueue(sized),
            Some(scratch) if scratch.len < needed as u64 => {
                Err(Error::ShortScratch { len: scratch.len as usize, needed })
            }
            Some(scratch) => enqueue(plan_at(scratch.address.get().next_multiple_of(SCRATCH_ALIGN))),
            None => gpu.lane.with_scratch(sized.scratch_bytes() as usize, |scratch| enqueue(plan_at(scratch))),
        }
    }
}

/// The `scratch` method of a type with a `caller` field.
macro_rules! scratch_option {
    ($lifetime:lifetime) => {
        /// Uses your scratch instead of the stream-ordered pool. Its contents and alignment don't matter, and
        /// [`Gpu::scratch_bytes`](crate::Gpu::scratch_bytes) gives the size.
        #[must_use]
        pub fn scratch(mut self, scratch: &$lifetime mut impl $crate::DeviceWrite<u8>) -> Self {
            self.caller.scratch = Some(scratch.lend_mut(self.caller.gpu));
            self
        }
    };
}

pub(super) use scratch_option;
