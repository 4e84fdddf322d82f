//! [`DeviceSegmentedSort`] and [`Segments`].

use std::ops::Range;

use warpsort_kernels::block::Length;
use warpsort_kernels::segmented::Bounds;

use super::call::{Caller, DeviceCount, scratch_option};
use super::forms::sort_forms;
use crate::kernels::Binding;
use crate::memory::{Loan, Sealed};
use crate::operands::Operands;
use crate::order::bind_with_bits;
use crate::plan::{self, SortData};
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
    /// Any count on the device, and whether its type has a sign.
    count: Option<(&'a dyn Sealed, bool)>,
}

impl<'a, I: Index> Segments<'a, I> {
    /// Segment `i` is `offsets[i]..offsets[i + 1]`. Offsets must not fall or leave the array.
    pub fn offsets(offsets: &'a impl DeviceRead<I>) -> Self {
        Self { begins: offsets, ends: None, count: None }
    }

    /// Segment `i` is `begins[i]..ends[i]`, and is empty unless it ends after it begins. Ranges can come in any order
    /// and leave gaps. A sort refuses ranges that overlap, with [`OverlappingSegments`](crate::Error::OverlappingSegments).
    /// That check costs least where they are in order.
    pub fn ranges(begins: &'a impl DeviceRead<I>, ends: &'a impl DeviceRead<I>) -> Self {
        Self { begins, ends: Some(ends), count: None }
    }

    /// Takes only the first segments: as many as the one item of `count` says when the call runs on the device, such as
    /// that of [`DeviceRuns::offsets`](crate::DeviceRuns::offsets). The others are empty, and their offsets aren't read.
    ///
    /// If the count is negative or above the number of segments, it is taken as zero, and the next [`Gpu::synchronize`]
    /// returns [`BadCount`](crate::Error::BadCount).
    #[must_use]
    pub fn count<C: Index>(self, count: &'a impl DeviceRead<C>) -> Self {
        Self { count: Some((count, C::SIGNED)), ..self }
    }

    pub(super) fn lend(self) -> Offsets<'a> {
        Offsets {
            begins: self.begins.lend(),
            ends: self.ends.map(|ends| ends.lend()),
            count: self.count.map(|(count, is_signed)| DeviceCount { loan: count.lend(), is_signed }),
            largest: I::LARGEST,
            is_signed: I::SIGNED,
        }
    }
}

/// Segments with no type left.
pub(super) struct Offsets<'a> {
    begins: Loan<'a>,
    ends: Option<Loan<'a>>,
    count: Option<DeviceCount<'a>>,
    largest: u64,
    is_signed: bool,
}

impl Offsets<'_> {
    /// Makes them operands of a call on `len` keys, which they must outlive. Returns all segments, and how many are in use.
    pub fn add_to(&self, operands: &mut Operands, len: u64) -> Result<(Bounds, Length)> {
        let bounds = self.bounds(operands, len)?;
        Ok((bounds, DeviceCount::length(self.count.as_ref(), operands, "count", bounds.count)?))
    }

    fn bounds(&self, operands: &mut Operands, len: u64) -> Result<Bounds> {
        let offset_bytes = self.begins.item.size() as u32;
        let common = Bounds {
            len,
            limit: len.min(self.largest),
            offset_bytes,
            signed: self.is_signed.into(),
            ..Bounds::default()
        };
        let Some(ends) = &self.ends else {
            let offsets = operands.add("offsets", &self.begins)?;
            let ends = offsets.address.at(offset_bytes.into());
            return Ok(Bounds {
                begins: offsets.address,
                ends,
                count: offsets.len.saturating_sub(1),
                chained: 1,
                ..common
            });
        };
        let begins = operands.add("begins", &self.begins)?;
        let ends = operands.add("ends", ends)?.with_len(begins.len)?;
        Ok(Bounds { begins: begins.address, ends: ends.address, count: begins.len, ..common })
    }
}

/// Stable sort of each segment of an array, in any [`Order`], for any mix of lengths.
///
/// Items outside every segment stay as they are in place, and are not written by the other forms. If offsets are bad or
/// ranges overlap, nothing is written, and the next [`Gpu::synchronize`] or [`Gpu::download`] names the segments.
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

    /// Compares only these bits of integer keys, as [`DeviceRadixSort::bits`](crate::DeviceRadixSort::bits) does. With a
    /// comparator, any range makes the sort fail.
    #[must_use]
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some(bits), ..self }
    }

    scratch_option!('a);
    sort_forms!([O: Order<K>] segments: Segments<'_, impl Index>);

    /// Makes a sort's checks alone: that the segments lie within `len` items and don't overlap. This only enqueues: the next
    /// [`Gpu::synchronize`] returns [`BadOffsets`](crate::Error::BadOffsets) or
    /// [`OverlappingSegments`](crate::Error::OverlappingSegments).
    pub fn check_segments(&self, len: usize, segments: Segments<'_, impl Index>) -> Result<()> {
        let mut operands = Operands::default();
        let offsets = segments.lend();
        let (bounds, count) = offsets.add_to(&mut operands, len as u64)?;
        self.caller.run(["DeviceSegmentedSort", "check_segments"], operands, &|plan| {
            let bounds = plan::segmented::in_use(plan, bounds, count);
            plan::segmented::check(plan, bounds)
        })
    }

    fn bind<K>(&self) -> Result<Binding>
    where
        O: Order<K>,
    {
        bind_with_bits(&self.order, self.bits.clone())
    }

    fn sort<'b>(
        &self,
        form: &str,
        mut operands: Operands<'b>,
        data: &SortData,
        segments: Segments<'b, impl Index>,
    ) -> Result<()> {
        let offsets = segments.lend();
        let (bounds, count) = offsets.add_to(&mut operands, data.len)?;
        self.caller.run(["DeviceSegmentedSort", form], operands, &|plan| {
            let bounds = plan::segmented::in_use(plan, bounds, count);
            plan::segmented::sort(plan, data, bounds)
        })
    }
}
