//! What every `Device*` type does with a call once its arguments are checked.

use warpsort_kernels::block::Length;

use crate::job::Job;
use crate::memory::Loan;
use crate::operands::Operands;
use crate::plan::{Plan, SortData};
use crate::{DeviceRead, Gpu, Index, Result};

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

/// A count on the device.
pub struct DeviceCount<'a> {
    pub loan: Loan<'a>,
    pub is_signed: bool,
}

impl<'a> DeviceCount<'a> {
    pub fn new<I: Index>(count: &'a impl DeviceRead<I>) -> Self {
        Self { loan: count.lend(), is_signed: I::SIGNED }
    }

    /// The length of arrays with this `capacity`. The count, if there is one, becomes an operand with this `name`.
    pub fn length(count: Option<&Self>, operands: &mut Operands, name: &'static str, capacity: u64) -> Result<Length> {
        let Some(Self { loan, is_signed }) = count else { return Ok(Length::known(capacity)) };
        let count = operands.add(name, loan)?.with_len(1)?.address;
        let count_bytes = loan.item.size() as u32;
        Ok(Length { count, count_bytes, is_signed: (*is_signed).into(), ..Length::known(capacity) })
    }

    /// Makes the count, if there is one, an operand, and gives it to the data.
    pub fn apply(count: Option<&Self>, operands: &mut Operands, data: &SortData) -> Result<SortData> {
        let length = Self::length(count, operands, "count", data.len)?;
        Ok(SortData { count: count.map(|_| length), ..data.clone() })
    }
}

/// The `count` method of a type with a `count` field.
macro_rules! count_option {
    ($lifetime:lifetime) => {
        /// Takes only the first items: as many as the one item of `count` says when the call runs on the device. The
        /// arrays' length is their capacity. Later items stay as they are in place, and are not written otherwise.
        ///
        /// If the count is negative or above the capacity, it is taken as zero, and the next
        /// [`Gpu::synchronize`](crate::Gpu::synchronize) returns [`BadCount`](crate::Error::BadCount).
        #[must_use]
        pub fn count<I: $crate::Index>(self, count: &$lifetime impl $crate::DeviceRead<I>) -> Self {
            Self { count: Some(DeviceCount::new(count)), ..self }
        }
    };
}

pub(super) use count_option;
pub(super) use scratch_option;
