//! Segments.

use super::array::Indices;
use super::operands::Operands;
use crate::error::Result;

/// [`Segments`](crate::Segments).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Segments {
    /// Where each begins. Without `ends`, a last offset follows.
    pub begins: Indices,
    /// `None` if each ends where the next begins.
    pub ends: Option<Indices>,
    /// How many are in use, if the device decides that.
    pub count: Option<Indices>,
}

impl Segments {
    /// How many there are.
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
