//! Random cases of every call, each checked against its independent reference. The suite runs small ones under tunings that
//! bring every fallback within their reach, and `fuzz` runs large ones under the real tuning.
//!
//! A case follows from its seed and its [`Scale`] alone. It prints what it has drawn before each call.

mod others;
mod rows;
pub mod sizes;
pub mod skew;
pub mod sorts;

use fastrand::Rng;
use half::bf16;

use crate::for_each_key;
use crate::keys::TestKey;
use crate::rig::{Mode, Rig};
use crate::tunings::*;
use sizes::log_uniform;

#[derive(Clone, Copy)]
pub enum Scale {
    /// Up to this many items, under any of the suite's tunings.
    Small(usize),
    /// Up to this many items, under the card's own tuning.
    Large(usize),
}

/// Checks one kind of call on up to so many items.
type Check = fn(&mut Rig, usize);

/// A kind of case.
struct Kind {
    name: &'static str,
    /// Its share of the cases.
    weight: usize,
    /// How many times as long as a sort's its reference takes for each item. It gets that many times fewer at most.
    slowness: usize,
    /// For each type of key.
    checks: Vec<Check>,
}

fn kinds() -> Vec<Kind> {
    macro_rules! every_key {
        ($module:ident::$check:ident) => {{
            fn add<K: TestKey>(checks: &mut Vec<Check>) {
                checks.push($module::$check::<K>);
            }
            let mut checks = Vec::new();
            for_each_key!(add(&mut checks));
            // Keys of 32 and 64 bits have the most methods.
            for_each_key!(@ add(&mut checks), u32, u64, f32, f64, i64);
            checks
        }};
    }
    /// For calls that move keys only as bytes, or through the kernels of the sorts.
    macro_rules! some_keys {
        ($module:ident::$check:ident) => {
            vec![$module::$check::<bf16>, $module::$check::<u32>, $module::$check::<f64>]
        };
    }
    let kind = |name, weight, slowness, checks| Kind { name, weight, slowness, checks };
    vec![
        kind("radix sort", 10, 1, every_key!(sorts::radix_sort)),
        kind("merge sort", 3, 1, every_key!(sorts::merge_sort)),
        kind("segmented sort", 7, 1, every_key!(sorts::segmented_sort)),
        kind("merge", 1, 2, some_keys!(sorts::merge)),
        kind("host sort", 2, 1, some_keys!(sorts::host_sort)),
        kind("comparator", 1, 4, vec![sorts::with_comparator]),
        kind("axis", 6, 3, every_key!(rows::along_an_axis)),
        kind("top-k of segments", 1, 3, every_key!(rows::top_k_of_segments)),
        kind("top-p", 1, 4, vec![rows::top_p::<bf16>, rows::top_p::<f32>, rows::top_p::<f64>]),
        kind("search", 2, 5, every_key!(others::search)),
        kind("runs", 2, 5, every_key!(others::runs)),
        kind("join", 1, 5, vec![others::join]),
        kind("gather and sum", 1, 1, vec![others::gather_and_sum]),
        kind("table", 2, 5, vec![others::table]),
        kind("arrow", 1, 5, vec![others::arrow]),
    ]
}

pub struct Case {
    pub name: &'static str,
    /// The most items that it has.
    pub items: usize,
    /// The same, weighted by the time that the reference takes.
    pub cost: usize,
    check: Check,
    tuning: String,
    rng: Rng,
}

impl Case {
    pub fn new(seed: u64, scale: Scale) -> Self {
        let mut rng = Rng::with_seed(seed);
        let kinds = kinds();
        let weighted: Vec<_> = kinds.iter().flat_map(|kind| std::iter::repeat_n(kind, kind.weight)).collect();
        let kind = rng.choice(weighted).unwrap();
        let check = *rng.choice(&kind.checks).unwrap();
        let (items, tuning) = match scale {
            Scale::Small(most) => (small_size(&mut rng, most), small_tuning(&mut rng)),
            Scale::Large(most) => (large_size(&mut rng, (most / kind.slowness).max(1)), String::new()),
        };
        Self { name: kind.name, items, cost: items * kind.slowness, check, tuning, rng }
    }

    /// Panics if a result is wrong.
    pub fn run(mut self, rig: &mut Rig) {
        rig.tune(&self.tuning);
        rig.mode = if self.rng.bool() { Mode::Pool } else { Mode::OwnScratch };
        rig.rng = self.rng;
        println!("  {} of up to {} items, {:?}, tuned {:?}", self.name, self.items, rig.mode, self.tuning);
        (self.check)(rig, self.items)
    }
}

/// Half are long enough for several blocks.
fn small_size(rng: &mut Rng, most: usize) -> usize {
    let least = if rng.bool() { 1 } else { most.div_ceil(8) };
    log_uniform(rng, least, most)
}

/// Most thresholds lie in the last three orders of magnitude, and a case in the very last takes as long as ten others.
fn large_size(rng: &mut Rng, most: usize) -> usize {
    let [least, most] = match rng.u8(..100) {
        0..35 => [1, most / 1000],
        35..60 => [most / 1000, most / 100],
        60..92 => [most / 100, most / 10],
        92..99 => [most / 10, most],
        _ => [most, most],
    };
    log_uniform(rng, least.max(1), most.max(1))
}

fn small_tuning(rng: &mut Rng) -> String {
    let choices: [&[&str]; _] = [
        &[],
        &[],
        &[MINIATURE],
        &[MINIATURE, BUCKETS],
        &[MINIATURE, OVERFULL],
        &[MINIATURE, OVERFULL, BUCKETS],
        &[ROUNDS],
        &[MINIATURE, "most_fan=4,multiprocessors=1"],
        &[ROUNDS, OVERFULL],
        &[SWEEPS],
        &[PACKED],
        &[TEAMS],
        &[CLUSTERS],
        &[RADIX_TOP],
    ];
    rng.choice(choices).unwrap().join(",")
}

/// Draws a skew, prints it, and makes its keys.
fn skewed<K: TestKey>(rng: &mut Rng, len: usize) -> Vec<K> {
    let skew = skew::Skew::random(rng, len);
    println!("  {len} {}: {skew:?}", std::any::type_name::<K>());
    skew.keys(rng, len)
}
