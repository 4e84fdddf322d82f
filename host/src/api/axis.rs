//! [`DeviceAxisSort`].

use warpsort_kernels::block::Arrays;

use super::call::{Caller, scratch_option};
use crate::key::index_bytes;
use crate::operands::{Array, MOST_BYTES, Operands};
use crate::plan::{AxisJob, Layout, SortData, Task};
use crate::{DeviceRead, DeviceWrite, Error, Gpu, Index, Key, KeyOrder, Order, Result};

/// Which end of each row [`DeviceAxisSort::top_k`] takes.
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

/// Sorts, partitions or selects in each row of a tensor, along any axis, as NumPy does.
///
/// The input is row-major unless [`strides`](Self::strides) says otherwise. Outputs are always row-major, and have the
/// input's shape. Indices count along the axis.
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
    shape: Vec<usize>,
    axis: usize,
    strided: Option<Strided>,
}

struct Strided {
    strides: Vec<isize>,
    offset: usize,
}

/// A checked output, and the size of its items if they are indices.
type Indices = (Array, u32);

impl<'a> DeviceAxisSort<'a> {
    /// Works along `axis` of a tensor with this `shape`, in ascending order, on the stream of `gpu`. A negative axis
    /// counts from the end.
    pub fn new(gpu: &'a Gpu, shape: &[usize], axis: isize) -> Result<Self> {
        let axis = from_either_end(axis, shape.len()).ok_or(Error::Axis { axis, dimensions: shape.len() })?;
        if items_in(shape) > MOST_BYTES {
            return Err(Error::ShapeTooLarge { shape: shape.into() });
        }
        Ok(Self { caller: Caller::new(gpu), order: KeyOrder::default(), shape: shape.into(), axis, strided: None })
    }

    /// Reads the input with these strides, one for each dimension, from the item at `offset`. Both count items, not
    /// bytes. A stride may be negative or zero. A call fails unless every item lies in its `keys`.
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
        Self { strided: Some(Strided { strides: strides.into(), offset }), ..self }
    }

    /// Uses this built-in order instead. [`top_k`](Self::top_k) takes only its [`FloatOrder`](crate::FloatOrder).
    #[must_use]
    pub fn by(self, order: impl Into<KeyOrder>) -> Self {
        Self { order: order.into(), ..self }
    }

    scratch_option!('a);

    /// Writes each row in sorted order.
    pub fn sort<K: Key>(&self, keys: &impl DeviceRead<K>, keys_out: &mut impl DeviceWrite<K>) -> Result<()> {
        self.with_keys("sort", Task::Sort, keys, keys_out)
    }

    /// Writes, for each position, the index of the key that sorts there. Ties keep their order.
    pub fn argsort<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.with_indices("argsort", Task::Sort, keys, indices)
    }

    /// [`sort`](Self::sort) and [`argsort`](Self::argsort) at once.
    pub fn sort_with_indices<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.with_both("sort_with_indices", (Task::Sort, self.order), keys, keys_out, indices)
    }

    /// Writes each row so that position `kth` has the key that sorts there, none before it sorts after it, and none
    /// after it sorts before it. A negative `kth` counts from the end.
    ///
    /// The order on either side is unspecified. It is the same each time the same call runs on the same card.
    pub fn partition<K: Key>(
        &self,
        keys: &impl DeviceRead<K>,
        kth: isize,
        keys_out: &mut impl DeviceWrite<K>,
    ) -> Result<()> {
        self.with_keys("partition", self.around(kth)?, keys, keys_out)
    }

    /// Writes indices that would [`partition`](Self::partition) each row.
    pub fn argpartition<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        kth: isize,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.with_indices("argpartition", self.around(kth)?, keys, indices)
    }

    /// Writes the `k` largest or smallest keys of each row, and their indices. In the outputs the axis has length `k`.
    ///
    /// They are the first `k` of a descending or an ascending sort, so ties go to the lower index. By default a NaN is
    /// taken only when the numbers run out. With [`FloatOrder::NanGreatest`](crate::FloatOrder::NanGreatest) it is the
    /// largest key, as in PyTorch.
    pub fn top_k<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        k: usize,
        top: Top,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        if k > self.len() {
            return Err(Error::TopK { k, len: self.len() });
        }
        let mut order = self.order;
        order.descending = top == Top::Largest;
        self.with_both("top_k", (Task::Least(k as u64), order), keys, keys_out, indices)
    }

    fn len(&self) -> usize {
        self.shape[self.axis]
    }

    /// As in NumPy, any `kth` will do for an axis with no items.
    fn around(&self, kth: isize) -> Result<Task> {
        let rank = from_either_end(kth, self.len()).or((self.len() == 0).then_some(0));
        rank.map(|rank| Task::Partition(rank as u64)).ok_or(Error::Kth { kth, len: self.len() })
    }

    fn indices<'b, I: Index>(
        &self,
        operands: &mut Operands<'b>,
        indices: &'b mut impl DeviceWrite<I>,
    ) -> Result<Indices> {
        Ok((operands.write("indices", indices)?, index_bytes::<I>(self.len().saturating_sub(1) as u64)?))
    }

    fn with_keys<K: Key>(
        &self,
        form: &str,
        task: Task,
        keys: &impl DeviceRead<K>,
        keys_out: &mut impl DeviceWrite<K>,
    ) -> Result<()> {
        let mut operands = Operands::default();
        let (keys, keys_out) = (operands.read("keys", keys)?, operands.write("keys_out", keys_out)?);
        self.run::<K>(form, (task, self.order), operands, keys, Some(keys_out), None)
    }

    fn with_indices<K: Key, I: Index>(
        &self,
        form: &str,
        task: Task,
        keys: &impl DeviceRead<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut operands = Operands::default();
        let (keys, indices) = (operands.read("keys", keys)?, self.indices(&mut operands, indices)?);
        self.run::<K>(form, (task, self.order), operands, keys, None, Some(indices))
    }

    fn with_both<K: Key, I: Index>(
        &self,
        form: &str,
        work: (Task, KeyOrder),
        keys: &impl DeviceRead<K>,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut operands = Operands::default();
        let (keys, keys_out) = (operands.read("keys", keys)?, operands.write("keys_out", keys_out)?);
        let indices = self.indices(&mut operands, indices)?;
        self.run::<K>(form, work, operands, keys, Some(keys_out), Some(indices))
    }

    fn run<K: Key>(
        &self,
        form: &str,
        (task, order): (Task, KeyOrder),
        operands: Operands,
        keys: Array,
        keys_out: Option<Array>,
        indices: Option<Indices>,
    ) -> Result<()> {
        let mut shape_out = self.shape.clone();
        shape_out[self.axis] = task.kept(self.len() as u64) as usize;
        let (items, items_out) = (items_in(&self.shape), items_in(&shape_out));
        let offset = self.first_item(keys, items)?;
        let address = |array: Option<Array>| {
            array.map_or(Ok(Default::default()), |array| array.with_len(items_out).map(|array| array.address))
        };
        let data = SortData {
            order: Order::<K>::bind(&order),
            len: items,
            count: None,
            input: Arrays { keys: keys.address.cast::<K>().at(offset).cast(), ..Arrays::default() },
            output: Arrays { keys: address(keys_out)?, values: address(indices.map(|(array, _)| array))? },
            in_place: false,
            value_bytes: 0,
            index_bytes: indices.map_or(0, |(_, bytes)| bytes),
        };
        let job = (items_out > 0).then(|| {
            let input = match &self.strided {
                Some(Strided { strides, .. }) => Layout::new(&self.shape, strides, self.axis),
                None => Layout::row_major(&self.shape, self.axis),
            };
            AxisJob { data, task, len: self.len() as u64, input, output: Layout::row_major(&shape_out, self.axis) }
        });
        self.caller.run(["DeviceAxisSort", form], operands, &|plan| job.iter().for_each(|job| job.plan(plan)))
    }

    /// The offset of the tensor's first item, if all its `items` lie in `keys`.
    fn first_item(&self, keys: Array, items: u64) -> Result<u64> {
        let Some(Strided { strides, offset }) = &self.strided else { return keys.with_len(items).map(|_| 0) };
        if strides.len() != self.shape.len() {
            return Err(Error::Length { argument: "strides", len: strides.len(), expected: self.shape.len() });
        }
        if items > 0 {
            let reaches = self.shape.iter().zip(strides).map(|(&len, &stride)| (len as i128 - 1) * stride as i128);
            let lowest = *offset as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
            let highest = *offset as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
            if lowest < 0 || highest >= keys.len.into() {
                return Err(Error::Strides { lowest, highest, len: keys.len as usize });
            }
        }
        Ok(*offset as u64)
    }
}

/// `index` among `len` things, where negative ones count from the end.
fn from_either_end(index: isize, len: usize) -> Option<usize> {
    if index < 0 { len.checked_add_signed(index) } else { Some(index as usize).filter(|&index| index < len) }
}

fn items_in(shape: &[usize]) -> u64 {
    shape.iter().fold(1, |items, &len| items.saturating_mul(len as u64))
}
