//! The gather and the exclusive sum, which compare nothing.

use super::array::{Array, Indices};
use super::operands::Operands;
use crate::error::Result;

/// A call of [`DeviceGather`](crate::DeviceGather).
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed call's parameters")]
pub struct Gather {
    pub values: Array,
    pub indices: Indices,
    pub values_out: Array,
    pub count: Option<Indices>,
}

impl Gather {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        operands.read("values", self.values)?;
        operands.read_indices("indices", self.indices)?;
        operands
            .write("values_out", self.values_out)?
            .with_len(self.indices.len())?
            .of_size(self.values.item.size())?;
        operands.read_count("count", self.count)
    }
}

/// A call of [`DeviceScan`](crate::DeviceScan).
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed call's parameters")]
pub struct ExclusiveSum {
    pub lengths: Indices,
    pub offsets: Indices,
    pub count: Option<Indices>,
}

impl ExclusiveSum {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let has_total = self.offsets.len() != self.lengths.len();
        operands.read_indices("lengths", self.lengths)?;
        operands.write_indices("offsets", self.offsets, self.lengths.len() + usize::from(has_total), 0)?;
        operands.read_count("count", self.count)
    }
}
