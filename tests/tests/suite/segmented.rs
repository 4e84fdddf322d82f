//! `DeviceSegmentedSort`: each tier, the planner, and the group merge sort at every width.

use std::ops::Range;

use bytemuck::Pod;
use warpsort_kernels::segmented::tuning::{tier_shape, tiny_shape};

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

fn every_order<K: TestKey>(rig: &mut Rig) {
    rig.tune(MINIATURE);
    for (direction, form) in Direction::all().zip(Form::ALL) {
        let (ranges, pattern) = (
            chained(0, mixed_lengths(rig)),
            if rig.rng.bool() { Pattern::Special } else { Pattern::random(&mut rig.rng) },
        );
        sorts::segmented::<K>(rig, direction, pattern, &ranges, form);
    }
}

fn every_width<K: TestKey>(rig: &mut Rig) {
    for form in [Form::Keys, Form::PairsCopy] {
        for width in (0..=9).map(|log| 1 << log) {
            let lengths = boundaries::<K>(form, width).repeat(if width < 32 { 3 } else { 1 });
            sorts::segmented::<K>(rig, Direction::default(), Pattern::Special, &chained(0, lengths), form);
        }
    }
}

fn values_of<V: Pod>(rig: &mut Rig) {
    rig.tune(MINIATURE);
    for form in [Form::Pairs, Form::PairsCopy] {
        let lengths = mixed_lengths(rig);
        let ranges = scattered(rig, [lengths, vec![9500]].concat(), false);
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
    let (begins, ends) = (rig.upload(&begins), rig.upload(&ends));
    rig.try_run(&mut |gpu, scratch| {
        with_scratch!(DeviceSegmentedSort::new(gpu), scratch)
            .check_segments(len, Segments::ranges(&begins.view(), &ends.view()))
    })
}

tests! {
    fn every_key_type(rig) {
        for_each_key!(every_order(rig));
    }

    fn group_merge_sort_at_every_width(rig) {
        every_width::<u32>(rig);
        every_width::<u128>(rig);
    }

    fn tiny_tier(rig) {
        for form in Form::ALL {
            let most = tiny_shape(item_bytes::<u32>(form)).most() as usize;
            for len in 1..=most + 1 {
                let (fixed, varied): (Vec<_>, Vec<_>) = (0..70).map(|_| (len, rig.rng.usize(..=len))).unzip();
                for ranges in [chained(0, fixed), chained(3, varied.clone()), scattered(rig, varied.clone(), false), scattered(rig, varied, true)] {
                    sorts::segmented::<u32>(rig, Direction::default(), Pattern::Few, &ranges, form);
                }
            }
        }
    }

    /// With one tier switched on, exactly the segments of its lengths are sorted.
    fn planner_gives_each_length_to_one_tier(rig) {
        let (tiny, items) = (tiny_shape(4).most() as usize, tier_shape(4).most() as usize);
        let limits = [0, tiny, 32 * items, 64 * items, 128 * items, usize::MAX];
        let ranges = chained(0, around([1].into_iter().chain(limits[1..5].iter().copied())));
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, ranges.last().unwrap().end);
        let offsets = rig.upload(&[0].into_iter().chain(ranges.iter().map(|range| range.end)).collect::<Vec<_>>());
        for (tier, limits) in limits.windows(2).enumerate() {
            rig.tune(&format!("{MINIATURE},tiers={}", 1 << tier));
            let mut sorted = rig.upload(&keys);
            rig.run(&mut |gpu, _| DeviceSegmentedSort::new(gpu).sort_keys(&mut sorted.view_mut(), Segments::offsets(&offsets.view())));
            let mut expected = keys.clone();
            ranges.iter().filter(|range| limits[0] < range.len() && range.len() <= limits[1]).for_each(|range| expected[range.clone()].sort());
            assert_same(&sorted.read(rig), &expected, &format!("tier {tier}"));
        }
    }

    /// Their passes differ in number, so their stages alternate between the arrays out of step.
    fn long_segments_of_different_lengths(rig) {
        for form in Form::ALL {
            rig.tune(&format!("{MINIATURE},merge_levels={}", rig.scale(1, 2)));
            let lengths = [4225, 3, 4500, 9000, 0, 2500, rig.scale(17_000, 3_000_000)];
            sorts::segmented::<u32>(rig, Direction::default(), Pattern::Small, &chained(1, lengths), form);
        }
    }

    fn many_segments(rig) {
        let lengths: Vec<_> = (0..rig.scale(10_000, 1_000_000)).map(|_| if rig.rng.u8(..8) == 0 { rig.rng.usize(..80) } else { 0 }).collect();
        sorts::segmented::<u32>(rig, Direction::default(), Pattern::Random, &chained(0, lengths), Form::Pairs);
    }

    fn millions_of_empty_segments(rig) {
        let lengths = std::iter::repeat_n(0, rig.scale(100_000, 20_000_000)).chain([100, 0, 5]);
        sorts::segmented::<u32>(rig, Direction::default(), Pattern::Random, &chained(0, lengths), Form::KeysCopy);
    }

    fn values_of_any_size(rig) {
        values_of::<u8>(rig);
        values_of::<[u16; 2]>(rig);
        values_of::<u64>(rig);
        values_of::<[u32; 5]>(rig);
    }

    fn every_offset_type(rig) {
        offsets_of::<u32>(rig);
        offsets_of::<i32>(rig);
        offsets_of::<u64>(rig);
        offsets_of::<i64>(rig);
    }

    /// Touching, empty and backward ranges are no overlap.
    fn overlap_is_found(rig) {
        let backwards = Range { start: 7, end: -3 };
        assert_eq!(check_segments(rig, 10, &[5..10, 0..5, 3..3, backwards]), Ok(()));
        assert_eq!(check_segments(rig, 10, &[]), Ok(()));
        assert_eq!(check_segments(rig, 10, &[6..10, 0..2, 2..7]), Err(Error::OverlappingSegments { first: 2, second: 0 }));
        assert_eq!(check_segments(rig, 10, &[0..4, 0..4, 8..11]), Err(Error::BadOffsets { segment: 2, len: 10 }));
        let mut ranges: Vec<_> = (0..6000).rev().map(|index| 3 * index..3 * index + 3).collect();
        assert_eq!(check_segments(rig, 18_000, &ranges), Ok(()));
        ranges[4000].end += 1;
        assert_eq!(check_segments(rig, 18_000, &ranges), Err(Error::OverlappingSegments { first: 4000, second: 3999 }));
    }
}
