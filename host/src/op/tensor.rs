//! Tensors, and the sorts and selections along one of their axes.

use super::array::{Array, Indices};
use super::operands::{MOST_BYTES, Operands};
use super::order::BuiltIn;
use crate::error::{Error, Result};

/// A tensor's shape and memory layout, and the axis that a call works along.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub(crate) shape: Vec<usize>,
    pub(crate) axis: usize,
    /// `None` for row-major order.
    pub(crate) strides: Option<Vec<isize>>,
    /// The position of the first item.
    pub(crate) offset: usize,
}

impl Tensor {
    /// A row-major tensor. A negative axis counts from the end.
    pub fn new(shape: &[usize], axis: isize) -> Result<Self> {
        let axis = from_either_end(axis, shape.len()).ok_or(Error::Axis { axis, dimensions: shape.len() })?;
        if items_in(shape) as u64 > MOST_BYTES {
            return Err(Error::ShapeTooLarge { shape: shape.into() });
        }
        Ok(Self { shape: shape.into(), axis, strides: None, offset: 0 })
    }

    /// The same shape with these strides, starting from the item at `offset`. Both are in items, not bytes.
    #[must_use]
    pub fn with_strides(self, strides: &[isize], offset: usize) -> Self {
        Self { strides: Some(strides.into()), offset, ..self }
    }

    /// The length of a row.
    pub(crate) fn len(&self) -> usize {
        self.shape[self.axis]
    }

    /// The number of rows.
    pub(crate) fn rows(&self) -> usize {
        items_in(&self.shape[..self.axis]).saturating_mul(items_in(&self.shape[self.axis + 1..]))
    }

    /// The number of items.
    pub(crate) fn items(&self) -> usize {
        items_in(&self.shape)
    }

    /// The rank that `kth` names in a row, or `None` if it is out of range. As in NumPy, an empty tensor accepts any
    /// `kth`.
    pub(crate) fn rank(&self, kth: isize) -> Option<u64> {
        from_either_end(kth, self.len()).or((self.items() == 0).then_some(0)).map(|rank| rank as u64)
    }

    /// Adds `keys` to `operands` under `name`, and checks that its items have this many `bytes` and that the whole
    /// tensor lies inside it.
    pub(super) fn check(&self, operands: &mut Operands, name: &'static str, keys: Array, bytes: usize) -> Result<()> {
        let argument = operands.read(name, keys)?.of_size(bytes)?;
        let Some(strides) = &self.strides else { return argument.with_len(self.items()).map(drop) };
        if strides.len() != self.shape.len() {
            return Err(Error::Length { argument: "strides", len: strides.len(), expected: self.shape.len() });
        }
        if self.items() > 0 {
            let reaches = self.shape.iter().zip(strides).map(|(&len, &stride)| (len as i128 - 1) * stride as i128);
            let lowest = self.offset as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
            let highest = self.offset as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
            if lowest < 0 || highest >= keys.len as i128 {
                return Err(Error::Strides { lowest, highest, len: keys.len });
            }
        }
        Ok(())
    }
}

/// A call of [`DeviceAxisSort`](crate::DeviceAxisSort), other than a top-k.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The order.
    pub order: BuiltIn,
    /// The rows.
    pub tensor: Tensor,
    /// What to do with each row.
    pub task: AxisTask,
    /// The input.
    pub keys: Array,
    /// Receives the keys, if they are wanted.
    pub keys_out: Option<Array>,
    /// Receives the keys' indices, if they are wanted.
    pub indices: Option<Indices>,
}

/// What to do with each row. A negative rank counts from the end.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AxisTask {
    /// Sort it.
    Sort,
    /// Partition it at this rank.
    Partition(isize),
    /// Keep the keys at these ranks. This task can't write indices.
    Select(Vec<isize>),
}

impl Axis {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let len = self.tensor.len();
        let (kept, bad_rank) = match &self.task {
            AxisTask::Sort => (len, None),
            AxisTask::Partition(kth) => (len, Some(kth).filter(|&&kth| self.tensor.rank(kth).is_none())),
            AxisTask::Select(_) if self.indices.is_some() => {
                return Err(Error::BadOption { option: "indices", call: "select" });
            }
            AxisTask::Select(ranks) => {
                (ranks.len(), ranks.iter().find(|&&rank| len == 0 || self.tensor.rank(rank).is_none()))
            }
        };
        if let Some(&kth) = bad_rank {
            return Err(Error::Kth { kth, len });
        }

        let key_bytes = self.order.key_type.bytes();
        let len_out = self.tensor.rows().saturating_mul(kept);
        self.tensor.check(operands, "keys", self.keys, key_bytes)?;
        if let Some(keys_out) = self.keys_out {
            operands.write("keys_out", keys_out)?.with_len(len_out)?.of_size(key_bytes)?;
        }
        self.indices
            .map_or(Ok(()), |indices| operands.write_indices("indices", indices, len_out, len.saturating_sub(1)))
    }
}

/// Resolves an index into `0..len`, where a negative index counts from the end. `None` if it is out of range.
fn from_either_end(index: isize, len: usize) -> Option<usize> {
    if index < 0 { len.checked_add_signed(index) } else { Some(index as usize).filter(|&index| index < len) }
}

fn items_in(shape: &[usize]) -> usize {
    shape.iter().fold(1, |items, &len| items.saturating_mul(len))
}
