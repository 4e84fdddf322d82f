//! [`DeviceTopK`] and [`Top`].

use super::call::{Caller, IndexLoan, scratch_option};
use super::top_rows::{RowSource, TopRows};
use crate::op::Tensor;
use crate::{DeviceRead, DeviceWrite, Gpu, Index, Key, KeyOrder, Result, Segments, Weight};

/// Which end of each row a top-k takes.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let (distances, mut nearest, mut indices) = (gpu.upload(&[0.7, 0.1, 0.4])?, gpu.zeros(2)?, gpu.zeros::<u32>(2)?);
/// warpsort::DeviceAxisSort::new(&gpu, &[3], 0)?.top_k(&distances, 2, warpsort::Top::Smallest, &mut nearest, &mut indices)?;
/// assert_eq!(gpu.download(&indices)?, [1, 2]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Top {
    /// The largest keys, in descending order.
    Largest,
    /// The smallest keys, in ascending order.
    Smallest,
}

impl Top {
    /// The order that puts this end first, with the float order of `order`.
    pub(super) fn first_in(self, order: KeyOrder) -> KeyOrder {
        KeyOrder { descending: self == Self::Largest, ..order }
    }
}

/// Top-k and top-p in rows that may be ragged. The rows are either [`Segments`], or lie along the axis of a
/// [`DeviceAxisSort`](crate::DeviceAxisSort), whose methods `unsorted`, `lengths` and `ks` return a `DeviceTopK`.
///
/// Each row has `k` slots in the outputs. If a row has fewer results, its remaining slots are *blank*: the index is -1
/// (all bits set, for an unsigned type), and the key is zero. A row whose length, k or offsets are out of range is
/// entirely blank, and the next [`Gpu::synchronize`] returns [`BadRow`](crate::Error::BadRow) for the first such row.
///
/// ```
/// use warpsort::{DeviceTopK, Gpu, Segments, Top};
///
/// let gpu = Gpu::open()?;
/// let (scores, offsets) = (gpu.upload(&[7, 1, 5, 9])?, gpu.upload(&[0u32, 1, 4])?);
/// let (mut best, mut indices) = (gpu.zeros(4)?, gpu.zeros::<i32>(4)?);
/// DeviceTopK::segments(&gpu, Segments::offsets(&offsets)).top_k(&scores, 2, Top::Largest, &mut best, &mut indices)?;
/// assert_eq!(gpu.download(&best)?, [7, 0, 9, 5]);
/// assert_eq!(gpu.download(&indices)?, [0, -1, 2, 1]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceTopK<'a> {
    caller: Caller<'a>,
    order: KeyOrder,
    rows: TopRows<'a>,
}

impl<'a> DeviceTopK<'a> {
    /// Treats each of these segments as a row, on the stream of `gpu`. Indices are relative to the start of their
    /// segment, and ranges may overlap.
    pub fn segments(gpu: &'a Gpu, segments: Segments<'a, impl Index>) -> Self {
        let rows = TopRows::new("DeviceTopK", RowSource::Segments(Box::new(segments.lend())));
        Self { caller: Caller::new(gpu), order: KeyOrder::default(), rows }
    }

    pub(super) fn along(caller: Caller<'a>, order: KeyOrder, tensor: Tensor) -> Self {
        Self { caller, order, rows: TopRows::new("DeviceTopK", RowSource::Along(tensor)) }
    }

    /// Uses the [`FloatOrder`](crate::FloatOrder) of this built-in order. Its direction is ignored, since [`Top`] gives
    /// the direction.
    #[must_use]
    pub fn by(self, order: impl Into<KeyOrder>) -> Self {
        Self { order: order.into(), ..self }
    }

    /// Writes each row's results in an unspecified order, which can be faster. They are the same items, and their order
    /// is the same each time the same call runs on the same card. Blanks still come last.
    #[must_use]
    pub fn unsorted(mut self) -> Self {
        self.rows.is_sorted = false;
        self
    }

    /// Uses only the first `lengths[i]` items of row `i`, where rows are numbered in row-major order. `lengths` is read
    /// on the device when the call runs. Along the last axis of a row-major tensor, the other items aren't read.
    #[must_use]
    pub fn lengths<I: Index>(mut self, lengths: &'a impl DeviceRead<I>) -> Self {
        self.rows.lengths = Some(IndexLoan::to_read(lengths));
        self
    }

    /// Keeps `ks[i]` items of row `i`, which must be at most the call's `k`. `ks` is read on the device when the call
    /// runs.
    #[must_use]
    pub fn ks<I: Index>(mut self, ks: &'a impl DeviceRead<I>) -> Self {
        self.rows.ks = Some(IndexLoan::to_read(ks));
        self
    }

    scratch_option!('a);

    /// Writes the `k` largest or smallest keys of each row, and their indices, as
    /// [`DeviceAxisSort::top_k`](crate::DeviceAxisSort::top_k) does.
    pub fn top_k<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        k: usize,
        top: Top,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.rows.top_k(&self.caller, top.first_in(self.order), keys, k, keys_out, indices)
    }

    /// Finds each row's *nucleus*: the smallest set of its largest weights whose sum is at least p times the row's sum.
    /// `shares` holds each row's p, from 0 to 1. `counts` receives the size of each nucleus, which can exceed `k`. The
    /// other outputs receive its first `k` weights and their indices, as from a top-k. A weight of zero is never in a
    /// nucleus.
    ///
    /// The sums are computed in fixed point, so they are the same in every run: each weight is rounded up by less than
    /// `len / 2^61` times the row's largest weight, and then added exactly. A row with a negative, infinite or NaN
    /// weight, or a p outside 0 to 1, gets a count of -1 and causes a deferred [`BadRow`](crate::Error::BadRow) error.
    ///
    /// ```
    /// # let gpu = warpsort::Gpu::open()?;
    /// let (weights, shares) = (gpu.upload(&[0.1f32, 0.5, 0.1, 0.3])?, gpu.upload(&[0.75])?);
    /// let (mut nucleus, mut tokens, mut counts) = (gpu.zeros(3)?, gpu.zeros::<i32>(3)?, gpu.zeros(1)?);
    /// warpsort::DeviceAxisSort::new(&gpu, &[4], 0)?.top_p(&weights, &shares, 3, &mut nucleus, &mut tokens, &mut counts)?;
    /// assert_eq!(gpu.download(&counts)?, [2]);
    /// assert_eq!(gpu.download(&tokens)?, [1, 3, -1]);
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn top_p<W: Weight, I: Index>(
        &self,
        weights: &impl DeviceRead<W>,
        shares: &impl DeviceRead<f32>,
        k: usize,
        weights_out: &mut impl DeviceWrite<W>,
        indices: &mut impl DeviceWrite<I>,
        counts: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.rows.top_p(&self.caller, weights, shares, k, weights_out, indices, counts)
    }
}
