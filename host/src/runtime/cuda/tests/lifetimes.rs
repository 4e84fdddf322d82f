//! What is kept alive, and for how long.

use super::*;

#[test]
fn a_slot_is_reused_only_when_nothing_can_report_there() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let mut keys = gpu.zeros::<u32>(SMALL).unwrap();
    let slot = |gpu: &Gpu| gpu.slot().reports.get();

    let busy = gpu.new_stream().unwrap();
    sort(&busy, &mut keys).unwrap();
    let busy = slot(&{ busy });
    let next = gpu.new_stream().unwrap();
    assert_ne!(slot(&next), busy);
    gpu.download(&keys).unwrap();
    let reused = gpu.new_stream().unwrap();
    assert_eq!(slot(&reused), busy);

    bench.recorder.card().capturing.insert(reused.queue.handle() as u64);
    sort(&reused, &mut keys).unwrap();
    bench.recorder.card().capturing.clear();
    drop(reused);
    assert_ne!(slot(&gpu.new_stream().unwrap()), busy);
}

#[test]
fn kernels_load_once_for_each_context() {
    let bench = Bench::new();
    let stream = bench.stream();
    let loads = || bench.recorder.card().count("cuModuleLoadData");
    let placeholder = |gpu: &Gpu| sort(gpu, &mut ViewMut::<u32>::placeholder(LARGE));
    bench.open().unwrap().load_kernels(placeholder).unwrap();
    let ahead = loads();
    let launches = bench.recorder.card().count("cuLaunch");
    assert!(ahead > 0 && launches == 0);

    let mut keys = bench.foreign(&stream, LARGE);
    for _ in 0..100 {
        sort(&bench.adopt(stream.clone()).unwrap(), &mut keys).unwrap();
    }
    assert_eq!((loads(), bench.live(Resource::Module), bench.live(Resource::Event)), (ahead, ahead, 1));
    assert_eq!(bench.recorder.card().release_threshold, 64 << 20, "an unused pool should shrink");
}

#[test]
fn a_new_context_with_an_old_handle_starts_afresh() {
    let bench = Bench::new();
    bench.recorder.card().primary_references = 0;
    for _ in 0..2 {
        let gpu = bench.open().unwrap();
        sort(&gpu, &mut gpu.zeros::<u32>(SMALL).unwrap()).unwrap();
        drop(gpu);
        assert_eq!(bench.recorder.card().live.len(), 0, "the last handle should take everything with it");
    }

    // A context of the caller's own, destroyed without our knowledge.
    let own = Stream { context: Some(7), ..stream_at(0) };
    for _ in 0..2 {
        let gpu = bench.adopt(own.clone()).unwrap();
        sort(&gpu, &mut gpu.zeros::<u32>(SMALL).unwrap()).unwrap();
        drop(gpu);
        bench.recorder.card().live.retain(|_, resource| *resource == Resource::Pool);
    }
    assert_eq!(bench.recorder.card().count("cuDevicePrimaryCtxRetain"), 2, "comparing must not create a context");
    assert_eq!(bench.live(Resource::Pool), 1);
}

#[test]
fn an_adopted_stream_goes_before_its_context() {
    struct Owner(Arc<Recorder>, u64);

    impl Drop for Owner {
        fn drop(&mut self) {
            assert!(self.0.card().live.remove(&self.1).is_some());
        }
    }

    let (driver, recorder) = recording::install();
    let recorder = Arc::new(recorder);
    recorder.card().primary_references = 1;
    let handle = recorder.card().create(Resource::Stream);
    let owner = Arc::new(Owner(recorder.clone(), handle));
    let stream = Stream { handle: handle as usize, context: None, owner: Some(owner) };
    let gpu = Gpu::on(Arc::new(Cuda::of(driver, &stream).unwrap()), Some(stream)).unwrap();
    recorder.card().primary_references -= 1;
    drop(gpu);
    assert_eq!(recorder.card().breaches, [""; 0]);
}

#[test]
fn a_buffer_of_another_context_is_refused() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let other = bench.adopt(Stream { context: Some(7), ..stream_at(0) }).unwrap();
    let refused = sort(&gpu, &mut other.zeros::<u32>(2).unwrap());
    assert!(matches!(refused, Err(Error::ForeignMemory { argument: "keys", .. })), "{refused:?}");
}

#[test]
fn a_card_without_pools_sorts_with_plain_memory() {
    let bench = Bench::new();
    bench.recorder.card().lacks_pools = true;
    let gpu = bench.open().unwrap();
    let mut keys = gpu.zeros::<u32>(LARGE).unwrap();
    sort(&gpu, &mut keys).and(sort(&gpu, &mut keys.slice_mut(..SMALL).unwrap())).unwrap();
    gpu.capture(&mut keys, |gpu, keys| sort(gpu, *keys)).unwrap().replay().unwrap();

    bench.recorder.card().capturing.insert(gpu.queue.handle() as u64);
    assert!(matches!(sort(&gpu, &mut keys), Err(Error::Unsupported { .. })));
    bench.recorder.card().capturing.clear();
    drop((gpu, keys));
    assert!(!bench.recorder.card().calls.iter().any(|call| call.contains("Pool")));
    assert_eq!(bench.live(Resource::Memory), 0);
}

#[test]
fn a_buffer_is_freed_after_its_own_uses_and_no_others() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let other = gpu.new_stream().unwrap();
    let [mut dropped, mut kept] = [(); 2].map(|()| gpu.zeros::<u32>(SMALL).unwrap());
    let own = bench.work_of(|| sort(&gpu, &mut dropped));
    let unrelated = bench.work_of(|| sort(&other, &mut kept));
    drop(dropped);
    assert_eq!([own, unrelated].map(|work| bench.recorder.card().is_finished(work.1)), [true, false]);
    assert_eq!(bench.live(Resource::Memory), 1);
}

#[test]
fn what_is_dropped_during_a_capture_is_freed_afterwards() {
    let bench = Bench::new();
    let stream = bench.stream();
    let other = bench.open().unwrap();
    let captured = bench.adopt(stream.clone()).unwrap();
    let [mut keys, mut dropped] = [(); 2].map(|()| captured.zeros::<u32>(SMALL).unwrap());
    sort(&captured, &mut dropped).unwrap();
    let before = bench.work_of(|| sort(&captured, &mut keys));

    bench.recorder.card().capturing.insert(stream.handle as u64);
    drop((captured, dropped));
    bench.recorder.card().capturing.clear();
    assert!(bench.is_ordered(before, bench.work_of(|| sort(&other, &mut keys))));
    drop((bench.adopt(stream.clone()).unwrap(), keys, other));
    assert_eq!([Resource::Memory, Resource::PoolMemory].map(|resource| bench.live(resource)), [0, 0]);
    assert_eq!(bench.recorder.card().count("cuCtxSynchronize"), 0);
}

#[test]
fn reports_outlive_their_handle() {
    let bench = Bench::new();
    let [stream, other] = [(); 2].map(|()| bench.stream());
    let slot = bench.adopt(stream.clone()).unwrap().slot();
    report_bad_offsets(slot);
    assert_eq!(bench.adopt(other).unwrap().synchronize(), Ok(()));
    assert_eq!(bench.open().unwrap().synchronize(), Ok(()));
    assert_eq!(bench.adopt(stream.clone()).unwrap().synchronize(), Err(BAD_OFFSETS));
    assert_eq!(bench.adopt(stream).unwrap().synchronize(), Ok(()));
}

#[test]
fn a_stream_that_cannot_keep_its_context_is_refused() {
    let bench = Bench::new();
    // The recording driver puts every stream in one context, which is now not the primary one.
    bench.recorder.card().primary_references = 0;
    let of_cust = Stream { context: None, ..bench.stream() };
    assert!(matches!(bench.adopt(of_cust.clone()), Err(Error::Unsupported { .. })));
    bench.adopt(Stream { owner: None, ..of_cust }).unwrap();
}
