//! The promises that hold for every call: scratch, graphs, small cards, and errors for bad arguments.

use std::collections::BTreeSet;
use std::ops::Range;

use warpsort_tests::orders::Above;

use crate::prelude::*;

/// Makes every public call, in every form, at sizes that reach every kernel.
fn every_call(rig: &mut Rig, tuning: &str, forms: &[Form], len: usize) {
    let direction = Direction::default();
    rig.tune(tuning);
    for &form in forms {
        sorts::merge_sort::<u32>(rig, direction, Pattern::Random, len, form);
        let ranges = chained(1, [3, 0, 16, 40, 300, 2, 1100, 2200, 4000, len]);
        sorts::segmented::<f32>(rig, direction, Pattern::Special, &ranges, form);
        for pattern in [Pattern::Random, Pattern::Few, Pattern::Small] {
            let keys = pattern.keys::<u64>(&mut rig.rng, len);
            sorts::radix_sort::<u64, u32>(rig, direction, &keys, form);
        }
    }
    let keys = Pattern::Small.keys::<u32>(&mut rig.rng, len);
    sorts::merge_sort_by::<u32, [u32; 4]>(rig, Ascending, &u32::cmp, &keys, Form::Pairs);
    sorts::radix_sort::<u32, u64>(rig, direction, &keys, Form::Pairs);
    let floats = bell_shaped(&mut rig.rng, len);
    sorts::radix_sort::<f64, u32>(rig, direction, &floats, Form::Pairs);
    let narrow = Pattern::Random.keys::<i16>(&mut rig.rng, len);
    [Form::Keys, Form::Argsort32]
        .into_iter()
        .for_each(|form| sorts::radix_sort::<i16, u32>(rig, direction, &narrow, form));
    axis::every_operation::<f32>(rig, Pattern::Special, &[len / 2, 2], 0);
    axis::every_operation::<f32>(rig, Pattern::Special, &[5, 500], 1);
    axis::every_operation::<i16>(rig, Pattern::Random, &[3, 100], 1);
    runs::Runs { order: direction.order(), compare: &i16::cmp, keys: &narrow, len, room: len }.check_unique(rig);
    Tensor::new(narrow, &[len / 1000, 1000], 1).check(rig, direction, Operation::TopK(20));
    Tensor::new(keys.clone(), &[len], 0).check(rig, direction, Operation::TopK(1));
    selections::top_k_of_segments(rig, &keys, &chained(1, [3, 0, len - 100, 40]), direction, 10);
    let weights = Tensor::new(floats.iter().map(|weight| weight.abs()).collect(), &[2, len / 2], 1);
    selections::top_p(rig, &weights, &[0.3, 0.95], &Wish { k: 100, ..Wish::default() });
    searches::find(rig, direction, &keys, 7);
    sorts::merge_by::<u32, u16>(rig, Ascending, &u32::cmp, keys, len / 2);
    [len / 8, len / 4]
        .into_iter()
        .for_each(|count| searches::bounds::<u32>(rig, direction, Pattern::Random, len, count));
    searches::bounds::<u8>(rig, direction, Pattern::Random, 700, 700);
    [(40, 3), (40, 300), (900, 70)]
        .into_iter()
        .for_each(|(len, count)| searches::in_rows::<f32>(rig, direction, 3, len, count));
    searches::in_rows::<f32>(rig, direction, 300, 9, 2);
    assert_eq!(crate::segmented::check_segments(rig, 9, &[4..9, 0..4]), Ok(()));

    runs::every_call::<f32>(rig, direction, 40, [len - 9, len, len]);
    joins::join(rig, len as u32 / 4, [len / 2, len / 4], 9, 1);
    joins::join(rig, 1, [0, 0], 0, 0);
    joins::gather::<[u32; 3]>(rig, len / 2, len / 4, len / 3);
    joins::exclusive_sum(rig, len - 9, len);
    crate::counts::first_segment(rig);
    tables::every_round(rig, len / 4);

    crate::custom::by_rank(rig, 300);
    let items = rig.upload(&[0u64, 0, 7, 9]);
    let mut position = rig.blank::<u32>(1);
    rig.run(&mut |gpu, scratch| {
        with_scratch!(DeviceFind::new(gpu), scratch).find_if(&items.view(), Above(0), &mut position.view_mut())
    });
    assert_eq!(position.read(rig), [2]);
}

/// The name of every entry of the built-in sets.
fn all_kernels() -> Vec<&'static str> {
    macro_rules! names {
        ($($set:ident [$($family:ident: $order:ty),*])*) => {{
            let modules: &[&[warpsort_kernels::entry::EntryPoint]] =
                &[$($(warpsort_kernels::kernel_families!([$family] (table $order)),)*)*];
            modules.iter().copied().flatten().map(|entry| entry.name).collect()
        }};
    }
    warpsort_kernels::builtin_sets! { names }
}

/// Checks the scratch of sorts of `len` keys `K` with values `V` against the limit.
fn assert_scratch_limits<K: Key, V: bytemuck::Pod>(gpu: &Gpu, len: usize) {
    let mut keys = ViewMut::<K>::placeholder(len);
    let mut values = ViewMut::<V>::placeholder(len);
    let mut indices = ViewMut::<u64>::placeholder(len);
    let segments = len / 3;
    let what = format!("{len} of {}", std::any::type_name::<(K, V)>());
    let offsets = ViewMut::<u64>::placeholder(segments);
    let limit = |item_bytes: usize| len * item_bytes * 11 / 10 + (4 << 20);
    let whole = gpu.scratch_bytes(|gpu| {
        DeviceMergeSort::new(gpu).sort_pairs(&mut keys, &mut values).and(sort_pairs(gpu, &mut keys, &mut values))
    });
    assert!(whole.clone().unwrap() <= limit(size_of::<K>() + size_of::<V>()), "{what}: {whole:?}");
    let segmented = gpu.scratch_bytes(|gpu| {
        DeviceSegmentedSort::new(gpu).sort_pairs(&mut keys, &mut values, Segments::ranges(&offsets, &offsets))
    });
    assert!(
        segmented.clone().unwrap() <= limit(size_of::<K>() + size_of::<V>()) + 8 * segments,
        "{what}: {segmented:?}"
    );
    let indexed = gpu.scratch_bytes(|gpu| {
        DeviceMergeSort::new(gpu).argsort(&keys, &mut indices).and(argsort(gpu, &keys, &mut indices))
    });
    assert!(indexed.clone().unwrap() <= limit(2 * size_of::<K>() + 8), "{what}: {indexed:?}");

    let mut keys_out = keys;
    let keys = ViewMut::<K>::placeholder(len);
    let mut count = ViewMut::<u64>::placeholder(1);
    let reduced = gpu.scratch_bytes(|gpu| {
        DeviceRuns::new(gpu).reduce(
            &keys,
            &ViewMut::placeholder(len),
            Reduce::Sum,
            &mut keys_out,
            &mut indices,
            &mut count,
        )
    });
    assert!(reduced.clone().unwrap() <= len / 6 + (1 << 20), "{what}: {reduced:?}");
    let unique = gpu.scratch_bytes(|gpu| {
        unique(gpu, &keys, &mut keys_out, &mut count, UniqueExtras::new().first_indices(&mut indices))
    });
    assert!(unique.clone().unwrap() <= 2 * limit(size_of::<K>() + 8), "{what}: {unique:?}");
    for (rows, axis) in [1, 2, 4, 2500, 4096, len / 32].into_iter().flat_map(|rows| [(rows, 0), (rows, 1)]) {
        if rows == 0 || !len.is_multiple_of(rows) {
            continue;
        }
        let needed = |call: &mut dyn FnMut(DeviceAxisSort) -> Result<()>| {
            gpu.scratch_bytes(|gpu| call(DeviceAxisSort::new(gpu, &[rows, len / rows], axis)?)).unwrap()
        };
        let what = format!("{what} in {rows} rows, along {axis}");
        assert!(
            needed(&mut |sorter| sorter.sort(&keys, &mut keys_out).and(sorter.partition(&keys, 0, &mut keys_out)))
                <= limit(size_of::<K>()),
            "{what}"
        );
        assert!(
            needed(&mut |sorter| sorter.sort_with_indices(&keys, &mut keys_out, &mut indices))
                <= limit(size_of::<K>() + 8),
            "{what}"
        );
        assert!(needed(&mut |sorter| sorter.argsort(&keys, &mut indices)) <= limit(2 * size_of::<K>() + 8), "{what}");
        let axis_len = [rows, len / rows][axis as usize];
        let row_len = len / rows;
        let backwards =
            needed(&mut |sorter| sorter.strides(&[row_len as isize, -1], row_len - 1).argsort(&keys, &mut indices));
        assert!(backwards <= limit(2 * size_of::<K>() + 8), "{what}");
        for k in [50, 2000, axis_len / 2].into_iter().filter(|&k| k <= axis_len) {
            let kept = len / axis_len * k;
            let mut best = ViewMut::<K>::placeholder(kept);
            let mut indices = ViewMut::<u64>::placeholder(kept);
            let is_packed_and_short = axis_len == row_len && axis == 1 && axis_len <= 3 << 30;
            let allowed = if is_packed_and_short {
                len * size_of::<K>() / 10 + 4 * kept * (size_of::<K>() + 8) + (4 << 20)
            } else {
                limit(size_of::<K>() + 8) * if axis_len == len { 2 } else { 1 }
            };
            assert!(
                needed(&mut |sorter| sorter.top_k(&keys, k, Top::Largest, &mut best, &mut indices)) <= allowed,
                "top {k} of {what}"
            );
        }
    }
}

tests!(
    /// The sanitizers run this.
    fn every_kernel(rig: &mut Rig) {
        every_call(rig, MINIATURE, &[Form::Keys, Form::PairsCopy], 9000);
        every_call(rig, ROUNDS, &[Form::KeysCopy, Form::Argsort64], 9000);
        every_call(rig, &format!("{ROUNDS},{OVERFULL}"), &[Form::Keys, Form::Pairs], 3000);
        every_call(rig, "rank_sort_bytes=0,sort_needles_from_mib=0", &[], 5000);
        every_call(rig, TEAMS, &[], 8000);
        every_call(rig, CLUSTERS, &[], 3000);
        every_call(rig, &format!("{MINIATURE},{BUCKETS}"), &[Form::Pairs], 5000);
        every_call(rig, PACKED, &[Form::Pairs], 3000);
        crate::radix_sort::crowded_bins(rig, &[Form::Keys, Form::Keys, Form::Pairs, Form::Pairs]);
        rig.tune(RADIX_TOP);
        Tensor::<f32>::dense(&mut rig.rng, Pattern::Few, &[2, 3001], 1).check(
            rig,
            Direction::default(),
            Operation::TopK(99),
        );
        rig.tune("packed_below=0,probe_tiers_from=0");
        sorts::segmented::<u32>(rig, Direction::default(), Pattern::Random, &chained(0, [1500, 3000]), Form::Keys);
        rig.tune(&format!("{MINIATURE},probe_from_needles=1000000"));
        searches::bounds::<i32>(rig, Direction::default(), Pattern::Random, 100_000, 3000);
        if !rig.is_gpu {
            let launched = rig.take_bytes_stored();
            let missed: BTreeSet<_> = all_kernels().into_iter().filter(|name| !launched.contains_key(name)).collect();
            assert!(missed.is_empty(), "no call here launches {missed:?}");
        }
    }

    fn with_dirty_scratch_and_guards(rig: &mut Rig) {
        rig.mode = Mode::OwnScratch;
        every_call(rig, MINIATURE, &Form::ALL, rig.scale(9000, 200_000));
        every_call(rig, rig.scale(ROUNDS, ""), &[Form::Pairs, Form::Argsort64], rig.scale(3000, 300_000));
    }

    #[gpu]
    fn captured_in_a_graph(rig: &mut Rig) {
        rig.for_graphs();
        every_call(rig, "", &Form::ALL, 30_000);
        every_call(rig, "", &[Form::Pairs], 300_000);
        every_call(rig, MINIATURE, &Form::ALL, 100_000);
    }

    fn on_cards_with_less_shared_memory(rig: &mut Rig) {
        for shared_kib in [64, 99] {
            let tuning = format!(
                "shared_bytes={}{}",
                shared_kib << 10,
                rig.scale(",cluster_blocks=1,radix_from_items=0,rank_sort_bytes=0,small_sort_bytes=0", "")
            );
            every_call(rig, &tuning, &[Form::KeysCopy, Form::Pairs], rig.scale(20_000, 1_500_000));
            let keys = Pattern::Random.keys::<u128>(&mut rig.rng, 8000);
            let ranges = chained(0, [9, 200, 2000, 20_000]);
            rig.tune(&format!("{tuning},{ROUNDS}"));
            sorts::radix_sort::<u128, u32>(rig, Direction::default(), &keys, Form::Pairs);
            axis::every_operation::<u128>(rig, Pattern::Random, &[2, 7000], 1);
            sorts::segmented::<u128>(rig, Direction::default(), Pattern::Random, &ranges, Form::Pairs);
        }
    }

    fn scratch_stays_within_its_limit(rig: &mut Rig) {
        for (shared_kib, len) in [64, 99, 227].into_iter().flat_map(|kib| {
            [1, 100_000, 1_000_000, 3_000_000, 6_000_000, 1 << 28, 400_000_000, 10 << 28, 5 << 30].map(|len| (kib, len))
        }) {
            let gpu = rig.gpu.tuned(&format!("shared_bytes={},multiprocessors=132", shared_kib << 10));
            assert_scratch_limits::<u8, ()>(&gpu, len);
            assert_scratch_limits::<u16, ()>(&gpu, len);
            assert_scratch_limits::<u8, [u8; 12]>(&gpu, len);
            assert_scratch_limits::<u32, ()>(&gpu, len);
            assert_scratch_limits::<f32, u32>(&gpu, len);
            assert_scratch_limits::<u32, [u32; 3]>(&gpu, len);
            assert_scratch_limits::<u128, u8>(&gpu, len);

            for count in [len / 1000, len / 100, len / 2, 3 * len] {
                let haystack = ViewMut::<u8>::placeholder(len);
                let needles = ViewMut::placeholder(count);
                let mut positions = ViewMut::<u64>::placeholder(count);
                let mut needed = |sorted: bool, find: &dyn Fn(DeviceFind) -> DeviceFind| {
                    gpu.scratch_bytes(|gpu| {
                        if sorted {
                            find(DeviceFind::new(gpu)).lower_bound_sorted_values(&haystack, &needles, &mut positions)
                        } else {
                            find(DeviceFind::new(gpu)).lower_bound(&haystack, &needles, &mut positions)
                        }
                    })
                    .unwrap()
                };
                assert!(needed(true, &|find| find) <= (len + count) / 100, "{count} sorted needles in {len}");
                assert!(needed(false, &|find| find) <= 4 * 9 * count + len / 50, "{count} needles in {len}");
                assert_eq!([true, false].map(|sorted| needed(sorted, &|find| find.without_scratch())), [0, 0]);
            }
        }
    }

    fn bad_arguments_are_named(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut three = gpu.upload(&[3u32, 2, 1]).unwrap();
        let mut four = gpu.zeros::<u32>(4).unwrap();
        let length = |argument, len, expected| Err(Error::Length { argument, len, expected });
        assert_eq!(sort_pairs(gpu, &mut three, &mut four), length("values", 4, 3));
        assert_eq!(argsort(gpu, &three, &mut four), length("indices", 4, 3));
        assert_eq!(DeviceMergeSort::new(gpu).sort_keys_copy(&three, &mut four), length("keys_out", 4, 3));
        assert_eq!(DeviceMerge::new(gpu).merge_keys(&three, &three, &mut four), length("keys_out", 4, 6));
        assert_eq!(DeviceFind::new(gpu).upper_bound(&three, &three, &mut four), length("positions", 4, 3));
        assert_eq!(DeviceFind::new(gpu).find(&three, 1, &mut four), length("position", 4, 1));
        assert_eq!(
            DeviceSegmentedSort::new(gpu).check_segments(9, Segments::ranges(&three, &four)),
            length("ends", 4, 3)
        );
        let [mut positions, mut needles] = [(); 2].map(|()| gpu.zeros::<u32>(1).unwrap());
        let mut pairs = gpu.zeros(1).unwrap();
        for (option, find) in
            [("rows", DeviceFind::new(gpu).rows(3)), ("without_scratch", DeviceFind::new(gpu).without_scratch())]
        {
            let joined = find.join(&three, &three, &mut positions, &mut needles, &mut pairs);
            assert_eq!(joined, Err(Error::BadOption { option, call: "join" }));
        }
        assert_eq!(
            DeviceFind::new(gpu).rows(3).find(&three, 1, &mut positions),
            Err(Error::BadOption { option: "rows", call: "find" })
        );
        assert_eq!(gpu.pinned::<u64>(usize::MAX).map(drop), Err(Error::OutOfHostMemory { bytes: usize::MAX }));
        assert_eq!(
            DeviceSegmentedSort::new(gpu).check_segments(usize::MAX, Segments::ranges(&three, &three)),
            Err(Error::TooLarge { argument: "keys", len: usize::MAX })
        );
        assert_eq!(gpu.write(&[1], &mut four), length("array", 4, 1));
        assert_eq!(three.slice(2..5).unwrap_err(), Error::Range { start: 2, end: 5, len: 3 });
        assert_eq!(three.slice(Range { start: 2, end: 1 }).unwrap_err(), Error::Range { start: 2, end: 1, len: 3 });
        assert_eq!(gpu.download(&gpu.upload(&[0u8; 0]).unwrap()), Ok(vec![]));

        let address = three.address();
        let on_host = [1u32, 0];
        // SAFETY: every call that gets these views is refused, or only reads bytes that are there.
        unsafe {
            assert_eq!(
                sort(gpu, &mut ViewMut::<u32>::from_raw(address + 1, 2)),
                Err(Error::Misaligned { argument: "keys", address: address + 1, align: 4 })
            );
            assert_eq!(
                sort(gpu, &mut ViewMut::<u32>::from_raw(address, usize::MAX)),
                Err(Error::TooLarge { argument: "keys", len: usize::MAX })
            );
            assert_eq!(
                gpu.download(&View::<bool>::from_raw(address, 1)),
                Err(Error::InvalidBits { item_type: "bool" })
            );
            let foreign = sort(gpu, &mut ViewMut::<u32>::from_raw(on_host.as_ptr() as u64, 2));
            assert_eq!(
                foreign,
                Err(Error::ForeignMemory {
                    argument: "keys",
                    address: on_host.as_ptr() as u64,
                    device: gpu.name().into()
                })
            );
        }
        assert!(matches!(sort(gpu, &mut ViewMut::<u32>::placeholder(2)), Err(Error::ForeignMemory { .. })));
        assert_eq!((gpu.download(&three).unwrap(), gpu.download(&four).unwrap()), (vec![3, 2, 1], vec![0; 4]));
    }

    fn threads_can_share_one_stream(rig: &mut Rig) {
        let gpu = rig.gpu.clone();
        std::thread::scope(|scope| {
            for mut rig in (0..4).map(|_| rig.fork()) {
                rig.gpu = gpu.clone();
                scope.spawn(move || {
                    (0..rig.scale(2, 50)).for_each(|_| {
                        sorts::merge_sort::<u32>(&mut rig, Direction::default(), Pattern::Random, 5000, Form::Pairs)
                    })
                });
            }
        });
    }
);
