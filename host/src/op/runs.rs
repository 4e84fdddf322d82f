//! Runs of keys that tie.

use super::array::{Array, Indices};
use super::operands::Operands;
use super::order::AnyOrder;
use crate::error::Result;
use crate::key::KeyType;

/// The reduction that [`DeviceRuns::reduce`](crate::DeviceRuns::reduce) applies to each run's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// The sum. Integer sums wrap on overflow. Floats are added in an order that depends only on the runs and the
    /// arrays' length, so the same call gives the same bits. `f16` and `bf16` are accumulated in `f32`, and rounded
    /// once.
    Sum,
    /// The minimum. It is NaN if any value is NaN, and `-0.0` counts as less than `0.0`.
    Min,
    /// The maximum. It is NaN if any value is NaN, and `0.0` counts as greater than `-0.0`.
    Max,
}

/// A call of [`DeviceRuns`](crate::DeviceRuns).
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub struct Runs {
    pub order: AnyOrder,
    pub keys: Array,
    pub count: Option<Indices>,
    pub runs: Indices,
    pub output: RunsOutput,
}

/// What a [`Runs`] call writes, besides the number of runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub enum RunsOutput {
    Keys {
        unique: Array,
    },
    Offsets {
        unique: Array,
        offsets: Indices,
    },
    Lengths {
        unique: Array,
        lengths: Indices,
    },
    Numbers {
        numbers: Indices,
    },
    Reduce {
        unique: Array,
        value_type: KeyType,
        values: Array,
        reduce: Reduce,
        results: Array,
    },
    /// The distinct keys of an array that need not be sorted.
    Unique {
        unique: Array,
        first_indices: Option<Indices>,
        inverse: Option<Indices>,
        counts: Option<Indices>,
    },
}

impl Runs {
    /// The output for each run's first key, if the call has one.
    pub(crate) fn unique(&self) -> Option<Array> {
        use RunsOutput::*;
        match self.output {
            Keys { unique } | Offsets { unique, .. } | Lengths { unique, .. } => Some(unique),
            Reduce { unique, .. } | Unique { unique, .. } => Some(unique),
            Numbers { .. } => None,
        }
    }

    /// How many runs the outputs have room for.
    pub(crate) fn room(&self) -> usize {
        self.unique().unwrap_or(self.keys).len
    }

    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let len = self.keys.len;
        let last = len.saturating_sub(1);
        let room = self.room();
        operands.read("keys", self.keys)?.of_size(self.order.key_bytes())?;
        operands.read_count("count", self.count)?;
        operands.write_indices("runs", self.runs, 1, len)?;
        if let Some(unique) = self.unique() {
            operands.write("unique", unique)?.of_size(self.order.key_bytes())?;
        }
        match self.output {
            RunsOutput::Keys { .. } => {}
            RunsOutput::Offsets { offsets, .. } => operands.write_indices("offsets", offsets, room + 1, len)?,
            RunsOutput::Lengths { lengths, .. } => operands.write_indices("lengths", lengths, room, len)?,
            RunsOutput::Numbers { numbers } => operands.write_indices("numbers", numbers, len, last)?,
            RunsOutput::Reduce { value_type, values, results, .. } => {
                operands.read("values", values)?.with_len(len)?.of_size(value_type.bytes())?;
                operands.write("results", results)?.with_len(room)?.of_size(value_type.bytes())?;
            }
            RunsOutput::Unique { first_indices, inverse, counts, .. } => {
                let extras = [
                    ("first_indices", first_indices, room, last),
                    ("inverse", inverse, len, last),
                    ("counts", counts, room, len),
                ];
                for (name, extra, len, largest) in extras {
                    extra.map_or(Ok(()), |extra| operands.write_indices(name, extra, len, largest))?;
                }
            }
        }
        self.order.check(operands)
    }
}
