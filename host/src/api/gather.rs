//! [`DeviceGather`] and [`gather`].

use bytemuck::Pod;

use super::call::{Caller, IndexLoan, count_option, scratch_option};
use super::forms::check_value;
use crate::op::{Gather, Op};
use crate::{DeviceRead, DeviceWrite, Gpu, Index, Result};

/// [`gather`], with options. [`count`](Self::count) limits the number of indices.
pub struct DeviceGather<'a> {
    caller: Caller<'a>,
    count: Option<IndexLoan<'a>>,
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
        check_value::<V>();
        let mut call = self.caller.start();
        let gather = Gather {
            values: call.read(values),
            indices: call.read_indices(indices),
            values_out: call.write(values_out),
            count: call.option(&self.count),
        };
        call.run(["DeviceGather", "gather"], Op::Gather(gather))
    }
}

/// Sets `values_out[i]` to `values[indices[i]]`, which applies an argsort or one side of a join to a column.
///
/// If an index is out of range, its output is not written, and the next [`Gpu::synchronize`] returns
/// [`BadIndex`](crate::Error::BadIndex) for the first such index.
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
