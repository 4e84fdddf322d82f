//! What sorts the last round's children, and so how long those should be.

use super::buckets::BucketBlocks;
use super::finish::FinishBlocks;
use crate::plan::{DeviceInfo, SortData};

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

    fn percent_of_a_block(self, percent: u32) -> u64 {
        let capacity = match self {
            Self::ByCodes(blocks) => blocks.capacity(),
            Self::ByMerging(blocks) => blocks.capacity(),
        };
        capacity * u64::from(percent) / 100
    }

    pub fn child_lens(self, device: &DeviceInfo) -> ChildLens {
        match self {
            Self::ByCodes(_) => ChildLens {
                even: self.percent_of_a_block(device.even_percent()),
                split: self.percent_of_a_block(device.split_percent()),
            },
            Self::ByMerging(_) => ChildLens::both(self.percent_of_a_block(device.bucket_percent())),
        }
    }

    /// The longest that children may be on average, after so many `rounds`.
    pub fn longest_child(self, device: &DeviceInfo, rounds: u32) -> u64 {
        let longest = self.percent_of_a_block(device.most_bucket_percent());
        // A single round has a small sample, whose buckets vary more.
        if rounds == 1 { longest * 3 / 4 } else { longest }
    }

    /// The rounds that `len` items take, with digits of up to `fan` values.
    pub fn rounds_for(self, device: &DeviceInfo, fan: u64, len: u64) -> u32 {
        (1..).find(|&rounds| len / fan.pow(rounds) <= self.longest_child(device, rounds)).unwrap_or(1)
    }
}
