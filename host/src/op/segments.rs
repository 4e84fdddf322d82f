//! Segments.

use super::array::Indices;
use super::operands::Operands;
use crate::error::Result;

/// The untyped form of [`Segments`](crate::Segments).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Segments {
    /// The start of each segment. Without `ends`, the end of the final segment follows.
    pub begins: Indices,
    /// The end of each segment, or `None` if each ends where the next begins.
    pub ends: Option<Indices>,
    /// A count on the device of the segments that are in use, if there is one.
    pub count: Option<Indices>,
}

impl Segments {
    /// The number of segments. With a count, this is the capacity.
    pub(crate) fn len(&self) -> usize {
        self.begins.len().saturating_sub(self.ends.is_none().into())
    }

    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        operands.read_indices(if self.ends.is_some() { "begins" } else { "offsets" }, self.begins)?;
        if let Some(ends) = self.ends {
            operands.read_indices("ends", ends)?.like(self.begins.array)?;
        }
        operands.read_count("count", self.count)
    }
}
