//! A tensor's shape, its axis and its strides, checked against the arrays of a call.

use warpsort_kernels::block::Arrays;

use crate::kernels::Binding;
use crate::operands::{Array, MOST_BYTES};
use crate::plan::{AxisJob, Layout, SortData, Task};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Tensor {
    shape: Vec<usize>,
    axis: usize,
    strided: Option<Strided>,
}

#[derive(Clone)]
struct Strided {
    strides: Vec<isize>,
    offset: usize,
}

/// The checked outputs of a call.
#[derive(Clone, Copy, Default)]
pub struct Outputs {
    pub keys: Option<Array>,
    /// With the size of an index.
    pub indices: Option<(Array, u32)>,
}

impl Outputs {
    /// The data of a call on these `keys`, if each output has `len` items.
    pub fn data(self, order: Binding, keys: Array, len: u64) -> Result<SortData> {
        let address =
            |array: Option<Array>| array.map_or(Ok(Default::default()), |array| Ok(array.with_len(len)?.address));
        let input = Arrays { keys: keys.address, ..Arrays::default() };
        let output = Arrays { keys: address(self.keys)?, values: address(self.indices.map(|(array, _)| array))? };
        let index_bytes = self.indices.map_or(0, |(_, bytes)| bytes);
        Ok(SortData { index_bytes, ..SortData::copied(order, keys.len, input, output) })
    }
}

impl Tensor {
    pub fn new(shape: &[usize], axis: isize) -> Result<Self> {
        let axis = from_either_end(axis, shape.len()).ok_or(Error::Axis { axis, dimensions: shape.len() })?;
        if items_in(shape) > MOST_BYTES {
            return Err(Error::ShapeTooLarge { shape: shape.into() });
        }
        Ok(Self { shape: shape.into(), axis, strided: None })
    }

    pub fn with_strides(self, strides: &[isize], offset: usize) -> Self {
        Self { strided: Some(Strided { strides: strides.into(), offset }), ..self }
    }

    /// The length of a row.
    pub fn len(&self) -> usize {
        self.shape[self.axis]
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        items_in(&self.shape[..self.axis]).saturating_mul(items_in(&self.shape[self.axis + 1..]))
    }

    /// The rank that `kth` names in a row. As in NumPy, any will do for a tensor with no items.
    pub fn rank(&self, kth: isize) -> Result<u64> {
        let rank = from_either_end(kth, self.len()).or((items_in(&self.shape) == 0).then_some(0));
        rank.map(|rank| rank as u64).ok_or(Error::Kth { kth, len: self.len() })
    }

    /// Checks the arrays of a task. There is no job if the tensor is empty, or if nothing is wanted of it.
    pub fn job<'a>(
        &self,
        task: Task<'a>,
        order: Binding,
        keys: Array,
        outputs: Outputs,
    ) -> Result<Option<AxisJob<'a>>> {
        let len = self.len() as u64;
        let items = items_in(&self.shape);
        let mut shape_out = self.shape.clone();
        shape_out[self.axis] = task.kept(len) as usize;
        let offset = self.first_item(keys, items)?;
        let first = keys.address.at(offset.wrapping_mul(order.stored_bytes as u64));
        let mut data = outputs.data(order, keys, items_in(&shape_out))?;
        data.len = items;
        data.input.keys = first;
        if items == 0 || (task.kept(len) == 0 && !task.is_ragged()) {
            return Ok(None);
        }

        let input = match &self.strided {
            Some(Strided { strides, .. }) => Layout::new(&self.shape, strides, self.axis),
            None => Layout::row_major(&self.shape, self.axis),
        };
        Ok(Some(AxisJob { data, task, len, input, output: Layout::row_major(&shape_out, self.axis) }))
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
