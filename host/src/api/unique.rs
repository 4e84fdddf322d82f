//! [`UniqueExtras`].

use super::call::{Call, IndexLoan};
use crate::op::{Array, RunsOutput};
use crate::{DeviceWrite, Index};

/// The optional outputs of [`unique`](crate::unique), which are NumPy's.
#[derive(Default)]
pub struct UniqueExtras<'a> {
    first_indices: Option<IndexLoan<'a>>,
    inverse: Option<IndexLoan<'a>>,
    counts: Option<IndexLoan<'a>>,
}

impl<'a> UniqueExtras<'a> {
    /// None of them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also writes, for each unique key, the index of its first copy among the keys.
    #[must_use]
    pub fn first_indices<I: Index>(self, first_indices: &'a mut impl DeviceWrite<I>) -> Self {
        Self { first_indices: Some(IndexLoan::to_write(first_indices)), ..self }
    }

    /// Also writes, for each key, its index among the unique ones. If those don't all fit, this is unspecified.
    #[must_use]
    pub fn inverse<I: Index>(self, inverse: &'a mut impl DeviceWrite<I>) -> Self {
        Self { inverse: Some(IndexLoan::to_write(inverse)), ..self }
    }

    /// Also writes, for each unique key, its number of copies.
    #[must_use]
    pub fn counts<I: Index>(self, counts: &'a mut impl DeviceWrite<I>) -> Self {
        Self { counts: Some(IndexLoan::to_write(counts)), ..self }
    }

    /// Adds them to a call, beside the array for its `unique` keys.
    pub(super) fn add_to(&self, call: &mut Call, unique: Array) -> RunsOutput {
        let [first_indices, inverse, counts] =
            [&self.first_indices, &self.inverse, &self.counts].map(|extra| call.option(extra));
        RunsOutput::Unique { unique, first_indices, inverse, counts }
    }
}
