//! Plans the search for the first item that matches.

use warpsort_kernels::block::{Integers, Length};
use warpsort_kernels::find::{FindFirst, WriteFirst};
use warpsort_kernels::simt::Address;

use crate::plan::{Binding, Grid, Plan};

/// Stores the index of the first of `len` items that `test` matches, or `len`.
pub fn first(plan: &mut Plan, test: &Binding, items: Address, len: Length, position: Integers) {
    let search = FindFirst { items, len, found: plan.filled(1, 0) };
    let turns = len.most.div_ceil((256 * FindFirst::batch(test.stored_bytes)).into());
    // One wave, so that all blocks advance from the front together, and can stop soon after the first match.
    plan.launch_in_waves(1, test, false, search, Grid::new(turns, 256, 0));
    plan.launch_over(
        &Binding::plain(),
        WriteFirst { search, position: position.array, position_bytes: position.bytes },
        1,
    );
}
