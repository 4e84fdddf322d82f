//! [`DeviceMergeSort`].

use super::call::{Caller, DeviceCount, count_option, scratch_option};
use super::forms::sort_forms;
use crate::kernels::Binding;
use crate::operands::Operands;
use crate::plan::{self, SortData};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Order, Result};

/// Stable sort of a whole array, in any [`Order`].
///
/// ```
/// use warpsort::{Descending, DeviceMergeSort, Gpu};
///
/// let gpu = Gpu::open()?;
/// let (mut keys, mut values) = (gpu.upload(&[1u32, 3, 1])?, gpu.upload(b"abc")?);
/// DeviceMergeSort::new(&gpu).by(Descending).sort_pairs(&mut keys, &mut values)?;
/// assert_eq!(gpu.download(&values)?, b"bac");
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceMergeSort<'a, O = Ascending> {
    caller: Caller<'a>,
    count: Option<DeviceCount<'a>>,
    order: O,
}

impl<'a> DeviceMergeSort<'a> {
    /// Sorts in ascending order, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), count: None, order: Ascending }
    }
}

impl<'a, O> DeviceMergeSort<'a, O> {
    /// Sorts in this order instead.
    pub fn by<P>(self, order: P) -> DeviceMergeSort<'a, P> {
        DeviceMergeSort { caller: self.caller, count: self.count, order }
    }

    count_option!('a);
    scratch_option!('a);
    sort_forms!([O: Order<K>]);

    fn bind<K>(&self) -> Result<Binding>
    where
        O: Order<K>,
    {
        Ok(self.order.bind())
    }

    fn sort(&self, form: &str, mut operands: Operands, data: &SortData) -> Result<()> {
        let data = &DeviceCount::apply(self.count.as_ref(), &mut operands, data)?;
        self.caller.run(["DeviceMergeSort", form], operands, &|plan| plan::merge_sort::sort(plan, data))
    }
}
