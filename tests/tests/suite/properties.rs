//! Seeded random cases of every call, from several threads at once. `WARPSORT_CASES` sets their number, and
//! `WARPSORT_SEED` picks others.

use warpsort_tests::random::{Case, Scale, sizes};

use crate::prelude::*;

const THREADS: usize = 8;

fn random_cases(rig: &mut Rig) {
    let count = std::env::var("WARPSORT_CASES").map_or(rig.scale(400, 2000), |count| count.parse().unwrap());
    let scale = Scale::Small(rig.scale(1 << 13, 1 << 16));
    std::thread::scope(|scope| {
        for mut rig in (0..THREADS).map(|_| rig.fork()) {
            let mut seeds = rig.rng.fork();
            scope.spawn(move || (0..count / THREADS).for_each(|_| Case::new(seeds.u64(..), scale).run(&mut rig)));
        }
    });
}

#[test]
fn sizes_gather_on_both_sides_of_each_threshold() {
    let rig = &mut Rig::on_emulator("sizes_gather");
    rig.tune("single_block_items=4001,rank_sort_bytes=28000");
    let sort = |gpu: &Gpu, len| DeviceMergeSort::new(gpu).sort_keys(&mut ViewMut::<u32>::placeholder(len));
    let drawn: Vec<_> = (0..1000).map(|_| sizes::near_threshold(&rig.gpu, &mut rig.rng, 7500, &sort)).collect();
    assert!([4001, 4002, 7000, 7001].iter().all(|size| drawn.contains(size)), "{drawn:?}");
}

tests!(
    fn random_cases_from_many_threads(rig: &mut Rig) {
        random_cases(rig);
    }
);

#[cfg(feature = "driver")]
tests!(
    /// Loading kernels takes memory for good, and so does the driver as more work happens to be under way at once. A leak would take
    /// some each time that the same cases run.
    #[alone]
    fn random_cases_leak_nothing(rig: &mut Rig) {
        let seed = rig.rng.u64(..);
        let mut free_after_cases = || {
            rig.rng.seed(seed);
            random_cases(rig);
            rig.gpu.release_scratch().unwrap();
            warpsort_tests::cuda::free_bytes(&rig.gpu) as i64
        };
        let free = [(); 4].map(|()| free_after_cases());
        let lost: Vec<_> = free.windows(2).map(|pair| pair[0] - pair[1]).collect();
        println!("bytes lost each time: {lost:?}");
        assert!(lost.iter().filter(|&&bytes| bytes > 0).count() <= 1, "{lost:?} bytes were lost");
    }
);
