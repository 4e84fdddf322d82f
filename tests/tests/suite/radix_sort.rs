//! `DeviceRadixSort`, and the functions that choose an algorithm.

use std::ops::Range;

use bytemuck::Pod;
use warpsort_kernels::block::sample_place;
use warpsort_kernels::radix::tuning::{finish_shape, round_shape, sweep_shape};
use warpsort_tests::check_forms;

use crate::prelude::*;

fn check<K: TestKey>(rig: &mut Rig, pattern: Pattern, len: usize, form: Form) {
    let keys = pattern.keys::<K>(&mut rig.rng, len);
    let direction = Direction::random(&mut rig.rng);
    sorts::radix_sort::<K, u32>(rig, direction, &keys, form);
}

fn every_pattern<K: TestKey>(rig: &mut Rig) {
    for (index, pattern) in Pattern::ALL.into_iter().chain([Pattern::Special; 2]).enumerate() {
        let others = rig.scale([ROUNDS, SWEEPS, ROUNDS], ["", SWEEPS, ROUNDS]);
        for tuning in [MINIATURE, others[index % 3]] {
            rig.tune(tuning);
            let len = rig.rng.usize(rig.scale(1000..5000, 1000..300_000));
            let form = Form::random(&mut rig.rng);
            check::<K>(rig, pattern, len, form);
        }
    }
}

fn values_of<V: Pod>(rig: &mut Rig) {
    for (tuning, len, pattern) in [
        (MINIATURE, 300, Pattern::Small),
        (MINIATURE, 5000, Pattern::Dominant),
        (MINIATURE, 5000, Pattern::LowEntropy),
        (MINIATURE, 200_000, Pattern::Random),
        (SWEEPS, 13_000, Pattern::Random),
        (ROUNDS, 5000, Pattern::Random),
        (ROUNDS, 700, Pattern::Equal),
    ] {
        rig.tune(tuning);
        let keys = pattern.keys::<u32>(&mut rig.rng, len);
        [Form::Pairs, Form::PairsCopy]
            .into_iter()
            .for_each(|form| sorts::radix_sort::<u32, V>(rig, Direction::default(), &keys, form));
    }
}

/// Copies of a few keys, and tight clusters around them, in buckets for each of the finish's two launches.
pub fn crowded_bins(rig: &mut Rig, forms: &[Form]) {
    for (&form, percent) in forms.iter().zip([84, 130].into_iter().cycle()) {
        rig.tune(&format!("{MINIATURE},most_finish_threads=128,even_percent={percent},split_percent={percent}"));
        for spread in [1u64, 2, 1000] {
            let centres = Pattern::Random.keys::<u64>(&mut rig.rng, 40);
            let keys: Vec<_> = (0..3000).map(|_| centres[rig.rng.usize(..40)] ^ rig.rng.u64(..spread)).collect();
            let floats: Vec<_> = keys.iter().map(|&key| f64::from_bits(key)).collect();
            let direction = Direction::random(&mut rig.rng);
            sorts::radix_sort::<u64, u32>(rig, direction, &keys, form);
            sorts::radix_sort::<f64, u16>(rig, direction, &floats, form);
            // Crowds of every size, from one key up.
            let mut crowd = || (rig.rng.u128(..130) * rig.rng.u128(..3)) << 100 | rig.rng.u128(..u128::from(spread));
            let wide: Vec<_> = (0..3000).map(|_| crowd()).collect();
            sorts::radix_sort::<u128, u32>(rig, direction, &wide, form);
        }
    }
}

fn bit_ranges<K: TestKey>(rig: &mut Rig, signed: bool, widen: fn(&K) -> u128) {
    let width = 8 * size_of::<K>() as u32;
    for Range { start, end } in [0..0, width..width, 0..1, 3..width - 1, 2..width, width - 1..width, 0..width] {
        let field = |key: &K| {
            (start..end)
                .rev()
                .map(|bit| (widen(key) >> bit & 1 == 1) != (signed && bit == width - 1))
                .collect::<Vec<_>>()
        };
        let keys = Pattern::Random.keys::<K>(&mut rig.rng, 1500);
        let descending = rig.rng.bool();
        let form = Form::random(&mut rig.rng);
        let compare = |a: &K, b: &K| if descending { field(b).cmp(&field(a)) } else { field(a).cmp(&field(b)) };
        let whole = 0..keys.len();
        let problem = Problem { keys: &keys, ranges: &[whole], compare: &compare, form };
        let order = Direction { descending, ..Direction::default() }.order();
        check_forms!(rig, problem, u32, |gpu| DeviceRadixSort::new(gpu).by(order).bits(start..end));
    }
}

tests!(
    fn every_key_type(rig: &mut Rig) {
        for_each_key!(every_pattern(rig));
    }

    fn capacity_and_tile_boundaries(rig: &mut Rig) {
        rig.tune(MINIATURE);
        for form in [Form::KeysCopy, Form::Pairs] {
            let capacity = 64 * finish_shape(item_bytes::<u32>(form)).most() as usize;
            around([1, 160, capacity, 3072, 4096, 8192])
                .into_iter()
                .for_each(|len| check::<u32>(rig, Pattern::Random, len, form));
        }
    }

    fn tile_boundaries_of_the_sweeps(rig: &mut Rig) {
        rig.tune(SWEEPS);
        for form in [Form::Keys, Form::PairsCopy] {
            let tile = 256 * sweep_shape(item_bytes::<u32>(form)).most() as usize;
            around([2, tile, 2 * tile]).into_iter().for_each(|len| check::<u32>(rig, Pattern::Small, len, form));
        }
    }

    /// More tiles than a look-back reads at once, and enough sweeps for the statuses' kinds to go round.
    fn many_tiles_in_many_sweeps(rig: &mut Rig) {
        rig.tune(&format!("{SWEEPS},multiprocessors={}", rig.scale(4, 132)));
        check::<u64>(rig, Pattern::Random, rig.scale(70_000, 3_000_000), Form::Pairs);
    }

    /// Each number of items that a thread of a round can have, in blocks of each size.
    fn tile_boundaries_of_the_rounds(rig: &mut Rig) {
        for (threads, form) in [(256, Form::Keys), (512, Form::Argsort32), (1024, Form::Pairs)] {
            let shape = round_shape(item_bytes::<i32>(form));
            for items in (1..=shape.most()).filter(|&items| shape.round_up(items) == items) {
                rig.tune(&format!(
                    "{ROUNDS},long_tiles_from=0,round_threads={threads},round_items={items},tiles_percent=1"
                ));
                let len = (threads * items) as usize + rig.rng.usize(..3) - 1;
                check::<i32>(rig, Pattern::Special, len, form);
            }
        }
    }

    /// Around the lengths at which a second round and the survey start.
    #[gpu]
    fn mid_sized_arrays(rig: &mut Rig) {
        for len in [1_000_003, 1_300_000, 1_600_000, 2_300_000, 3_200_000, 3_400_000, 6_700_000] {
            let form = Form::random(&mut rig.rng);
            check::<f32>(rig, Pattern::Special, len, form);
            check::<i64>(
                rig,
                if len % 200_000 == 0 { Pattern::Small } else { Pattern::LowEntropy },
                len / 2,
                Form::Pairs,
            );
        }
    }

    /// Its marks have wider slots.
    fn the_largest_finish(rig: &mut Rig) {
        rig.tune(&format!(
            "{ROUNDS}{}",
            ",multiprocessors=1,finish_threads=1024,finish_threads_for_8_bytes=1024,finish_threads_for_12_bytes=1024"
        ));
        let len = rig.scale(27_000, 2_200_000);
        check::<u32>(rig, Pattern::Random, len, Form::Pairs);
        check::<f64>(rig, Pattern::Random, len, Form::KeysCopy);
    }

    fn two_rounds(rig: &mut Rig) {
        rig.tune(rig.scale(MINIATURE, ROUNDS));
        let len = rig.scale(200_000, 3_000_000);
        for (pattern, form) in Pattern::ALL.into_iter().zip(Form::ALL.into_iter().cycle()).take(rig.scale(6, 10)) {
            check::<u64>(rig, pattern, len, form);
        }
        check::<u16>(rig, Pattern::Random, len, Form::Keys);
        check::<f32>(rig, Pattern::Special, len, Form::KeysCopy);
    }

    #[gpu]
    fn three_rounds(rig: &mut Rig) {
        rig.tune(MINIATURE);
        // Sorting pairs of numbers is a much faster reference than sorting indices.
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, 40_000_000);
        let mut expected: Vec<_> = keys.iter().zip(0..).map(|(&key, index)| u64::from(key) << 32 | index).collect();
        let mut keys = rig.gpu.upload(&keys).unwrap();
        let mut values = rig.gpu.upload(&(0..keys.len() as u32).collect::<Vec<_>>()).unwrap();
        sort_pairs(&rig.gpu, &mut keys, &mut values).unwrap();
        expected.sort_unstable();
        let actual = rig.gpu.download(&keys).unwrap().into_iter().zip(rig.gpu.download(&values).unwrap());
        assert!(actual.map(|(key, value)| u64::from(key) << 32 | u64::from(value)).eq(expected));
    }

    /// Too few digits leave every bucket too long for the finish, as an unlucky sample would.
    fn long_buckets_are_sorted_in_parts(rig: &mut Rig) {
        rig.tune(&format!("{MINIATURE},most_sweeps=1,even_percent=600,split_percent=600"));
        for (form, pattern) in Form::ALL.into_iter().zip([Pattern::Special, Pattern::Few, Pattern::Random].repeat(2)) {
            check::<i64>(rig, pattern, 12_000, form);
            check::<f32>(rig, pattern, 4 * 1152 + 1, form);
        }
    }

    /// The seed is given, so the keys at the sample's places can be the least, and leave all others to the last bucket.
    fn keys_built_against_the_sample(rig: &mut Rig) {
        let len = 20_000;
        rig.tune(&format!("{ROUNDS},sample_seed=7"));
        let mut keys: Vec<_> = (0..len).map(|_| rig.rng.u32(256..)).collect();
        (0..256).for_each(|sample| keys[sample_place(len, 256, sample, 7) as usize] = sample);
        sorts::radix_sort::<u32, u64>(rig, Direction::default(), &keys, Form::Pairs);
        if !rig.is_gpu {
            assert!(rig.gpu.take_work()["finish_pairs"].most_barriers > 40, "no bucket was sorted in parts");
        }
    }

    /// Their splitters differ only in their positions. Zero is the least code, and has none before it.
    fn frequent_keys_spread_over_buckets(rig: &mut Rig) {
        for tuning in [ROUNDS.into(), format!("{MINIATURE},most_sweeps=1,most_fan=4")] {
            rig.tune(&tuning);
            for frequent in [[0, 0], [0, 1], [u32::MAX, u32::MAX - 1], [7 << 20, u32::MAX]] {
                let key = |rng: &mut fastrand::Rng| if rng.u8(..) < 9 { rng.u32(..) } else { frequent[rng.usize(..2)] };
                let keys: Vec<_> = (0..9000).map(|_| key(&mut rig.rng)).collect();
                sorts::radix_sort::<u32, u32>(rig, Direction::default(), &keys, Form::Pairs);
            }
        }
    }

    /// Each count of a crowd parts only its greatest keys from the others.
    fn crowds_within_crowds(rig: &mut Rig) {
        let keys: Vec<_> = (0..4000).map(|_| (1u128 << rig.rng.u32(..128)) + rig.rng.u128(..3)).collect();
        let narrower: Vec<_> = keys.iter().map(|&key| (key | key >> 64) as i64).collect();
        for tuning in ["", ",least_bucket_items=4000"] {
            rig.tune(&format!("{ROUNDS}{tuning}"));
            for form in [Form::Keys, Form::PairsCopy] {
                let direction = Direction::random(&mut rig.rng);
                sorts::radix_sort::<u128, u32>(rig, direction, &keys, form);
                sorts::radix_sort::<i64, u32>(rig, direction, &narrower, form);
            }
        }
    }

    /// Their marks in the finish agree, though the keys differ.
    fn near_keys_among_far_ones(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let centres = Pattern::Random.keys::<u64>(&mut rig.rng, 1500);
        let keys: Vec<_> = (0..4000).map(|_| centres[rig.rng.usize(..1500)] ^ rig.rng.u64(..4)).collect();
        sorts::radix_sort::<u64, u32>(rig, Direction::default(), &keys, Form::Pairs);
    }

    fn crowded_bins_in_small_and_large_blocks(rig: &mut Rig) {
        crowded_bins(rig, &Form::ALL);
    }

    /// Their codes crowd towards the ends of the buckets around zero and in the tails.
    fn bell_shaped_floats(rig: &mut Rig) {
        rig.tune(rig.scale(MINIATURE, ROUNDS));
        for form in Form::ALL {
            let len = rig.scale(6000, 60_000);
            let keys = bell_shaped(&mut rig.rng, len);
            let direction = Direction::random(&mut rig.rng);
            sorts::radix_sort::<f64, u32>(rig, direction, &keys, form);
            sorts::radix_sort::<f32, u32>(
                rig,
                direction,
                &keys.iter().map(|&key| key as f32).collect::<Vec<_>>(),
                form,
            );
        }
    }

    fn values_of_any_size(rig: &mut Rig) {
        values_of::<u8>(rig);
        values_of::<u64>(rig);
        values_of::<[u32; 3]>(rig);
    }

    fn only_some_bits(rig: &mut Rig) {
        for tuning in ["", MINIATURE, ROUNDS] {
            rig.tune(tuning);
            bit_ranges::<u8>(rig, false, |key| *key as u128);
            bit_ranges::<i16>(rig, true, |key| *key as u128);
            bit_ranges::<i32>(rig, true, |key| *key as u128);
            bit_ranges::<u64>(rig, false, |key| *key as u128);
            bit_ranges::<u128>(rig, false, |key| *key);
        }
    }

    fn bad_bit_ranges_are_refused(rig: &mut Rig) {
        let mut integers = rig.gpu.upload(&[2u16, 1]).unwrap();
        let mut floats = rig.gpu.upload(&[2f32, 1.0]).unwrap();
        let sorter = |start, end| DeviceRadixSort::new(&rig.gpu).bits(start..end);
        assert_eq!(sorter(0, 17).sort_keys(&mut integers), Err(Error::BitRange { start: 0, end: 17, key_type: "u16" }));
        assert_eq!(sorter(5, 4).sort_keys(&mut integers), Err(Error::BitRange { start: 5, end: 4, key_type: "u16" }));
        assert_eq!(sorter(0, 32).sort_keys(&mut floats), Err(Error::BitRange { start: 0, end: 32, key_type: "f32" }));
        assert_eq!(rig.gpu.download(&integers).unwrap(), [2, 1]);
    }

    fn the_front_door(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut keys = gpu.upload(&[2i8, -1, 2, 0]).unwrap();
        let mut values = gpu.upload(b"dcba").unwrap();
        let mut indices = gpu.zeros::<u32>(4).unwrap();
        argsort(gpu, &keys, &mut indices).unwrap();
        sort_pairs(gpu, &mut keys, &mut values).unwrap();
        assert_eq!(
            (gpu.download(&indices).unwrap(), gpu.download(&values).unwrap()),
            (vec![1, 3, 0, 2], b"cadb".to_vec())
        );
        sort(gpu, &mut values).unwrap();
        assert_eq!(gpu.download(&values).unwrap(), b"abcd");
    }
);
