//! [`DeviceScan`] and [`exclusive_sum`].

use super::call::{Caller, IndexLoan, count_option, scratch_option};
use crate::op::{ExclusiveSum, Op};
use crate::{DeviceRead, DeviceWrite, Gpu, Index, Result};

/// [`exclusive_sum`], with options. [`count`](Self::count) limits the number of lengths.
pub struct DeviceScan<'a> {
    caller: Caller<'a>,
    count: Option<IndexLoan<'a>>,
}

impl<'a> DeviceScan<'a> {
    /// Sums on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), count: None }
    }

    count_option!('a);
    scratch_option!('a);

    /// See [`exclusive_sum`].
    pub fn exclusive_sum<L: Index, I: Index>(
        &self,
        lengths: &impl DeviceRead<L>,
        offsets: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut call = self.caller.start();
        let sum = ExclusiveSum {
            lengths: call.read_indices(lengths),
            offsets: call.write_indices(offsets),
            count: call.option(&self.count),
        };
        call.run(["DeviceScan", "exclusive_sum"], Op::ExclusiveSum(sum))
    }
}

/// Turns lengths into offsets: `offsets[i]` is the sum of `lengths[..i]`. `offsets` has either as many items as
/// `lengths` or one more. The extra item receives the total, as [`Segments::offsets`](crate::Segments::offsets)
/// expects.
///
/// Sums never wrap. If a length is negative, or makes an offset exceed its type or 2^62 - 2, the next
/// [`Gpu::synchronize`] returns [`BadLength`](crate::Error::BadLength) for the first such length.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let mut offsets = gpu.zeros::<u64>(4)?;
/// warpsort::exclusive_sum(&gpu, &gpu.upload(&[2u32, 0, 5])?, &mut offsets)?;
/// assert_eq!(gpu.download(&offsets)?, [0, 2, 2, 7]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub fn exclusive_sum<L: Index, I: Index>(
    gpu: &Gpu,
    lengths: &impl DeviceRead<L>,
    offsets: &mut impl DeviceWrite<I>,
) -> Result<()> {
    DeviceScan::new(gpu).exclusive_sum(lengths, offsets)
}
