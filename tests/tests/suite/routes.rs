//! Every route through the sorts meets every form of payload. Where one method takes over from another, which arrays hold
//! the values depends on both, and on whether they took an odd or an even number of stages.
//!
//! Each route has a recipe for random cases that are likely to take it. The emulator's counts say which routes a case did
//! take, so a route that no case reaches any more fails the test.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use warpsort_tests::forms::Payload;
use warpsort_tests::random::skew::Skew;
use warpsort_tests::random::sorts::{Cover, Sorter};

use crate::prelude::*;

/// The cases that a route may draw for one payload.
const MOST_TRIES: usize = 40;

/// In the recipes for the rounds, the most values of a digit, and the items that the largest block of the finish holds.
const MOST_FAN: usize = 3;
const LARGEST_BLOCK: usize = 768;

/// What the kernels of one sort did. Those with and without tags have the same name here.
struct Seen {
    /// The bytes that each stored, and the launches that stored any.
    work: HashMap<&'static str, (u64, u32)>,
    /// The length of the array, and the size of a key if the recipe names that.
    len: usize,
    key_bytes: Option<usize>,
    skew: Skew,
}

impl Seen {
    /// Whether the kernel wrote items, and not only a few counts or entries of a list.
    fn moved(&self, kernel: &str) -> bool {
        self.work.get(kernel).is_some_and(|&(bytes, _)| bytes >= 400)
    }

    fn stages(&self, kernel: &str) -> u32 {
        if self.moved(kernel) { self.work[kernel].1 } else { 0 }
    }

    fn merged(&self, parity: Parity) -> bool {
        self.moved("merge_tiles") && self.stages("merge_tiles") % 2 == parity as u32
    }

    fn finished(&self) -> bool {
        self.moved("finish_short") || self.moved("finish")
    }

    fn ended_in(&self, rounds: u32, ending: Ending) -> bool {
        self.stages("round") == rounds
            && match ending {
                Ending::Finish => self.moved("finish_short"),
                Ending::SecondLaunch => self.work.contains_key("finish_short") && self.moved("finish"),
                // Some bucket must have been too long for any block. Up to 200 items lie outside the sort.
                Ending::Parts => self.moved("finish") && self.len > MOST_FAN.pow(rounds) * LARGEST_BLOCK + 200,
            }
    }
}

#[derive(Clone, Copy, Debug)]
enum Parity {
    Even,
    Odd,
}

/// What sorts a bucket after the rounds.
#[derive(Clone, Copy, Debug)]
enum Ending {
    Finish,
    SecondLaunch,
    Parts,
}

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Radix,
    Merge,
    /// A segment of the route's length, among ones of these lengths.
    Segmented(&'static [usize]),
}

#[derive(Clone)]
struct Recipe {
    call: Call,
    tuning: String,
    lens: Range<usize>,
    /// The size of a key, unless it may have 32 or 64 bits.
    key_bytes: Option<usize>,
    /// Unless it may be any in which all bytes vary.
    skew: Option<Skew>,
}

fn recipe(call: Call, tunings: &[&str], lens: Range<usize>) -> Recipe {
    let method = if call == Call::Merge { MERGING } else { "" };
    Recipe { call, tuning: [tunings, &[method]].concat().join(","), lens, key_bytes: None, skew: None }
}

impl Recipe {
    /// Checks a random case with this payload.
    fn run(&self, rig: &mut Rig, payload: Payload) -> Seen {
        rig.tune(&self.tuning);
        let check = match (self.key_bytes, rig.rng.u8(..3)) {
            (Some(1), _) => Self::check::<i8>,
            (Some(_), _) => Self::check::<u16>,
            (None, 0) => Self::check::<u32>,
            (None, 1) => Self::check::<i64>,
            (None, _) => Self::check::<f64>,
        };
        let skews =
            [Skew::Plain(Pattern::Random), Skew::Normal, Skew::Waves(100), Skew::Clusters(300, 20), Skew::Ties(3)];
        let skew = self.skew.or(rig.rng.choice(skews)).unwrap();
        let len = check(self, rig, skew, payload);
        let work = rig.gpu.take_work();
        let work = work
            .into_iter()
            .map(|(kernel, work)| (kernel.trim_end_matches("_pairs"), (work.stored_bytes, work.busy_launches)));
        Seen { work: work.collect(), len, key_bytes: self.key_bytes, skew }
    }

    /// Returns the length of the array.
    fn check<K: TestKey>(&self, rig: &mut Rig, skew: Skew, payload: Payload) -> usize {
        let rng = &mut rig.rng;
        let len = rng.usize(self.lens.clone());
        // Some items lie past the count, or outside every segment.
        let count = rng.bool().then(|| len - rng.usize(1..20));
        let (cover, len) = match self.call {
            Call::Radix => (Cover::Radix(count), len),
            Call::Merge => (Cover::Merge(count), len),
            Call::Segmented(others) => {
                let ranges = chained(2, [len].iter().chain(others).copied());
                let end = ranges[others.len()].end + 2;
                (if rng.bool() { Cover::Offsets(ranges, None) } else { Cover::Ranges(ranges, None) }, end)
            }
        };
        let keys = skew.keys::<K>(rng, len);
        Sorter::new(rng, cover).check(rig, &keys, &[payload]);
        len
    }
}

struct Route {
    name: String,
    recipe: Recipe,
    was_taken: Box<dyn Fn(&Seen) -> bool>,
}

fn route(name: impl Into<String>, recipe: Recipe, was_taken: impl Fn(&Seen) -> bool + 'static) -> Route {
    Route { name: name.into(), recipe, was_taken: Box::new(was_taken) }
}

/// Fails unless each of the routes was taken with each of the payloads.
fn assert_all_meet(name: &str, routes: Vec<Route>, payloads: impl Iterator<Item = Payload>) {
    let rig = &mut Rig::on_emulator(name);
    let mut missed = Vec::new();
    for payload in payloads {
        let mut taken = HashSet::new();
        for route in &routes {
            for _ in 0..MOST_TRIES {
                if taken.contains(&route.name) {
                    break;
                }
                println!("{}:", route.name);
                let seen = route.recipe.run(rig, payload);
                taken.extend(routes.iter().filter(|route| (route.was_taken)(&seen)).map(|route| &route.name));
            }
        }
        missed.extend(routes.iter().filter(|route| !taken.contains(&route.name)).map(|route| (&route.name, payload)));
    }
    assert!(missed.is_empty(), "no case reached {missed:?}");
}

/// Lengths that take an even or an odd number of two-way passes, with tiles of a few hundred items.
fn lens_for(parity: Parity) -> Range<usize> {
    match parity {
        Parity::Even => 1000..2400,
        Parity::Odd => 500..1300,
    }
}

/// A finish holds 384 items, and its larger block 768.
fn rounds_to(call: Call, rounds: u32, ending: Ending) -> Recipe {
    let percent = match ending {
        Ending::Finish => 70,
        Ending::SecondLaunch => 150,
        Ending::Parts => 300,
    };
    let longest = 384 * percent / 100 * MOST_FAN.pow(rounds);
    let most_bucket = percent * if rounds == 1 { 2 } else { 1 };
    let tuning =
        format!("most_fan={MOST_FAN},even_percent={percent},split_percent={percent},most_bucket_percent={most_bucket}");
    recipe(call, &[MINIATURE, OVERFULL, BUCKETS, &tuning], longest * 3 / 4..longest)
}

#[test]
fn of_the_merge_sort() {
    let mut routes = vec![
        route("one tile", recipe(Call::Merge, &[], 200..600), |seen| {
            seen.moved("sort_tiles") && !seen.moved("merge_tiles") && !seen.moved("rank_runs")
        }),
        route("ranks", recipe(Call::Merge, &["single_block_items=0"], 200..600), |seen| seen.moved("rank_runs")),
    ];
    for parity in [Parity::Even, Parity::Odd] {
        let small =
            recipe(Call::Merge, &["rank_sort_bytes=0,small_tile_items=512,multiprocessors=16"], lens_for(parity));
        let large = recipe(Call::Merge, &[MINIATURE, OVERFULL], lens_for(parity));
        routes.extend([(small, false), (large, true)].map(|(recipe, splits)| {
            route(format!("{parity:?} passes, with launches that split: {splits}"), recipe, move |seen| {
                seen.merged(parity) && seen.work.contains_key("split_runs") == splits
            })
        }));
    }
    assert_all_meet("of_the_merge_sort", routes, Payload::all());
}

#[test]
fn from_the_lowest_digit() {
    // The rounds are launched too, and must then leave the result alone.
    let routes = [1, 2].map(Skew::Bytes).map(|skew| {
        let recipe = Recipe { skew: Some(skew), ..recipe(Call::Radix, &[MINIATURE], 500..1000) };
        route(format!("sweeps of {skew:?}"), recipe, move |seen| {
            seen.skew == skew && seen.moved("sweep") && seen.work.contains_key("round") && !seen.moved("round")
        })
    });
    assert_all_meet("from_the_lowest_digit", routes.into(), Payload::all());

    let narrow = Recipe { key_bytes: Some(1), ..recipe(Call::Radix, &[MINIATURE], 500..1000) };
    let keys_alone = Payload::all().filter(|payload| matches!(payload.0, Form::Keys | Form::KeysCopy));
    assert_all_meet("counting", vec![route("counting", narrow, |seen| seen.moved("repeat_keys"))], keys_alone);
}

fn rounds_and_endings(call: Call, rounds: u32) -> impl Iterator<Item = Route> {
    [Ending::Parts, Ending::SecondLaunch, Ending::Finish].into_iter().map(move |ending| {
        route(format!("{rounds} rounds, then {ending:?}"), rounds_to(call, rounds, ending), move |seen| {
            seen.ended_in(rounds, ending)
        })
    })
}

#[test]
fn of_the_rounds() {
    let third = rounds_and_endings(Call::Radix, 3).skip(2);
    let routes = third.chain([2, 1].into_iter().flat_map(|rounds| rounds_and_endings(Call::Radix, rounds)));
    let ranked = route("a ranked sample", recipe(Call::Radix, &[ROUNDS], 700..1500), |seen| {
        seen.work.contains_key("rank_sample") && seen.finished()
    });
    assert_all_meet("of_the_rounds", routes.chain([ranked]).collect(), Payload::all());
}

#[test]
fn of_long_segments() {
    const CALL: Call = Call::Segmented(&[100]);
    // Only the class of the average length has two launches of the finish.
    let alone = |rounds| rounds_and_endings(Call::Segmented(&[]), rounds);
    let mut routes: Vec<_> = [2, 1].into_iter().flat_map(alone).collect();
    routes.extend([1, 2].map(|rounds| {
        let recipe = rounds_to(Call::Segmented(&[0; 30]), rounds, Ending::SecondLaunch);
        route(format!("{rounds} rounds, far above the average"), recipe, move |seen| {
            seen.stages("round") == rounds && seen.moved("finish") && !seen.work.contains_key("finish_short")
        })
    }));
    let small = recipe(Call::Segmented(&[100, 3, 40]), &[PACKED, BUCKETS], 700..2000);
    routes.push(route("after a small job", small, |seen| seen.moved("sort_packed") && seen.finished()));
    routes.extend([1, 2].map(|bytes| {
        let recipe = Recipe {
            key_bytes: Some(bytes),
            ..recipe(CALL, &[MINIATURE, OVERFULL, BUCKETS, "most_fan=256"], 1200..2400)
        };
        route(format!("keys of {bytes} bytes"), recipe, move |seen| seen.key_bytes == Some(bytes) && seen.finished())
    }));
    assert_all_meet("of_long_segments", routes, Payload::all());
}

#[test]
fn of_segments() {
    const CALL: Call = Call::Segmented(&[12, 9, 0, 11, 12, 10, 12, 7, 12, 12, 12, 12, 150, 1100]);
    let ranked = recipe(CALL, &["packed_threads=64,few_own_blocks_from=1000,own_blocks_from=1000"], 1200..1500);
    let mut routes =
        vec![route("packed, then ranks", ranked, |seen| seen.moved("sort_packed") && seen.moved("rank_runs"))];
    for parity in [Parity::Even, Parity::Odd] {
        for (kernel, tuning) in [("sort_packed", PACKED), ("warp_tier", MINIATURE)] {
            let recipe = recipe(CALL, &[tuning, "merge_threads=32,merge_levels=1"], 1200..5000);
            routes.push(route(format!("{kernel}, then {parity:?} passes"), recipe, move |seen| {
                seen.moved(kernel) && seen.merged(parity)
            }));
        }
    }
    routes.extend(
        ["tiny_tier", "block_tier"]
            .map(|tier| route(tier, recipe(CALL, &[MINIATURE], 300..1200), move |seen| seen.moved(tier))),
    );
    let by_codes = recipe(CALL, &[MINIATURE, "radix_tier_from=0,most_finish_threads=256"], 1100..1200);
    routes.push(route("radix_tier", by_codes, |seen| seen.moved("radix_tier")));
    let own_blocks = recipe(CALL, &["own_blocks_from=0,few_own_blocks_from=0,most_finish_threads=32"], 1200..1500);
    routes
        .push(route("own blocks, then ranks", own_blocks, |seen| seen.moved("radix_tier") && seen.moved("rank_runs")));
    assert_all_meet("of_segments", routes, Payload::all());
}
