//! [`DeviceSegmentedSort`] and [`Segments`].

use std::ops::Range;

use super::call::{Call, Caller, IndexLoan, scratch_option};
use super::forms::sort_forms;
use crate::key::IndexType;
use crate::memory::Sealed;
use crate::op::{self, Form, Op, Scope, Sort};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Index, Order, Result};

/// Where the segments of an array are. The offsets stay on the device, and are checked there.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// // Items 0..2 and 2..5, in both ways.
/// let offsets = gpu.upload(&[0u32, 2, 5])?;
/// let chained = warpsort::Segments::offsets(&offsets);
/// let (begins, ends) = (offsets.slice(..2)?, offsets.slice(1..)?);
/// let separate = warpsort::Segments::ranges(&begins, &ends);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Segments<'a, I> {
    begins: &'a dyn DeviceRead<I>,
    /// `None` if each segment ends where the next begins.
    ends: Option<&'a dyn DeviceRead<I>>,
    /// The count on the device and its type, if there is one.
    count: Option<(&'a dyn Sealed, IndexType)>,
}

impl<'a, I: Index> Segments<'a, I> {
    /// Segment `i` is `offsets[i]..offsets[i + 1]`. The offsets must not decrease or be out of bounds.
    pub fn offsets(offsets: &'a impl DeviceRead<I>) -> Self {
        Self { begins: offsets, ends: None, count: None }
    }

    /// Segment `i` is `begins[i]..ends[i]`, and is empty unless it ends after it begins. Ranges can come in any order
    /// and leave gaps. A sort reports ranges that overlap as
    /// [`OverlappingSegments`](crate::Error::OverlappingSegments). The check for overlap is cheapest if the ranges are
    /// in ascending order.
    pub fn ranges(begins: &'a impl DeviceRead<I>, ends: &'a impl DeviceRead<I>) -> Self {
        Self { begins, ends: Some(ends), count: None }
    }

    /// Uses only the first `count[0]` segments. `count` is a device array of one item, such as the `runs` output of
    /// [`DeviceRuns::offsets`](crate::DeviceRuns::offsets), and is read when the call runs. The other segments are
    /// empty, and their offsets aren't read.
    ///
    /// If the count is negative or above the number of segments, it is taken as zero, and the next [`Gpu::synchronize`]
    /// returns [`BadCount`](crate::Error::BadCount).
    #[must_use]
    pub fn count<C: Index>(self, count: &'a impl DeviceRead<C>) -> Self {
        Self { count: Some((count, IndexType::of::<C>())), ..self }
    }

    pub(super) fn lend(self) -> Offsets<'a> {
        Offsets {
            begins: IndexLoan::to_read(self.begins),
            ends: self.ends.map(IndexLoan::to_read),
            count: self.count.map(|(count, index_type)| IndexLoan { loan: count.lend(), index_type }),
        }
    }
}

/// Borrowed segments.
pub(super) struct Offsets<'a> {
    begins: IndexLoan<'a>,
    ends: Option<IndexLoan<'a>>,
    count: Option<IndexLoan<'a>>,
}

impl Offsets<'_> {
    /// Adds the segments' arrays to a call. `self` must outlive the call.
    pub fn add_to(&self, call: &mut Call) -> op::Segments {
        op::Segments {
            begins: call.add_indices(&self.begins),
            ends: call.option(&self.ends),
            count: call.option(&self.count),
        }
    }
}

/// Stable sort of each segment of an array, in any [`Order`], for any mix of lengths.
///
/// Items outside every segment are left unchanged by an in-place sort, and are not written to the outputs of the other
/// methods. If offsets are invalid or ranges overlap, nothing is written, and the next [`Gpu::synchronize`] or
/// [`Gpu::download`] returns an error that names the segments.
///
/// ```
/// use warpsort::{DeviceSegmentedSort, Gpu, Segments};
///
/// let gpu = Gpu::open()?;
/// let (mut keys, offsets) = (gpu.upload(&[9, 8, 7, 6, 5])?, gpu.upload(&[0u32, 2, 5])?);
/// DeviceSegmentedSort::new(&gpu).sort_keys(&mut keys, Segments::offsets(&offsets))?;
/// assert_eq!(gpu.download(&keys)?, [8, 9, 5, 6, 7]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceSegmentedSort<'a, O = Ascending> {
    caller: Caller<'a>,
    order: O,
    bits: Option<Range<u32>>,
}

impl<'a> DeviceSegmentedSort<'a> {
    /// Sorts in ascending order, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), order: Ascending, bits: None }
    }
}

impl<'a, O> DeviceSegmentedSort<'a, O> {
    /// Sorts in this order instead.
    pub fn by<P>(self, order: P) -> DeviceSegmentedSort<'a, P> {
        DeviceSegmentedSort { caller: self.caller, order, bits: self.bits }
    }

    /// Compares only these bits of integer keys, as [`DeviceRadixSort::bits`](crate::DeviceRadixSort::bits) does. With
    /// a comparator, any range makes the sort fail.
    #[must_use]
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some(bits), ..self }
    }

    scratch_option!('a);
    sort_forms!([O: Order<K>] segments: Segments<'_, impl Index>);

    /// Checks that the segments lie within `len` items and don't overlap, without sorting. The check is asynchronous:
    /// if it fails, the next [`Gpu::synchronize`] returns [`BadOffsets`](crate::Error::BadOffsets) or
    /// [`OverlappingSegments`](crate::Error::OverlappingSegments).
    pub fn check_segments(&self, len: usize, segments: Segments<'_, impl Index>) -> Result<()> {
        let offsets = segments.lend();
        let mut call = self.caller.start();
        let segments = offsets.add_to(&mut call);
        call.run(["DeviceSegmentedSort", "check_segments"], Op::CheckSegments(len, segments))
    }

    fn sort<K>(&self, name: &str, mut call: Call, form: Form, segments: Segments<'_, impl Index>) -> Result<()>
    where
        O: Order<K>,
    {
        let offsets = segments.lend();
        let scope = Scope::Segments(offsets.add_to(&mut call));
        let sort = Sort { order: call.order(self.order.erase()), bits: self.bits.clone(), form, scope };
        call.run(["DeviceSegmentedSort", name], Op::Sort(sort))
    }
}
