//! The check of hazards, on plans that have one.

use warpsort_kernels::block::{Arrays, Payload, Route, TileList};
use warpsort_kernels::merge_sort::SortTiles;

use super::*;
use crate::plan::hazards::Hazard;

/// The first stage of the merge sort, on listed tiles in scratch, as after the rounds of the radix sort. The device chooses how
/// many passes follow, and if their number is odd, this stage writes the arrays that it reads.
fn check_first_stage(value_bytes: u32, has_copy: bool) -> Result<(), Hazard> {
    let mut plan = Plan::new(&H100);
    let [output, odd] = [(); 2].map(|()| Arrays { keys: plan.scratch(800), values: plan.scratch(800) });
    let payload = Payload { bytes: value_bytes, unit: value_bytes, index_bytes: 0 };
    let values_copy = if has_copy { output.values } else { Default::default() };
    let route = Route { input: odd, output, odd, even: output, values_copy, payload };
    let tiles =
        TileList { table: plan.scratch(1), listed: plan.scratch(1), capacity: 1, tile_len: 100, levels: 1 }.tiles();
    plan.launch(
        &Binding::unsigned(8),
        true,
        SortTiles { route, tiles, claims: Default::default() },
        Grid::new(1, 32, 0),
    );
    plan.finish(Vec::new()).check()
}

#[test]
fn values_that_are_gathered_in_place_are_flagged() {
    assert_eq!(check_first_stage(8, false), Err(Hazard::ReadsWhatItWrites { step: 0, kernel: "sort_tiles_pairs" }));
    assert_eq!(check_first_stage(8, true), Ok(()));
    // A word travels on chip, beside its key.
    assert_eq!(check_first_stage(4, false), Ok(()));
}

#[test]
fn scratch_of_an_ended_phase_is_flagged() {
    let mut plan = Plan::new(&H100);
    let mut count = Default::default();
    plan.phase(|plan| count = plan.scratch(1));
    plan.check_counts([warpsort_kernels::block::Length::known(9).left_in(count); 2]);
    assert_eq!(plan.finish(Vec::new()).check(), Err(Hazard::LacksScratch { step: 0, kernel: "add_counts" }));
}
