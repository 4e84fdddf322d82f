//! `DeviceFind`.

use warpsort_tests::orders::Above;

use crate::prelude::*;

fn every_order<K: TestKey>(rig: &mut Rig) {
    for (index, direction) in Direction::all().enumerate() {
        rig.tune(if index % 2 == 0 { MINIATURE } else { "" });
        let len = rig.rng.usize(rig.scale(1..20_000, 1..1_000_000));
        let count = rig.rng.usize(rig.scale(1..1500, 1..200_000));
        let pattern = if index < 4 { Pattern::Special } else { Pattern::random(&mut rig.rng) };
        searches::bounds::<K>(rig, direction, pattern, len, count);

        let len = rig.rng.usize(..rig.scale(700, 70_000));
        let count = rig.rng.usize(..rig.scale(300, 30_000));
        searches::in_rows::<K>(rig, direction, 3, len, count);

        let items = Pattern::Special.keys::<K>(&mut rig.rng, 100);
        let value = K::special(&mut rig.rng);
        searches::find(rig, direction, &items, value);
    }
}

/// Probes at a fixed stride would all meet one column, and call the index off.
#[test]
fn needles_in_sorted_rows() {
    let rig = &mut Rig::on_emulator("needles_in_sorted_rows");
    rig.tune(MINIATURE);
    let rows: Vec<u32> = (0..4096).map(|index| index % 128 * 3000).collect();
    let with_minima = (0..4096).map(|index| if index % 128 == 0 { 0 } else { rig.rng.u32(..400_000) }).collect();
    let haystack = rig.upload(&(0..400_000u32).collect::<Vec<_>>());
    for needles in [rows, with_minima] {
        let sought = rig.upload(&needles);
        let mut positions = rig.blank::<u32>(needles.len());
        rig.run(&mut |gpu, _| {
            DeviceFind::new(gpu).lower_bound(&haystack.view(), &sought.view(), &mut positions.view_mut())
        });
        assert_eq!(positions.read(rig), needles);
        assert!(rig.take_bytes_stored().get("build_index").is_some_and(|&bytes| bytes > 0));
    }
}

tests!(
    fn every_key_type(rig: &mut Rig) {
        for_each_key!(every_order(rig));
    }

    fn needles_that_happen_to_be_in_order(rig: &mut Rig) {
        rig.tune(&format!("{MINIATURE},multiprocessors=1,search_threads=64,held_from_needles=4000000000"));
        let len = rig.scale(40_000, 3_000_000);
        for count in [len / 20, len / 2] {
            // They start before the haystack and end after it, and meet runs of ties.
            let haystack: Vec<u32> =
                (0..len as u32).map(|index| 500 + if index % 900 < 200 { index / 900 * 900 } else { index }).collect();
            let mut rising: Vec<_> = (0..count).map(|_| rig.rng.u32(..len as u32 + 1000)).collect();
            rising.sort();
            let falling = rising.iter().rev().copied().collect();
            let disturbed =
                rising.iter().map(|&needle| if rig.rng.u8(..) == 0 { needle / 2 } else { needle }).collect();
            for needles in [rising, falling, disturbed] {
                searches::bounds_by::<_, u32>(rig, warpsort::Ascending, &u32::cmp, haystack.clone(), needles);
            }
        }
    }

    fn needles_that_are_sorted_first(rig: &mut Rig) {
        rig.tune("sort_needles_from_mib=0");
        for (direction, count) in Direction::all().zip([1, 200, 257, 3000, 4096, rig.scale(9000, 4_000_001)]) {
            searches::bounds::<f32>(rig, direction, Pattern::Special, 2 * count, count);
        }
        assert!(rig.is_gpu || rig.take_bytes_stored().contains_key("put_back"));
    }

    fn every_density(rig: &mut Rig) {
        for tuning in ["held_from_needles=0", MINIATURE] {
            rig.tune(tuning);
            for len in around([1, 4, 256, 512, 4096, 65_536]) {
                for count in [0, 1, 33, 130, 2100] {
                    searches::bounds::<u32>(rig, Direction::default(), Pattern::Random, len, count);
                }
            }
        }
    }

    fn more_needles_than_the_card_has_threads(rig: &mut Rig) {
        rig.tune("multiprocessors=1,alone_waves=1");
        searches::bounds::<i32>(rig, Direction::default(), Pattern::Random, 300, 5000);
        searches::in_rows::<f32>(rig, Direction::default(), 700, 9, 7);
    }

    /// Threads that search alone, blocks with a row each, rows with several tasks, rows that are only sampled, and blocks
    /// that take many rows in turn.
    fn rows_of_every_shape(rig: &mut Rig) {
        for (rows, len, count) in
            [(2, 0, 5), (2, 5, 0), (300, 7, 2), (5, 1, 64), (40, 100, 100), (2, 300, 20_000), (2, 40_000, 700)]
        {
            searches::in_rows::<u32>(rig, Direction::default(), rows, len, count);
        }
        rig.tune("row_search_waves=1,multiprocessors=1");
        searches::in_rows::<u32>(rig, Direction::default(), 80, 100, 300);
        let gpu = &rig.gpu;
        let six = gpu.zeros::<u32>(6).unwrap();
        let four = gpu.zeros::<u32>(4).unwrap();
        let mut out = gpu.zeros::<u32>(4).unwrap();
        for (rows, argument, len) in [(4, "haystack", 6), (3, "needles", 4), (0, "haystack", 6)] {
            assert_eq!(
                DeviceFind::new(gpu).rows(rows).lower_bound(&six, &four, &mut out),
                Err(Error::UnevenRows { argument, len, rows })
            );
        }
    }

    fn more_needles_than_a_narrow_key_has_values(rig: &mut Rig) {
        rig.tune(MINIATURE);
        searches::bounds::<i8>(rig, Direction::default(), Pattern::Random, 3000, 513);
        let direction = Direction::random(&mut rig.rng);
        searches::bounds::<half::bf16>(rig, direction, Pattern::Special, 100, 131_073);
    }

    fn needles_in_one_spot_or_outside(rig: &mut Rig) {
        let len = rig.scale(400_000, 4_000_000);
        for (tuning, spot) in ["", MINIATURE]
            .into_iter()
            .flat_map(|tuning| [-50..0, 700..760, len - 20..len + 20].map(|spot| (tuning, spot)))
        {
            rig.tune(tuning);
            let needles = (0..len / 50)
                .map(|index| if index % 500 == 7 { rig.rng.i64(0..len) } else { rig.rng.i64(spot.clone()) })
                .collect();
            searches::bounds_by::<i64, u64>(rig, Ascending, &i64::cmp, (0..len).collect(), needles);
        }
    }

    /// They are too far apart for the probes to call the index off.
    fn needles_all_over_a_long_haystack(rig: &mut Rig) {
        rig.tune(MINIATURE);
        searches::bounds::<i32>(rig, Direction::default(), Pattern::Random, 400_000, 3000);
    }

    fn find_if_gives_the_first_match(rig: &mut Rig) {
        let len = rig.scale(70_000, 5_000_000);
        for first in around([1, 32, 2048, len - 2]).into_iter().chain([len]) {
            let items: Vec<_> =
                (0..len).map(|index| u64::from(index == first || (index > first && index % 3 == 0))).collect();
            let items = rig.upload(&items);
            let mut position = rig.blank::<u32>(1);
            rig.run(&mut |gpu, _| DeviceFind::new(gpu).find_if(&items.view(), Above(0), &mut position.view_mut()));
            assert_eq!(position.read(rig), [first as u32]);
        }
    }
);
