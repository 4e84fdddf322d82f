//! Other crates' memory, streams and contexts. All of this needs a GPU.

use std::sync::Arc;

use cust::memory::{CopyDestination, DeviceBuffer};
use cust::stream::StreamFlags;
use warpsort_tests::cuda::{self, Graph};

use crate::prelude::*;

tests! {
    @gpu fn cust_buffers_slices_and_streams(rig) {
        let _context = cust::context::Context::new(cust::device::Device::get_device(0).unwrap()).unwrap();
        let stream = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None).unwrap());
        let mut expected = Pattern::Random.keys::<i64>(&mut rig.rng, 50_000);
        for gpu in [Gpu::from_stream(stream.clone()).unwrap(), rig.gpu.with_stream(stream.clone()).unwrap()] {
            let (keys, mut copy) = (DeviceBuffer::from_slice(&expected).unwrap(), DeviceBuffer::from_slice(&expected).unwrap());
            DeviceMergeSort::new(&gpu).sort_keys(&mut keys.index(1..40_000)).unwrap();
            DeviceMergeSort::new(&gpu).by(Descending).sort_keys_copy(&keys, &mut copy).unwrap();
            assert_eq!(sort_pairs(&gpu, &mut keys.index(0..9), &mut keys.index(8..17)), Err(Error::Aliased { first: "keys", second: "values" }));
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

    @gpu fn another_current_context(rig) {
        for with_context in [false, true] {
            let mut rig = rig.fork();
            let worker = move || {
                let before = if with_context { cuda::push_new_context() } else { std::ptr::null_mut() };
                sorts::merge_sort::<u32>(&mut rig, Direction::default(), Pattern::Random, 100_000, Form::Pairs);
                drop(rig);
                assert_eq!(cuda::current_context(), before);
            };
            std::thread::spawn(worker).join().unwrap();
        }
    }

    @gpu fn what_belongs_elsewhere_is_refused(rig) {
        let (other, emulator) = (cuda::own_context(), Gpu::emulated());
        // SAFETY: that stream is never destroyed.
        assert_eq!(rig.gpu.with_stream(unsafe { Stream::from_raw(other.raw_stream()) }).unwrap_err(), Error::ForeignStream);
        assert!(matches!(sort(&rig.gpu, &mut emulator.upload(&[2, 1]).unwrap()), Err(Error::ForeignMemory { argument: "keys", .. })));
        assert!(matches!(sort(&emulator, &mut rig.gpu.upload(&[2, 1]).unwrap()), Err(Error::ForeignMemory { argument: "keys", .. })));
        assert!(matches!(Gpu::new(999), Err(Error::NoDevice { ordinal: 999, count: 1.. })));
    }

    @gpu fn graph_replay_on_new_data(rig) {
        rig.for_graphs();
        let (gpu, len) = (rig.gpu.clone(), 501 * 128);
        let (mut keys, mut offsets) = (gpu.zeros::<u32>(len).unwrap(), gpu.upload(&(0..=501).map(|index| index * 128).collect::<Vec<usize>>()).unwrap());
        let graph = Graph::capture(&gpu, || DeviceSegmentedSort::new(&gpu).sort_keys(&mut keys, Segments::offsets(&offsets))).unwrap();
        for longest in [128, 3, 250, 40_000, len] {
            let mut expected = Pattern::Random.keys::<u32>(&mut rig.rng, len);
            let ends: Vec<_> = (0..=501).scan(0, |end, _| Some(std::mem::replace(end, len.min(*end + rig.rng.usize(..=longest))))).collect();
            gpu.write(&expected, &mut keys).and(gpu.write(&ends, &mut offsets)).unwrap();
            graph.launch(&gpu);
            ends.windows(2).for_each(|range| expected[range[0]..range[1]].sort());
            assert_same(&gpu.download(&keys).unwrap(), &expected, &longest);
        }
        gpu.write(&[len + 1; 502], &mut offsets).unwrap();
        graph.launch(&gpu);
        assert_eq!(gpu.synchronize(), Err(Error::BadOffsets { segment: 0, len }));
    }
}
