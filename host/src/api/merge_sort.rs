//! [`DeviceMergeSort`].

use super::call::{Call, Caller, IndexLoan, count_option, scratch_option};
use super::forms::sort_forms;
use crate::op::{Form, Op, Scope, Sort};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Order, Result};

/// Stable sort of a whole array, in any [`Order`].
///
/// Every stable sort gives the same result, so this uses the fastest method for the order: the radix sort for a
/// built-in order, and for a comparator, a sample sort whose buckets are merge sorted.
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
    count: Option<IndexLoan<'a>>,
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

    fn sort<K>(&self, name: &str, mut call: Call, form: Form) -> Result<()>
    where
        O: Order<K>,
    {
        let scope = Scope::Whole { count: call.option(&self.count) };
        let sort = Sort { order: call.order(self.order.erase()), bits: None, form, scope };
        call.run(["DeviceMergeSort", name], Op::Sort(sort))
    }
}
