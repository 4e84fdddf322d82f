//! Comparators that are no order. The order of the result is unspecified, but every item is in it once, with its value.

use std::ops::Range;

use warpsort_tests::host::{Budget, within};
use warpsort_tests::orders::Broken;
use warpsort_tests::rig::Guarded;

use crate::prelude::*;

/// Floats, of which every tenth is a NaN and many tie.
fn scores(rig: &mut Rig, len: usize) -> Vec<u32> {
    let score = |_| if rig.rng.u8(..10) == 0 { f32::NAN } else { rig.rng.u16(..2000).into() }.to_bits();
    (0..len).map(score).collect()
}

fn sorted<T: Ord + Clone>(items: &[T]) -> Vec<T> {
    let mut items = items.to_vec();
    items.sort();
    items
}

/// Each range has its own keys, and any `sources` name the position that each had.
fn assert_all_kept(before: &[u32], after: &[u32], sources: Option<&[usize]>, ranges: &[Range<usize>], what: &str) {
    for range in ranges.iter().cloned() {
        assert_same(&sorted(&after[range.clone()]), &sorted(&before[range.clone()]), &what);
        if let Some(sources) = sources {
            assert!(sorted(&sources[range.clone()]).into_iter().eq(range), "{what}: values were lost");
        }
    }
    if let Some(sources) = sources {
        assert_same(after, &sources.iter().map(|&source| before[source]).collect::<Vec<_>>(), &what);
    }
}

/// Values of `WORDS` words, which all hold the position.
fn positions<const WORDS: usize>(rig: &mut Rig, range: Range<usize>) -> Guarded<[u32; WORDS]> {
    rig.upload(&range.map(|position| [position as u32; WORDS]).collect::<Vec<_>>())
}

fn sources<const WORDS: usize>(values: Vec<[u32; WORDS]>) -> Option<Vec<usize>> {
    assert!(values.iter().all(|value| value.iter().all(|word| *word == value[0])), "a value is torn");
    values.into_iter().map(|value| value.first().map(|&word| word as usize)).collect()
}

/// Sorts the whole array, or several `ranges`, in place. With no `WORDS` there are no values.
fn check_sort<const WORDS: usize>(rig: &mut Rig, order: Broken, ranges: &[Range<usize>]) {
    let len = ranges[ranges.len() - 1].end;
    let before = scores(rig, len);
    let (mut keys, mut values) = (rig.upload(&before), positions::<WORDS>(rig, 0..len));
    let offsets = rig.upload(&ranges.iter().map(|range| range.start).chain([len]).collect::<Vec<_>>());
    rig.run(&mut |gpu, scratch| {
        let (keys, values) = (&mut keys.view_mut(), &mut values.view_mut());
        if ranges.len() == 1 {
            return with_scratch!(DeviceMergeSort::new(gpu).by(order), scratch).sort_pairs(keys, values);
        }
        let sorter = with_scratch!(DeviceSegmentedSort::new(gpu).by(order), scratch);
        sorter.sort_pairs(keys, values, Segments::offsets(&offsets.view()))
    });
    let what = format!("{order:?}, {len} items with {WORDS} words in {} ranges", ranges.len());
    assert_all_kept(&before, &keys.read(rig), sources(values.read(rig)).as_deref(), ranges, &what);
}

fn check_merge<const WORDS: usize>(rig: &mut Rig, order: Broken, len: usize) {
    let (before, middle) = (scores(rig, len), len / 3);
    let (keys1, values1) = (rig.upload(&before[..middle]), positions::<WORDS>(rig, 0..middle));
    let (keys2, values2) = (rig.upload(&before[middle..]), positions::<WORDS>(rig, middle..len));
    let (mut keys, mut values) = (rig.blank(len), rig.blank(len));
    rig.run(&mut |gpu, scratch| {
        with_scratch!(DeviceMerge::new(gpu).by(order), scratch).merge_pairs(
            &keys1.view(),
            &values1.view(),
            &keys2.view(),
            &values2.view(),
            &mut keys.view_mut(),
            &mut values.view_mut(),
        )
    });
    let what = format!("{order:?}, a merge of {len} items with {WORDS} words");
    assert_all_kept(&before, &keys.read(rig), sources(values.read(rig)).as_deref(), &chained(0, [len]), &what);
}

/// Checks each broken order with each tuning. They take turns at the widths of value.
fn for_each_case(rig: &mut Rig, tunings: &[&str], check: impl Fn(&mut Rig, Broken, usize)) {
    rig.mode = Mode::OwnScratch;
    for (first, tuning) in tunings.iter().enumerate() {
        rig.tune(tuning);
        Broken::ALL.into_iter().zip(first..).for_each(|(order, turn)| check(rig, order, turn % 4));
    }
}

fn check_any_sort(rig: &mut Rig, order: Broken, width: usize, ranges: &[Range<usize>]) {
    [check_sort::<0>, check_sort::<1>, check_sort::<2>, check_sort::<5>][width](rig, order, ranges)
}

tests!(
    fn a_broken_comparator_loses_nothing(rig: &mut Rig) {
        let merging = |tuning: &str| format!("{tuning},{MERGING}");
        let tunings = [
            "",
            &merging("rank_sort_bytes=0,small_sort_threads=64"),
            &merging(MINIATURE),
            MINIATURE,
            &format!("{MINIATURE},{OVERFULL}"),
        ];
        for len in rig.scale(vec![45, 4500], vec![45, 4500, 40_000, 300_000]) {
            for_each_case(rig, &tunings, |rig, order, width| check_any_sort(rig, order, width, &chained(0, [len])));
        }
    }

    #[gpu]
    fn in_long_arrays(rig: &mut Rig) {
        for_each_case(rig, &[""], |rig, order, width| check_any_sort(rig, order, width, &chained(0, [5_000_000])));
    }

    fn in_segments(rig: &mut Rig) {
        let ranges = chained(0, [2, 9, 17, 0, 40, 100, 700, 1500, rig.scale(4400, 200_000)]);
        let tunings = ["packed_threads=64", PACKED, MINIATURE, &format!("{MINIATURE},{BUCKETS}"), "packed_below=0"];
        for_each_case(rig, &tunings, |rig, order, width| check_any_sort(rig, order, width, &ranges));
    }

    fn in_merges(rig: &mut Rig) {
        let len = rig.scale(5000, 700_000);
        for_each_case(rig, &["small_sort_threads=64", MINIATURE], |rig, order, width| {
            [check_merge::<0>, check_merge::<1>, check_merge::<2>, check_merge::<5>][width](rig, order, len)
        });
    }

    fn in_host_slices(rig: &mut Rig) {
        let before = scores(rig, 4000);
        for (order, budget) in Broken::ALL.into_iter().zip([Budget::Least, Budget::Times(4)].into_iter().cycle()) {
            let (mut keys, mut sources) = (before.clone(), (0..before.len()).collect::<Vec<_>>());
            within(&rig.gpu, order, budget, |sorter| sorter.sort_pairs(&mut keys, &mut sources)).unwrap();
            assert_all_kept(&before, &keys, Some(&sources), &chained(0, [before.len()]), &format!("{order:?}"));
        }
    }

    fn a_nan_disturbs_only_its_own_segment(rig: &mut Rig) {
        for tuning in ["", PACKED, MINIATURE] {
            rig.tune(tuning);
            let ranges = chained(0, [40, 40, 300, 300, 1200, 1200, 3000, 3000]);
            let mut before = scores(rig, ranges[7].end);
            for range in ranges.iter().step_by(2) {
                before[range.clone()].iter_mut().for_each(|score| *score = f32::from_bits(*score).max(0.0).to_bits());
            }
            let offsets = rig.upload(&[0].into_iter().chain(ranges.iter().map(|range| range.end)).collect::<Vec<_>>());
            let mut keys = rig.upload(&before);
            let sorter = DeviceSegmentedSort::new(&rig.gpu).by(Broken::RawFloat);
            sorter.sort_keys(&mut keys.view_mut(), Segments::offsets(&offsets.view())).unwrap();

            let after = keys.read(rig);
            for range in ranges.into_iter().step_by(2) {
                assert_same(&after[range.clone()], &sorted(&before[range]), &tuning);
            }
        }
    }
);
