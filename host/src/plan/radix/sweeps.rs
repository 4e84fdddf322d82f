//! Plans the LSD radix sort: the survey and the sweeps, which sort a long array if few of its bytes vary.

use warpsort_kernels::radix::{FAN, FirstRound, Gate, Survey, Sweep, SweepState, tuning as shapes};
use warpsort_kernels::simt::Global;

use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// Sweeps that sort the array if at most `most_varying` of its digit `places` vary.
#[derive(Clone, Copy)]
pub struct Sweeps {
    places: u32,
    most_varying: u32,
}

impl Sweeps {
    /// `None` if the array is too long, or if its items are so small that the tiles' statuses would exceed the limit on
    /// scratch.
    pub fn new(device: &DeviceInfo, data: &SortData, most: u32) -> Option<Self> {
        let places = data.order.code_bits.div_ceil(8).max(1);
        let status_bytes = data.len / u64::from(tile_len(device, data)) * u64::from(4 * FAN);
        let fits =
            data.len <= Sweep::MOST_ITEMS && status_bytes <= data.len * data.stored_item_bytes() / 10 + (3 << 20);
        fits.then_some(Self { places, most_varying: most.min(places) })
    }

    /// Whether the sweeps sort the array whatever its keys are, so that no rounds need follow.
    pub fn suffice(self) -> bool {
        self.most_varying == self.places
    }

    /// The length of their counters and histograms, in 64-bit words, which must start as zeros.
    pub fn progress_len(self) -> u64 {
        SweepState::progress_words(self.places).div_ceil(2).into()
    }

    /// Plans sweeps that [suffice](Self::suffice), with no rounds after them.
    pub fn sort(self, plan: &mut Plan, data: &SortData) {
        let progress = plan.filled(self.progress_len(), 0);
        self.sort_or_leave_to(plan, data, progress, None);
    }

    /// Plans the survey and the sweeps, which leave the array to the `rounds` if too many places vary. `progress` has
    /// [`Self::progress_len`] zeros. Returns the gate for the launches of those rounds.
    pub fn sort_or_leave_to(
        self,
        plan: &mut Plan,
        data: &SortData,
        progress: Global<u64>,
        rounds: Option<FirstRound>,
    ) -> Gate {
        let (Self { places, most_varying }, device) = (self, plan.device);
        let has_gate = rounds.is_some() && data.len < device.gated_rounds_below().into();
        let rounds = rounds.filter(|_| !has_gate).unwrap_or_default();
        let mut gate = Gate::default();
        let threads = threads(device, data);
        let tile_len = tile_len(device, data);
        let tiles = data.len.div_ceil(tile_len.into());
        plan.phase(|plan| {
            let state = SweepState {
                len: data.length(),
                progress: progress.cast(),
                statuses: plan.scratch(Sweep::SPARE_STATUSES + tiles * u64::from(FAN)).at(Sweep::SPARE_STATUSES),
                tile_len,
                // The places divide the bits equally: a narrower digit has fewer values, and so longer coalesced
                // stores.
                place_bits: data.order.code_bits.div_ceil(places),
                places,
                most_varying,
            };
            if has_gate {
                gate = state.gate();
            }
            let survey_threads =
                if data.len < device.large_survey_from().into() { 256 } else { device.survey_threads() };
            let blocks = data.len.div_ceil((16 * survey_threads).into());
            let grid = Grid::new(blocks, survey_threads, Survey::shared_bytes(places));
            plan.launch_in_waves(1, &data.order, false, Survey { keys: data.input.keys, state }, grid);

            let route = data.scratch_route(plan, most_varying - 1 + u32::from(data.in_place));
            let is_long = data.len * u64::from(data.item_bytes()) >= device.prefetch_from_bytes().into();
            let ahead = if is_long { device.sweep_ahead() } else { tiles as u32 };
            let sweep =
                Sweep { route, state, rounds, lets_next_start: has_gate.into(), in_place: data.in_place.into(), ahead };
            let grid = Grid::new(tiles, threads, Sweep::shared_bytes(threads, data.item_bytes()));
            plan.launch_in_waves(1, &data.order, data.tagged(), sweep, grid);
        });
        gate
    }
}

/// The threads of a sweep's block. A short array gets smaller blocks, since a few large tiles would load the card
/// unevenly.
fn threads(device: &DeviceInfo, data: &SortData) -> u32 {
    let most = if data.item_bytes() > 4 { device.wide_sweep_threads() } else { device.sweep_threads() };
    match data.len {
        len if len * u64::from(data.item_bytes()) < device.wider_sweeps_from_bytes().into() => 256,
        len if len < device.widest_sweeps_from().into() => most.min(512),
        _ => most,
    }
}

fn tile_len(device: &DeviceInfo, data: &SortData) -> u32 {
    threads(device, data) * shapes::sweep_shape(data.item_bytes() as usize).most()
}
