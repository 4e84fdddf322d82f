//! Plans a gather.

use warpsort_kernels::block::{Integers, Length};
use warpsort_kernels::checks::ReportFirstBad;
use warpsort_kernels::fault::BAD_INDEX;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::gather::Gather;
use warpsort_kernels::simt::{Address, Global};

use super::{Grid, Plan, SMALL_THREADS};
use crate::plan::Binding;

/// The units that a block moves in one iteration. A unit is the widest access that the values' size and addresses
/// allow.
const BLOCK_UNITS: u32 = 1024;

/// `to[i] = from[indices[i]]`.
#[derive(Clone, Copy)]
pub struct Moves {
    pub from: Address,
    /// Indices below this are in range.
    pub end: u64,
    pub to: Address,
    pub indices: Integers,
    /// The number of indices.
    pub len: Length,
    pub value_bytes: u64,
}

impl Moves {
    /// Plans the gather, and reports the first index that is out of range. `values` is the length that the report
    /// names.
    pub fn reporting_bad(self, plan: &mut Plan, values: u64) {
        let first_bad = plan.filled(1, 0);
        self.launch(plan, first_bad);
        let report = ReportFirstBad { first_bad, kind: BAD_INDEX, limit: values, fault: FaultSlot::default() };
        plan.launch_over(&Binding::plain(), report, 1);
    }

    /// Plans the gather, which silently leaves `to[i]` as it is where the index is out of range.
    pub(super) fn skipping_bad(self, plan: &mut Plan) {
        self.launch(plan, Global::NULL);
    }

    fn launch(self, plan: &mut Plan, first_bad: Global<u64>) {
        let Self { from, end, to, indices, len, value_bytes } = self;
        // The largest power of two, up to 8, that divides the size and both addresses.
        let unit = 1 << (value_bytes | from.get() | to.get() | 8).trailing_zeros();
        let units = value_bytes as u32 / unit;
        let values_per_block = BLOCK_UNITS.div_ceil(units.max(1));
        let grid = Grid::new(len.most.div_ceil(values_per_block.into()).max(1), SMALL_THREADS, 0);
        let gather = Gather { from, end, to, indices, len, first_bad, unit, units, values_per_block };
        plan.launch_looping(&Binding::plain(), false, gather, grid);
    }
}
