//! Seeded random cases over type, order, length, pattern, offsets and alignment, from several threads at once.
//! `WARPSORT_CASES` sets their number, and `WARPSORT_SEED` picks others.

use crate::host::{self, Budget};
use crate::prelude::*;

const THREADS: usize = 8;

fn one_case<K: TestKey>(rig: &mut Rig) {
    let rng = &mut rig.rng;
    let direction = Direction::random(rng);
    let pattern = Pattern::random(rng);
    let form = Form::random(rng);
    let call = rng.u8(..16);
    let mut length = |most_log: u32| {
        let log = rng.u32(..=most_log);
        rng.usize(..=1 << log)
    };
    let len = length(14);
    let count = length(12);
    let start = length(2);
    let lengths: Vec<_> = (0..length(5)).map(|_| length(12)).collect();
    let tuning = rng.choice([MINIATURE, MINIATURE, RESIDENT, LEAVING, SWEEPS, "", ""]).unwrap();
    let mode = if rng.bool() { Mode::Pool } else { Mode::OwnScratch };
    rig.tune(tuning);
    rig.mode = mode;
    let keys = pattern.keys::<K>(&mut rig.rng, len);
    match call {
        0 => sorts::merge_sort_by::<K, u32>(rig, direction.order(), &|a, b| a.compare(b, direction), &keys, form),
        1 => sorts::radix_sort::<K, u32>(rig, direction, &keys, form),
        2 => sorts::segmented::<K>(rig, direction, pattern, &chained(start, lengths), form),
        3 => sorts::merge_by::<K, u32>(rig, direction.order(), &|a, b| a.compare(b, direction), keys, count.min(len)),
        4 => searches::bounds::<K>(rig, direction, pattern, len, count),
        5 => searches::in_rows::<K>(rig, direction, lengths.len() + 1, len / 16, count / 16),
        6 => runs::every_call::<K>(rig, direction, count + 1, [len, len + start, len]),
        7 => joins::join(rig, (len + count) as u32 / 4 + 1, [len, count], start, 0),
        8 => {
            joins::gather::<u64>(rig, count + 1, len, len + start);
            joins::exclusive_sum(rig, len, len + start)
        }
        9 => {
            let ranges = chained(start, lengths);
            let keys = pattern.keys::<K>(&mut rig.rng, ranges.last().map_or(start, |last| last.end));
            selections::top_k_of_segments(rig, &keys, &ranges, direction, count / 16)
        }
        10 => top_p(rig, start + 1, len + 1),
        11 => {
            let table: Vec<_> = (0..=start).map(|_| tables::random_column(rig, count)).collect();
            tables::check(rig, &table, &[usize::MAX, len])
        }
        12 => host::built_in::<K, u32>(rig, pattern, len, form, Budget::None),
        13 => host::built_in::<K, u32>(rig, pattern, count + 1, form, Budget::Times(start + 1)),
        _ => {
            let mut shape = [len, start, (count * 4 / len.max(1)).min(40) + 1];
            rig.rng.shuffle(&mut shape);
            let axis = rig.rng.usize(..3);
            let tensor = if call == 14 { Tensor::<K>::dense } else { Tensor::strided };
            let tensor = tensor(&mut rig.rng, pattern, &shape, axis);
            let operation = Operation::random(&mut rig.rng, shape[axis]);
            let orders = tensor.orders(direction);
            tensor.check_against(rig, direction, operation, &orders);
            selections::every_form(rig, &tensor, direction, &orders)
        }
    }
}

fn top_p(rig: &mut Rig, rows: usize, len: usize) {
    let peak = rig.rng.i32(0..40);
    let weights = (0..rows * len).map(|_| rig.rng.f32().powi(peak)).collect();
    let shares: Vec<_> = (0..rows).map(|_| rig.rng.f32()).collect();
    let k = rig.rng.usize(..=len);
    let wish = Wish::random(&mut rig.rng, &vec![len; rows], k);
    selections::top_p(rig, &Tensor::new(weights, &[rows, len], 1), &shares, &wish);
}

fn add_type<K: TestKey>(cases: &mut Vec<fn(&mut Rig)>) {
    cases.push(one_case::<K>);
}

fn random_cases(rig: &mut Rig) {
    let count = std::env::var("WARPSORT_CASES").map_or(rig.scale(400, 2000), |count| count.parse().unwrap());
    let mut cases = Vec::new();
    for_each_key!(add_type(&mut cases));
    std::thread::scope(|scope| {
        for mut rig in (0..THREADS).map(|_| rig.fork()) {
            let cases = &cases;
            scope.spawn(move || (0..count / THREADS).for_each(|_| cases[rig.rng.usize(..cases.len())](&mut rig)));
        }
    });
}

tests!(
    fn random_cases_from_many_threads(rig: &mut Rig) {
        random_cases(rig);
    }
);

#[cfg(feature = "driver")]
tests!(
    /// Loading kernels takes memory for good, so the same cases run twice.
    #[alone]
    fn random_cases_leak_nothing(rig: &mut Rig) {
        let seed = rig.rng.u64(..);
        let [before, after] = [(); 2].map(|()| {
            rig.rng.seed(seed);
            random_cases(rig);
            rig.gpu.release_scratch().unwrap();
            warpsort_tests::cuda::free_bytes(&rig.gpu)
        });
        assert!(after >= before, "{} bytes were lost", before - after);
    }
);
