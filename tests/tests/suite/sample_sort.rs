//! The rounds of a user's comparator, and what ends them.

use std::cmp::Ordering;

use warpsort_tests::call_form;
use warpsort_tests::forms::{Expected, Payload};
use warpsort_tests::orders::{ByHighBits, ByMiddle};
use warpsort_tests::random::skew::Skew;

use crate::prelude::*;

fn compare(a: &[u8; 3], b: &[u8; 3]) -> Ordering {
    a[1].cmp(&b[1])
}

/// Keys whose ties can be told apart.
fn keys(rig: &mut Rig, skew: Skew, len: usize) -> Vec<[u8; 3]> {
    skew.keys::<u8>(&mut rig.rng, len).into_iter().map(|key| [rig.rng.u8(..), key, rig.rng.u8(..)]).collect()
}

/// Sorts the first `count` keys.
fn check(rig: &mut Rig, keys: &[[u8; 3]], count: usize, Payload(form, value): Payload) {
    let covered = 0..count;
    let expected = Expected::new(keys, Problem { keys, ranges: &[covered], compare: &compare, form }.sources());
    let count = rig.count(count, keys.len());
    expected.check(rig, form, value.layout(), &|gpu, scratch, arrays| {
        let sorter = with_scratch!(DeviceMergeSort::new(gpu).by(ByMiddle), scratch);
        call_form!(warpsort_tests::with_count!(sorter, count, &count), arrays, [value])
    });
}

#[test]
fn every_payload_meets_every_ending() {
    let rig = &mut Rig::on_emulator("every_payload_meets_every_ending");
    // A block holds 32 threads' items. Parts merge in one pass and a copy, or in three and a copy.
    for (rounds, percent, len) in [(1, 30, 600), (2, 30, 1700), (1, 200, 2500), (2, 200, 5000), (1, 900, 9500)] {
        for payload in Payload::all() {
            let is_tagged = !matches!(payload.0, Form::Keys | Form::KeysCopy);
            let (len, most_bucket) = (if is_tagged { len } else { 2 * len }, if rounds == 1 { 2000 } else { len / 33 });
            rig.tune(&format!(
                "sample_sort_from=0,most_fan=3,round_threads=256,sample_threads=128,bucket_threads=32,most_finish_threads=64,\
                 room_percent=0,bucket_room_percent=0,multiprocessors=1,bucket_percent={percent},most_bucket_percent={most_bucket}"
            ));
            let keys = keys(rig, Skew::Plain(Pattern::Random), len);
            let count = len - 7 * rig.rng.usize(..2);
            check(rig, &keys, count, payload);

            let work = rig.gpu.take_work();
            let round = if is_tagged { "round_pairs" } else { "round" };
            assert_eq!(work[round].busy_launches, rounds, "{payload:?}, {len} items");
            assert_eq!(work.get("merge_parts").is_some_and(|work| work.stored_bytes > 0), percent > 100, "{payload:?}");
        }
    }
}

/// The round has one digit, so the array is the bucket.
#[test]
fn a_bucket_that_just_fills_a_block_is_sorted_by_it() {
    let rig = &mut Rig::on_emulator("a_bucket_that_just_fills_a_block_is_sorted_by_it");
    rig.tune(&format!("{OVERFULL},sample_sort_from=0,bucket_threads=32,least_bucket_items=5000"));
    let capacity = 32 * warpsort_kernels::merge_sort::tuning::shape(3).most() as usize;
    for len in around([capacity, 2 * capacity]) {
        let keys = keys(rig, Skew::Plain(Pattern::Random), len);
        sorts::merge_sort_by::<_, u32>(rig, ByMiddle, &compare, &keys, Form::Keys);
        let was_merged = rig.take_bytes_stored().get("merge_parts").is_some_and(|&bytes| bytes > 0);
        assert_eq!(was_merged, len > capacity, "{len} items");
    }
}

tests!(
    fn frequent_and_ordered_keys_spread_over_the_buckets(rig: &mut Rig) {
        let plain = [Pattern::Equal, Pattern::Sorted, Pattern::Reversed, Pattern::Random].map(Skew::Plain);
        for skew in plain.into_iter().chain([Skew::Ties(3), Skew::Normal]) {
            for len in rig.scale(vec![14_000], vec![60_000, 1_100_000, 9_000_000]) {
                rig.tune(rig.scale("sample_sort_from=0,bucket_threads=32,sample_threads=128,most_fan=8", ""));
                let keys = keys(rig, skew, len);
                let payload = Payload::random(&mut rig.rng, len);
                check(rig, &keys, len, payload);
                if !rig.is_gpu {
                    assert_eq!(rig.gpu.take_work()["merge_parts"].stored_bytes, 0, "{skew:?}");
                }
            }
        }
    }

    /// The block that samples a bucket first lists its runs, in the room of the sample. Here they are nearly the most that
    /// it lists, and the keys are the smallest.
    fn a_bucket_of_bytes_has_many_runs(rig: &mut Rig) {
        rig.tune(rig.scale("sample_threads=32,round_items=4,most_fan=16", ""));
        let keys = sorts::random_values::<u8>(rig, rig.scale(12 * 32 * 1024, 100_000_000));
        sorts::merge_sort_by::<_, u32>(rig, ByHighBits, &|a, b| (a >> 4).cmp(&(b >> 4)), &keys, Form::Keys);
    }

    fn long_segments_take_rounds(rig: &mut Rig) {
        for (tuning, unit) in [(format!("{MINIATURE},{BUCKETS}"), 3000), (BUCKETS.into(), rig.scale(0, 700_000))] {
            rig.tune(&tuning);
            let ranges = chained(3, [2 * unit, 0, 17, unit + 1, 3 * unit]);
            let keys = keys(rig, Skew::Normal, 6 * unit + 30);
            for form in [Form::Keys, Form::Pairs, Form::Argsort64] {
                let problem = Problem { keys: &keys, ranges: &ranges, compare: &compare, form };
                sorts::segmented_by::<_, u64, u32>(rig, ByMiddle, &problem);
            }
        }
    }
);
