//! Sorts, merges, tables, searches and segments whose length is a count on the device.

use bytemuck::Pod;
use warpsort_tests::check_forms;
use warpsort_tests::orders::ByMiddle;
use warpsort_tests::rig::{filler, written};

use crate::prelude::*;

/// Every way that an array can be sorted, and keys that take it.
const METHODS: [(&str, Pattern); 6] = [
    ("", Pattern::Special),
    (ROUNDS, Pattern::Special),
    (SWEEPS, Pattern::Random),
    (MINIATURE, Pattern::Small),
    (MINIATURE, Pattern::Random),
    ("rank_sort_bytes=0", Pattern::Few),
];

/// Checks both sorts on the first `count` of the keys.
fn check<K: TestKey, V: Pod>(rig: &mut Rig, keys: &[K], count: usize, form: Form) {
    let direction = Direction::random(&mut rig.rng);
    let counted = 0..count;
    let problem = Problem { keys, ranges: &[counted], compare: &|a, b| a.compare(b, direction), form };
    let narrow = rig.upload(&[count as i32]);
    let wide = rig.upload(&[count as u64]);
    let narrow = narrow.view();
    let wide = wide.view();
    check_forms!(rig, problem, V, |gpu| DeviceRadixSort::new(gpu).by(direction.order()).count(&narrow));
    check_forms!(rig, problem, V, |gpu| DeviceMergeSort::new(gpu).count(&wide).by(direction.order()));
}

fn any_count<K: TestKey>(rig: &mut Rig) {
    for (tuning, pattern) in METHODS {
        rig.tune(tuning);
        let capacity = rig.scale(2500, 25_000);
        let keys = pattern.keys::<K>(&mut rig.rng, capacity);
        let count = rig.rng.usize(..=keys.len());
        let form = Form::random(&mut rig.rng);
        check::<K, u32>(rig, &keys, count, form);
    }
}

/// Checks both kinds of bound search on the first `lens` keys and needles of each row. The others are in no order.
fn bounds<K: TestKey + Ord>(rig: &mut Rig, rows: usize, capacities: [usize; 2], lens: [usize; 2]) {
    let [haystack, needles] = [0, 1].map(|side| {
        let mut keys = Pattern::Random.keys::<K>(&mut rig.rng, rows * capacities[side]);
        keys.chunks_mut(capacities[side]).for_each(|row| row[..lens[side]].sort());
        keys
    });
    let in_row = |(keys, needles): (&[K], &[K])| {
        let bound = |needle| keys[..lens[0]].partition_point(|key| key < needle) as u32;
        written(needles[..lens[1]].iter().map(bound), capacities[1])
    };
    let expected: Vec<_> = haystack.chunks(capacities[0]).zip(needles.chunks(capacities[1])).flat_map(in_row).collect();

    let [haystack, needles] = [haystack, needles].map(|keys| rig.upload(&keys));
    let [haystack_count, needle_count] = lens.map(|len| rig.gpu.upload(&[len]).unwrap());
    let [mut plain, mut sorted] = [(); 2].map(|()| rig.blank::<u32>(expected.len()));
    rig.run(&mut |gpu, _| {
        let find = DeviceFind::new(gpu).rows(rows).haystack_count(&haystack_count).needle_count(&needle_count);
        find.lower_bound(&haystack.view(), &needles.view(), &mut plain.view_mut())?;
        find.lower_bound_sorted_values(&haystack.view(), &needles.view(), &mut sorted.view_mut())
    });
    for positions in [plain, sorted] {
        assert_same(&positions.read(rig), &expected, &format!("{lens:?} of {capacities:?} in {rows} rows"));
    }
}

/// Sorts the one segment that a count leaves of two.
pub fn first_segment(rig: &mut Rig) {
    let offsets = rig.gpu.upload(&[0u32, 2, 4]).unwrap();
    let count = rig.gpu.upload(&[1u32]).unwrap();
    let problem = Problem { keys: &[4, 3, 2, 1], ranges: &[0..2; 1], compare: &u32::cmp, form: Form::Keys };
    check_forms!(rig, problem, u32, DeviceSegmentedSort::new, Segments::offsets(&offsets).count(&count));
}

tests!(
    fn every_form_and_method(rig: &mut Rig) {
        for (tuning, pattern) in METHODS {
            rig.tune(tuning);
            let keys = pattern.keys::<u32>(&mut rig.rng, 7000);
            for (form, count) in
                Form::ALL.into_iter().zip([7000, 6999, 4000, 33, 3500, 1]).chain([(Form::PairsCopy, 0)])
            {
                check::<u32, u32>(rig, &keys, count, form);
            }
            for form in [Form::Pairs, Form::PairsCopy] {
                check::<u32, u64>(rig, &keys, 3001, form);
                check::<u32, [u32; 4]>(rig, &keys, 3001, form);
            }
        }
    }

    fn other_keys(rig: &mut Rig) {
        any_count::<u8>(rig);
        any_count::<i16>(rig);
        any_count::<f64>(rig);
        any_count::<u128>(rig);

        rig.tune(MINIATURE);
        let keys = Pattern::Random.keys::<u16>(&mut rig.rng, 3000);
        [0, 5, 2001].into_iter().for_each(|count| check::<u16, u32>(rig, &keys, count, Form::KeysCopy));
    }

    #[gpu]
    fn long_arrays(rig: &mut Rig) {
        for (len, pattern) in [(900_000, Pattern::Random), (5_000_000, Pattern::Small), (5_000_000, Pattern::Random)] {
            let keys = pattern.keys::<u64>(&mut rig.rng, len);
            check::<u64, u32>(rig, &keys, len / 2 + 77, Form::Pairs);
        }
    }

    fn with_a_comparator_or_no_bits(rig: &mut Rig) {
        let count = rig.gpu.upload(&[2100u32]).unwrap();
        let counted = [0..2100; 1];
        let keys = sorts::random_values::<[u8; 3]>(rig, 3000);
        let problem = Problem { keys: &keys, ranges: &counted, compare: &|a, b| a[1].cmp(&b[1]), form: Form::Pairs };
        check_forms!(rig, problem, u8, |gpu| DeviceMergeSort::new(gpu).by(ByMiddle).count(&count));

        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, 3000);
        for tuning in ["", MINIATURE] {
            rig.tune(tuning);
            let problem = Problem {
                keys: &keys,
                ranges: &counted,
                compare: &|_, _| std::cmp::Ordering::Equal,
                form: Form::PairsCopy,
            };
            check_forms!(rig, problem, u32, |gpu| DeviceRadixSort::new(gpu).bits(4..4).count(&count));
        }
    }

    fn a_count_out_of_range_writes_nothing_and_is_reported(rig: &mut Rig) {
        for ((tuning, pattern), capacity) in METHODS.into_iter().flat_map(|method| [(method, 0), (method, 5000)]) {
            rig.tune(tuning);
            let gpu = rig.gpu.clone();
            let keys = pattern.keys::<u32>(&mut rig.rng, capacity);
            let mut unsorted = rig.upload(&keys);
            let mut values = rig.blank::<[u64; 2]>(capacity);
            let narrow = rig.upload(&vec![7u8; capacity]);
            let mut narrow_out = rig.blank::<u8>(capacity);
            for count in [capacity as i32 + 1, -1, i32::MIN] {
                let on_device = gpu.upload(&[count]).unwrap();
                let refused = Err(Error::BadCount { count: count.into(), capacity });
                let radix = DeviceRadixSort::new(&gpu).count(&on_device);
                let merge = DeviceMergeSort::new(&gpu).count(&on_device);
                assert_eq!(
                    radix.sort_pairs(&mut unsorted.view_mut(), &mut values.view_mut()).and(gpu.synchronize()),
                    refused
                );
                assert_eq!(
                    radix.sort_keys_copy(&narrow.view(), &mut narrow_out.view_mut()).and(gpu.synchronize()),
                    refused
                );
                assert_eq!(merge.sort_keys(&mut unsorted.view_mut()).and(gpu.synchronize()), refused);
            }
            assert_same(&unsorted.read(rig), &keys, &tuning);
            assert_same(&narrow_out.read(rig), &vec![filler(); capacity], &tuning);
        }
    }

    fn merges_take_both_counts(rig: &mut Rig) {
        let capacity = rig.scale(5000, 500_000);
        for lens in [[0, 0], [0, 77], [capacity, 0], [1, capacity], [capacity / 2 + 1, capacity / 3]] {
            let keys = Pattern::Few.keys::<u32>(&mut rig.rng, 2 * capacity);
            sorts::merge_of_first::<u32, u32>(rig, Ascending, &u32::cmp, keys.clone(), capacity, lens);
            sorts::merge_of_first::<u32, [u16; 5]>(rig, Ascending, &u32::cmp, keys, capacity, lens);
        }

        let gpu = &rig.gpu;
        let keys = gpu.upload(&[5u32, 6]).unwrap();
        let three = gpu.upload(&[3u32]).unwrap();
        let mut merged = gpu.zeros(4).unwrap();
        DeviceMerge::new(gpu).count2(&three).merge_keys(&keys, &keys, &mut merged).unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::BadCount { count: 3, capacity: 2 }));
        assert_eq!(gpu.download(&merged).unwrap(), [5, 6, 0, 0]);
    }

    fn tables_take_a_count(rig: &mut Rig) {
        let capacity = rig.scale(3000, 1_200_000);
        for (tuning, len) in [("", 0), ("", capacity / 2), (MINIATURE, 5), (MINIATURE, capacity - 1)] {
            rig.tune(tuning);
            let table = [
                tables::column_of::<i64>(rig, Pattern::Few, capacity).with_nulls(rig, 0.1),
                tables::strings(rig, tables::Text::Paths, capacity),
            ];
            tables::check_first(rig, &table, len, &[usize::MAX, capacity / 200]);
        }
    }

    fn searches_take_both_counts(rig: &mut Rig) {
        let many = rig.scale(20_000, 3_000_000);
        let shapes = [(1, [many, many / 4]), (1, [100, many / 4]), (1, [many, 5]), (3, [700, 200]), (40, [30, 7])];
        for (tuning, (rows, capacities)) in
            ["", MINIATURE, PACKED].into_iter().flat_map(|tuning| shapes.map(|shape| (tuning, shape)))
        {
            rig.tune(tuning);
            for part in [1, 50, usize::MAX] {
                let lens = [rig.rng.usize(..=capacities[0] / part), rig.rng.usize(..=capacities[1])];
                bounds::<u32>(rig, rows, capacities, lens);
            }
            bounds::<i8>(rig, rows, capacities, capacities.map(|capacity| capacity / 2));
        }

        let gpu = &rig.gpu;
        let items = gpu.upload(&[5, 6, 7]).unwrap();
        let two = gpu.upload(&[2u32]).unwrap();
        let mut position = gpu.zeros::<u32>(1).unwrap();
        for (value, expected) in [(6, 1), (7, 2), (8, 2)] {
            DeviceFind::new(gpu).haystack_count(&two).find(&items, value, &mut position).unwrap();
            assert_eq!(gpu.download(&position).unwrap(), [expected]);
        }
        for capacity in [0, 1] {
            let needles = gpu.zeros(capacity).unwrap();
            let mut positions = gpu.zeros::<u32>(capacity).unwrap();
            let result = DeviceFind::new(gpu).needle_count(&two).upper_bound(&items, &needles, &mut positions);
            assert_eq!(result.and(gpu.synchronize()), Err(Error::BadCount { count: 2, capacity }));
        }
    }

    fn segments_past_the_count_are_empty_whatever_their_offsets(rig: &mut Rig) {
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, 6000);
        let offsets = rig.gpu.upload(&[5, 9, 300, 5000, 4000, -7]).unwrap();
        let begins = offsets.slice(..5).unwrap();
        let ends = offsets.slice(1..).unwrap();
        for (tuning, count) in ["", MINIATURE].into_iter().flat_map(|tuning| [0, 2, 3].map(|count| (tuning, count))) {
            rig.tune(tuning);
            let on_device = rig.gpu.upload(&[count]).unwrap();
            let problem = Problem {
                keys: &keys,
                ranges: &[5..9, 9..300, 300..5000][..count],
                compare: &u32::cmp,
                form: Form::Pairs,
            };
            for segments in [Segments::offsets(&offsets), Segments::ranges(&begins, &ends)]
                .map(|segments| segments.count(&on_device))
            {
                check_forms!(rig, problem, u32, DeviceSegmentedSort::new, segments);

                let gpu = &rig.gpu;
                let mut least = gpu.zeros::<u32>(5).unwrap();
                let mut indices = gpu.zeros::<u32>(5).unwrap();
                DeviceSegmentedSort::new(gpu).check_segments(6000, segments).unwrap();
                DeviceTopK::segments(gpu, segments)
                    .top_k(&gpu.upload(&keys).unwrap(), 1, Top::Smallest, &mut least, &mut indices)
                    .unwrap();
                let minima = problem.ranges.iter().map(|range| *keys[range.clone()].iter().min().unwrap());
                assert_eq!(gpu.download(&least).unwrap(), minima.chain([0; 5]).take(5).collect::<Vec<_>>());
            }
        }

        let gpu = &rig.gpu;
        let six = rig.gpu.upload(&[6u32]).unwrap();
        let mut unsorted = gpu.upload(&keys).unwrap();
        DeviceSegmentedSort::new(gpu).sort_keys(&mut unsorted, Segments::offsets(&offsets).count(&six)).unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::BadCount { count: 6, capacity: 5 }));
        assert_eq!(gpu.download(&unsorted).unwrap(), keys);
    }

    fn the_count_is_one_item_that_the_sort_does_not_write(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut keys = gpu.upload(&[2u32, 1]).unwrap();
        let two = gpu.zeros::<u32>(2).unwrap();
        assert_eq!(
            DeviceRadixSort::new(gpu).count(&two).sort_keys(&mut keys),
            Err(Error::Length { argument: "count", len: 2, expected: 1 })
        );
        // SAFETY: the call is refused.
        let first_key = unsafe { View::<u32>::from_raw(keys.address(), 1) };
        assert_eq!(
            DeviceMergeSort::new(gpu).count(&first_key).sort_keys(&mut keys),
            Err(Error::Aliased { first: "keys", second: "count" })
        );
    }
);
