//! Inputs that broke other GPU sorts. Each runs through every call that it applies to.

use num_complex::Complex;
use warpsort_tests::orders::Broken;

use crate::custom;
use crate::prelude::*;

const NAN: f32 = f32::NAN;

/// Checks that every sort gives these indices, and the keys that go with them, on its short and its long paths.
fn assert_indices<K: TestKey>(
    rig: &mut Rig,
    keys: &[K],
    direction: Direction,
    indices: impl IntoIterator<Item = usize>,
) {
    let whole = 0..keys.len();
    let compare = |a: &K, b: &K| a.compare(b, direction);
    let indices = indices.into_iter().map(Some).collect::<Vec<_>>();
    let ranges = [whole];
    for (tuning, form) in ["", MINIATURE]
        .into_iter()
        .flat_map(|tuning| [Form::Keys, Form::Pairs, Form::Argsort64].map(|form| (tuning, form)))
    {
        rig.tune(tuning);
        let problem = Problem { keys, ranges: &ranges, compare: &compare, form };
        assert_eq!(problem.sources(), indices, "the reference disagrees");
        sorts::merge_sort_by::<K, u32>(rig, direction.order(), &compare, keys, form);
        sorts::radix_sort::<K, u32>(rig, direction, keys, form);
        sorts::segmented_by::<K, u32, u32>(rig, direction.order(), &problem);
    }

    let rows = Tensor::new(keys.repeat(2), &[2, keys.len()], 1);
    let order = indices.into_iter().flatten().collect::<Vec<_>>();
    let orders = vec![order; 2];
    let middle = keys.len() / 2;
    for tuning in ["", MINIATURE] {
        rig.tune(tuning);
        for operation in [Operation::Both, Operation::Argpartition(middle), Operation::TopK(middle.min(50))] {
            rows.check_against(rig, direction, operation, &orders);
        }
    }
}

fn descending(floats: FloatOrder) -> Direction {
    Direction { descending: true, floats }
}

fn at_odd_offsets<K: TestKey>(rig: &mut Rig) {
    for (start, len) in [(1, 40), (3, 3000)] {
        let mut expected = Pattern::Random.keys::<K>(&mut rig.rng, len);
        let gpu = &rig.gpu;
        let offsets = rig.gpu.upload(&[0, len - start - 1]).unwrap();
        let mut buffers = [(); 4].map(|()| gpu.upload(&expected).unwrap());
        let [mut a, mut b, mut c, mut d] = buffers.each_mut().map(|buffer| buffer.slice_mut(start..len - 1).unwrap());
        DeviceMergeSort::new(gpu).sort_keys(&mut a).unwrap();
        DeviceRadixSort::new(&gpu.tuned(MINIATURE)).sort_keys(&mut b).unwrap();
        DeviceSegmentedSort::new(gpu).sort_keys(&mut c, Segments::offsets(&offsets)).unwrap();
        let input = gpu.upload(&expected).unwrap();
        DeviceAxisSort::new(gpu, &[d.len()], 0).unwrap().sort(&input.slice(start..len - 1).unwrap(), &mut d).unwrap();
        expected[start..len - 1].sort_by(|a, b| a.compare(b, Direction::default()));
        buffers.iter().for_each(|buffer| assert_same(&gpu.download(buffer).unwrap(), &expected, &"a view"));
    }
}

tests!(
    fn index_type_too_narrow(rig: &mut Rig) {
        let len = (1 << 32) + 1;
        let keys = ViewMut::<u8>::placeholder(len);
        let mut indices = ViewMut::<u32>::placeholder(len);
        let too_narrow = |largest| Err(Error::IndexTooNarrow { index_type: "u32", largest });
        assert_eq!(DeviceMergeSort::new(&rig.gpu).argsort(&keys, &mut indices), too_narrow(1 << 32));
        assert_eq!(DeviceRadixSort::new(&rig.gpu).argsort(&keys, &mut indices), too_narrow(1 << 32));
        assert_eq!(
            DeviceSegmentedSort::new(&rig.gpu).argsort(
                &keys,
                &mut indices,
                Segments::offsets(&ViewMut::<u64>::placeholder(2))
            ),
            too_narrow(1 << 32)
        );
        assert_eq!(DeviceAxisSort::new(&rig.gpu, &[len], 0).unwrap().argsort(&keys, &mut indices), too_narrow(1 << 32));
        assert_eq!(DeviceFind::new(&rig.gpu).lower_bound(&keys, &keys, &mut indices), too_narrow(len as u64));
        assert_eq!(
            DeviceFind::new(&rig.gpu).find(&keys, 0, &mut indices.slice_mut(..1).unwrap()),
            too_narrow(len as u64)
        );
    }

    fn more_rows_than_grid_y(rig: &mut Rig) {
        let keys = [2, 0, 1].repeat(65_536);
        let ranges = chained(0, vec![3; 65_536]);
        let problem = Problem { keys: &keys, ranges: &ranges, compare: &u32::cmp, form: Form::Argsort32 };
        assert!(
            problem
                .sources()
                .iter()
                .enumerate()
                .all(|(index, source)| *source == Some(index / 3 * 3 + [1, 2, 0][index % 3]))
        );
        sorts::segmented_by::<u32, u32, u32>(rig, Ascending, &problem);
        Tensor::new(keys, &[65_536, 3], 1).check_against(
            rig,
            Direction::default(),
            Operation::Argsort,
            &vec![vec![1, 2, 0]; 65_536],
        );
    }

    fn row_wider_than_shared_memory(rig: &mut Rig) {
        for len in [1025, 8193, 128_256] {
            assert_indices(
                rig,
                &(0..len).rev().map(|key| key as f32).collect::<Vec<_>>(),
                Direction::default(),
                (0..len).rev(),
            );
        }
    }

    fn wide_values_and_keys(rig: &mut Rig) {
        for (len, form) in [(8, Form::Pairs), (5000, Form::Pairs), (5000, Form::PairsCopy)] {
            let keys = vec![7u32; len];
            let whole = 0..len;
            sorts::merge_sort_by::<u32, [f32; 96]>(rig, Ascending, &u32::cmp, &keys, form);
            sorts::radix_sort::<u32, [f32; 96]>(rig, Direction::default(), &keys, form);
            sorts::segmented_by::<u32, [f32; 96], u32>(
                rig,
                Ascending,
                &Problem { keys: &keys, ranges: &[whole], compare: &u32::cmp, form },
            );
        }
        custom::pages(rig, 100);
    }

    fn items_outside_segments_stay(rig: &mut Rig) {
        let keys = [9, 8, 7, 6, 5, 4, 3, 2, 1, 0];
        let ranges = [3..3, 3..7, 7..7];
        for form in Form::ALL {
            sorts::segmented_by::<u32, u32, u32>(
                rig,
                Ascending,
                &Problem { keys: &keys, ranges: &ranges, compare: &u32::cmp, form },
            );
        }
        let mut keys = rig.gpu.upload(&keys).unwrap();
        let offsets = rig.gpu.upload(&[3, 3, 7, 7]).unwrap();
        DeviceSegmentedSort::new(&rig.gpu).sort_keys(&mut keys, Segments::offsets(&offsets)).unwrap();
        assert_eq!(rig.gpu.download(&keys).unwrap(), [9, 8, 7, 3, 4, 5, 6, 2, 1, 0]);
    }

    fn offsets_past_the_end(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let wide_values = [[1u64; 4], [2; 4], [3; 4], [4; 4]];
        for (offsets, segment) in
            [(&[0, 5][..], 0), (&[3, 1], 0), (&[-1, 2], 0), (&[0, 2, 4, 3, 9], 2), (&[i32::MIN, i32::MAX], 0)]
        {
            let mut keys = gpu.upload(&[4, 3, 2, 1]).unwrap();
            let mut values = gpu.upload(&wide_values).unwrap();
            let wide_offsets =
                gpu.upload(&offsets.iter().map(|&offset| i64::from(offset)).collect::<Vec<_>>()).unwrap();
            DeviceSegmentedSort::new(gpu)
                .sort_keys(&mut keys, Segments::offsets(&gpu.upload(offsets).unwrap()))
                .unwrap();
            assert_eq!(gpu.synchronize(), Err(Error::BadOffsets { segment, len: 4 }));
            DeviceSegmentedSort::new(gpu).sort_pairs(&mut keys, &mut values, Segments::offsets(&wide_offsets)).unwrap();
            assert_eq!(gpu.download(&keys), Err(Error::BadOffsets { segment, len: 4 }));
            assert_eq!(
                (gpu.download(&keys).unwrap(), gpu.download(&values).unwrap()),
                (vec![4, 3, 2, 1], wide_values.to_vec())
            );
        }
    }

    /// Our own views can't alias, so this takes raw ones.
    fn aliased_buffers_are_refused(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let buffer = rig.gpu.upload(&[3u32, 2, 1, 0]).unwrap();
        // SAFETY: every call that gets these views is refused.
        let view = |start: u64| unsafe { ViewMut::<u32>::from_raw(buffer.address() + 4 * start, 2) };
        let aliased = |first, second| Err(Error::Aliased { first, second });
        assert_eq!(DeviceMergeSort::new(gpu).sort_keys_copy(&view(0), &mut view(0)), aliased("keys", "keys_out"));
        assert_eq!(DeviceRadixSort::new(gpu).sort_pairs(&mut view(0), &mut view(1)), aliased("keys", "values"));
        assert_eq!(
            DeviceSegmentedSort::new(gpu).sort_keys(&mut view(0), Segments::offsets(&view(1))),
            aliased("keys", "offsets")
        );
        assert_eq!(
            DeviceFind::new(gpu).lower_bound(&view(0), &view(2), &mut view(1)),
            aliased("haystack", "positions")
        );
        assert_eq!(DeviceMerge::new(gpu).merge_keys(&view(0), &view(2), &mut view(2)), aliased("keys2", "keys_out"));
        assert_eq!(
            DeviceAxisSort::new(gpu, &[2], 0).unwrap().sort(&view(0), &mut view(1)),
            aliased("keys", "keys_out")
        );
        // SAFETY: as above.
        let mut scratch = unsafe { ViewMut::from_raw(buffer.address(), 1) };
        assert_eq!(DeviceMergeSort::new(gpu).scratch(&mut scratch).sort_keys(&mut view(0)), aliased("keys", "scratch"));
        assert_eq!(gpu.download(&buffer).unwrap(), [3, 2, 1, 0]);
    }

    fn negative_nan_sorts_last(rig: &mut Rig) {
        let keys: Vec<_> =
            (0..=128).map(|key| if key < 6 { f32::from_bits(0xFFC0_0000) } else { key as f32 }).collect();
        assert_indices(rig, &keys, Direction::default(), (6..=128).chain(0..=5));
    }

    fn signed_zeros_tie(rig: &mut Rig) {
        assert_indices(rig, &[0.0f32, -0.0, 0.0], Direction::default(), [0, 1, 2]);
    }

    fn float_orders(rig: &mut Rig) {
        let keys = [NAN, 0.0, -NAN, -0.0, 1.0, f32::NEG_INFINITY, f32::INFINITY, 1.0];
        assert_indices(rig, &keys, Direction::default(), [5, 1, 3, 4, 7, 6, 0, 2]);
        assert_indices(rig, &keys, descending(FloatOrder::NanLast), [6, 4, 7, 1, 3, 5, 0, 2]);
        assert_indices(rig, &keys, descending(FloatOrder::NanGreatest), [0, 2, 6, 4, 7, 1, 3, 5]);
        assert_indices(
            rig,
            &keys,
            Direction { descending: false, floats: FloatOrder::Total },
            [2, 5, 3, 1, 4, 7, 6, 0],
        );
    }

    fn descending_is_stable(rig: &mut Rig) {
        assert_indices(rig, &[0u32, 1, 0], descending(FloatOrder::NanLast), [1, 0, 2]);
    }

    fn complex_nan_groups(rig: &mut Rig) {
        let keys = [(NAN, NAN), (NAN, 1.0), (2.0, NAN), (1.0, NAN), (3.0, 0.0), (NAN, 0.0), (3.0, -1.0)];
        assert_indices(rig, &keys.map(|(re, im)| Complex::new(re, im)), Direction::default(), [6, 4, 3, 2, 5, 1, 0]);
    }

    fn search_among_nans(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let find = DeviceFind::new(&rig.gpu);
        let haystack = gpu.upload(&[0.0, 1.0, 2.0, 3.0, NAN, NAN]).unwrap();
        let needles = gpu.upload(&[0.0, NAN]).unwrap();
        let mut positions = [(); 4].map(|()| gpu.zeros::<u32>(2).unwrap());
        find.lower_bound(&haystack, &needles, &mut positions[0]).unwrap();
        find.lower_bound_sorted_values(&haystack, &needles, &mut positions[1]).unwrap();
        find.upper_bound(&haystack, &needles, &mut positions[2]).unwrap();
        find.upper_bound_sorted_values(&haystack, &needles, &mut positions[3]).unwrap();
        assert_eq!(positions.map(|positions| gpu.download(&positions).unwrap()), [[0, 4], [0, 4], [1, 6], [1, 6]]);
    }

    fn empty_bit_range(rig: &mut Rig) {
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, 1_000_000);
        let input = rig.upload(&keys);
        let mut output = rig.blank(keys.len());
        rig.run(&mut |gpu, _| {
            DeviceRadixSort::new(gpu).bits(0..0).sort_keys_copy(&input.view(), &mut output.view_mut())
        });
        assert_same(&output.read(rig), &keys, &"no bits");
    }

    fn equal_keys_keep_their_order(rig: &mut Rig) {
        let len = rig.scale(20_000, 1_000_000);
        (0..rig.scale(1, 3)).for_each(|_| assert_indices(rig, &vec![5u32; len], Direction::default(), 0..len));
    }

    fn comparator_sees_only_input(rig: &mut Rig) {
        for (tuning, len) in ["", MINIATURE].into_iter().flat_map(|tuning| [1, 33, 4097].map(|len| (tuning, len))) {
            rig.tune(tuning);
            custom::by_rank(rig, len);
        }
    }

    fn broken_comparator_is_contained(rig: &mut Rig) {
        rig.allow_races();
        rig.mode = Mode::OwnScratch;
        let len = rig.scale(18_000, 300_000);
        for (tuning, order) in ["", MINIATURE].into_iter().flat_map(|tuning| Broken::ALL.map(|order| (tuning, order))) {
            rig.tune(tuning);
            let items: Vec<_> = Pattern::Special.keys::<f32>(&mut rig.rng, len).into_iter().map(f32::to_bits).collect();
            let input = rig.upload(&items);
            let mut positions = rig.blank::<u32>(len);
            for sorted in [false, true] {
                rig.run(&mut |gpu, scratch| {
                    let find = with_scratch!(DeviceFind::new(gpu).by(order), scratch);
                    let haystack = &input.view();
                    let positions = &mut positions.view_mut();
                    if sorted {
                        find.upper_bound_sorted_values(haystack, haystack, positions)
                    } else {
                        find.lower_bound(haystack, haystack, positions)
                    }
                });
                assert!(positions.read(rig).iter().all(|&position| position as usize <= len));
            }
        }
    }

    fn views_at_odd_offsets(rig: &mut Rig) {
        at_odd_offsets::<u8>(rig);
        at_odd_offsets::<half::f16>(rig);
        at_odd_offsets::<u32>(rig);
    }

    fn short_scratch_is_an_error(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let items = Pattern::Random.keys::<u32>(&mut rig.rng, 20_000);
        let gpu = &rig.gpu;
        let mut keys = rig.gpu.upload(&items).unwrap();
        let mut other = rig.gpu.zeros::<u32>(20_000).unwrap();
        let offsets = gpu.upload(&[0, 20_000]).unwrap();
        for call in 0..6 {
            let mut run = |gpu: &Gpu, scratch: &mut Buffer<u8>| match call {
                0 => DeviceMergeSort::new(gpu).scratch(scratch).sort_keys(&mut keys),
                1 => DeviceRadixSort::new(gpu).scratch(scratch).sort_keys(&mut keys),
                2 => DeviceSegmentedSort::new(gpu).scratch(scratch).sort_keys(&mut keys, Segments::offsets(&offsets)),
                3 => {
                    DeviceMerge::new(gpu).scratch(scratch).merge_keys(&other.slice(..5)?, &other.slice(5..)?, &mut keys)
                }
                4 => DeviceAxisSort::new(gpu, &[100, 200], 0)?.scratch(scratch).sort(&keys, &mut other),
                _ => DeviceFind::new(gpu).scratch(scratch).lower_bound(&keys, &keys, &mut other),
            };
            let needed = gpu.scratch_bytes(|sizing| run(sizing, &mut gpu.zeros(0)?)).unwrap();
            assert_eq!(
                run(gpu, &mut gpu.zeros(needed - 1).unwrap()),
                Err(Error::ShortScratch { len: needed - 1, needed })
            );
        }
        let endless = DeviceAxisSort::new(gpu, &[1 << 43], 0).unwrap().strides(&[0], 0);
        let mut index = gpu.zeros::<u64>(1).unwrap();
        assert!(matches!(
            endless.top_k(&keys, 1, Top::Largest, &mut other.slice_mut(..1).unwrap(), &mut index),
            Err(Error::OutOfMemory { .. })
        ));
        assert_eq!(gpu.zeros::<u8>(1 << 50).unwrap_err(), Error::OutOfMemory { bytes: 1 << 50 });
        assert_eq!((gpu.download(&keys).unwrap(), gpu.download(&other).unwrap()), (items, vec![0; 20_000]));
    }

    fn partition_with_ties(rig: &mut Rig) {
        for (tuning, repeats) in [("", 1), ("", 200), (MINIATURE, 1000)] {
            rig.tune(tuning);
            let tensor = Tensor::new([2u32, 1, 1, 1, 0].repeat(repeats), &[5 * repeats], 0);
            let len = 5 * repeats;
            for operation in [len / 2, len - 1]
                .into_iter()
                .flat_map(|rank| [Operation::Partition(rank), Operation::Argpartition(rank)])
            {
                tensor.check(rig, Direction::default(), operation);
            }
        }
        let gpu = &rig.gpu;
        let sorter = DeviceAxisSort::new(&rig.gpu, &[5], 0).unwrap();
        let keys = gpu.upload(&[2, 1, 1, 1, 0]).unwrap();
        let mut out = gpu.zeros(5).unwrap();
        assert_eq!(sorter.partition(&keys, 5, &mut out), Err(Error::Kth { kth: 5, len: 5 }));
        sorter.partition(&keys, -1, &mut out).unwrap();
        assert_eq!(gpu.download(&out).unwrap()[4], 2);
    }

    fn nothing_to_do(rig: &mut Rig) {
        for (shape, axis) in [([3, 0], 1), ([3, 0], 0), ([0, 0], 0)] {
            axis::every_operation::<u32>(rig, Pattern::Random, &shape, axis);
        }
        for form in Form::ALL {
            assert_indices::<u32>(rig, &[], Direction::default(), []);
            for lengths in [&[][..], &[0], &[0, 0, 0]] {
                sorts::segmented::<u32>(
                    rig,
                    Direction::default(),
                    Pattern::Random,
                    &chained(0, lengths.to_vec()),
                    form,
                );
            }
        }
        searches::bounds::<u32>(rig, Direction::default(), Pattern::Random, 0, 5);
        searches::bounds::<u32>(rig, Direction::default(), Pattern::Random, 5, 0);
        searches::find::<u32>(rig, Direction::default(), &[], 1);
    }
);
