//! Top-k by thresholds, and in every method.

use super::{LARGEST, awkward_rows};
use crate::prelude::*;

fn in_segments<K: TestKey>(rig: &mut Rig) {
    let ranges = chained(3, [5, 0, 2500, 1, 300, rig.scale(700, 400_000), 33]);
    let keys = Pattern::Special.keys::<K>(&mut rig.rng, ranges[6].end + 2);
    let tuning = rig.rng.choice([MINIATURE, rig.scale(MINIATURE, ""), TEAMS, CLUSTERS, RADIX_TOP]).unwrap();
    rig.tune(tuning);
    let direction = Direction::random(&mut rig.rng);
    let k = rig.rng.choice([1, 7, 40, 1200]).unwrap();
    selections::top_k_of_segments(rig, &keys, &ranges, direction, k);
}

tests!(
    /// Every count of items for a thread, with k on both sides of what minima can bound. A period of 128 puts the least
    /// keys in one thread.
    fn thresholds_from_minima(rig: &mut Rig) {
        for len in [129, 256, 380, 513, 1024, 1025, 3000, 8192] {
            let mut rows = awkward_rows(len).to_vec();
            rows.push((0..len).map(|index| (index % 128 * len + index) as f32).collect());
            rows.extend(
                [Pattern::Random, Pattern::Special, Pattern::Few].map(|pattern| pattern.keys(&mut rig.rng, len)),
            );
            rig.tune(["held_items=0", "multiprocessors=1"][len % 2]);
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::new(rows.concat(), &[rows.len(), len], 1);
            let orders = tensor.orders(direction);
            for k in [2, 31, 50, 104, 105, len / 5].into_iter().filter(|k| 4 * k < len) {
                tensor.check_against(rig, direction, Operation::TopK(k), &orders);
            }
        }
    }

    /// Rows of eight batches. In the periodic ones, the first batch has all of the largest keys, or none of them.
    fn thresholds_from_an_estimate(rig: &mut Rig) {
        let len = 32_768;
        let mut rows = awkward_rows(len).to_vec();
        rows.extend([Pattern::Random, Pattern::Few].map(|pattern| pattern.keys(&mut rig.rng, len)));
        for batch in [0, 1] {
            rows.push((0..len).map(|index| rig.rng.f32() + f32::from(index / 128 % 8 == batch)).collect());
        }
        rig.tune("multiprocessors=1,top_threads=128");
        let tensor = Tensor::new(rows.concat(), &[rows.len(), len], 1);
        let orders = tensor.orders(LARGEST);
        [20, 100].into_iter().for_each(|k| tensor.check_against(rig, LARGEST, Operation::TopK(k), &orders));
    }

    /// The k-th key is a zero or a NaN, whose ties have other bits.
    fn rows_that_end_among_ties(rig: &mut Rig) {
        fn check<K: TestKey>(rig: &mut Rig, convert: fn(f32) -> K) {
            for direction in Direction::all() {
                for (common, rare) in [(1.0, 0.0), (-1.0, 0.0), (1.0, f32::NAN), (f32::NAN, 1.0)] {
                    let mut key = |_| {
                        if rig.rng.u8(..20) > 0 {
                            common
                        } else if rig.rng.bool() {
                            rare
                        } else {
                            -rare
                        }
                    };
                    let tensor = Tensor::new((0..3 * 700).map(&mut key).map(convert).collect(), &[3, 700], 1);
                    for tuning in ["", "held_items=0"] {
                        rig.tune(tuning);
                        tensor.check(rig, direction, Operation::TopK(20));
                    }
                }
            }
        }
        check(rig, |key| key);
        check(rig, f64::from);
        check(rig, half::bf16::from_f32);
    }

    fn awkward_rows_in_every_method(rig: &mut Rig) {
        let len = rig.scale(9000, 600_000);
        for (keys, tuning) in awkward_rows(len)
            .into_iter()
            .flat_map(|keys| ["", MINIATURE, TEAMS, CLUSTERS, RADIX_TOP].map(|tuning| (keys.clone(), tuning)))
        {
            rig.tune(tuning);
            let tensor = Tensor::new(keys, &[len], 0);
            let direction = Direction::random(&mut rig.rng);
            let orders = tensor.orders(direction);
            for operation in [Operation::TopK(50), Operation::TopK(len / 7), Operation::Argpartition(len / 2)] {
                tensor.check_against(rig, direction, operation, &orders);
            }
            selections::every_form(rig, &tensor, direction, &orders);
        }
    }

    /// A last piece can be shorter than `k`, and ties span pieces. With so few samples, thresholds often fail.
    fn top_k_across_pieces(rig: &mut Rig) {
        for (pattern, percent) in Pattern::ALL.into_iter().zip([100, 1].into_iter().cycle()) {
            rig.tune(&format!("{},multiprocessors=16,sample_percent={percent}", rig.scale(MINIATURE, "")));
            let len = rig.rng.usize(10_000..rig.scale(11_000, 900_000));
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::<f32>::dense(&mut rig.rng, pattern, &[2, len], 1);
            let orders = tensor.orders(direction);
            [1, 50, 256].into_iter().for_each(|k| tensor.check_against(rig, direction, Operation::TopK(k), &orders));
        }
    }

    /// In runs of equal keys, a run of samples counts for one, so too few items pass, or too many.
    fn thresholds_that_fail(rig: &mut Rig) {
        rig.tune("held_items=0,minima_list_items=0,most_top_threads=32,sample_percent=5,cut_from_bytes=100000000");
        let rows = rig.scale(20, 2000);
        let keys = (0..rows * 1000).flat_map(|_| [rig.rng.u16(..); 4]).collect();
        Tensor::new(keys, &[rows, 4000], 1).check(rig, LARGEST, Operation::TopK(60));
    }

    fn segments_of_every_key_type(rig: &mut Rig) {
        for_each_key!(in_segments(rig));
    }

    /// Their pieces don't all fit the list.
    fn segments_that_overlap(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, 5000);
        selections::top_k_of_segments(
            rig,
            &keys,
            &(0..9).map(|start| start..5000 - start).collect::<Vec<_>>(),
            LARGEST,
            5,
        );
    }

    fn unsorted_repeats(rig: &mut Rig) {
        for (tuning, len) in [(rig.scale(TEAMS, ""), rig.scale(20_000, 3_000_000)), (RADIX_TOP, 20_000)] {
            let gpu = rig.gpu.tuned(tuning);
            let keys = gpu.upload(&Pattern::Few.keys::<f32>(&mut rig.rng, len)).unwrap();
            let runs = [(); 3].map(|()| {
                let mut best = gpu.zeros(3000).unwrap();
                let mut indices = gpu.zeros::<u32>(3000).unwrap();
                let rows = DeviceAxisSort::new(&gpu, &[len], 0).unwrap().unsorted();
                rows.top_k(&keys, 3000, Top::Largest, &mut best, &mut indices).unwrap();
                gpu.download(&indices).unwrap()
            });
            assert!(runs[0] == runs[1] && runs[1] == runs[2]);
        }
    }

    fn top_k_with_few_finite_keys(rig: &mut Rig) {
        let mut keys = vec![f32::NEG_INFINITY; 151_936];
        keys[151_935] = 0.5;
        let order = [151_935].into_iter().chain(0..151_935).collect();
        Tensor::new(keys, &[151_936], 0).check_against(rig, LARGEST, Operation::TopK(50), &[order]);
    }

    fn top_k_of_one_crowded_bin(rig: &mut Rig) {
        let keys = (0..262_144).map(|index| f32::from_bits(0x3F80_0000 + index)).collect();
        Tensor::new(keys, &[262_144], 0).check_against(
            rig,
            LARGEST,
            Operation::TopK(2048),
            &[(0..262_144).rev().collect()],
        );
    }
);
