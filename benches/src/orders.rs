//! The comparators and the predicate that the benchmark brings along.

use bytemuck::{Pod, Zeroable};
use warpsort::{Comparator, Predicate};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    score: f32,
    group: u32,
    id: u64,
}

#[derive(Clone, Copy)]
pub struct ByGroupThenScore;

impl Comparator<Record> for ByGroupThenScore {
    fn is_less(&self, a: &Record, b: &Record) -> bool {
        if a.group == b.group { a.score > b.score } else { a.group < b.group }
    }
}

#[derive(Clone, Copy)]
pub struct Less;

impl Comparator<u32> for Less {
    fn is_less(&self, a: &u32, b: &u32) -> bool {
        a < b
    }
}

#[derive(Clone, Copy)]
pub struct Above(pub u32);

impl Predicate<u32> for Above {
    fn test(&self, item: &u32) -> bool {
        *item > self.0
    }
}

warpsort::instantiate! {
    records: Comparator<Record> for ByGroupThenScore,
    less: Comparator<u32> for Less,
    above: Predicate<u32> for Above,
}
