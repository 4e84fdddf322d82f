//! Which of the radix sort's methods does the work. Every one gives the same result, so only the emulator's counts of
//! each kernel's stores and barriers show a slide to a slower one.

use crate::prelude::*;

/// The kernels that move items.
const MOVERS: [&str; 5] = ["sweep", "round", "finish", "sort_tiles", "repeat_keys"];

/// Sorts the keys in this form, and checks how often each kernel wrote the array. Those not listed must not have.
#[track_caller]
fn assert_passes<K: TestKey>(tuning: &str, keys: &[K], form: Form, expected: &[(&str, u64)]) {
    let rig = &mut Rig::on_emulator(tuning);
    rig.tune(tuning);
    sorts::radix_sort::<K, u32>(rig, Direction::default(), keys, form);
    let (suffix, value_bytes) = if matches!(form, Form::Keys | Form::KeysCopy) { ("", 0) } else { ("_pairs", 4) };
    let array_bytes = (keys.len() * (size_of::<K>() + value_bytes)) as u64;
    let stored = rig.take_bytes_stored();
    let by_one = |kernel: &str| stored.get(&*format!("{kernel}{suffix}")).copied().unwrap_or(0);
    let bytes_of = |kernel: &str| by_one(kernel) + if kernel == "finish" { by_one("finish_short") } else { 0 };
    // The others also store counts and statuses, which are far less than the array.
    let passes = |kernel| {
        if kernel == "sort_tiles" { bytes_of(kernel).div_ceil(array_bytes) } else { bytes_of(kernel) / array_bytes }
    };
    let actual: Vec<_> =
        MOVERS.into_iter().map(|kernel| (kernel, passes(kernel))).filter(|(_, passes)| *passes > 0).collect();
    assert_eq!(actual, expected, "{stored:?}");
}

/// Random keys in which only the bits of `mask` vary.
fn varying_in(mask: u64, len: usize) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(mask);
    (0..len).map(|_| rng.u64(..) & mask | 0x5555_5555_5555_5555 & !mask).collect()
}

const ONE_ROUND: [(&str, u64); 2] = [("round", 1), ("finish", 1)];

#[test]
fn the_usual_tuning_picks_by_length_and_type() {
    let narrow = |mask, len| varying_in(mask, len).into_iter().map(|key| key as u16).collect::<Vec<_>>();
    let bytes: Vec<_> = narrow(0xFF, 30_000).into_iter().map(|key| key as u8).collect();
    assert_passes("", &varying_in(0xFF, 1000), Form::Keys, &[("sort_tiles", 1)]);
    assert_passes("", &bytes, Form::PairsCopy, &[("sweep", 1)]);
    assert_passes("", &varying_in(u64::MAX, 200_000), Form::PairsCopy, &ONE_ROUND);
    assert_passes("counting_halves_from=1000", &narrow(0xFFFF, 30_000), Form::Keys, &[("repeat_keys", 1)]);
}

#[test]
fn sweeps_skip_the_bytes_that_never_vary() {
    for (mask, copied) in [(0xFF00_0000_0000, 1), (0xFF_0000_00FF, 2)] {
        let keys = varying_in(mask, 10_000);
        assert_passes(MINIATURE, &keys, Form::KeysCopy, &[("sweep", copied)]);
        assert_passes(MINIATURE, &keys, Form::Pairs, &[("sweep", 2)]);
    }
    assert_passes(MINIATURE, &varying_in(0, 10_000), Form::Pairs, &[]);
    assert_passes(MINIATURE, &varying_in(0x3_FFFF, 10_000), Form::Pairs, &ONE_ROUND);
}

#[test]
fn rounds_are_idle_after_the_sweeps_with_a_gate_and_without() {
    for below in [0, u32::MAX] {
        let tuning = &format!("{MINIATURE},most_fan=8,gated_rounds_below={below}");
        assert_passes(tuning, &varying_in(0xFFFF, 10_000), Form::PairsCopy, &[("sweep", 2)]);
        assert_passes(tuning, &varying_in(0x3_FFFF, 10_000), Form::PairsCopy, &[("round", 2), ("finish", 1)]);
    }
}

#[test]
fn one_key_that_the_sample_misses_still_counts() {
    let mut keys = varying_in(0xFF, 40_000);
    keys[12_345] ^= 1 << 40;
    assert_passes(MINIATURE, &keys, Form::KeysCopy, &[("sweep", 2)]);
    keys[23_456] ^= 1 << 50;
    assert_passes(MINIATURE, &keys, Form::KeysCopy, &ONE_ROUND);
}

/// The round has one digit, so the array is the bucket. Blocks hold 384 items in the first launch, and 768 in the second.
#[test]
fn a_bucket_that_just_fills_a_block_is_sorted_by_it() {
    let rig = &mut Rig::on_emulator("a_bucket_that_just_fills_a_block_is_sorted_by_it");
    rig.tune(&format!("{ROUNDS},{OVERFULL},roomy_waves=0,cautious_below=0,least_bucket_items=1000"));
    for len in around([384, 768]) {
        sorts::radix_sort::<u64, u32>(rig, Direction::default(), &varying_in(u64::MAX, len), Form::PairsCopy);
        let stored = rig.take_bytes_stored();
        let kernel = if len <= 384 { "finish_short_pairs" } else { "finish_pairs" };
        assert_eq!(stored[kernel], 12 * len as u64, "{len} items: {stored:?}");
    }
}

/// The most barriers that a block of the finish passes. They grow with its passes over the bucket.
fn barriers_in_the_finish(keys: &[u64]) -> u64 {
    let rig = &mut Rig::on_emulator("barriers");
    rig.tune("radix_from_items=0,multiprocessors=6");
    sorts::radix_sort::<u64, u32>(rig, Direction::default(), keys, Form::PairsCopy);
    rig.gpu.take_work()["finish_pairs"].most_barriers.into()
}

#[test]
fn no_kind_of_key_takes_the_finish_many_passes() {
    const LEN: usize = 30_000;
    let mut rng = fastrand::Rng::with_seed(1);
    let distinct = barriers_in_the_finish(&varying_in(u64::MAX, LEN));
    for (copies, spread) in [(40, 1), (300, 1), (300, 50), (10_000, 1), (LEN, 1)] {
        let centres = varying_in(u64::MAX >> 1, LEN / copies);
        let keys: Vec<_> = (0..LEN).map(|_| centres[rng.usize(..centres.len())] + rng.u64(..spread)).collect();
        let barriers = barriers_in_the_finish(&keys);
        assert!(barriers <= 4 * distinct, "{barriers} barriers for {copies} copies, against {distinct}");
    }
}

#[test]
fn only_skewed_keys_get_splitters() {
    let barriers = |keys: &[u64]| {
        let rig = &mut Rig::on_emulator("splitters");
        rig.tune("radix_from_items=0,ranked_oversampling=0");
        sorts::radix_sort::<u64, u32>(rig, Direction::default(), keys, Form::Keys);
        rig.gpu.take_work()["choose_digit"].most_barriers
    };
    let uniform = varying_in(u64::MAX, 40_000);
    let skewed: Vec<_> = uniform.iter().map(|key| key >> (key % 64)).collect();
    assert!(2 * barriers(&uniform) < barriers(&skewed), "the uniform sample was sorted too");
}
