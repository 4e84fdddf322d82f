//! `DeviceMergeSort` and `DeviceMerge`.

use bytemuck::Pod;
use warpsort_kernels::merge_sort::{MergeTiles, tuning};

use crate::prelude::*;

fn tune(rig: &mut Rig, tuning: &str) {
    rig.tune(&format!("{tuning},{MERGING}"));
}

/// The longest tile of a large sort with these threads and merge levels.
fn tile_len<K>(form: Form, threads: u32, levels: u32) -> usize {
    let len = (threads - MergeTiles::spare_threads(levels)) * tuning::shape(item_bytes::<K>(form)).most();
    (if len >= 1024 { len / 32 * 32 } else { len }) as usize
}

fn every_pattern_and_order<K: TestKey>(rig: &mut Rig) {
    for (index, pattern) in Pattern::ALL.into_iter().chain([Pattern::Special; 6]).enumerate() {
        tune(rig, if index % 2 == 0 { MINIATURE } else { "" });
        let len = rig.rng.usize(rig.scale(2000..6000, 2000..300_000));
        let form = Form::random(&mut rig.rng);
        sorts::merge_sort::<K>(rig, Direction::all().nth(index % 6).unwrap(), pattern, len, form);
    }
}

fn every_boundary<K: TestKey>(rig: &mut Rig) {
    for form in [Form::KeysCopy, Form::Pairs] {
        let check = |rig: &mut Rig, tuning: &str, lengths: Vec<usize>| {
            tune(rig, tuning);
            around(lengths)
                .into_iter()
                .for_each(|len| sorts::merge_sort::<K>(rig, Direction::default(), Pattern::Special, len, form));
        };
        check(rig, "", vec![1, 5, 32, 320, 2048, 4096, rig.scale(6144, 1 << 17)]);
        check(rig, "rank_sort_bytes=0", vec![2048, 4096, 6144]);
        let small = tile_len::<K>(form, 64, 3);
        let large = tile_len::<K>(form, 256, 4);
        check(rig, MINIATURE, rig.scale(vec![small, 8 * small], vec![small, 2 * small, 8 * small, 64 * small]));
        check(
            rig,
            "rank_sort_bytes=0,small_sort_bytes=0,merge_threads=256,merge_levels=4",
            rig.scale(vec![large], vec![large, 16 * large, 256 * large]),
        );
    }
}

fn values_of<V: Pod>(rig: &mut Rig) {
    for (tuning, len) in [("", 700), ("", 5000), (MINIATURE, 2500), (MINIATURE, 9500)] {
        tune(rig, tuning);
        let keys = Pattern::Small.keys::<u32>(&mut rig.rng, len);
        for form in [Form::Pairs, Form::PairsCopy] {
            sorts::merge_sort_by::<u32, V>(rig, Ascending, &u32::cmp, &keys, form);
        }
        sorts::merge_by::<u32, V>(rig, Ascending, &u32::cmp, keys, len / 3);
    }
}

fn merges<K: TestKey>(rig: &mut Rig) {
    for tuning in ["", MINIATURE] {
        tune(rig, tuning);
        let direction = Direction::random(&mut rig.rng);
        let len = rig.rng.usize(rig.scale(3000..6000, 3000..500_000));
        let keys = Pattern::Special.keys::<K>(&mut rig.rng, len);
        let middle = rig.rng.usize(..len);
        sorts::merge_by::<K, u32>(rig, direction.order(), &|a, b| a.compare(b, direction), keys, middle);
    }
}

tests!(
    fn every_key_type(rig: &mut Rig) {
        for_each_key!(every_pattern_and_order(rig));
    }

    fn tile_boundaries(rig: &mut Rig) {
        every_boundary::<u32>(rig);
        every_boundary::<f64>(rig);
        every_boundary::<i128>(rig);
    }

    fn every_fan_in_and_form(rig: &mut Rig) {
        for levels in 1..=5 {
            tune(
                rig,
                &format!(
                    "rank_sort_bytes=0,small_sort_bytes=0,merge_threads={},merge_levels={levels}",
                    (8 << levels).max(32)
                ),
            );
            for form in Form::ALL {
                let len = rig.rng.usize(rig.scale(20_000..40_000, 20_000..2_000_000));
                let pattern = Pattern::random(&mut rig.rng);
                sorts::merge_sort::<u64>(rig, Direction::default(), pattern, len, form);
            }
        }
    }

    fn values_of_any_size(rig: &mut Rig) {
        values_of::<()>(rig);
        values_of::<u8>(rig);
        values_of::<[u8; 3]>(rig);
        values_of::<[u16; 2]>(rig);
        values_of::<u64>(rig);
        values_of::<[u32; 3]>(rig);
        values_of::<[u8; 33]>(rig);
    }

    fn merge_every_key_type(rig: &mut Rig) {
        for_each_key!(merges(rig));
    }

    fn merge_lopsided_and_disjoint_arrays(rig: &mut Rig) {
        for tuning in ["", MINIATURE] {
            tune(rig, tuning);
            for (len, middle) in
                [(0, 0), (1, 0), (1, 1), (5000, 0), (5000, 1), (5000, 4999), (5000, 5000), (5000, 2500)]
            {
                for pattern in [Pattern::Random, Pattern::Equal, Pattern::Sorted, Pattern::Reversed] {
                    let keys = pattern.keys(&mut rig.rng, len);
                    sorts::merge_by::<u32, u32>(rig, Ascending, &u32::cmp, keys, middle);
                }
            }
        }
    }

    fn stable_names_sort(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let sorter = DeviceMergeSort::new(&rig.gpu);
        let mut keys = gpu.upload(&[2, 1, 2, 0]).unwrap();
        let mut values = gpu.upload(b"abcd").unwrap();
        let mut copy = gpu.zeros(4).unwrap();
        sorter.stable_sort_keys_copy(&keys, &mut copy).unwrap();
        sorter.stable_sort_pairs(&mut keys, &mut values).unwrap();
        assert_eq!(
            (gpu.download(&copy).unwrap(), gpu.download(&values).unwrap()),
            (vec![0, 1, 2, 2], b"dbac".to_vec())
        );
        sorter.stable_sort_keys(&mut values).unwrap();
        assert_eq!(gpu.download(&values).unwrap(), b"abcd");
    }
);
