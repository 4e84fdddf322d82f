//! This file is compiled twice: as a module of this crate, and by `build.rs` for the GPU.

use bytemuck::{Pod, Zeroable};
use warpsort::{Comparator, Table};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub score: f32,
    pub group: u32,
    pub id: u64,
}

/// Groups ascend, and within each the best score comes first. A plain `>` would be no order once a score is NaN.
#[derive(Clone, Copy)]
pub struct ByGroupThenScore;

impl Comparator<Record> for ByGroupThenScore {
    fn is_less(&self, a: &Record, b: &Record) -> bool {
        if a.group == b.group { a.score.total_cmp(&b.score).is_gt() } else { a.group < b.group }
    }
}

/// Where a string lies in some text.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Text {
    pub start: u32,
    pub len: u32,
}

/// Orders strings by their bytes, which stay where they are on the device.
#[derive(Clone, Copy)]
pub struct ByBytes<'a> {
    pub bytes: Table<'a, u8>,
}

impl Comparator<Text> for ByBytes<'_> {
    fn is_less(&self, a: &Text, b: &Text) -> bool {
        for index in 0..a.len.min(b.len) {
            let x = self.bytes.get((a.start + index) as usize);
            let y = self.bytes.get((b.start + index) as usize);
            if x != y {
                return x < y;
            }
        }
        a.len < b.len
    }
}

warpsort::instantiate! {
    records: Comparator<Record> for ByGroupThenScore,
    strings: Comparator<Text> for ByBytes<'_>,
}
