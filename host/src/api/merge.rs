//! [`DeviceMerge`].

use bytemuck::Pod;

use super::call::{Call, Caller, IndexLoan, scratch_option};
use super::forms::check_value;
use crate::op::{Array, Merge, Op};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Index, Order, Result};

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
    counts: [Option<IndexLoan<'a>>; 2],
}

impl<'a> DeviceMerge<'a> {
    /// Merges ascending arrays, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), order: Ascending, counts: [None, None] }
    }
}

impl<'a, O> DeviceMerge<'a, O> {
    /// Merges arrays that are in this order instead.
    pub fn by<P>(self, order: P) -> DeviceMerge<'a, P> {
        DeviceMerge { caller: self.caller, order, counts: self.counts }
    }

    /// Merges only the first `count[0]` items of the first array. `count` is a device array of one item, which is read
    /// when the call runs. The arrays' lengths are then capacities, and the output past the merged items is not
    /// written.
    ///
    /// If the count is negative or above the capacity, it is taken as zero, and the next [`Gpu::synchronize`] returns
    /// [`BadCount`](crate::Error::BadCount).
    #[must_use]
    pub fn count1<I: Index>(mut self, count: &'a impl DeviceRead<I>) -> Self {
        self.counts[0] = Some(IndexLoan::to_read(count));
        self
    }

    /// Like [`count1`](Self::count1), for the second array.
    #[must_use]
    pub fn count2<I: Index>(mut self, count: &'a impl DeviceRead<I>) -> Self {
        self.counts[1] = Some(IndexLoan::to_read(count));
        self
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
        let mut call = self.caller.start();
        let keys = [call.read(keys1), call.read(keys2), call.write(keys_out)];
        self.merge("merge_keys", call, keys, None)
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
        check_value::<V>();
        let mut call = self.caller.start();
        let keys = [call.read(keys1), call.read(keys2), call.write(keys_out)];
        let values = [call.read(values1), call.read(values2), call.write(values_out)];
        self.merge("merge_pairs", call, keys, Some(values))
    }

    fn merge<K>(&self, name: &str, mut call: Call, keys: [Array; 3], values: Option<[Array; 3]>) -> Result<()>
    where
        O: Order<K>,
    {
        let counts = self.counts.each_ref().map(|count| call.option(count));
        let merge = Merge { order: call.order(self.order.erase()), keys, values, counts };
        call.run(["DeviceMerge", name], Op::Merge(merge))
    }
}
