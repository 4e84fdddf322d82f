//! Ordinary inputs on which a fallback takes over, or on which a call must refuse to write. On the emulator, a tuning brings
//! the same routes within reach of short arrays.

use std::ops::Range;

use warpsort::arrow::sort_to_indices;
use warpsort_tests::host::{self, Budget};
use warpsort_tests::tables::TestColumn;

use crate::prelude::*;

/// Leaves the GPU its own tuning. On the emulator, a few thousand items take one round, and overfill their buckets.
fn overfill_one_round(rig: &mut Rig) {
    let tuning = format!("{MINIATURE},{OVERFULL},{BUCKETS},most_fan=256,merge_levels=2,limit_from_ratio=2");
    rig.tune(rig.scale(&tuning, ""));
}

fn sine(len: usize) -> impl Iterator<Item = f64> {
    (0..len).map(|index| (index as f64 / 1000.0).sin())
}

/// Sorts keys and values in place within these ranges. If that fails, they must be as they were.
fn sort_ranges(rig: &mut Rig, len: usize, ranges: &[Range<usize>]) -> Result<()> {
    let original: Vec<_> = (0..len as u32).rev().collect();
    let wide: Vec<_> = original.iter().map(|&key| [key; 3]).collect();
    let mut keys = rig.upload(&original);
    let mut values = rig.upload(&wide);
    let begins = rig.upload(&ranges.iter().map(|range| range.start).collect::<Vec<_>>());
    let ends = rig.upload(&ranges.iter().map(|range| range.end).collect::<Vec<_>>());
    let result = rig.try_run(&mut |gpu, scratch| {
        let sorter = with_scratch!(DeviceSegmentedSort::new(gpu), scratch);
        sorter.sort_pairs(&mut keys.view_mut(), &mut values.view_mut(), Segments::ranges(&begins.view(), &ends.view()))
    });

    let mut expected = original;
    ranges.iter().filter(|range| result.is_ok() && !range.is_empty()).for_each(|range| expected[range.clone()].sort());
    assert_same(&keys.read(rig), &expected, &"keys");
    assert_same(&values.read(rig), &expected.iter().map(|&key| [key; 3]).collect::<Vec<_>>(), &"values");
    result
}

/// The first range with the least start in which another starts, and the first such other.
fn first_overlap(ranges: &[Range<usize>]) -> Result<()> {
    let mut by_start: Vec<_> = (0..ranges.len()).filter(|&index| !ranges[index].is_empty()).collect();
    by_start.sort_by_key(|&index| ranges[index].start);
    let Some(&[first, _]) = by_start.array_windows().find(|&&[a, b]| ranges[b].start < ranges[a].end) else {
        return Ok(());
    };
    let inside = by_start.into_iter().filter(|&other| other != first && ranges[first].contains(&ranges[other].start));
    Err(Error::OverlappingSegments { first, second: inside.min().unwrap() })
}

tests!(
    fn wide_values_stay_with_their_keys(rig: &mut Rig) {
        overfill_one_round(rig);
        let keys: Vec<_> = sine(rig.scale(3000, 2_150_000)).map(|real| (real * 2f64.powi(59)) as i64 as u64).collect();
        sorts::radix_sort::<u64, u64>(rig, Direction::default(), &keys, Form::Pairs);
        sorts::radix_sort::<u64, u16>(rig, Direction::default(), &keys, Form::Pairs);
        host::check::<u64, u64>(rig, Ascending, &u64::cmp, &keys, Form::Pairs, Budget::None);
        host::check::<u64, u16>(rig, Ascending, &u64::cmp, &keys, Form::Pairs, Budget::None);
    }

    fn long_segments_keep_their_values(rig: &mut Rig) {
        overfill_one_round(rig);
        let ranges = chained(0, rig.scale(vec![3000; 2], vec![1 << 21; 8]));
        let normal = bell_shaped(&mut rig.rng, ranges[ranges.len() - 1].end);
        let keys: Vec<_> = normal.into_iter().map(|z| z.max(0.0) as f32).collect();
        let problem = Problem { keys: &keys, ranges: &ranges, compare: &f32::total_cmp, form: Form::Pairs };
        sorts::segmented_by::<f32, i64, u32>(rig, Ascending, &problem);
    }

    fn a_large_top_k_keeps_its_indices(rig: &mut Rig) {
        overfill_one_round(rig);
        let len = rig.scale(6000, 4_000_000);
        let largest = Direction { descending: true, ..Direction::default() };
        let row = Tensor::new(sine(len).collect(), &[len], 0);
        selections::top_k(rig, &row, largest, &Wish { k: len / 2, ..Wish::default() }, &row.orders(largest));

        // The check picks either width of index for each limit.
        let mut column = TestColumn::keys(rig, sine(rig.scale(6000, 10_000_000)).collect());
        column.direction = largest;
        tables::check(rig, &[column], &rig.scale(vec![1500; 2], vec![50_000; 8]));
    }

    fn overlapping_ranges_are_reported(rig: &mut Rig) {
        rig.mode = Mode::OwnScratch;
        for tuning in ["", PACKED, MINIATURE, &format!("{MINIATURE},{BUCKETS}")] {
            rig.tune(tuning);
            let overlap = |first, second| Err(Error::OverlappingSegments { first, second });
            assert_eq!(sort_ranges(rig, 6, &[0..4, 2..6]), overlap(0, 1));
            assert_eq!(sort_ranges(rig, 6, &[2..3, 0..6]), overlap(1, 0));
            assert_eq!(sort_ranges(rig, 6, &[0..4, 2..6, 6..7]), Err(Error::BadOffsets { segment: 2, len: 6 }));
            assert_eq!(sort_ranges(rig, 10, &vec![0..10; 1000]), overlap(0, 1));
            assert_eq!(sort_ranges(rig, 10_000, &vec![0..10_000; 3]), overlap(0, 1));
            assert_eq!(sort_ranges(rig, 10_000, &[4100..4101, 9999..10_000, 1..9999]), overlap(2, 0));
            assert_eq!(sort_ranges(rig, 300, &[128..300, 100..100, 0..128]), Ok(()));
        }
    }

    /// Ranges of any order of magnitude, in order or not, of which one may be moved or stretched.
    fn any_overlap_is_found_and_no_other(rig: &mut Rig) {
        use warpsort_tests::random::sizes::{any_up_to, log_uniform};

        rig.allow_races();
        for case in 0..rig.scale(150, 400) {
            rig.tune(["", PACKED, MINIATURE][case % 3]);
            // Only a few cases sort, so the others can have far more positions.
            let sorts = case % 10 == 0;
            let rng = &mut rig.rng;
            let len = log_uniform(rng, 2, if sorts { 5000 } else { 1 << 19 });
            let count = log_uniform(rng, 1, if rig.is_gpu { 1 << 17 } else { 700 });
            let mut cuts: Vec<_> = (0..2 * count).map(|_| rng.usize(..=len)).collect();
            cuts.sort();
            let mut ranges: Vec<_> = cuts.as_chunks().0.iter().map(|&[start, end]| start..end).collect();
            let changed = &mut ranges[rng.usize(..count)];
            match rng.u8(..4) {
                0 => changed.end += any_up_to(rng, len - changed.end),
                1 => changed.start -= any_up_to(rng, changed.start),
                2 => *changed = rng.usize(..=len)..rng.usize(..=len),
                _ => {}
            }
            if rng.bool() {
                rng.shuffle(&mut ranges);
            }
            let found = if sorts {
                sort_ranges(rig, len, &ranges)
            } else {
                let signed: Vec<_> = ranges.iter().map(|range| range.start as i64..range.end as i64).collect();
                crate::segmented::check_segments(rig, len, &signed)
            };
            assert_eq!(found, first_overlap(&ranges), "{count} ranges among {len} items");
        }
    }

    fn reports_stay_with_their_call(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let bad = Err(Error::BadOffsets { segment: 1, len: 3 });
        let sort = |gpu: &Gpu, keys: &mut Buffer<u32>, offsets: &Buffer<u32>| {
            DeviceSegmentedSort::new(gpu).sort_keys(keys, Segments::offsets(offsets))
        };
        let turns = rig.scale(30, 3000);
        std::thread::scope(|scope| {
            for (offsets, expected) in [([0, 3, 2], bad.clone()), ([0, 1, 3], Ok(())), ([0, 3, 3], Ok(()))] {
                scope.spawn(move || {
                    let mut keys = gpu.upload(&[3, 2, 1]).unwrap();
                    let offsets = gpu.upload(&offsets).unwrap();
                    (0..turns).for_each(|_| assert_eq!(gpu.checked(|gpu| sort(gpu, &mut keys, &offsets)), expected));
                });
            }
        });

        // Calls that wait leave an earlier call's report to the stream's next wait.
        let mut keys = gpu.upload(&[3, 2, 1]).unwrap();
        sort(gpu, &mut keys, &gpu.upload(&[0, 3, 2]).unwrap()).unwrap();
        assert_eq!(gpu.checked(|gpu| gpu.download(&keys)), Ok(vec![3, 2, 1]));
        assert_eq!(warpsort::host::sort(gpu, &mut [2, 1]), Ok(()));
        assert_eq!(sort_to_indices(gpu, &arrow_array::Int8Array::from(vec![2, 1]), None, None), Ok(vec![1, 0].into()));
        assert_eq!([gpu.synchronize(), gpu.synchronize()], [bad, Ok(())]);
    }
);
