//! Sorts of whole arrays and of segments, and the merge.

use std::ops::Range;

use warpsort_kernels::order::NumberKind;

use super::array::{Array, Indices};
use super::operands::Operands;
use super::order::AnyOrder;
use super::segments::Segments;
use crate::error::{Error, Result};

/// A call of [`DeviceRadixSort`](crate::DeviceRadixSort), [`DeviceMergeSort`](crate::DeviceMergeSort) or
/// [`DeviceSegmentedSort`](crate::DeviceSegmentedSort).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sort {
    /// The order.
    pub order: AnyOrder,
    /// If set, the sort compares only these bits of integer keys.
    pub bits: Option<Range<u32>>,
    /// The arrays.
    pub form: Form,
    /// Which items are sorted together.
    pub scope: Scope,
}

/// The arrays of a sort.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub enum Form {
    InPlace {
        keys: Array,
        values: Option<Array>,
    },
    /// Each pair is an input and its output.
    Copied {
        keys: [Array; 2],
        values: Option<[Array; 2]>,
    },
    Argsort {
        keys: Array,
        indices: Indices,
    },
}

/// Which items are sorted together. A `count` is a device array of one item, which says how many items take part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "as just said")]
pub enum Scope {
    /// The whole array, by the fastest method for the order.
    Whole {
        count: Option<Indices>,
    },
    Segments(Segments),
}

impl Form {
    /// The keys to sort.
    pub(crate) fn keys(&self) -> Array {
        let (Self::InPlace { keys, .. } | Self::Copied { keys: [keys, _], .. } | Self::Argsort { keys, .. }) = *self;
        keys
    }

    fn check(&self, operands: &mut Operands, key_bytes: usize) -> Result<()> {
        let len = self.keys().len;
        operands.add("keys", self.keys(), matches!(self, Self::InPlace { .. }))?.of_size(key_bytes)?;
        match *self {
            Self::InPlace { values: None, .. } => {}
            Self::InPlace { values: Some(values), .. } => _ = operands.write("values", values)?.with_len(len)?,
            Self::Copied { keys: [keys, keys_out], values } => {
                operands.write("keys_out", keys_out)?.like(keys)?;
                if let Some([values, values_out]) = values {
                    operands.read("values", values)?.with_len(len)?;
                    operands.write("values_out", values_out)?.like(values)?;
                }
            }
            Self::Argsort { indices, .. } => operands.write_indices("indices", indices, len, len.saturating_sub(1))?,
        }
        Ok(())
    }
}

impl Sort {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        self.check_bits()?;
        self.form.check(operands, self.order.key_bytes())?;
        match self.scope {
            Scope::Whole { count } => operands.read_count("count", count),
            Scope::Segments(segments) => segments.check(operands),
        }?;
        self.order.check(operands)
    }

    fn check_bits(&self) -> Result<()> {
        let Some(Range { start, end }) = self.bits else { return Ok(()) };
        let (key_type, is_integer) = match &self.order {
            AnyOrder::BuiltIn(order) => (order.key_type.name, !matches!(order.key_type.number, NumberKind::Float(_))),
            AnyOrder::Custom(custom) => (custom.key_name, false),
        };
        let is_within = start <= end && end as usize <= 8 * self.order.key_bytes();
        if is_integer && is_within { Ok(()) } else { Err(Error::BitRange { start, end, key_type }) }
    }
}

/// A call of [`DeviceMerge`](crate::DeviceMerge).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Merge {
    /// The order.
    pub order: AnyOrder,
    /// The first input, the second, and the output.
    pub keys: [Array; 3],
    /// The values of the first input, the second and the output, if there are values.
    pub values: Option<[Array; 3]>,
    /// How many items of each input take part, if the device decides that.
    pub counts: [Option<Indices>; 2],
}

impl Merge {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let [keys1, keys2, keys_out] = self.keys;
        let key_bytes = self.order.key_bytes();
        operands.read("keys1", keys1)?.of_size(key_bytes)?;
        operands.read("keys2", keys2)?.of_size(key_bytes)?;
        operands.write("keys_out", keys_out)?.with_len(keys1.len + keys2.len)?.of_size(key_bytes)?;
        if let Some([values1, values2, values_out]) = self.values {
            let value_bytes = values1.item.size();
            operands.read("values1", values1)?.with_len(keys1.len)?;
            operands.read("values2", values2)?.with_len(keys2.len)?.of_size(value_bytes)?;
            operands.write("values_out", values_out)?.with_len(keys_out.len)?.of_size(value_bytes)?;
        }
        operands.read_count("count1", self.counts[0])?;
        operands.read_count("count2", self.counts[1])?;
        self.order.check(operands)
    }
}
