//! Chooses the kernel that sorts the final round's children. Its capacity decides how long those should be, and so how
//! many rounds a sort takes.

use warpsort_kernels::radix::tuning as shapes;

use super::buckets::BucketBlocks;
use super::finish::FinishBlocks;
use crate::plan::{DeviceInfo, SortData};

/// The radix sort's finish, or for a comparator, the sample sort's merge sort.
#[derive(Clone, Copy)]
pub enum Ending {
    ByCodes(FinishBlocks),
    ByMerging(BucketBlocks),
}

/// The length that children should have, with an even digit and with splitters.
#[derive(Clone, Copy)]
pub struct ChildLens {
    pub even: u64,
    pub split: u64,
}

impl ChildLens {
    pub fn both(len: u64) -> Self {
        Self { even: len, split: len }
    }
}

impl Ending {
    pub fn new(device: &DeviceInfo, data: &SortData) -> Self {
        match data.order.is_custom() {
            true => Self::ByMerging(BucketBlocks::new(device, data)),
            false => Self::ByCodes(FinishBlocks::new(device, data)),
        }
    }

    /// The same with smaller blocks, if one round with this `fan` still splits `len` items into children that fit them.
    pub fn smaller_if_enough(self, device: &DeviceInfo, data: &SortData, fan: u64, len: u64) -> Self {
        let Self::ByCodes(blocks) = self else { return self };
        let smaller = Self::ByCodes(blocks.within(device.small_finish_threads()));
        let is_enough = len <= fan * smaller.child_lens(device).split;
        if is_enough && data.len >= device.small_finish_from().into() { smaller } else { self }
    }

    /// So many `percent` of the items that a usual block holds.
    fn percent_of_a_block(self, percent: u32) -> u64 {
        let capacity = match self {
            Self::ByCodes(blocks) => blocks.capacity(),
            Self::ByMerging(blocks) => blocks.capacity(),
        };
        capacity * u64::from(percent) / 100
    }

    pub fn child_lens(self, device: &DeviceInfo) -> ChildLens {
        match self {
            Self::ByCodes(blocks) => {
                let split =
                    if blocks.may_overflow() { device.split_percent() } else { device.cautious_split_percent() };
                ChildLens {
                    even: self.percent_of_a_block(device.even_percent()),
                    split: self.percent_of_a_block(split),
                }
            }
            Self::ByMerging(_) => ChildLens::both(self.percent_of_a_block(device.bucket_percent())),
        }
    }

    /// The longest that children may be on average, after so many `rounds`.
    pub fn longest_child(self, device: &DeviceInfo, rounds: u32) -> u64 {
        let longest = self.percent_of_a_block(device.most_bucket_percent());
        // A single round has a small sample, whose buckets vary more.
        if rounds == 1 { longest * 3 / 4 } else { longest }
    }

    /// The number of rounds that `len` items take, with a fan-out of up to `fan`.
    pub fn rounds_for(self, device: &DeviceInfo, fan: u64, len: u64) -> u32 {
        (1..).find(|&rounds| len / fan.pow(rounds) <= self.longest_child(device, rounds)).unwrap_or(1)
    }

    /// The greatest fan-out for rows or segments of up to `len` items. In every round, each tile has an offset for each
    /// value of the digit. Beside items of a few bytes, 256 offsets could exceed the limit on scratch.
    pub fn most_fan(self, device: &DeviceInfo, data: &SortData, len: u64) -> u64 {
        /// A round's other tables take about as much for each tile as this many offsets.
        const OTHER_TABLES: u64 = 32;
        /// The share of the items' size that all rounds' tables may take, in percent.
        const TABLES_PERCENT: u64 = 9;
        let tile_len = 256 * u64::from(shapes::round_shape(data.item_bytes() as usize).most());
        let offsets_per_tile = tile_len * data.stored_item_bytes() * TABLES_PERCENT / 100 / size_of::<u16>() as u64;
        let fits = |fan| u64::from(self.rounds_for(device, fan, len)) * (fan + OTHER_TABLES) <= offsets_per_tile;
        let mut fan = device.most_fan().into();
        while fan > 16 && !fits(fan) {
            fan = fan * 7 / 8;
        }
        fan
    }
}
