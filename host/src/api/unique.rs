//! [`UniqueExtras`].

use super::call::{Call, IndexLoan};
use crate::op::{Array, RunsOutput};
use crate::{DeviceWrite, Index};

/// The optional outputs of [`unique`](crate::unique), which match those of `numpy.unique`.
#[derive(Default)]
pub struct UniqueExtras<'a> {
    first_indices: Option<IndexLoan<'a>>,
    inverse: Option<IndexLoan<'a>>,
    counts: Option<IndexLoan<'a>>,
}

impl<'a> UniqueExtras<'a> {
    /// Asks for no optional outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also writes, for each unique key, the index of its first occurrence in the input.
    #[must_use]
    pub fn first_indices<I: Index>(self, first_indices: &'a mut impl DeviceWrite<I>) -> Self {
        Self { first_indices: Some(IndexLoan::to_write(first_indices)), ..self }
    }

    /// Also writes, for each input key, its index among the unique keys. This output is unspecified if the unique keys
    /// don't all fit theirs.
    #[must_use]
    pub fn inverse<I: Index>(self, inverse: &'a mut impl DeviceWrite<I>) -> Self {
        Self { inverse: Some(IndexLoan::to_write(inverse)), ..self }
    }

    /// Also writes, for each unique key, how often it occurs.
    #[must_use]
    pub fn counts<I: Index>(self, counts: &'a mut impl DeviceWrite<I>) -> Self {
        Self { counts: Some(IndexLoan::to_write(counts)), ..self }
    }

    /// Adds the optional outputs to a call, and combines them with the output for the `unique` keys.
    pub(super) fn add_to(&self, call: &mut Call, unique: Array) -> RunsOutput {
        let [first_indices, inverse, counts] =
            [&self.first_indices, &self.inverse, &self.counts].map(|extra| call.option(extra));
        RunsOutput::Unique { unique, first_indices, inverse, counts }
    }
}
