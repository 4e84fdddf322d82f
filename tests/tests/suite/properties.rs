//! Seeded random cases over type, order, length, pattern, offsets and alignment, from several threads at once.
//! `WARPSORT_CASES` sets their number, and `WARPSORT_SEED` picks others.

use crate::prelude::*;

const THREADS: usize = 8;

fn one_case<K: TestKey>(rig: &mut Rig) {
    let rng = &mut rig.rng;
    let direction = Direction::random(rng);
    let pattern = Pattern::random(rng);
    let form = Form::random(rng);
    let call = rng.u8(..7);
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
        _ => {
            let mut shape = [len, start, (count * 4 / len.max(1)).min(40) + 1];
            rig.rng.shuffle(&mut shape);
            let axis = rig.rng.usize(..3);
            let tensor = if call == 5 { Tensor::<K>::dense } else { Tensor::strided };
            let tensor = tensor(&mut rig.rng, pattern, &shape, axis);
            let operation = Operation::random(&mut rig.rng, shape[axis]);
            let orders = tensor.orders(direction);
            tensor.check_against(rig, direction, operation, &orders);
            selections::every_form(rig, &tensor, direction, &orders)
        }
    }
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
