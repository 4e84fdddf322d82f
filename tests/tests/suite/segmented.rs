//! `DeviceSegmentedSort`: each tier, the planner, and the group merge sort at every width.

use std::ops::Range;

use bytemuck::Pod;
use warpsort_kernels::segmented::tuning::{tier_shape, tiny_shape};

use warpsort_tests::check_forms;
use warpsort_tests::random::skew::Skew;

use crate::prelude::*;

/// Every length at which groups of `width` threads take on more items a thread, with its neighbours.
fn boundaries<K>(form: Form, width: usize) -> Vec<usize> {
    let shape = tier_shape(item_bytes::<K>(form));
    around((1..=shape.most()).map(|items| shape.round_up(items) as usize * width))
}

/// Lengths for every tier under [`MINIATURE`], in random order.
fn mixed_lengths(rig: &mut Rig) -> Vec<usize> {
    let mut lengths: Vec<_> = (0..70).map(|_| rig.rng.usize(..20)).collect();
    lengths.extend((4..rig.scale(12, 17)).map(|log| rig.rng.usize(1 << log..2 << log)));
    rig.rng.shuffle(&mut lengths);
    lengths
}

/// The same lengths with gaps between them, in random order, and with ranges that run backwards.
#[allow(clippy::reversed_empty_ranges)]
fn scattered(rig: &mut Rig, lengths: Vec<usize>, shuffled: bool) -> Vec<Range<usize>> {
    let with_gaps = lengths.into_iter().flat_map(|len| [len, rig.rng.usize(..3)]);
    let mut ranges: Vec<_> = chained(1, with_gaps).into_iter().step_by(2).chain([9..2, 1 << 30..0]).collect();
    if shuffled {
        rig.rng.shuffle(&mut ranges);
    }
    ranges
}

/// Picks one of the methods.
fn tune_at_random(rig: &mut Rig) {
    let tuning = rig.rng.choice([MINIATURE, MINIATURE, PACKED, "", "few_own_blocks_from=0"]).unwrap();
    rig.tune(tuning);
}

/// Long segments of several lengths, with short ones between, and items outside at both ends.
fn as_buckets<K: TestKey>(rig: &mut Rig) {
    rig.tune(&format!("{MINIATURE},{BUCKETS}"));
    // With many empty ones, no long segment has a usual length.
    let lengths =
        [5000, 0, 7, rig.scale(9000, 900_000), 300, 4500].into_iter().chain(vec![0; 300 * rig.rng.usize(..2)]);
    let direction = Direction::random(&mut rig.rng);
    let form = Form::random(&mut rig.rng);
    let pattern = Pattern::random(&mut rig.rng);
    sorts::segmented::<K>(rig, direction, pattern, &chained(3, lengths), form);
}

/// The bytes that these kernels store in a sort of segments with these `lengths`.
fn stored_by<const N: usize>(rig: &mut Rig, lengths: &[usize], kernels: [&str; N]) -> [usize; N] {
    sorts::segmented::<u32>(rig, Direction::default(), Pattern::Random, &chained(0, lengths.to_vec()), Form::KeysCopy);
    let stored = rig.take_bytes_stored();
    kernels.map(|kernel| stored.get(kernel).copied().unwrap_or(0) as usize)
}

#[test]
fn a_small_job_makes_no_plan() {
    let rig = &mut Rig::on_emulator("a_small_job_makes_no_plan");
    let lengths = [&[700, 0, 3, 9000][..], &[0; 60]].concat();
    let [planned, packed, ranked] = stored_by(rig, &lengths, ["list_segments", "sort_packed", "rank_runs"]);
    assert_eq!([planned, ranked], [0, 4 * 9000]);
    assert!((4 * 703..4 * 800).contains(&packed));

    let [planned, by_codes] = stored_by(rig, &[2000, 0, 1500, 2200], ["list_segments", "radix_tier"]);
    assert_eq!(planned, 0);
    assert!((4 * 5700..4 * 5800).contains(&by_codes));
}

#[test]
fn segments_are_sorted_by_their_codes_only_if_even() {
    let rig = &mut Rig::on_emulator("segments_are_sorted_by_their_codes_only_if_even");
    rig.tune("packed_below=0,probe_tiers_from=0");
    let ranges = chained(0, [1500, 3000, 40, 2500]);
    for (skew, sorter) in [(Skew::Plain(Pattern::Random), "radix_tier"), (Skew::Ties(100), "block_tier")] {
        let keys = skew.keys::<u32>(&mut rig.rng, 7040);
        let problem = Problem { keys: &keys, ranges: &ranges, compare: &u32::cmp, form: Form::KeysCopy };
        sorts::segmented_by::<_, u32, u32>(rig, warpsort::Ascending, &problem);
        assert_eq!(rig.take_bytes_stored()[sorter], 4 * 7000);
    }
}

#[test]
fn rows_are_sorted_by_their_codes_only_if_even() {
    let rig = &mut Rig::on_emulator("rows_are_sorted_by_their_codes_only_if_even");
    rig.tune("probe_rows_from=0");
    for (pattern, sorter) in [(Pattern::Random, "radix_tier"), (Pattern::Dominant, "sort_rows")] {
        let mut keys = pattern.keys::<u32>(&mut rig.rng, 4000);
        let (input, mut output) = (rig.upload(&keys), rig.blank(4000));
        rig.run(&mut |gpu, _| DeviceAxisSort::new(gpu, &[4, 1000], 1)?.sort(&input.view(), &mut output.view_mut()));
        keys.chunks_mut(1000).for_each(<[u32]>::sort);
        assert_eq!(output.read(rig), keys);
        let stored = rig.take_bytes_stored();
        assert_eq!([stored[sorter], stored["radix_tier"] + stored["sort_rows"]], [4 * 4000; 2]);
    }
}

#[test]
fn one_giant_segment_among_tiny_ones() {
    let rig = &mut Rig::on_emulator("one_giant_segment_among_tiny_ones");
    let lengths = [&[1; 500][..], &[50_000], &[3; 500], &[6000]].concat();
    for tuning in [MINIATURE, PACKED] {
        rig.tune(&format!("{tuning},{BUCKETS},most_fan=16"));
        let [finished, merged] = stored_by(rig, &lengths, ["finish", "sort_tiles"]);
        assert_eq!([finished, merged], [4 * 56_000, 0]);
    }
}

fn every_order<K: TestKey>(rig: &mut Rig) {
    for (direction, form) in Direction::all().zip(Form::ALL) {
        tune_at_random(rig);
        let ranges = chained(0, mixed_lengths(rig));
        let pattern = if rig.rng.bool() { Pattern::Special } else { Pattern::random(&mut rig.rng) };
        sorts::segmented::<K>(rig, direction, pattern, &ranges, form);
    }
}

fn every_width<K: TestKey>(rig: &mut Rig) {
    rig.tune("packed_below=0");
    for form in [Form::Keys, Form::PairsCopy] {
        for width in (0..=9).map(|log| 1 << log) {
            let lengths = boundaries::<K>(form, width).repeat(if width < 32 { 3 } else { 1 });
            sorts::segmented::<K>(rig, Direction::default(), Pattern::Special, &chained(0, lengths), form);
        }
    }
}

fn values_of<V: Pod>(rig: &mut Rig) {
    let buckets = format!("{MINIATURE},{BUCKETS}");
    for (tuning, form) in [MINIATURE, PACKED, "", &buckets]
        .into_iter()
        .flat_map(|tuning| [(tuning, Form::Pairs), (tuning, Form::PairsCopy)])
    {
        rig.tune(tuning);
        let lengths = mixed_lengths(rig);
        let lengths = [lengths, vec![9500]].concat();
        let ranges = if tuning == buckets { chained(2, lengths) } else { scattered(rig, lengths, false) };
        let keys = Pattern::Small.keys(&mut rig.rng, ranges.iter().map(|range| range.end).max().unwrap());
        sorts::segmented_by::<u32, V, u32>(
            rig,
            Ascending,
            &Problem { keys: &keys, ranges: &ranges, compare: &u32::cmp, form },
        );
    }
}

fn offsets_of<I: Index + TryFrom<usize>>(rig: &mut Rig) {
    let lengths = mixed_lengths(rig);
    for ranges in [chained(2, lengths.clone()), scattered(rig, lengths, true)] {
        tune_at_random(rig);
        let keys = Pattern::Random.keys(&mut rig.rng, ranges.iter().map(|range| range.end).max().unwrap());
        sorts::segmented_by::<u32, u32, I>(
            rig,
            Ascending,
            &Problem { keys: &keys, ranges: &ranges, compare: &u32::cmp, form: Form::Keys },
        );
    }
}

pub fn check_segments(rig: &mut Rig, len: usize, ranges: &[Range<i64>]) -> Result<()> {
    let (begins, ends): (Vec<_>, Vec<_>) = ranges.iter().map(|range| (range.start, range.end)).unzip();
    let begins = rig.upload(&begins);
    let ends = rig.upload(&ends);
    rig.try_run(&mut |gpu, scratch| {
        with_scratch!(DeviceSegmentedSort::new(gpu), scratch)
            .check_segments(len, Segments::ranges(&begins.view(), &ends.view()))
    })
}

tests!(
    fn every_key_type(rig: &mut Rig) {
        for_each_key!(every_order(rig));
    }

    fn group_merge_sort_at_every_width(rig: &mut Rig) {
        every_width::<u32>(rig);
        every_width::<u128>(rig);
    }

    fn long_segments_of_every_key_type(rig: &mut Rig) {
        for_each_key!(as_buckets(rig));
    }

    /// Batches that are just full or just too full, at each count of items for a thread.
    fn packed_batches(rig: &mut Rig) {
        for (tuning, threads) in [(PACKED, 64), ("multiprocessors=1", 256)] {
            rig.tune(tuning);
            for len in around([2, 9, 18, 100, 3 * threads, 5 * threads, 9 * threads / 2, 9 * threads]) {
                for lengths in [vec![len], vec![len, 0, 1, len, len], vec![len; (3000 / len).clamp(2, 700)]] {
                    let form = Form::random(&mut rig.rng);
                    let ranges = if rig.rng.bool() { chained(1, lengths) } else { scattered(rig, lengths, true) };
                    sorts::segmented::<f32>(rig, Direction::default(), Pattern::Special, &ranges, form);
                }
            }
        }
    }

    /// The bad offset comes last, so that every method has met good segments of every length before it.
    fn bad_offsets_write_nothing_in_any_method(rig: &mut Rig) {
        let items = Pattern::Random.keys::<u32>(&mut rig.rng, 12_000);
        let offsets = rig.upload(&[0u32, 5, 100, 1500, 11_000, 12_001, 3]);
        for tuning in ["", PACKED, MINIATURE, &format!("{MINIATURE},{BUCKETS}")] {
            rig.tune(tuning);
            let mut keys = rig.upload(&items);
            let result = rig.try_run(&mut |gpu, _| {
                DeviceSegmentedSort::new(gpu).sort_keys(&mut keys.view_mut(), Segments::offsets(&offsets.view()))
            });
            assert_eq!(result, Err(Error::BadOffsets { segment: 4, len: 12_000 }));
            assert_same(&keys.read(rig), &items, &tuning);
        }
    }

    fn only_some_bits(rig: &mut Rig) {
        let ranges = chained(0, [3, 40, 0, 6000, 900]);
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, ranges[4].end);
        let offsets = rig.upload(&[0].into_iter().chain(ranges.iter().map(|range| range.end)).collect::<Vec<_>>());
        let offsets = offsets.view();
        for tuning in ["", MINIATURE, &format!("{MINIATURE},{BUCKETS}")] {
            rig.tune(tuning);
            for (start, end) in [(0, 0), (4, 9), (0, 13), (7, 30), (0, 32)] {
                let field = |key: &u32| (u64::from(*key) % (1 << end)) >> start;
                let problem = Problem {
                    keys: &keys,
                    ranges: &ranges,
                    compare: &|a, b| field(b).cmp(&field(a)),
                    form: Form::random(&mut rig.rng),
                };
                check_forms!(
                    rig,
                    problem,
                    u32,
                    |gpu| DeviceSegmentedSort::new(gpu).bits(start..end).by(Descending),
                    Segments::offsets(&offsets)
                );
            }
        }
        let result = DeviceSegmentedSort::new(&rig.gpu)
            .bits(0..33)
            .sort_keys(&mut rig.gpu.upload(&keys).unwrap(), Segments::offsets(&offsets));
        assert_eq!(result, Err(Error::BitRange { start: 0, end: 33, key_type: "u32" }));
    }

    fn tiny_tier(rig: &mut Rig) {
        // Where ranges are out of order, a warp's window has items that another warp is writing. It loads and ignores them.
        rig.allow_races();
        rig.tune("packed_below=0");
        for form in Form::ALL {
            let most = tiny_shape(item_bytes::<u32>(form)).most() as usize;
            for len in 1..=most + 1 {
                let (fixed, varied): (Vec<_>, Vec<_>) = (0..70).map(|_| (len, rig.rng.usize(..=len))).unzip();
                for ranges in [
                    chained(0, fixed),
                    chained(3, varied.clone()),
                    scattered(rig, varied.clone(), false),
                    scattered(rig, varied, true),
                ] {
                    sorts::segmented::<u32>(rig, Direction::default(), Pattern::Few, &ranges, form);
                }
            }
        }
    }

    /// With one tier switched on, exactly the segments of its lengths are sorted.
    fn planner_gives_each_length_to_one_tier(rig: &mut Rig) {
        let tiny = tiny_shape(4).most() as usize;
        let items = tier_shape(4).most() as usize;
        let limits = [0, tiny, 32 * items, 64 * items, 128 * items, usize::MAX];
        let ranges = chained(0, around([1].into_iter().chain(limits[1..5].iter().copied())));
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, ranges.last().unwrap().end);
        let offsets = rig.upload(&[0].into_iter().chain(ranges.iter().map(|range| range.end)).collect::<Vec<_>>());
        for (tier, limits) in limits.windows(2).enumerate() {
            rig.tune(&format!("{MINIATURE},tiers={}", 1 << tier));
            let mut sorted = rig.upload(&keys);
            rig.run(&mut |gpu, _| {
                DeviceSegmentedSort::new(gpu).sort_keys(&mut sorted.view_mut(), Segments::offsets(&offsets.view()))
            });
            let mut expected = keys.clone();
            ranges
                .iter()
                .filter(|range| limits[0] < range.len() && range.len() <= limits[1])
                .for_each(|range| expected[range.clone()].sort());
            assert_same(&sorted.read(rig), &expected, &format!("tier {tier}"));
        }
    }

    /// Their passes differ in number, so their stages alternate between the arrays out of step.
    fn long_segments_of_different_lengths(rig: &mut Rig) {
        for form in Form::ALL {
            rig.tune(&format!("{MINIATURE},merge_levels={}", rig.scale(1, 2)));
            let lengths = [4225, 3, 4500, 9000, 0, 2500, rig.scale(17_000, 3_000_000)];
            sorts::segmented::<u32>(rig, Direction::default(), Pattern::Small, &chained(1, lengths), form);
        }
    }

    fn many_segments(rig: &mut Rig) {
        let lengths: Vec<_> = (0..rig.scale(10_000, 1_000_000))
            .map(|_| if rig.rng.u8(..8) == 0 { rig.rng.usize(..80) } else { 0 })
            .collect();
        for tuning in ["", "packed_below=0"] {
            rig.tune(tuning);
            sorts::segmented::<u32>(
                rig,
                Direction::default(),
                Pattern::Random,
                &chained(0, lengths.clone()),
                Form::Pairs,
            );
        }
    }

    fn millions_of_empty_segments(rig: &mut Rig) {
        let lengths = std::iter::repeat_n(0, rig.scale(100_000, 20_000_000)).chain([100, 0, 5]);
        sorts::segmented::<u32>(rig, Direction::default(), Pattern::Random, &chained(0, lengths), Form::KeysCopy);
    }

    fn values_of_any_size(rig: &mut Rig) {
        values_of::<u8>(rig);
        values_of::<[u16; 2]>(rig);
        values_of::<u64>(rig);
        values_of::<[u32; 5]>(rig);
    }

    fn every_offset_type(rig: &mut Rig) {
        offsets_of::<u32>(rig);
        offsets_of::<i32>(rig);
        offsets_of::<u64>(rig);
        offsets_of::<i64>(rig);
    }

    /// Touching, empty and backward ranges are no overlap.
    fn overlap_is_found(rig: &mut Rig) {
        let backwards = Range { start: 7, end: -3 };
        assert_eq!(check_segments(rig, 10, &[5..10, 0..5, 3..3, backwards]), Ok(()));
        assert_eq!(check_segments(rig, 10, &[]), Ok(()));
        assert_eq!(
            check_segments(rig, 10, &[6..10, 0..2, 2..7]),
            Err(Error::OverlappingSegments { first: 2, second: 0 })
        );
        assert_eq!(check_segments(rig, 10, &[0..4, 0..4, 8..11]), Err(Error::BadOffsets { segment: 2, len: 10 }));
        let mut ranges: Vec<_> = (0..6000).rev().map(|index| 3 * index..3 * index + 3).collect();
        assert_eq!(check_segments(rig, 18_000, &ranges), Ok(()));
        ranges[4000].end += 1;
        assert_eq!(check_segments(rig, 18_000, &ranges), Err(Error::OverlappingSegments { first: 4000, second: 3999 }));
    }
);
