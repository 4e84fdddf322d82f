//! What every `Device*` type does with a call once its arguments are checked.

use crate::job::Job;
use crate::memory::Loan;
use crate::operands::Operands;
use crate::plan::Plan;
use crate::{Gpu, Result};

/// The options that all `Device*` types have.
pub struct Caller<'a> {
    pub gpu: &'a Gpu,
    pub scratch: Option<Loan<'a>>,
}

impl<'a> Caller<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, scratch: None }
    }

    /// Runs the call with this name, of its type and its method.
    pub fn run(&self, name: [&str; 2], operands: Operands, steps: &dyn Fn(&mut Plan)) -> Result<()> {
        #[cfg(feature = "nvtx")]
        let _range = nvtx::range!("warpsort::{}", name.join("::"));
        #[cfg(not(feature = "nvtx"))]
        let _ = name;

        Job { operands, scratch: self.scratch.as_ref(), steps }.run(self.gpu)
    }
}

/// The `scratch` method of a type with a `caller` field.
macro_rules! scratch_option {
    ($lifetime:lifetime) => {
        /// Uses your scratch instead of the stream-ordered pool. Its contents and alignment don't matter, and
        /// [`Gpu::scratch_bytes`](crate::Gpu::scratch_bytes) gives the size.
        #[must_use]
        pub fn scratch(mut self, scratch: &$lifetime mut impl $crate::DeviceWrite<u8>) -> Self {
            self.caller.scratch = Some(scratch.lend_mut());
            self
        }
    };
}

pub(super) use scratch_option;
