//! `DeviceFind::join`, `gather` and `exclusive_sum`.

use warpsort_tests::orders::Broken;
use warpsort_tests::rig::filler;

use crate::prelude::*;

fn every_order<K: TestKey>(rig: &mut Rig) {
    for direction in Direction::all().step_by(rig.scale(3, 1)) {
        let tuning = if rig.rng.bool() { MINIATURE } else { "" };
        rig.tune(tuning);
        let lens = [rig.rng.usize(..200), rig.rng.usize(..rig.scale(300, 9000))];
        let [mut haystack, needles] = lens.map(|len| Pattern::Special.keys::<K>(&mut rig.rng, len + 9));
        haystack[..lens[0]].sort_by(|a, b| a.compare(b, direction));
        joins::join_by(rig, direction.order(), &|a: &K, b| a.compare(b, direction), [&haystack, &needles], lens, 3);
    }
}

/// Sums these lengths into offsets of the type `I`.
fn sum<L: Index, I: Index>(rig: &mut Rig, lengths: &[L]) -> (Result<()>, Vec<I>) {
    let on_device = rig.upload(lengths);
    let mut offsets = rig.blank(lengths.len() + 1);
    (rig.try_run(&mut |gpu, _| exclusive_sum(gpu, &on_device.view(), &mut offsets.view_mut())), offsets.read(rig))
}

tests!(
    fn every_key_and_order(rig: &mut Rig) {
        for_each_key!(every_order(rig));
    }

    fn hot_keys_missing_keys_and_empty_sides(rig: &mut Rig) {
        let many = rig.scale(6000, 700_000);
        for tuning in ["", MINIATURE] {
            rig.tune(tuning);
            for (distinct, lens) in [
                (1, [many, 3]),
                (1, [2, many]),
                (u32::MAX, [many, many]),
                (many as u32, [many, many]),
                (9, [0, 50]),
                (9, [50, 0]),
            ] {
                let slack = rig.rng.choice([0, 3 * many]).unwrap();
                joins::join(rig, distinct, lens, slack, 0);
            }
        }
    }

    fn a_short_output_gets_what_fits_and_the_whole_count(rig: &mut Rig) {
        rig.tune(MINIATURE);
        for spare in [-1, -700, isize::MIN] {
            joins::join(rig, 300, [900, 700], 0, spare);
        }
    }

    fn a_count_of_pairs_can_pass_u32(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let len = 70_000;
        let keys = gpu.zeros::<u16>(len).unwrap();
        let mut count = gpu.zeros(1).unwrap();
        let [mut keys_at, mut needles_at] = [(); 2].map(|()| gpu.zeros::<i32>(2).unwrap());
        DeviceFind::new(gpu).join(&keys, &keys, &mut keys_at, &mut needles_at, &mut count).unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::ShortOutput { needed: 4_900_000_000, capacity: 2 }));
        assert_eq!((gpu.download(&keys_at), gpu.download(&count)), (Ok(vec![0, 1]), Ok(vec![4_900_000_000])));
    }

    fn an_unsorted_haystack_or_a_broken_order_gives_positions_in_range(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let [haystack, needles] = [900, 700].map(|len| Pattern::Few.keys::<u32>(&mut rig.rng, len));
        let haystack = rig.upload(&haystack);
        let needles = rig.upload(&needles);
        for order in [Broken::LessOrEqual, Broken::AlwaysTrue, Broken::Random, Broken::RawFloat] {
            let mut keys_at = rig.blank::<u32>(5000);
            let mut needles_at = rig.blank::<u32>(5000);
            let mut count = rig.blank::<u64>(1);
            let result = rig.try_run(&mut |gpu, _| {
                let find = DeviceFind::new(gpu).by(order);
                find.join(
                    &haystack.view(),
                    &needles.view(),
                    &mut keys_at.view_mut(),
                    &mut needles_at.view_mut(),
                    &mut count.view_mut(),
                )
            });
            let count = count.read(rig)[0] as usize;
            assert_eq!(result, warpsort_tests::rig::fits(count, 5000));
            assert!(
                keys_at
                    .read(rig)
                    .into_iter()
                    .zip(needles_at.read(rig))
                    .take(count)
                    .all(|(key, needle)| key < 900 && needle < 700)
            );
        }
    }

    fn gathers_any_pod(rig: &mut Rig) {
        let many = rig.scale(3000, 500_000);
        for [values, len, capacity] in [[0, 0, 0], [0, 0, 9], [1, many, many], [many, 33, 40], [many, many, many + 1]] {
            joins::gather::<u8>(rig, values, len, capacity);
            joins::gather::<[u16; 3]>(rig, values, len, capacity);
            joins::gather::<f32>(rig, values, len, capacity);
            joins::gather::<[u64; 5]>(rig, values, len, capacity);
            joins::gather::<()>(rig, values, len, capacity);
        }
        joins::gather::<[u32; 2048]>(rig, 9, 20, 20);
    }

    fn the_first_index_out_of_range_is_reported_and_reads_nothing(rig: &mut Rig) {
        let values = rig.upload(&[7u16, 8]);
        for bad in [2, -1, i32::MIN, i32::MAX] {
            let indices: Vec<_> = (0..9000)
                .map(|position| if position >= 2500 && position % 7 == 1 { bad } else { position % 2 })
                .collect();
            let on_device = rig.upload(&indices);
            let mut out = rig.blank::<u16>(9000);
            let result = rig.try_run(&mut |gpu, _| gather(gpu, &values.view(), &on_device.view(), &mut out.view_mut()));
            assert_eq!(result, Err(Error::BadIndex { position: 2500, len: 2 }));
            let expected: Vec<_> =
                indices.iter().map(|&index| if index == bad { filler() } else { 7 + index as u16 }).collect();
            assert_same(&out.read(rig), &expected, &bad);
        }
    }

    fn sums_around_warps_and_tiles(rig: &mut Rig) {
        for tuning in ["", MINIATURE] {
            rig.tune(tuning);
            for len in [0, rig.scale(70_000, 9_000_000)].into_iter().chain(around([2, 32, 512, 4096])) {
                let slack = rig.rng.choice([0, 5000]).unwrap();
                joins::exclusive_sum(rig, len, len + slack);
            }
        }
    }

    fn the_first_length_that_no_offset_can_follow_is_reported(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let mut lengths = vec![1i32; 3000];
        lengths[1500] = -1;
        lengths[2900] = -1;
        let (result, offsets) = sum::<_, i64>(rig, &lengths);
        let largest = (1 << 62) - 2;
        assert_eq!(result, Err(Error::BadLength { position: 1500, largest }));
        assert!(offsets.into_iter().eq((0..=1500).chain([largest as i64; 1500])));

        assert_eq!(sum::<u32, u32>(rig, &[u32::MAX - 1, 1]), (Ok(()), vec![0, u32::MAX - 1, u32::MAX]));
        assert_eq!(
            sum::<u32, i32>(rig, &[1 << 20; 3000]).0,
            Err(Error::BadLength { position: 2047, largest: i32::MAX as u64 })
        );
        assert_eq!(sum::<u64, u64>(rig, &[u64::MAX; 3000]).0, Err(Error::BadLength { position: 0, largest }));

        let three = rig.gpu.zeros::<u32>(3).unwrap();
        let mut five = rig.gpu.zeros::<u32>(5).unwrap();
        assert_eq!(
            exclusive_sum(&rig.gpu, &three, &mut five),
            Err(Error::Length { argument: "offsets", len: 5, expected: 4 })
        );
    }
);
