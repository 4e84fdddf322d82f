//! Which of the radix sort's methods does the work. Every one gives the same result, so only the emulator's counts of
//! each kernel's stores and barriers show a slide to a slower one.

use crate::prelude::*;

/// The kernels that move items.
const MOVERS: [&str; 7] =
    ["sort_resident", "sweep", "scatter", "finish_buckets", "finish_long_buckets", "sort_tiles", "repeat_keys"];

/// Sorts the keys in this form, and checks how often each kernel wrote the array. Those not listed must not have.
#[track_caller]
fn assert_passes<K: TestKey>(tuning: &str, keys: &[K], form: Form, expected: &[(&str, u64)]) {
    let rig = &mut Rig::on_emulator(tuning);
    rig.tune(tuning);
    sorts::radix_sort::<K, u32>(rig, Direction::default(), keys, form);
    let (suffix, value_bytes) = if matches!(form, Form::Keys | Form::KeysCopy) { ("", 0) } else { ("_pairs", 4) };
    let array_bytes = (keys.len() * (size_of::<K>() + value_bytes)) as u64;
    let stored = rig.take_bytes_stored();
    let bytes_of = |kernel: &str| stored.get(&*format!("{kernel}{suffix}")).copied().unwrap_or(0);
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

#[test]
fn one_launch_makes_a_pass_for_each_byte_of_bits_that_vary() {
    for (mask, passes) in [(0, 1), (0x3_FFFF, 3), (0xFF0, 1), (0xF000_0000_0000_0001, 2)] {
        assert_passes(RESIDENT, &varying_in(mask, 12_000), Form::Pairs, &[("sort_resident", passes)]);
    }
}

#[test]
fn the_usual_tuning_picks_by_length_and_type() {
    let narrow = |len| varying_in(0xFFFF, len).into_iter().map(|key| key as u16).collect::<Vec<_>>();
    assert_passes("", &varying_in(0xFF, 1000), Form::Keys, &[("sort_tiles", 1)]);
    assert_passes("", &narrow(30_000), Form::Pairs, &[("sort_resident", 2)]);
    assert_passes("", &varying_in(0xFF00, 200_000), Form::PairsCopy, &[("sweep", 1)]);
    assert_passes("", &varying_in(u64::MAX, 200_000), Form::PairsCopy, &[("scatter", 1), ("finish_buckets", 1)]);
    assert_passes("tally_from_items=1000", &narrow(30_000), Form::Keys, &[("repeat_keys", 1)]);
}

#[test]
fn sweeps_skip_the_bytes_that_never_vary() {
    for (mask, copied, in_place) in [(0xFF00_0000_0000, 1, 2), (0xFF_0000_00FF, 2, 2), (0x3_FFFF, 3, 4)] {
        let keys = varying_in(mask, 10_000);
        assert_passes(MINIATURE, &keys, Form::KeysCopy, &[("sweep", copied)]);
        assert_passes(MINIATURE, &keys, Form::Pairs, &[("sweep", in_place)]);
    }
    assert_passes(MINIATURE, &varying_in(0, 10_000), Form::Pairs, &[]);
}

#[test]
fn one_key_that_the_sample_misses_still_counts() {
    let mut keys = varying_in(0xFFFF, 40_000);
    keys[12_345] ^= 1 << 40;
    assert_passes(ROUNDS, &keys, Form::KeysCopy, &[("sweep", 3)]);
    keys[23_456] ^= 1 << 50;
    assert_passes(ROUNDS, &keys, Form::KeysCopy, &[("scatter", 1), ("finish_buckets", 1)]);
}

/// Merging a bucket takes two barriers for each doubling of its runs, beyond those of the counting.
#[test]
fn the_finish_merges_only_crowded_buckets() {
    let barriers = |keys: &[u64]| {
        let rig = &mut Rig::on_emulator("barriers");
        rig.tune(ROUNDS);
        sorts::radix_sort::<u64, u32>(rig, Direction::default(), keys, Form::PairsCopy);
        rig.gpu.take_work()["finish_buckets_pairs"].most_barriers
    };
    let distinct = barriers(&varying_in(u64::MAX, 20_000));
    let repeated = barriers(&varying_in(u64::MAX, 200).repeat(100));
    assert!(2 * distinct < repeated, "{distinct} barriers for distinct keys, and {repeated} for repeated ones");
}

#[test]
fn repeated_and_clustered_keys_stay_in_the_finish() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (copies, spread) in [(40, 1), (300, 1), (300, 50)] {
        let centres = varying_in(u64::MAX >> 1, 40_000 / copies);
        let keys: Vec<_> = (0..40_000).map(|_| centres[rng.usize(..centres.len())] + rng.u64(..spread)).collect();
        assert_passes(ROUNDS, &keys, Form::PairsCopy, &[("scatter", 1), ("finish_buckets", 1)]);
    }
}

#[test]
fn buckets_that_are_somewhat_too_long_get_a_larger_block() {
    let tuning = format!("{ROUNDS},finish_threads=256,bucket_percent=150");
    assert_passes(&tuning, &varying_in(u64::MAX, 40_000), Form::Pairs, &[("scatter", 1), ("finish_long_buckets", 1)]);
}

#[test]
fn keys_that_pack_several_fields_get_more_sweeps() {
    let tuning = format!("{ROUNDS},most_packed_sweeps=6");
    assert_passes(&tuning, &varying_in(0x3F_FFFF_003F_FFFF, 40_000), Form::KeysCopy, &[("sweep", 6)]);
    assert_passes(&tuning, &varying_in(0xFFFF_F0FF_FF00, 40_000), Form::KeysCopy, &[("sweep", 5)]);
    assert_passes(
        &tuning,
        &varying_in(0xFFFF_F1FF_FF00, 40_000),
        Form::KeysCopy,
        &[("scatter", 1), ("finish_buckets", 1)],
    );
}

#[test]
fn one_launch_leaves_wide_keys_to_the_rounds() {
    let tuning = format!("{RESIDENT},leave_from_items=0");
    assert_passes(&tuning, &varying_in(u64::MAX >> 16, 12_000), Form::Pairs, &[("sort_resident", 6)]);
    assert_passes(&tuning, &varying_in(u64::MAX >> 15, 12_000), Form::Pairs, &[("scatter", 1), ("finish_buckets", 1)]);
}
