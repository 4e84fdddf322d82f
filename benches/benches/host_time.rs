//! The host's time for a sort: the first calls of the process, each later small one, and the first of each new `Gpu`.

use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use warpsort::{DeviceMergeSort, Gpu, Stream};

/// Calls between waits. The driver blocks once its queue is full, and that would be the device's time.
const BURST: u64 = 100;

fn small_sort(criterion: &mut Criterion) {
    let gpu = Gpu::new(0).unwrap();
    let keys = gpu.upload(&(0..4096).map(|_| fastrand::u32(..)).collect::<Vec<_>>()).unwrap();
    let mut sorted = gpu.zeros(keys.len()).unwrap();
    let mut burst = |calls: u64| {
        let start = Instant::now();
        (0..calls).for_each(|_| DeviceMergeSort::new(&gpu).sort_keys_copy(&keys, &mut sorted).unwrap());
        let elapsed = start.elapsed();
        gpu.synchronize().unwrap();
        elapsed
    };
    println!("first call: {:.1?}", burst(1));
    let mut long = gpu.upload(&(0..10_000_000).map(|_| fastrand::u64(..)).collect::<Vec<_>>()).unwrap();
    let start = Instant::now();
    warpsort::sort(&gpu, &mut long).and(gpu.synchronize()).unwrap();
    println!("first sort of 10 million u64: {:.1?}", start.elapsed());
    criterion.bench_function("enqueue a sort of 4,096 keys", |bencher| {
        bencher
            .iter_custom(|calls| (0..calls).step_by(BURST as usize).map(|done| burst(BURST.min(calls - done))).sum());
    });

    // SAFETY: `gpu` keeps the stream, and outlives the others.
    let stream = unsafe { Stream::from_raw(gpu.raw_stream()) };
    for len in [4096, 1 << 22] {
        let mut keys = gpu.upload(&(0..len).map(|_| fastrand::u32(..)).collect::<Vec<_>>()).unwrap();
        let mut sort_on = |gpu: &Gpu| warpsort::sort(gpu, &mut keys).and(gpu.synchronize()).unwrap();
        criterion.bench_function(&format!("sort {len} keys on a kept Gpu"), |bencher| bencher.iter(|| sort_on(&gpu)));
        criterion.bench_function(&format!("sort {len} keys on a new Gpu"), |bencher| {
            bencher.iter(|| sort_on(&Gpu::from_stream(stream.clone()).unwrap()))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    targets = small_sort
}
criterion_main!(benches);
