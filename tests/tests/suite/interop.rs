//! The user's own contexts, memory and captures. All of this needs a GPU.

use warpsort_tests::cuda::{self, Graph};
use warpsort_tests::driver;

use crate::prelude::*;

/// Random keys, and the same with each half sorted.
fn halves(rig: &mut Rig, len: usize) -> (Vec<u32>, Vec<u32>) {
    let keys = Pattern::Random.keys::<u32>(&mut rig.rng, len);
    let mut sorted = keys.clone();
    sorted.chunks_mut(len / 2).for_each(<[u32]>::sort);
    (keys, sorted)
}

/// Sorts `len` keys at an address that the driver gave, on the host or on the device.
unsafe fn assert_sorts_at(rig: &mut Rig, address: u64, len: usize) {
    let mut keys = Pattern::Random.keys::<u32>(&mut rig.rng, len);
    // SAFETY: the caller's memory is this large, and outlives the download.
    let mut view = unsafe { ViewMut::from_raw(address, len) };
    rig.gpu.write(&keys, &mut view).and(sort(&rig.gpu, &mut view)).unwrap();
    keys.sort();
    assert_same(&rig.gpu.download(&view).unwrap(), &keys, &address);
}

tests!(
    #[gpu]
    fn another_current_context(rig: &mut Rig) {
        for with_context in [false, true] {
            let mut rig = rig.fork();
            let worker = move || {
                let before = if with_context { cuda::push_context_for_the_test() } else { 0 };
                sorts::merge_sort::<u32>(&mut rig, Direction::default(), Pattern::Random, 100_000, Form::Pairs);
                drop(rig);
                assert_eq!(cuda::current_context(), before);
            };
            std::thread::spawn(worker).join().unwrap();
        }
    }

    #[gpu]
    fn what_belongs_elsewhere_is_refused(rig: &mut Rig) {
        let other = cuda::own_context();
        let emulator = Gpu::emulated();
        // SAFETY: that stream is never destroyed.
        let foreign = unsafe { Stream::from_raw(other.raw_stream()) };
        assert_eq!(rig.gpu.with_stream(foreign).unwrap_err(), Error::ForeignStream);
        assert!(matches!(
            sort(&rig.gpu, &mut emulator.upload(&[2, 1]).unwrap()),
            Err(Error::ForeignMemory { argument: "keys", .. })
        ));
        assert!(matches!(
            sort(&emulator, &mut rig.gpu.upload(&[2, 1]).unwrap()),
            Err(Error::ForeignMemory { argument: "keys", .. })
        ));
        assert!(matches!(
            sort(&rig.gpu, &mut other.upload(&[2, 1]).unwrap()),
            Err(Error::ForeignMemory { argument: "keys", .. })
        ));
        assert!(matches!(Gpu::new(999), Err(Error::NoDevice { ordinal: 999, count: 1.. })));
    }

    #[gpu]
    fn a_context_with_part_of_the_card(rig: &mut Rig) {
        let gpu = cuda::part_of_the_card(16);
        for len in [100_000, 600_000, 3_000_000] {
            let mut expected = Pattern::Random.keys::<u32>(&mut rig.rng, len);
            let mut keys = gpu.upload(&expected).unwrap();
            sort(&gpu, &mut keys).unwrap();
            expected.sort();
            assert_same(&gpu.download(&keys).unwrap(), &expected, &len);
        }
    }

    #[gpu]
    fn graph_replay_on_new_data(rig: &mut Rig) {
        rig.for_graphs();
        let gpu = rig.gpu.clone();
        let len = 501 * 128;
        let mut keys = gpu.zeros::<u32>(len).unwrap();
        let mut offsets = gpu.upload(&(0..=501).map(|index| index * 128).collect::<Vec<usize>>()).unwrap();
        let graph =
            Graph::capture(&gpu, || DeviceSegmentedSort::new(&gpu).sort_keys(&mut keys, Segments::offsets(&offsets)))
                .unwrap();
        for longest in [128, 3, 250, 40_000, len] {
            let mut expected = Pattern::Random.keys::<u32>(&mut rig.rng, len);
            let ends: Vec<_> = (0..=501)
                .scan(0, |end, _| Some(std::mem::replace(end, len.min(*end + rig.rng.usize(..=longest)))))
                .collect();
            gpu.write(&expected, &mut keys).and(gpu.write(&ends, &mut offsets)).unwrap();
            graph.launch(&gpu);
            ends.windows(2).for_each(|range| expected[range[0]..range[1]].sort());
            assert_same(&gpu.download(&keys).unwrap(), &expected, &longest);
        }
        gpu.write(&[len + 1; 502], &mut offsets).unwrap();
        graph.launch(&gpu);
        assert_eq!(gpu.synchronize(), Err(Error::BadOffsets { segment: 0, len }));
    }

    #[gpu]
    fn graph_outlives_its_gpu(rig: &mut Rig) {
        cuda::push_context_for_the_test();
        let stream = cuda::new_stream();
        let (keys, expected) = halves(rig, 100_000);
        let mut on_device = 0u64;
        let mut offsets = 0u64;
        // SAFETY: the allocations are this large, and are never freed.
        let (mut on_device, mut offsets) = unsafe {
            driver!(cuMemAlloc_v2(&raw mut on_device, 4 * keys.len()));
            driver!(cuMemAlloc_v2(&raw mut offsets, 12));
            (ViewMut::<u32>::from_raw(on_device, keys.len()), ViewMut::<u32>::from_raw(offsets, 3))
        };
        let first = Gpu::from_stream(stream.clone()).unwrap();
        first.write(&keys, &mut on_device).and(first.write(&[0, 50_000, 100_000], &mut offsets)).unwrap();
        let graph = Graph::capture(&first, || {
            DeviceSegmentedSort::new(&first).sort_keys(&mut on_device, Segments::offsets(&offsets))
        })
        .unwrap();
        drop(first);

        let second = Gpu::from_stream(stream).unwrap();
        sort(&second, &mut second.upload(&[2.0, 1.0]).unwrap()).unwrap();
        graph.launch(&second);
        assert_same(&second.download(&on_device).unwrap(), &expected, &"the replay");
    }

    #[alone]
    fn drop_during_foreign_capture(rig: &mut Rig) {
        rig.for_graphs();
        let gpu = rig.gpu.clone();
        for mode in [cuda::GLOBAL, cuda::THREAD_LOCAL, cuda::RELAXED] {
            let (keys, expected) = halves(rig, 2_000_000);
            let mut captured = gpu.upload(&keys[..1_000_000]).unwrap();
            let other = Gpu::from_stream(cuda::in_context(&gpu, cuda::new_stream)).unwrap();
            let meanwhile = || {
                let mut sorted = other.upload(&keys[1_000_000..]).unwrap();
                DeviceMergeSort::new(&other.new_stream().unwrap()).sort_keys(&mut sorted).unwrap();
                assert_same(&other.download(&sorted).unwrap(), &expected[1_000_000..], &"beside the capture");
                other.release_scratch().unwrap();
                drop((other, sorted));
            };
            let graph = Graph::capture_in_mode(&gpu, mode, || {
                std::thread::scope(|scope| scope.spawn(meanwhile).join().unwrap());
                assert!(matches!(gpu.synchronize(), Err(Error::Capturing { .. })));
                sort(&gpu, &mut captured)
            });
            graph.unwrap().launch(&gpu);
            assert_same(&gpu.download(&captured).unwrap(), &expected[..1_000_000], &mode);
        }
    }

    #[gpu]
    fn stale_graph_keeps_errors_apart(rig: &mut Rig) {
        rig.for_graphs();
        let gpu = rig.gpu.clone();
        let mut keys = gpu.zeros::<u32>(4).unwrap();
        let mut other_keys = gpu.zeros::<u32>(5).unwrap();
        let offsets = gpu.upload(&[0u32, 9]).unwrap();
        let bad_sort = |gpu: &Gpu, keys: &mut Buffer<u32>| {
            DeviceSegmentedSort::new(gpu).sort_keys(keys, Segments::offsets(&offsets))
        };
        let dropped = gpu.new_stream().unwrap();
        let graph = Graph::capture(&dropped, || bad_sort(&dropped, &mut keys)).unwrap();
        drop(dropped);

        let new = gpu.new_stream().unwrap();
        bad_sort(&new, &mut other_keys).unwrap();
        graph.launch(&new);
        assert_eq!([new.synchronize(), new.synchronize()], [Err(Error::BadOffsets { segment: 0, len: 5 }), Ok(())]);
    }

    #[gpu]
    fn a_destroyed_context_leaves_nothing_behind(rig: &mut Rig) {
        for _ in 0..3 {
            let context = cuda::push_new_context();
            let gpu = Gpu::from_stream(cuda::new_stream()).unwrap();
            let (keys, expected) = halves(rig, 1_000_000);
            let mut sorted = gpu.upload(&keys[..500_000]).unwrap();
            sort(&gpu, &mut sorted).unwrap();
            assert_same(&gpu.download(&sorted).unwrap(), &expected[..500_000], &context);
            drop((gpu, sorted));
            // SAFETY: nothing of the context is left.
            unsafe { driver!(cuCtxDestroy_v2(context)) };
        }
    }

    #[gpu]
    fn every_kind_of_memory(rig: &mut Rig) {
        const BYTES: usize = 2 << 20;
        rig.for_graphs();
        let gpu = rig.gpu.clone();
        // SAFETY: each allocation has this size, and is never freed, except in the graph after its last use.
        cuda::in_context(&gpu, || unsafe {
            let mut pinned = 0u64;
            let mut managed = 0u64;
            let mut pooled = 0u64;
            let mut mapped = 0u64;
            let mut backing = 0u64;
            driver!(cuMemHostAlloc(&raw mut pinned, BYTES, 0));
            driver!(cuMemAllocManaged(&raw mut managed, BYTES, 1));
            driver!(cuMemAllocAsync(&raw mut pooled, BYTES, gpu.raw_stream()));
            // A `CUmemAllocationProp` and a `CUmemAccessDesc`, for reading and writing on device 0.
            let properties = [1u32, 0, 1, 0, 0, 0, 0, 0];
            let access = [1u32, 0, 3];
            driver!(cuMemAddressReserve(&raw mut mapped, BYTES, 0, 0, 0));
            driver!(cuMemCreate(&raw mut backing, BYTES, properties.as_ptr(), 0));
            driver!(cuMemMap(mapped, BYTES, 0, backing, 0));
            driver!(cuMemSetAccess(mapped, BYTES, access.as_ptr(), 1));
            [pinned, managed, pooled, mapped].into_iter().for_each(|address| assert_sorts_at(rig, address, BYTES / 4));

            let keys = gpu.upload(&[3u32, 1, 2]).unwrap();
            let mut twice_sorted = gpu.zeros::<u32>(3).unwrap();
            let graph = Graph::capture(&gpu, || {
                driver!(cuMemAllocAsync(&raw mut pooled, 12, gpu.raw_stream()));
                let mut between = ViewMut::<u32>::from_raw(pooled, 3);
                let sorted = DeviceMergeSort::new(&gpu).sort_keys_copy(&keys, &mut between);
                let sorted =
                    sorted.and(DeviceMergeSort::new(&gpu).by(Descending).sort_keys_copy(&between, &mut twice_sorted));
                driver!(cuMemFreeAsync(pooled, gpu.raw_stream()));
                sorted
            });
            graph.unwrap().launch(&gpu);
            assert_eq!(gpu.download(&twice_sorted).unwrap(), [3, 2, 1]);
        });
    }
);
