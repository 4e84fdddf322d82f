//! Top-k and top-p.

use warpsort_kernels::select::LONGEST_ROW;

use super::array::{Array, Indices};
use super::operands::Operands;
use super::order::BuiltIn;
use super::segments::Segments;
use super::tensor::Tensor;
use crate::error::{Error, Result};

/// A call of [`DeviceTopK`](crate::DeviceTopK). It keeps the `k` items of each row that come first in the order.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub struct TopK {
    pub order: BuiltIn,
    pub rows: Rows,
    pub keys: Array,
    pub k: usize,
    pub keys_out: Array,
    pub indices: Indices,
    pub is_sorted: bool,
    pub lengths: Option<Indices>,
    pub ks: Option<Indices>,
    /// If set, the call is a top-p, and `keys` holds the weights.
    pub top_p: Option<TopP>,
}

/// The rows of a top-k.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's type says what it is")]
pub enum Rows {
    Along(Tensor),
    Segments(Segments),
}

/// The further arguments of a top-p.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TopP {
    /// Each row's p, as an `f32`.
    pub shares: Array,
    /// Receives the size of each row's nucleus.
    pub counts: Indices,
}

impl TopK {
    /// The number of rows, and the most items that one can have.
    pub(crate) fn shape(&self) -> (usize, usize) {
        match &self.rows {
            Rows::Along(tensor) => (tensor.rows(), tensor.len()),
            Rows::Segments(segments) => (segments.len(), self.keys.len.min(LONGEST_ROW as usize)),
        }
    }

    /// Whether the device decides how many items a row has, or how many it keeps.
    fn is_ragged(&self) -> bool {
        matches!(self.rows, Rows::Segments(_)) || self.lengths.or(self.ks).is_some() || self.top_p.is_some()
    }

    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let [name, name_out] = if self.top_p.is_some() { ["weights", "weights_out"] } else { ["keys", "keys_out"] };
        let (rows, longest) = self.shape();
        let key_bytes = self.order.key_type.bytes();
        let k = self.k;
        if matches!(self.rows, Rows::Along(_)) && k > longest {
            return Err(Error::TopK { k, len: longest });
        }
        if self.is_ragged() && longest.max(k) > LONGEST_ROW as usize {
            return Err(Error::RowTooLong { len: longest.max(k), most: LONGEST_ROW as usize });
        }

        match &self.rows {
            Rows::Along(tensor) => tensor.check(operands, name, self.keys, key_bytes),
            Rows::Segments(segments) => {
                operands.read(name, self.keys)?.of_size(key_bytes).and(segments.check(operands))
            }
        }?;
        let places = rows.saturating_mul(k);
        operands.write(name_out, self.keys_out)?.with_len(places)?.of_size(key_bytes)?;
        operands.write_indices("indices", self.indices, places, longest.saturating_sub(1))?;
        for (name, numbers) in [("lengths", self.lengths), ("ks", self.ks)] {
            numbers.map(|numbers| operands.read_indices(name, numbers)?.with_len(rows)).transpose()?;
        }
        if let Some(TopP { shares, counts }) = self.top_p {
            operands.read("shares", shares)?.with_len(rows)?.of_size(size_of::<f32>())?;
            operands.write_indices("counts", counts, rows, longest)?;
        }
        Ok(())
    }
}
