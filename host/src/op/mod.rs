//! A call as an untyped value, and the checks on its arguments.
//!
//! Every front end builds an [`Op`]: the typed builders, the sorts of host memory, and the Python package. Each struct
//! here holds the arguments of some of the typed builders under the same names, so see the builders for what a call
//! does. Nothing here depends on a device.
#![allow(clippy::large_enum_variant, reason = "a call is made on the stack, and a box would only add to its time")]

mod array;
mod gather;
mod operands;
mod order;
mod runs;
mod search;
mod segments;
mod sort;
mod table;
mod tensor;
mod top_k;

pub use array::{Array, Indices};
pub(crate) use array::{Home, Region};
pub use gather::{ExclusiveSum, Gather};
pub(crate) use operands::{MOST_BYTES, Operand, Operands};
pub use order::{AnyOrder, BuiltIn, Custom, KeyOrder};
pub use runs::{Reduce, Runs, RunsOutput};
pub use search::{Answer, Find, Search};
pub use segments::Segments;
pub use sort::{Form, Merge, Scope, Sort};
#[cfg(feature = "arrow")]
pub(crate) use table::check_shape;
pub use table::{Cells, Column, Groups, Table};
pub use tensor::{Axis, AxisTask, Tensor};
pub use top_k::{Rows, TopK, TopP};

use crate::error::{Error, Result};

/// One call on arrays that a device can reach.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's type says what it is")]
pub enum Op {
    Sort(Sort),
    /// A sort of pinned host memory, through a copy in scratch. Any values or indices lie after the keys, at the next
    /// multiple of 256 bytes, so that one copy moves both.
    SortPinned(Sort),
    /// Only the checks that a segmented sort would make, given the number of keys and the segments.
    CheckSegments(usize, Segments),
    Merge(Merge),
    Axis(Axis),
    TopK(TopK),
    Search(Search),
    Find(Find),
    Runs(Runs),
    Gather(Gather),
    ExclusiveSum(ExclusiveSum),
    Table(Table),
}

/// An [`Op`] that has passed its checks. The planner accepts nothing else.
pub(crate) struct Checked<'a> {
    op: &'a Op,
    /// Its arrays.
    pub operands: Operands,
}

impl<'a> Checked<'a> {
    pub fn op(&self) -> &'a Op {
        self.op
    }
}

impl Op {
    /// Makes every check that needs no device.
    pub(crate) fn check(&self) -> Result<Checked<'_>> {
        let mut operands = Operands::default();
        let list = &mut operands;
        match self {
            Self::Sort(sort) | Self::SortPinned(sort) => sort.check(list),
            &Self::CheckSegments(len, _) if len as u64 > MOST_BYTES => Err(Error::TooLarge { argument: "keys", len }),
            Self::CheckSegments(_, segments) => segments.check(list),
            Self::Merge(merge) => merge.check(list),
            Self::Axis(axis) => axis.check(list),
            Self::TopK(top_k) => top_k.check(list),
            Self::Search(search) => search.check(list),
            Self::Find(find) => find.check(list),
            Self::Runs(runs) => runs.check(list),
            Self::Gather(gather) => gather.check(list),
            Self::ExclusiveSum(sum) => sum.check(list),
            Self::Table(table) => table.check(list),
        }?;
        Ok(Checked { op: self, operands })
    }
}
