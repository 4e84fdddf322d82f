//! `DeviceRuns` and `unique`.

use half::{bf16, f16};
use warpsort_tests::orders::Broken;
use warpsort_tests::runs::{Runs, repeated};

use crate::prelude::*;

/// Lengths of runs that put many heads in a step, one in a few steps, and none in several tiles.
const LONGEST: [usize; 4] = [1, 4, 150, 9000];

fn every_order<K: TestKey>(rig: &mut Rig) {
    for (direction, longest) in Direction::all().zip(LONGEST.into_iter().cycle()).step_by(rig.scale(2, 1)) {
        let tuning = if rig.rng.bool() { MINIATURE } else { "" };
        rig.tune(tuning);
        let capacity = rig.rng.usize(rig.scale(1..3000, 1..60_000));
        let len = if rig.rng.bool() { capacity } else { rig.rng.usize(..capacity) };
        runs::every_call::<K>(rig, direction, longest, [len, capacity, capacity]);
    }
}

/// Calls `check` with keys in runs of each kind, and as many `values`.
fn with_values<V: TestKey>(rig: &mut Rig, check: impl Fn(&mut Rig, &Runs<u32, Ascending>, Vec<V>)) {
    for longest in LONGEST {
        rig.tune(if longest == 4 { "" } else { MINIATURE });
        let len = rig.scale(3000, 100_000) + rig.rng.usize(..40);
        let keys = repeated(&mut rig.rng, &[1, 2], longest, len);
        let values = if longest < 100 { Pattern::Special } else { Pattern::Random }.keys(&mut rig.rng, len);
        check(rig, &Runs { order: Ascending, compare: &u32::cmp, keys: &keys, len, room: len }, values);
    }
}

macro_rules! integers {
    ($rig:expr, $($type:ty),*) => {$(
        with_values($rig, |rig, runs, values| {
            runs.check_reduce(rig, &values, Reduce::Sum, <$type>::wrapping_add);
            runs.check_reduce(rig, &values, Reduce::Min, <$type>::min);
            runs.check_reduce(rig, &values, Reduce::Max, <$type>::max);
        });
    )*};
}

macro_rules! floats {
    ($rig:expr, $($type:ty),*) => {$(
        with_values($rig, |rig, runs, values: Vec<$type>| {
            runs.check_reduce(rig, &values, Reduce::Min, |a, b| if a.is_nan() || !b.is_nan() && a.total_cmp(&b).is_le() { a } else { b });
            runs.check_reduce(rig, &values, Reduce::Max, |a, b| if a.is_nan() || !b.is_nan() && a.total_cmp(&b).is_ge() { a } else { b });
        });
    )*};
}

/// Runs of two have only one order of addition.
fn sums_of_two<V: Number + bytemuck::Pod + PartialOrd>(rig: &mut Rig, values: &[V], add: fn(V, V) -> V) {
    let keys: Vec<u32> = (0..values.len() as u32).map(|index| index * 2 / 3).collect();
    let runs = Runs { order: Ascending, compare: &u32::cmp, keys: &keys, len: keys.len(), room: keys.len() };
    runs.check_reduce(rig, values, Reduce::Sum, add);
}

#[test]
fn unique_of_narrow_keys() {
    fn check<K: TestKey>(rig: &mut Rig, room: usize) {
        let direction = Direction::random(&mut rig.rng);
        let keys = Pattern::Random.keys::<K>(&mut rig.rng, 3000);
        let compare = &|a: &K, b: &K| a.compare(b, direction);
        Runs { order: direction.order(), compare, keys: &keys, len: 2990, room }.check_unique(rig);
        assert!(rig.take_bytes_stored()["list_counted"] > 0);
    }
    let rig = &mut Rig::on_emulator("unique_of_narrow_keys");
    rig.tune(MINIATURE);
    for room in [1, 3000] {
        check::<bool>(rig, room);
        check::<i8>(rig, room);
        check::<i16>(rig, room);
    }
}

tests!(
    fn every_key_and_order(rig: &mut Rig) {
        for_each_key!(every_order(rig));
    }

    fn around_steps_warps_and_tiles(rig: &mut Rig) {
        rig.tune(MINIATURE);
        for len in [0].into_iter().chain(around([2, 32, 512, 1024, 2048, 4096])) {
            let longest = rig.rng.choice(LONGEST).unwrap();
            runs::every_call::<u32>(rig, Direction::default(), longest, [len, len, len]);
            runs::every_call::<u64>(rig, Direction::default(), longest, [len, len + 1500, len]);
        }
    }

    /// The look-back crosses several windows.
    fn many_tiles(rig: &mut Rig) {
        rig.tune(rig.scale(MINIATURE, ""));
        let len = rig.scale(100_000, 6_000_000);
        for longest in [3, len] {
            let keys = repeated(&mut rig.rng, &[1u128, 2], longest, len);
            let runs = Runs { order: Ascending, compare: &u128::cmp, keys: &keys, len, room: len };
            runs.check_ranges(rig);
            runs.check_sums(rig);
        }
    }

    /// Each stretch adds up the counts of more tiles than a warp reads at once.
    fn many_tiles_without_a_chain(rig: &mut Rig) {
        rig.tune(&format!("{MINIATURE},late_list_below_bytes=4000000"));
        let len = 140_000 + rig.rng.usize(..2000);
        let keys = repeated(&mut rig.rng, &[1u64, 2, 3], 40, len);
        Runs { order: Ascending, compare: &u64::cmp, keys: &keys, len, room: len }.check_sums(rig);
    }

    fn a_short_output_gets_what_fits_and_the_whole_count(rig: &mut Rig) {
        rig.tune(MINIATURE);
        for room in [0, 1, 31, 1000] {
            for len in [3000, 5000] {
                runs::every_call::<i32>(rig, Direction::default(), 2, [len, len, room]);
            }
        }
    }

    fn integers_wrap_and_have_extremes(rig: &mut Rig) {
        integers!(rig, u8, i8, u16, i16, u32, i32, u64, i64, u128, i128);
    }

    fn a_nan_is_the_extreme_of_its_run(rig: &mut Rig) {
        floats!(rig, f16, bf16, f32, f64);
    }

    fn float_sums_round_as_their_type_does(rig: &mut Rig) {
        for pattern in [Pattern::Special, Pattern::Small, Pattern::Random] {
            let len = rig.scale(9000, 900_000);
            let values = pattern.keys::<f16>(&mut rig.rng, len);
            sums_of_two(rig, &values, |a, b| f16::from_f32(a.to_f32() + b.to_f32()));
            let values = pattern.keys::<bf16>(&mut rig.rng, len);
            sums_of_two(rig, &values, |a, b| bf16::from_f32(a.to_f32() + b.to_f32()));
            let values = pattern.keys::<f32>(&mut rig.rng, len);
            sums_of_two(rig, &values, |a, b| a + b);
            let values = pattern.keys::<f64>(&mut rig.rng, len);
            sums_of_two(rig, &values, |a, b| a + b);
        }
    }

    fn float_sums_are_close_and_repeat_exactly(rig: &mut Rig) {
        rig.tune(rig.scale(MINIATURE, ""));
        let len = rig.scale(12_000, 5_000_000);
        let values: Vec<f32> = (0..len).map(|_| rig.rng.f32()).collect();
        for longest in [10, 3000, len] {
            let keys = repeated(&mut rig.rng, &[1, 2], longest, len);
            let runs = Runs { order: Ascending, compare: &u32::cmp, keys: &keys, len, room: len };
            let sums = runs.reduce(rig, &values, Reduce::Sum);
            for (sum, values) in &sums {
                approx::assert_relative_eq!(
                    f64::from(*sum),
                    values.iter().copied().map(f64::from).sum(),
                    max_relative = 1e-5
                );
            }
            assert!((0..2).all(|_| runs.reduce(rig, &values, Reduce::Sum) == sums));
        }

        // In `bf16` itself, this sum would stick at 256.
        let runs = Runs { order: Ascending, compare: &u32::cmp, keys: &[0; 4096], len: 4096, room: 1 };
        assert_eq!(runs.reduce(rig, &[bf16::ONE; 4096], Reduce::Sum)[0].0, bf16::from_f32(4096.0));
    }

    fn a_comparator_that_is_no_order_stays_in_bounds(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let keys = Pattern::Few.keys::<u32>(&mut rig.rng, 3001);
        let keys = rig.upload(&keys);
        for order in [Broken::LessOrEqual, Broken::AlwaysTrue, Broken::Random, Broken::RawFloat] {
            let [mut unique, mut firsts, mut inverse, mut sums] = [(); 4].map(|()| rig.blank::<u32>(3001));
            let mut count = rig.blank::<u32>(1);
            rig.run(&mut |gpu, _| {
                let finder = DeviceRuns::new(gpu).by(order);
                let unique = &mut unique.view_mut();
                let count = &mut count.view_mut();
                finder.unique(
                    &keys.view(),
                    unique,
                    count,
                    UniqueExtras::new().first_indices(&mut firsts.view_mut()).inverse(&mut inverse.view_mut()),
                )?;
                finder.reduce(&keys.view(), &keys.view(), Reduce::Sum, unique, &mut sums.view_mut(), count)
            });
            assert!((1..=3001).contains(&count.read(rig)[0]));
            assert!(inverse.read(rig).iter().all(|&number| number <= 3001));
            [unique, firsts, sums].iter().for_each(|output| drop(output.read(rig)));
        }
    }

    fn bad_arguments_and_counts_are_named(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let keys = gpu.upload(&[1u32, 1, 2]).unwrap();
        let finder = DeviceRuns::new(gpu);
        let [mut one, mut two, mut other] = [1, 2, 2].map(|len| gpu.upload(&vec![9u32; len]).unwrap());
        let length = |argument, len, expected| Err(Error::Length { argument, len, expected });
        assert_eq!(finder.keys(&keys, &mut one, &mut two), length("runs", 2, 1));
        assert_eq!(finder.offsets(&keys, &mut two, &mut other, &mut one), length("offsets", 2, 3));
        assert_eq!(finder.numbers(&keys, &mut two, &mut one), length("numbers", 2, 3));
        assert_eq!(
            finder.unique(&keys, &mut two, &mut one, UniqueExtras::new().inverse(&mut other)),
            length("inverse", 2, 3)
        );
        let many = ViewMut::<u8>::placeholder(1 << 31);
        let mut narrow = ViewMut::<i32>::placeholder(1);
        let too_narrow = Err(Error::IndexTooNarrow { index_type: "i32", largest: 1 << 31 });
        assert_eq!(finder.keys(&many, &mut ViewMut::placeholder(1), &mut narrow), too_narrow);

        let count = gpu.upload(&[4u64]).unwrap();
        let result = finder.count(&count).lengths(&keys, &mut two, &mut other, &mut one).and(gpu.synchronize());
        assert_eq!(result, Err(Error::BadCount { count: 4, capacity: 3 }));
        assert_eq!([&one, &two, &other].map(|output| gpu.download(output).unwrap()), [vec![0], vec![9; 2], vec![9; 2]]);
    }

    /// Sorts rows by group, sorts each group's values, sums them, and ranks the groups by their sums.
    fn a_whole_group_by_is_one_graph(rig: &mut Rig) {
        let gpu = rig.gpu.clone();
        let capacity = rig.scale(4000, 2_000_000);
        let zeros = |len| gpu.zeros::<u32>(len).unwrap();
        let arrays = ((zeros(capacity), zeros(capacity), zeros(1)), (zeros(500), zeros(501), zeros(500), zeros(1)));
        let graph = gpu.capture(arrays, |gpu, ((keys, values, rows), (groups, offsets, sums, count))| {
            DeviceRadixSort::new(gpu).count(rows).sort_pairs(keys, values)?;
            let finder = DeviceRuns::new(gpu).count(rows);
            finder.offsets(keys, groups, offsets, count)?;
            DeviceSegmentedSort::new(gpu).sort_keys(values, Segments::offsets(offsets).count(count))?;
            finder.reduce(keys, values, Reduce::Sum, groups, sums, count)?;
            DeviceRadixSort::new(gpu).count(count).sort_pairs(sums, groups)
        });
        let mut graph = graph.unwrap();
        for (len, distinct) in [(capacity, 500), (0, 1), (capacity / 3, 7)] {
            let mut rows: Vec<_> = (0..len).map(|_| (rig.rng.u32(..distinct), rig.rng.u32(..1000))).collect();
            let ((keys, values, count), _) = graph.arrays_mut();
            let (new_keys, new_values): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
            gpu.write(&new_keys, &mut keys.slice_mut(..len).unwrap()).unwrap();
            gpu.write(&new_values, &mut values.slice_mut(..len).unwrap()).unwrap();
            gpu.write(&[len as u32], count).and(graph.replay()).unwrap();

            rows.sort();
            let total = |group: &[(u32, u32)]| (group.iter().map(|row| row.1).sum::<u32>(), group[0].0);
            let mut ranked: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).map(total).collect();
            ranked.sort();
            let ((_, values, _), (groups, _, sums, count)) = graph.arrays();
            let [values, groups, sums, count] = [values, groups, sums, count].map(|array| gpu.download(array).unwrap());
            assert_eq!(sums.into_iter().zip(groups).take(count[0] as usize).collect::<Vec<_>>(), ranked);
            assert!(values[..len].iter().eq(rows.iter().map(|row| &row.1)));
        }
    }
);
