//! Plans the MSD sort of rows or segments. A whole array is a single row. The number of rounds and their fan-outs
//! follow from the likely length alone. Take 10^8 keys, and a finish that should get 5,000 at a time:
//!
//! ```text
//! buckets for the finish   10^8 / 5,000 = 20,000, which is over 256 and at most 256²: two rounds
//! first round              √20,000      = 142 children of 704,226
//! second round                            141 children each, or as many as the bucket's own length asks for
//! ```

use warpsort_kernels::block::{Length, RangeList};
use warpsort_kernels::radix::{FirstRound, Gate, Input, Zeros};
use warpsort_kernels::simt::Global;

use super::classes::LengthClass;
use super::ending::{ChildLens, Ending};
use super::round::{Buckets, Stage};
use super::sweeps::Sweeps;
use crate::plan::{DeviceInfo, Plan, SortData};

/// A round's fan-out has room for a bucket that is this many times as long as the average.
const SLACK: u64 = 3;

pub struct Rounds<'a> {
    device: &'a DeviceInfo,
    data: &'a SortData,
    ending: Ending,
    most_fan: u64,
    /// The rows or segments.
    input: Input,
    class: LengthClass,
    /// For segments, the first round's two counters, which are zero.
    counters: Global<u64>,
}

impl<'a> Rounds<'a> {
    /// The longest row or segment, so that positions in it fit 32 bits, with room for a tile past its end.
    pub const LONGEST: u64 = (1 << 32) - (1 << 16);

    /// The rounds for rows of `row_len`. New indices count from the start of their row.
    pub fn of_rows(device: &'a DeviceInfo, data: &'a SortData, row_len: Length) -> Self {
        let (ending, len) = (Ending::new(device, data), row_len.most);
        let most_fan = ending.most_fan(device, data, len);
        let rounds = ending.rounds_for(device, most_fan, len);
        let ending = ending.smaller_if_enough(device, data, most_fan, len);
        let class = LengthClass { rounds, longest: len, most: data.len / len, likely_len: len, is_usual: true };
        let input = Input { row_len, ..Input::default() };
        Self { device, data, ending, most_fan, input, class, counters: Global::NULL }
    }

    /// The rounds for the `segments` of one class. New indices count from the start of the array.
    pub fn of_segments(
        device: &'a DeviceInfo,
        data: &'a SortData,
        class: LengthClass,
        segments: RangeList,
        counters: Global<u64>,
    ) -> Self {
        let mut ending = Ending::new(device, data);
        let most_fan = ending.most_fan(device, data, data.len);
        if class.is_usual {
            ending = ending.smaller_if_enough(device, data, most_fan, SLACK * class.likely_len);
        }
        Self { device, data, ending, most_fan, input: Input { segments, ..Input::default() }, class, counters }
    }

    pub fn rounds(&self) -> u32 {
        self.class.rounds
    }

    /// The round with this `index`, for up to so many `buckets` that likely have `len` items.
    fn stage(&self, index: u32, buckets: u64, len: u64) -> Stage {
        let device = self.device;
        let rounds_left = self.class.rounds - index;
        let kind = match (self.input.row_len.most, index) {
            (0, _) => Buckets::OfSegments { is_usual: self.class.is_usual },
            (_, 0) => Buckets::Rows,
            _ => Buckets::OfRows,
        };
        let mut lens = self.ending.child_lens(device);
        let multiprocessors = u64::from(device.multiprocessors);
        if rounds_left > 1 {
            // The remaining rounds all get about the same fan-out.
            let equal_fan = (len as f64 / lens.split as f64).powf(1.0 / f64::from(rounds_left));
            lens = ChildLens::both(len.div_ceil((equal_fan.ceil() as u64).clamp(1, self.most_fan)));
        } else if index == 0 && self.data.len <= 2 * multiprocessors * lens.split {
            // A small sort takes as long as its longest bucket, so it makes one or two buckets for each multiprocessor.
            let is_single = self.data.len <= multiprocessors * u64::from(device.most_single_items());
            let children = multiprocessors * if is_single { 1 } else { 2 };
            let even = match kind {
                Buckets::Rows => len.div_ceil((children / buckets).max(1)),
                _ => self.data.len.div_ceil(children),
            };
            lens = ChildLens::both(even.max(device.least_bucket_items().into()).min(lens.split));
        }
        let usual_fan = len.div_ceil(lens.split).min(self.most_fan);
        let most_fan = match kind {
            Buckets::Rows => usual_fan,
            Buckets::OfRows => SLACK * usual_fan,
            Buckets::OfSegments { .. } => self.class.longest.div_ceil(lens.split),
        };
        let is_deep = self.class.rounds > 2 && self.input.row_len.most > 0;
        Stage {
            kind,
            buckets,
            len,
            usual_fan,
            most_fan: most_fan.min(self.most_fan),
            lens,
            is_last: rounds_left == 1,
            is_deep,
        }
    }

    pub fn sort(&self, plan: &mut Plan) {
        self.sort_unless(plan, None);
    }

    /// Plans the rounds, which do nothing if the `sweeps` sort the array. Sweeps need a single row. They are launched
    /// after the first choice of digits, which clears their counters, and keeps the card busy while the host launches
    /// them.
    pub fn sort_unless(&self, plan: &mut Plan, sweeps: Option<Sweeps>) {
        let Self { data, class, .. } = *self;
        let rounds = class.rounds;
        let (mut input, mut len) = (Input { keys: data.input.keys, ..self.input }, class.likely_len);
        let mut stage = self.stage(0, class.most, len);
        let progress = sweeps
            .map(|sweeps| Zeros { words: plan.scratch(sweeps.progress_len()), len: sweeps.progress_len() as u32 });
        let mut level = stage.prepare(plan, data, input, self.counters, progress.unwrap_or_default(), Gate::default());
        if let Some(sweeps) = sweeps {
            let first = FirstRound { bucket: level.buckets, children: level.children };
            level.gate = sweeps.sort_or_leave_to(plan, data, level.zeros.words, Some(first));
        }

        // The parts of a comparator's long bucket merge in passes of their own.
        let route = data.scratch_route(plan, if data.order.is_custom() { rounds + 2 } else { rounds });
        for index in 0..rounds {
            stage.order_tiles(plan, data, route.hop(index, rounds), input.offsets, level);
            len = len.div_ceil(stage.likely_fan(plan.device, data));
            if stage.is_last {
                let hop = route.hop(rounds, rounds);
                return match self.ending {
                    Ending::ByCodes(blocks) if class.is_usual => blocks.plan(plan, data, hop, &level, len),
                    Ending::ByCodes(blocks) => {
                        let len = stage.lens.split.max(class.longest / self.most_fan.saturating_pow(rounds));
                        blocks.plan_grid_stride(plan, data, hop, &level, len)
                    }
                    Ending::ByMerging(blocks) => {
                        blocks.plan(plan, data, route, rounds, &level, len.max(stage.lens.split))
                    }
                };
            }
            let keys = route.hop(index + 1, rounds).from.keys;
            input = Input { keys, children: level.children, offsets: level.offsets, ..Input::default() };
            stage = self.stage(index + 1, level.children.most.into(), len);
            level = stage.prepare(plan, data, input, level.next_counters, Zeros::default(), level.gate);
        }
    }
}
