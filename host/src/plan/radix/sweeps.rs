//! Plans the survey and the sweeps, which sort a long array if few of its bits vary.

use warpsort_kernels::block::Length;
use warpsort_kernels::radix::{FAN, Survey, Sweep, SweepState, tuning as shapes};

use crate::plan::{Grid, Plan, SortData};

/// Sorts the array if up to `most_sweeps` places vary. Returns the length that is left for the rounds, unless the sweeps are sure to do the whole sort.
pub fn sort(plan: &mut Plan, data: &SortData, most_sweeps: u32) -> Option<Length> {
    if data.len > Sweep::MOST_ITEMS {
        return Some(data.length());
    }
    let item_bytes = data.item_bytes();
    let items = shapes::sweep_shape(item_bytes as usize).most();
    let most_threads = if item_bytes > 4 { plan.device.wide_sweep_threads() } else { plan.device.sweep_threads() };
    // A short array has smaller blocks, since few tiles would share the card unevenly.
    let threads = match data.len {
        len if len * u64::from(item_bytes) < plan.device.wider_sweeps_from_bytes().into() => 256,
        len if len < plan.device.widest_sweeps_from().into() => most_threads.min(512),
        _ => most_threads,
    };
    let tile_len = threads * items;
    let tiles = data.len.div_ceil(tile_len.into());
    // Places of even width: fewer digits make longer runs.
    let places = data.order.code_bits.div_ceil(8).max(1);
    let most_varying = most_sweeps.min(places);
    // The progress is outside the phase, since the rounds read it.
    let progress = plan.filled::<u32>(SweepState::progress_words(places).into(), 0).cast();

    let mut left_over = None;
    plan.phase(|plan| {
        let state = SweepState {
            len: data.length(),
            progress,
            statuses: plan.scratch(Sweep::SPARE_STATUSES + tiles * u64::from(FAN)).at(Sweep::SPARE_STATUSES),
            tile_len,
            place_bits: data.order.code_bits.div_ceil(places),
            places,
            most_varying,
        };
        let survey_threads = plan.device.survey_threads();
        let grid =
            Grid::new(data.len.div_ceil((16 * survey_threads).into()), survey_threads, Survey::shared_bytes(places));
        plan.launch_in_waves(1, &data.order, false, Survey { keys: data.input.keys, state }, grid);

        let route = data.scratch_route(plan, most_varying - 1 + u32::from(data.in_place));
        let sweep = Sweep { route, state, in_place: data.in_place.into(), ahead: plan.device.sweep_ahead() };
        let grid = Grid::new(tiles, threads, Sweep::shared_bytes(threads, item_bytes));
        plan.launch_in_waves(1, &data.order, data.tagged(), sweep, grid);
        left_over = (most_varying < places).then(|| state.left_over());
    });
    left_over
}
