//! Plans the sort of rows or segments in rounds. Their number, and the children that each makes, follow from the usual
//! length alone. Take 10^8 keys, and a finish that should get 5,000 at a time:
//!
//! ```text
//! buckets for the finish   10^8 / 5,000 = 20,000, which is over 256 and at most 256²: two rounds
//! first round              √20,000      = 142 children of 704,226
//! second round                            141 children each, or as many as the bucket's own length asks for
//! ```

use warpsort_kernels::block::{Length, Range};
use warpsort_kernels::radix::Input;
use warpsort_kernels::simt::Global;

use super::buckets::BucketBlocks;
use super::finish::FinishBlocks;
use super::round::Stage;
use crate::plan::{DeviceInfo, Plan, SortData};

/// Where only the device knows the buckets' lengths, there are digits for one that is this many times as long as the average.
const SLACK: u64 = 3;

/// What sorts the last round's children.
#[derive(Clone, Copy)]
enum Ending {
    ByCodes(FinishBlocks),
    ByMerging(BucketBlocks),
}

impl Ending {
    fn new(device: &DeviceInfo, data: &SortData) -> Self {
        match data.order.is_custom() {
            true => Self::ByMerging(BucketBlocks::new(device, data)),
            false => Self::ByCodes(FinishBlocks::new(device, data)),
        }
    }
}

pub struct Rounds<'a> {
    device: &'a DeviceInfo,
    data: &'a SortData,
    ending: Ending,
    input: Input,
    /// The number of rows or segments.
    count: u64,
}

impl<'a> Rounds<'a> {
    /// No row or segment is longer, so that positions in it are words.
    pub const LONGEST: u64 = (1 << 32) - (1 << 16);

    /// New indices count from the start of their row.
    pub fn of_rows(device: &'a DeviceInfo, data: &'a SortData, row_len: Length) -> Self {
        let input = Input { row_len, ..Input::default() };
        Self { device, data, ending: Ending::new(device, data), input, count: data.len / row_len.most }
    }

    /// New indices count from the start of the array.
    pub fn of_segments(device: &'a DeviceInfo, data: &'a SortData, segments: Global<Range>, count: u64) -> Self {
        let input = Input { segments, ..Input::default() };
        Self { device, data, ending: Ending::new(device, data), input, count }
    }

    fn average_len(&self) -> u64 {
        self.data.len.div_ceil(self.count)
    }

    fn percent_of_a_block(&self, percent: u32) -> u64 {
        let capacity = match self.ending {
            Ending::ByCodes(blocks) => blocks.capacity(),
            Ending::ByMerging(blocks) => blocks.capacity(),
        };
        capacity * u64::from(percent) / 100
    }

    pub fn rounds(&self) -> u32 {
        let longest = self.percent_of_a_block(self.device.most_bucket_percent());
        // A single round has a small sample, whose buckets vary more.
        let longest = |rounds: u32| if rounds == 1 { longest * 3 / 4 } else { longest };
        let is_enough =
            |&rounds: &u32| self.average_len() / u64::from(self.device.most_fan()).pow(rounds) <= longest(rounds);
        (1..).find(is_enough).unwrap_or(1)
    }

    /// The longest segment for which the rounds leave buckets that a block can finish.
    pub fn longest_segment(&self) -> u64 {
        let first = self.stage(self.rounds(), self.count, self.average_len(), true);
        // A longer segment makes longer children. Larger blocks of the finish take up half as much again.
        let halves = if let Ending::ByCodes(_) = self.ending { 3 } else { 2 };
        (first.most_fan * first.even_len * halves / 2).min(self.data.len).min(Self::LONGEST)
    }

    /// The next of so many `rounds_left`, for so many `buckets` that have `len` items on average.
    fn stage(&self, rounds_left: u32, buckets: u64, len: u64, is_first: bool) -> Stage {
        let device = self.device;
        let limit = u64::from(device.most_fan());
        let mut even_len = self.percent_of_a_block(device.even_percent());
        let mut split_len = self.percent_of_a_block(device.split_percent());
        if let Ending::ByMerging(_) = self.ending {
            split_len = self.percent_of_a_block(device.bucket_percent());
            even_len = split_len;
        }
        let has_known_lengths = is_first && self.input.row_len.most > 0;
        if rounds_left > 1 {
            let equal_share = (len as f64 / split_len as f64).powf(1.0 / f64::from(rounds_left));
            let fan = equal_share.ceil() as u64;
            even_len = len.div_ceil(fan.clamp(1, limit));
            split_len = even_len;
        } else if has_known_lengths && self.data.len <= 2 * u64::from(device.multiprocessors) * split_len {
            // A small sort waits for its longest bucket, so it gives each multiprocessor one or two.
            let multiprocessors = u64::from(device.multiprocessors);
            let is_single = self.data.len <= multiprocessors * u64::from(device.most_single_items());
            let fan = (multiprocessors * if is_single { 1 } else { 2 } / buckets).max(1);
            even_len = len.div_ceil(fan).max(device.least_bucket_items().into()).min(split_len);
            split_len = even_len;
        }
        let usual_fan = len.div_ceil(split_len).min(limit);
        let most_fan = if has_known_lengths { usual_fan } else { (SLACK * usual_fan).min(limit) };
        Stage { buckets, len, usual_fan, most_fan, even_len, split_len, has_known_lengths, is_last: rounds_left == 1 }
    }

    pub fn sort(&self, plan: &mut Plan) {
        let data = self.data;
        let rounds = self.rounds();
        // The parts of a comparator's long bucket merge in passes of their own.
        let route = data.scratch_route(plan, if data.order.is_custom() { rounds + 2 } else { rounds });
        let mut input = self.input;
        let mut counters = if input.segments.is_null() { Global::NULL } else { plan.filled(1, 0) };
        let (mut buckets, mut len) = (self.count, self.average_len());
        for index in 0..rounds {
            let stage = self.stage(rounds - index, buckets, len, index == 0);
            let level = stage.plan(plan, data, route.hop(index, rounds), input, counters);
            len = len.div_ceil(len.div_ceil(stage.even_len).min(stage.most_fan));
            if stage.is_last {
                return match self.ending {
                    Ending::ByCodes(blocks) => blocks.plan(plan, data, route.hop(rounds, rounds), &level, len),
                    Ending::ByMerging(blocks) => {
                        blocks.plan(plan, data, route, rounds, &level, len.max(stage.split_len))
                    }
                };
            }
            input = Input { children: level.children, offsets: level.offsets, ..Input::default() };
            counters = level.next_counters;
            buckets = level.children.most.into();
        }
    }
}
