//! [`DeviceMerge`].

use bytemuck::Pod;
use warpsort_kernels::block::Arrays;

use super::call::{Caller, scratch_option};
use crate::operands::Operands;
use crate::plan::{self, SortData};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Order, Result};

/// Stable merge of two sorted arrays, in any [`Order`]. Among keys that tie, the first array's come first.
///
/// ```
/// use warpsort::{DeviceMerge, Gpu};
///
/// let gpu = Gpu::open()?;
/// let mut merged = gpu.zeros(5)?;
/// DeviceMerge::new(&gpu).merge_keys(&gpu.upload(&[1, 4])?, &gpu.upload(&[2, 3, 5])?, &mut merged)?;
/// assert_eq!(gpu.download(&merged)?, [1, 2, 3, 4, 5]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceMerge<'a, O = Ascending> {
    caller: Caller<'a>,
    order: O,
}

impl<'a> DeviceMerge<'a> {
    /// Merges ascending arrays, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), order: Ascending }
    }
}

impl<'a, O> DeviceMerge<'a, O> {
    /// Merges arrays that are in this order instead.
    pub fn by<P>(self, order: P) -> DeviceMerge<'a, P> {
        DeviceMerge { caller: self.caller, order }
    }

    scratch_option!('a);

    /// Merges `keys1` and `keys2` into `keys_out`, which is as long as both together.
    pub fn merge_keys<K>(
        &self,
        keys1: &impl DeviceRead<K>,
        keys2: &impl DeviceRead<K>,
        keys_out: &mut impl DeviceWrite<K>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let keys1 = operands.read("keys1", keys1)?;
        let keys2 = operands.read("keys2", keys2)?;
        let keys_out = operands.write("keys_out", keys_out)?.with_len(keys1.len + keys2.len)?;
        let data = SortData { len: keys_out.len, ..SortData::keys(self.order.bind(), (keys1, keys_out), false) };
        let second = Arrays { keys: keys2.address, ..Arrays::default() };
        self.caller.run(["DeviceMerge", "merge_keys"], operands, &|plan| {
            plan::merge_sort::merge(plan, &data, keys1.len, second)
        })
    }

    /// [`merge_keys`](Self::merge_keys), which also moves each value with its key.
    pub fn merge_pairs<K, V: Pod>(
        &self,
        keys1: &impl DeviceRead<K>,
        values1: &impl DeviceRead<V>,
        keys2: &impl DeviceRead<K>,
        values2: &impl DeviceRead<V>,
        keys_out: &mut impl DeviceWrite<K>,
        values_out: &mut impl DeviceWrite<V>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let keys1 = operands.read("keys1", keys1)?;
        let keys2 = operands.read("keys2", keys2)?;
        let values1 = operands.read("values1", values1)?;
        let values2 = operands.read("values2", values2)?.with_len(keys2.len)?;
        let keys_out = operands.write("keys_out", keys_out)?.with_len(keys1.len + keys2.len)?;
        let values_out = operands.write("values_out", values_out)?.with_len(keys_out.len)?;
        let data =
            SortData::keys(self.order.bind(), (keys1, keys_out), false).with_values::<V>((values1, values_out))?;
        let data = SortData { len: keys_out.len, ..data };
        let second = Arrays { keys: keys2.address, values: values2.address };
        self.caller.run(["DeviceMerge", "merge_pairs"], operands, &|plan| {
            plan::merge_sort::merge(plan, &data, keys1.len, second)
        })
    }
}
