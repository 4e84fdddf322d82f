//! [`DeviceGather`] and [`gather`].

use bytemuck::Pod;

use super::call::{Caller, DeviceCount, count_option, scratch_option};
use crate::operands::Operands;
use crate::plan::gather::Moves;
use crate::{DeviceRead, DeviceWrite, Gpu, Index, Result};

/// [`gather`], with options. Its count is that of the indices.
pub struct DeviceGather<'a> {
    caller: Caller<'a>,
    count: Option<DeviceCount<'a>>,
}

impl<'a> DeviceGather<'a> {
    /// Gathers on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), count: None }
    }

    count_option!('a);
    scratch_option!('a);

    /// See [`gather`].
    pub fn gather<V: Pod, I: Index>(
        &self,
        values: &impl DeviceRead<V>,
        indices: &impl DeviceRead<I>,
        values_out: &mut impl DeviceWrite<V>,
    ) -> Result<()> {
        const { assert!(size_of::<V>() <= 1 << 20, "warpsort: a value must be at most 1 MiB") };
        let mut operands = Operands::default();
        let values = operands.read("values", values)?;
        let indices = operands.read("indices", indices)?;
        let moves = Moves {
            from: values.address,
            // A negative index, read as unsigned, is above the largest of its type.
            end: values.len.min(I::LARGEST.saturating_add(1)),
            to: operands.write("values_out", values_out)?.with_len(indices.len)?.address,
            indices: indices.holding::<I>(0)?,
            len: DeviceCount::length(self.count.as_ref(), &mut operands, "count", indices.len)?,
            value_bytes: size_of::<V>() as u64,
        };
        self.caller.run(["DeviceGather", "gather"], operands, &|plan| moves.reporting_bad(plan, values.len))
    }
}

/// Sets `values_out[i]` to `values[indices[i]]`, which applies an argsort or one side of a join to a column.
///
/// An index that is out of range reads and writes nothing, and the next [`Gpu::synchronize`] returns
/// [`BadIndex`](crate::Error::BadIndex) for the first of them.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let (ages, initials) = (gpu.upload(&[41, 7, 23])?, gpu.upload(b"abc")?);
/// let (mut order, mut by_age) = (gpu.zeros::<u32>(3)?, gpu.zeros(3)?);
/// warpsort::argsort(&gpu, &ages, &mut order)?;
/// warpsort::gather(&gpu, &initials, &order, &mut by_age)?;
/// assert_eq!(gpu.download(&by_age)?, b"bca");
/// # Ok::<(), warpsort::Error>(())
/// ```
pub fn gather<V: Pod, I: Index>(
    gpu: &Gpu,
    values: &impl DeviceRead<V>,
    indices: &impl DeviceRead<I>,
    values_out: &mut impl DeviceWrite<V>,
) -> Result<()> {
    DeviceGather::new(gpu).gather(values, indices, values_out)
}
