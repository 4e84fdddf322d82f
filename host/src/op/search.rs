//! Searches and joins.

use super::array::{Array, Indices};
use super::operands::Operands;
use super::order::AnyOrder;
use crate::error::{Error, Result};

/// A call of [`DeviceFind`](crate::DeviceFind) with needles.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub struct Search {
    pub order: AnyOrder,
    pub haystack: Array,
    pub haystack_count: Option<Indices>,
    pub needles: Array,
    pub needle_count: Option<Indices>,
    pub rows: usize,
    pub are_needles_sorted: bool,
    pub may_use_scratch: bool,
    pub answer: Answer,
}

/// What a search writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub enum Answer {
    LowerBound(Indices),
    UpperBound(Indices),
    EqualRange { begins: Indices, ends: Indices },
    Join { haystack_positions: Indices, needle_positions: Indices, count: Array },
}

impl Search {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let Self { haystack, needles, rows, .. } = *self;
        if matches!(self.answer, Answer::Join { .. }) && (rows != 1 || !self.may_use_scratch) {
            return Err(Error::BadOption { option: if rows != 1 { "rows" } else { "without_scratch" }, call: "join" });
        }
        for (argument, array) in [("haystack", haystack), ("needles", needles)] {
            operands.read(argument, array)?.of_size(self.order.key_bytes())?;
            if !array.len.is_multiple_of(rows) {
                return Err(Error::UnevenRows { argument, len: array.len, rows });
            }
        }

        let row_len = haystack.len / rows.max(1);
        match self.answer {
            Answer::LowerBound(positions) | Answer::UpperBound(positions) => {
                operands.write_indices("positions", positions, needles.len, row_len)?;
            }
            Answer::EqualRange { begins, ends } => {
                operands.write_indices("begins", begins, needles.len, row_len)?;
                operands.write("ends", ends.array)?.like(begins.array)?;
            }
            Answer::Join { haystack_positions, needle_positions, count } => {
                let room = haystack_positions.len();
                operands.write_indices("haystack_positions", haystack_positions, room, row_len.saturating_sub(1))?;
                operands.write_indices("needle_positions", needle_positions, room, needles.len.saturating_sub(1))?;
                operands.write("count", count)?.with_len(1)?.of_size(size_of::<u64>())?;
            }
        }
        operands.read_count("haystack_count", self.haystack_count)?;
        operands.read_count("needle_count", self.needle_count)?;
        self.order.check(operands)
    }
}

/// A search for the first item that matches.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub struct Find {
    /// A user's predicate, or the built-in order in which a match ties with `value`.
    pub test: AnyOrder,
    /// For a built-in order, the bytes of the key to find, padded with zeros.
    pub value: [u8; 16],
    pub items: Array,
    pub haystack_count: Option<Indices>,
    pub rows: usize,
    pub position: Indices,
}

impl Find {
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        if self.rows != 1 {
            return Err(Error::BadOption { option: "rows", call: "find" });
        }
        operands.read("items", self.items)?.of_size(self.test.key_bytes())?;
        operands.write_indices("position", self.position, 1, self.items.len)?;
        operands.read_count("haystack_count", self.haystack_count)?;
        self.test.check(operands)
    }
}
