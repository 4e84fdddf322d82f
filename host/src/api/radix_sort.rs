//! [`DeviceRadixSort`], and the free functions that sort with default options.

use std::ops::Range;

use bytemuck::Pod;

use super::call::{Call, Caller, IndexLoan, count_option, scratch_option};
use super::forms::sort_forms;
use crate::op::{Form, Op, Scope, Sort};
use crate::{DeviceRead, DeviceWrite, Gpu, Index, Key, KeyOrder, Order, Result};

/// Stable sort of a whole array of built-in keys. Its output equals [`DeviceMergeSort`](crate::DeviceMergeSort)'s bit
/// for bit. Short arrays are merge sorted. It detects and skips bytes that are the same in all keys, so small numbers
/// in a wide type don't need [`bits`](Self::bits).
///
/// ```
/// use warpsort::{DeviceRadixSort, Gpu};
///
/// let gpu = Gpu::open()?;
/// let mut keys = gpu.upload(&[0x21u8, 0x12, 0x31])?;
/// DeviceRadixSort::new(&gpu).bits(0..4).sort_keys(&mut keys)?;
/// assert_eq!(gpu.download(&keys)?, [0x21, 0x31, 0x12]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceRadixSort<'a> {
    caller: Caller<'a>,
    count: Option<IndexLoan<'a>>,
    order: KeyOrder,
    bits: Option<Range<u32>>,
}

impl<'a> DeviceRadixSort<'a> {
    /// Sorts in ascending order, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), count: None, order: KeyOrder::default(), bits: None }
    }

    /// Sorts in this built-in order instead.
    #[must_use]
    pub fn by(self, order: impl Into<KeyOrder>) -> Self {
        Self { order: order.into(), ..self }
    }

    /// Compares only these bits of integer keys, where bit 0 is the least significant. A signed key's top bit still
    /// counts as its sign. With an empty range all keys tie. The sort returns [`BitRange`](crate::Error::BitRange) if
    /// the range is reversed or goes past the key's width, or if the keys are floats.
    #[must_use]
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some(bits), ..self }
    }

    count_option!('a);
    scratch_option!('a);
    sort_forms!([K: Key]);

    fn sort<K: Key>(&self, name: &str, mut call: Call, form: Form) -> Result<()> {
        let scope = Scope::Whole { count: call.option(&self.count) };
        let sort = Sort { order: Order::<K>::erase(&self.order), bits: self.bits.clone(), form, scope };
        call.run(["DeviceRadixSort", name], Op::Sort(sort))
    }
}

/// Sorts `keys` in place, ascending, with the fastest algorithm for their type and number.
///
/// ```
/// let gpu = warpsort::Gpu::open()?;
/// let mut keys = gpu.upload(&[2.5, -1.0, 0.0])?;
/// warpsort::sort(&gpu, &mut keys)?;
/// assert_eq!(gpu.download(&keys)?, [-1.0, 0.0, 2.5]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub fn sort<K: Key>(gpu: &Gpu, keys: &mut impl DeviceWrite<K>) -> Result<()> {
    DeviceRadixSort::new(gpu).sort_keys(keys)
}

/// [`sort`], which also moves each of `values` with its key. Ties keep their order.
pub fn sort_pairs<K: Key, V: Pod>(
    gpu: &Gpu,
    keys: &mut impl DeviceWrite<K>,
    values: &mut impl DeviceWrite<V>,
) -> Result<()> {
    DeviceRadixSort::new(gpu).sort_pairs(keys, values)
}

/// Writes, for each position, the index of the key that [`sort`] would put there. Ties keep their order.
pub fn argsort<K: Key, I: Index>(
    gpu: &Gpu,
    keys: &impl DeviceRead<K>,
    indices: &mut impl DeviceWrite<I>,
) -> Result<()> {
    DeviceRadixSort::new(gpu).argsort(keys, indices)
}
