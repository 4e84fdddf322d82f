//! The arrays and streams of `cust` and `cudarc`. All of this needs a GPU.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureMode;
use cudarc::driver::{CudaContext, CudaStream};
use cust::context::legacy;
use cust::memory::{CopyDestination, DeviceBuffer};
use cust::stream::StreamFlags;
use warpsort_tests::cuda;
use warpsort_tests::orders::ByRank;

use crate::prelude::*;

/// A sort of this many `u64` is still running long after its call returns.
const LONG: usize = 1 << 25;

/// Each kind of stream that a slice can belong to.
fn streams() -> [Arc<CudaStream>; 3] {
    let context = || CudaContext::new(0).unwrap();
    [context().new_stream().unwrap(), context().per_thread_stream(), context().default_stream()]
}

tests!(
    #[gpu]
    fn cust_buffers_slices_and_streams(rig: &mut Rig) {
        let _context = cust::context::Context::new(cust::device::Device::get_device(0).unwrap()).unwrap();
        let stream = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None).unwrap());
        let mut expected = Pattern::Random.keys::<i64>(&mut rig.rng, 50_000);
        for gpu in [Gpu::from_stream(stream.clone()).unwrap(), rig.gpu.with_stream(stream.clone()).unwrap()] {
            let keys = DeviceBuffer::from_slice(&expected).unwrap();
            let mut copy = DeviceBuffer::from_slice(&expected).unwrap();
            DeviceMergeSort::new(&gpu).sort_keys(&mut keys.index(1..40_000)).unwrap();
            DeviceMergeSort::new(&gpu).by(Descending).sort_keys_copy(&keys, &mut copy).unwrap();
            assert_eq!(
                sort_pairs(&gpu, &mut keys.index(0..9), &mut keys.index(8..17)),
                Err(Error::Aliased { first: "keys", second: "values" })
            );
            stream.synchronize().unwrap();

            let mut actual = vec![0; expected.len()];
            keys.copy_to(&mut actual).unwrap();
            expected[1..40_000].sort();
            assert_eq!(actual, expected);
            copy.copy_to(&mut actual).unwrap();
            expected.sort_by(|a, b| b.cmp(a));
            assert_eq!(actual, expected);
        }
    }

    /// `cust` copies on the default stream, which a non-blocking stream doesn't wait for by itself.
    #[gpu]
    fn cust_reads_the_result_without_a_wait(rig: &mut Rig) {
        let _context = cust::context::Context::new(cust::device::Device::get_device(0).unwrap()).unwrap();
        let mut expected = Pattern::Random.keys::<u64>(&mut rig.rng, LONG);
        let mut keys = DeviceBuffer::from_slice(&expected).unwrap();
        DeviceMergeSort::new(&rig.gpu).sort_keys(&mut keys).unwrap();
        let actual = keys.as_host_vec().unwrap();
        expected.sort_unstable();
        assert_same(&actual, &expected, &"the keys");
    }

    #[gpu]
    fn a_cust_stream_of_a_context_that_safe_code_can_destroy_is_refused(rig: &mut Rig) {
        let device = cust::device::Device::get_device(0).unwrap();
        let _context = legacy::Context::create_and_push(legacy::ContextFlags::SCHED_AUTO, device).unwrap();
        let stream = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None).unwrap());
        assert!(matches!(Gpu::from_stream(stream.clone()), Err(Error::Unsupported { .. })));
        assert_eq!(rig.gpu.with_stream(stream).unwrap_err(), Error::ForeignStream);
    }

    #[gpu]
    fn foreign_stream_slice(rig: &mut Rig) {
        let keys = Pattern::Random.keys::<u64>(&mut rig.rng, LONG);
        let mut expected = keys.clone();
        expected.sort_unstable();
        for stream in streams() {
            let mut slice = stream.clone_htod(&keys).unwrap();
            sort(&rig.gpu, &mut slice).unwrap();
            assert_same(&stream.clone_dtoh(&slice).unwrap(), &expected, &"the slice");
        }
    }

    #[gpu]
    fn slice_dropped_in_flight(rig: &mut Rig) {
        let keys = Pattern::Random.keys::<u64>(&mut rig.rng, LONG);
        for stream in streams() {
            let mut slice = stream.clone_htod(&keys).unwrap();
            DeviceMergeSort::new(&rig.gpu).sort_keys(&mut slice).unwrap();
            drop(slice);
            let zeros = stream.alloc_zeros::<u64>(LONG).unwrap();
            rig.gpu.synchronize().unwrap();
            assert!(stream.clone_dtoh(&zeros).unwrap().iter().all(|&item| item == 0));
        }
    }

    /// The comparator traps if it reads a rank of zero.
    #[gpu]
    fn table_outlives_its_use(rig: &mut Rig) {
        let ranks: Vec<u16> = (0..1 << 22).map(|_| rig.rng.u16(1..)).collect();
        let mut expected: Vec<u32> = (0..1 << 22).collect();
        let unsorted = rig.gpu.upload(&expected).unwrap();
        expected.sort_by_key(|&key| ranks[key as usize]);
        for stream in streams() {
            let slice = stream.clone_htod(&ranks).unwrap();
            let mut sorted = rig.gpu.zeros(ranks.len()).unwrap();
            let order = ByRank(rig.gpu.table(&slice).unwrap());
            DeviceMergeSort::new(&rig.gpu).by(order).sort_keys_copy(&unsorted, &mut sorted).unwrap();
            drop(slice);
            let _zeros = stream.alloc_zeros::<u16>(ranks.len()).unwrap();
            assert_same(&rig.gpu.download(&sorted).unwrap(), &expected, &"the keys");
        }
    }

    #[gpu]
    fn a_slice_leaves_the_threads_context_alone(rig: &mut Rig) {
        for stream in streams() {
            let mut slice = stream.clone_htod(&[2u32, 1]).unwrap();
            stream.synchronize().unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    sort(&rig.gpu, &mut slice).and(rig.gpu.synchronize()).unwrap();
                    assert_eq!(cuda::current_context(), 0);
                });
            });
            assert_eq!(stream.clone_dtoh(&slice).unwrap(), [1, 2]);
        }
    }

    #[gpu]
    fn a_graph_borrows_slices(rig: &mut Rig) {
        for stream in streams() {
            let mut slice = stream.alloc_zeros::<u64>(1 << 22).unwrap();
            let mut graph = rig.gpu.capture(&mut slice, |gpu, slice| sort(gpu, *slice)).unwrap();
            for _ in 0..2 {
                let mut keys = Pattern::Random.keys::<u64>(&mut rig.rng, 1 << 22);
                stream.memcpy_htod(&keys, *graph.arrays_mut()).unwrap();
                graph.replay().unwrap();
                keys.sort_unstable();
                assert_same(&stream.clone_dtoh(*graph.arrays()).unwrap(), &keys, &"the slice");
            }
        }
    }

    /// `cudarc` waits for a slice's events, which a capture can't do.
    #[alone]
    fn slices_in_a_capture_of_their_own_stream(rig: &mut Rig) {
        for tracks_events in [false, true] {
            let context = CudaContext::new(0).unwrap();
            if !tracks_events {
                // SAFETY: only one stream uses the slice.
                unsafe { context.disable_event_tracking() };
            }
            let stream = context.new_stream().unwrap();
            let gpu = rig.gpu.with_stream(stream.clone()).unwrap();
            let mut slice = stream.clone_htod(&[2u32, 1]).unwrap();
            stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
            let sorted = sort(&gpu, &mut slice);
            context.check_err().unwrap();
            let graph = stream.end_capture(
                cudarc::driver::sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH,
            );
            if tracks_events {
                assert!(matches!(sorted, Err(Error::Unsupported { .. })), "{sorted:?}");
                assert!(graph.is_ok(), "the refusal ruined the capture");
                continue;
            }
            sorted.unwrap();
            graph.unwrap().unwrap().launch().unwrap();
            assert_eq!(stream.clone_dtoh(&slice).unwrap(), [1, 2]);
        }
    }
);
