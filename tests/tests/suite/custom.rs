//! Users' comparators, through every call that takes an order.

use warpsort_tests::orders::{ByEnds, ByHighBits, ByMiddle, ByRank, Page};
use warpsort_tests::sorts::{Compare, Item};

use crate::prelude::*;

/// Checks the sorts, the merge, the searches and the runs on these keys.
pub fn every_call<K: Item>(rig: &mut Rig, order: impl Order<K> + Copy, compare: Compare<K>, keys: &[K]) {
    let lengths = [0, 1, 2, 3, 16, 17, 40, 600, 1100]
        .into_iter()
        .scan(keys.len(), |left, len| left.checked_sub(len).map(|rest| std::mem::replace(left, rest) - rest));
    let mut ranges = chained(0, lengths);
    ranges.push(ranges.last().map_or(0, |range| range.end)..keys.len());
    for form in [Form::Keys, Form::PairsCopy, Form::Argsort32] {
        sorts::merge_sort_by::<K, u32>(rig, order, compare, keys, form);
        sorts::segmented_by::<K, u32, u32>(rig, order, &Problem { keys, ranges: &ranges, compare, form });
    }
    sorts::merge_by::<K, u32>(rig, order, compare, keys.to_vec(), keys.len() / 3);
    searches::bounds_by::<K, u32>(rig, order, compare, keys.to_vec(), keys[..keys.len().div_ceil(4)].to_vec());

    let mut sorted = keys.to_vec();
    sorted.sort_by(compare);
    joins::join_by(rig, order, compare, [&sorted, keys], [keys.len(), keys.len().min(20)], 0);
    runs::Runs { order, compare, keys, len: keys.len(), room: keys.len() }.check_unique(rig);
    runs::Runs { order, compare, keys: &sorted, len: keys.len(), room: keys.len() }.check_ranges(rig);
}

/// Sorts `len` distinct indices through a table, which gives every other key the rank that [`ByRank`] refuses.
pub fn by_rank(rig: &mut Rig, len: usize) {
    let ranks: Vec<u16> = (0..2 * len).map(|key| if key % 2 == 1 { rig.rng.u16(1..500) } else { 0 }).collect();
    let gpu = rig.gpu.clone();
    let mut keys = (0..len as u32).map(|index| 2 * index + 1).collect::<Vec<_>>();
    rig.rng.shuffle(&mut keys);
    let table = gpu.upload(&ranks).unwrap();
    every_call(rig, ByRank(gpu.table(&table).unwrap()), &|a, b| ranks[*a as usize].cmp(&ranks[*b as usize]), &keys);
}

pub fn pages(rig: &mut Rig, len: usize) {
    let keys: Vec<_> = (0..len).map(|_| Page(std::array::from_fn(|_| rig.rng.u32(..8)))).collect();
    every_call(rig, ByEnds, &|a, b| a.0[255].cmp(&b.0[255]).then(a.0[0].cmp(&b.0[0])), &keys);
}

tests!(
    fn state_with_a_device_table(rig: &mut Rig) {
        for tuning in ["", MINIATURE] {
            rig.tune(tuning);
            by_rank(rig, rig.scale(9000, 400_000));
        }
    }

    fn keys_of_an_odd_size(rig: &mut Rig) {
        for tuning in ["", MINIATURE] {
            rig.tune(tuning);
            let keys = sorts::random_values::<[u8; 3]>(rig, rig.scale(6000, 400_000));
            every_call(rig, ByMiddle, &|a, b| a[1].cmp(&b[1]), &keys);
        }
    }

    /// These leave the least room for whatever else borrows the shared memory of their tiles.
    fn the_smallest_keys(rig: &mut Rig) {
        for tuning in ["", MINIATURE, &format!("{MINIATURE},{BUCKETS}"), &format!("{MINIATURE},{OVERFULL},{BUCKETS}")] {
            rig.tune(tuning);
            let keys = sorts::random_values::<u8>(rig, rig.scale(6000, 400_000));
            every_call(rig, ByHighBits, &|a, b| (a >> 4).cmp(&(b >> 4)), &keys);
        }
    }

    fn the_largest_keys_on_every_card(rig: &mut Rig) {
        for shared_kib in [64, 99, 227] {
            rig.tune(&format!("shared_bytes={},small_sort_bytes={}", shared_kib << 10, shared_kib % 2 * (1 << 20)));
            pages(rig, rig.scale(400, 5000));
        }
    }
);

#[test]
#[should_panic(expected = "inside a kernel")]
fn a_table_refuses_host_code() {
    let gpu = Gpu::emulated();
    let ranks = gpu.upload(&[1u16]).unwrap();
    gpu.table(&ranks).unwrap().get(0);
}

#[test]
fn the_emulator_reports_a_comparator_that_panics() {
    let gpu = Gpu::emulated();
    let ranks = gpu.upload(&[1u16]).unwrap();
    let mut keys = gpu.upload(&[0, 7]).unwrap();
    let error = DeviceMergeSort::new(&gpu).by(ByRank(gpu.table(&ranks).unwrap())).sort_keys(&mut keys).unwrap_err();
    assert!(error.to_string().starts_with("the emulator stopped `ranks__sort_tiles`"), "{error}");
}
