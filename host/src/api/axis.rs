//! [`DeviceAxisSort`].

use super::call::{Call, Caller, scratch_option};
use super::top_k::{DeviceTopK, Top};
use super::top_rows::{RowSource, TopRows};
use crate::op::{Array, Axis, AxisTask, Indices, Op, Tensor};
use crate::{DeviceRead, DeviceWrite, Gpu, Index, Key, KeyOrder, Result, Weight};

/// Sorts, partitions or selects in each row of a tensor, along any axis, as NumPy does.
///
/// A *row* is a 1-d slice along the axis. The input is row-major unless [`strides`](Self::strides) says otherwise.
/// Outputs are always row-major and have the input's shape, except along the axis for `top_k`, `top_p` and `select`.
/// Indices are positions along the axis.
///
/// ```
/// use warpsort::{DeviceAxisSort, Gpu, Top};
///
/// let gpu = Gpu::open()?;
/// let keys = gpu.upload(&[3.0f32, 1.0, 2.0, 0.5, 4.0, 4.0])?;
///
/// let mut by_column = gpu.zeros(6)?;
/// DeviceAxisSort::new(&gpu, &[2, 3], 0)?.sort(&keys, &mut by_column)?;
/// assert_eq!(gpu.download(&by_column)?, [0.5, 1.0, 2.0, 3.0, 4.0, 4.0]);
///
/// let (mut best, mut indices) = (gpu.zeros(4)?, gpu.zeros::<i64>(4)?);
/// DeviceAxisSort::new(&gpu, &[2, 3], -1)?.top_k(&keys, 2, Top::Largest, &mut best, &mut indices)?;
/// assert_eq!(gpu.download(&best)?, [3.0, 2.0, 4.0, 4.0]);
/// assert_eq!(gpu.download(&indices)?, [0, 2, 1, 2]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceAxisSort<'a> {
    caller: Caller<'a>,
    order: KeyOrder,
    tensor: Tensor,
}

impl<'a> DeviceAxisSort<'a> {
    /// Works along `axis` of a tensor with this `shape`, in ascending order, on the stream of `gpu`. A negative axis
    /// counts from the end.
    pub fn new(gpu: &'a Gpu, shape: &[usize], axis: isize) -> Result<Self> {
        Ok(Self { caller: Caller::new(gpu), order: KeyOrder::default(), tensor: Tensor::new(shape, axis)? })
    }

    /// Reads the input with these strides, one for each dimension, starting from the item at `offset`. Both are in
    /// items, not bytes. A stride may be negative or zero. A call fails if the tensor reaches outside its `keys`.
    ///
    /// ```
    /// # let gpu = warpsort::Gpu::open()?;
    /// let (keys, mut indices) = (gpu.upload(&[5u8, 0, 7, 0, 6])?, gpu.zeros::<u32>(3)?);
    /// // Every other key, backwards.
    /// warpsort::DeviceAxisSort::new(&gpu, &[3], 0)?.strides(&[-2], 4).argsort(&keys, &mut indices)?;
    /// assert_eq!(gpu.download(&indices)?, [2, 0, 1]);
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    #[must_use]
    pub fn strides(self, strides: &[isize], offset: usize) -> Self {
        Self { tensor: self.tensor.with_strides(strides, offset), ..self }
    }

    /// Uses this built-in order instead. [`top_k`](Self::top_k) takes only its [`FloatOrder`](crate::FloatOrder).
    #[must_use]
    pub fn by(self, order: impl Into<KeyOrder>) -> Self {
        Self { order: order.into(), ..self }
    }

    scratch_option!('a);

    /// Turns this into a top-k over the same rows, whose results [needn't be sorted](DeviceTopK::unsorted).
    #[must_use]
    pub fn unsorted(self) -> DeviceTopK<'a> {
        DeviceTopK::from(self).unsorted()
    }

    /// Turns this into a top-k over the same rows, with [a length for each row](DeviceTopK::lengths).
    #[must_use]
    pub fn lengths<I: Index>(self, lengths: &'a impl DeviceRead<I>) -> DeviceTopK<'a> {
        DeviceTopK::from(self).lengths(lengths)
    }

    /// Turns this into a top-k over the same rows, with [a k for each row](DeviceTopK::ks).
    #[must_use]
    pub fn ks<I: Index>(self, ks: &'a impl DeviceRead<I>) -> DeviceTopK<'a> {
        DeviceTopK::from(self).ks(ks)
    }

    /// Writes each row in sorted order.
    pub fn sort<K: Key>(&self, keys: &impl DeviceRead<K>, keys_out: &mut impl DeviceWrite<K>) -> Result<()> {
        self.with_keys("sort", AxisTask::Sort, keys, keys_out)
    }

    /// Writes, for each position, the index of the key that sorts there. Ties keep their order.
    pub fn argsort<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.with_indices("argsort", AxisTask::Sort, keys, indices)
    }

    /// [`sort`](Self::sort) and [`argsort`](Self::argsort) at once.
    pub fn sort_with_indices<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut call = self.caller.start();
        let outputs = (Some(call.write(keys_out)), Some(call.write_indices(indices)));
        self.run("sort_with_indices", call, AxisTask::Sort, keys, outputs)
    }

    /// Writes each row so that position `kth` has the key that a sort would put there, with no key before it that sorts
    /// later and no key after it that sorts earlier. A negative `kth` counts from the end.
    ///
    /// The order on either side is unspecified. It is the same each time the same call runs on the same card.
    pub fn partition<K: Key>(
        &self,
        keys: &impl DeviceRead<K>,
        kth: isize,
        keys_out: &mut impl DeviceWrite<K>,
    ) -> Result<()> {
        self.with_keys("partition", AxisTask::Partition(kth), keys, keys_out)
    }

    /// Writes indices that would [`partition`](Self::partition) each row.
    pub fn argpartition<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        kth: isize,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.with_indices("argpartition", AxisTask::Partition(kth), keys, indices)
    }

    /// Writes the `k` largest or smallest keys of each row, and their indices. In the outputs the axis has length `k`.
    ///
    /// These are the first `k` items of a descending or an ascending sort, so ties go to the lower index. By default a
    /// NaN is selected only if the row has fewer than `k` other keys. With
    /// [`FloatOrder::NanGreatest`](crate::FloatOrder::NanGreatest), NaN is the largest key, as in PyTorch.
    pub fn top_k<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        k: usize,
        top: Top,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.rows().top_k(&self.caller, top.first_in(self.order), keys, k, keys_out, indices)
    }

    /// Writes the largest weights of each row, until they reach a given fraction of the row's sum: see
    /// [`DeviceTopK::top_p`].
    pub fn top_p<W: Weight, I: Index>(
        &self,
        weights: &impl DeviceRead<W>,
        shares: &impl DeviceRead<f32>,
        k: usize,
        weights_out: &mut impl DeviceWrite<W>,
        indices: &mut impl DeviceWrite<I>,
        counts: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.rows().top_p(&self.caller, weights, shares, k, weights_out, indices, counts)
    }

    /// Writes, for each row, the keys at the positions `ranks` of the sorted row, such as for quantiles. A negative
    /// rank counts from the end. In the output, the axis has one item for each rank.
    ///
    /// ```
    /// # let gpu = warpsort::Gpu::open()?;
    /// let (times, mut quantiles) = (gpu.upload(&[0.9, 0.1, 0.5, 0.3, 0.7])?, gpu.zeros(3)?);
    /// warpsort::DeviceAxisSort::new(&gpu, &[5], 0)?.select(&times, &[0, 2, -1], &mut quantiles)?;
    /// assert_eq!(gpu.download(&quantiles)?, [0.1, 0.5, 0.9]);
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn select<K: Key>(
        &self,
        keys: &impl DeviceRead<K>,
        ranks: &[isize],
        keys_out: &mut impl DeviceWrite<K>,
    ) -> Result<()> {
        self.with_keys("select", AxisTask::Select(ranks.into()), keys, keys_out)
    }

    fn rows(&self) -> TopRows<'_> {
        TopRows::new("DeviceAxisSort", RowSource::Along(self.tensor.clone()))
    }

    fn with_keys<K: Key>(
        &self,
        name: &str,
        task: AxisTask,
        keys: &impl DeviceRead<K>,
        keys_out: &mut impl DeviceWrite<K>,
    ) -> Result<()> {
        let mut call = self.caller.start();
        let outputs = (Some(call.write(keys_out)), None);
        self.run(name, call, task, keys, outputs)
    }

    fn with_indices<K: Key, I: Index>(
        &self,
        name: &str,
        task: AxisTask,
        keys: &impl DeviceRead<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut call = self.caller.start();
        let outputs = (None, Some(call.write_indices(indices)));
        self.run(name, call, task, keys, outputs)
    }

    fn run<'b, K: Key>(
        &self,
        name: &str,
        mut call: Call<'b>,
        task: AxisTask,
        keys: &'b impl DeviceRead<K>,
        (keys_out, indices): (Option<Array>, Option<Indices>),
    ) -> Result<()> {
        let axis = Axis {
            order: self.order.on::<K>(),
            tensor: self.tensor.clone(),
            task,
            keys: call.read(keys),
            keys_out,
            indices,
        };
        call.run(["DeviceAxisSort", name], Op::Axis(axis))
    }
}

impl<'a> From<DeviceAxisSort<'a>> for DeviceTopK<'a> {
    fn from(rows: DeviceAxisSort<'a>) -> Self {
        Self::along(rows.caller, rows.order, rows.tensor)
    }
}
