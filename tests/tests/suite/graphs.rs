//! `Gpu::capture`.

use warpsort_tests::orders::ByRank;

use crate::prelude::*;

tests!(
    fn replays_several_calls_on_new_data(rig: &mut Rig) {
        let gpu = rig.gpu.clone();
        let len = rig.scale(5000, 3_000_000);
        let mut keys = gpu.zeros::<u32>(len).unwrap();
        let mut offsets = gpu.zeros::<usize>(2).unwrap();
        let needles = gpu.upload(&[1 << 30, 1 << 31]).unwrap();
        let arrays = (&mut keys, &mut offsets, (&needles, gpu.zeros::<u32>(2).unwrap()));
        let graph = gpu.capture(arrays, |gpu, (keys, offsets, (needles, positions))| {
            sort(gpu, &mut keys.slice_mut(..len / 2)?)?;
            sort(gpu, *keys)?;
            DeviceFind::new(gpu).lower_bound(*keys, *needles, positions)?;
            DeviceSegmentedSort::new(gpu).by(Descending).sort_keys(*keys, Segments::offsets(*offsets))
        });
        let mut graph = graph.unwrap();
        for end in [3, len, len + 1] {
            let mut expected = Pattern::Random.keys::<u32>(&mut rig.rng, len);
            let (keys, offsets, _) = graph.arrays_mut();
            gpu.write(&expected, *keys).and(gpu.write(&[0, end], *offsets)).and(graph.replay()).unwrap();

            expected.sort();
            let bounds = [1 << 30, 1 << 31].map(|needle| expected.partition_point(|&key| key < needle) as u32);
            match expected.get_mut(..end) {
                Some(segment) => segment.reverse(),
                None => assert_eq!(gpu.synchronize(), Err(Error::BadOffsets { segment: 0, len })),
            }
            let (keys, _, (_, positions)) = graph.arrays();
            assert_same(&gpu.download(*keys).unwrap(), &expected, &end);
            assert_eq!(gpu.download(positions).unwrap(), bounds);
        }
    }

    fn capturing_runs_nothing_and_the_graph_outlives_its_handle(rig: &mut Rig) {
        let mut keys = rig.gpu.upload(&[2u32, 1]).unwrap();
        let mut scratch = rig.gpu.zeros::<u8>(9).unwrap();
        let handle = rig.gpu.new_stream().unwrap();
        let mut graph = handle
            .capture((&mut keys, &mut scratch), |gpu, (keys, scratch)| {
                DeviceMergeSort::new(gpu).scratch(*scratch).sort_keys(*keys)
            })
            .unwrap();
        drop(handle);
        assert_eq!(rig.gpu.download(graph.arrays().0).unwrap(), [2, 1]);
        graph.replay().unwrap();
        drop(graph);
        assert_eq!(rig.gpu.download(&keys).unwrap(), [1, 2]);
    }

    fn a_copy_cannot_overtake_a_captured_call(rig: &mut Rig) {
        let mut keys = rig.gpu.zeros::<u32>(2).unwrap();
        let mut sorted = rig.gpu.zeros::<u32>(2).unwrap();
        let is_refused = |result: Result<()>| matches!(result, Err(Error::Capturing { .. }));
        let graph = rig.gpu.capture((&mut keys, &mut sorted), |gpu, (keys, sorted)| {
            gpu.write(&[2, 1], *keys)?;
            DeviceRadixSort::new(gpu).sort_keys_copy(*keys, *sorted)?;
            assert_eq!(gpu.download(*keys)?, [2, 1]);
            assert!(is_refused(gpu.download(*sorted).map(drop)) && is_refused(gpu.read(*sorted, &mut [0; 2])));
            assert!(is_refused(gpu.write(&[4, 3], *keys)) && is_refused(gpu.write(&[4, 3], *sorted)));
            Ok(())
        });
        graph.unwrap().replay().unwrap();
        assert_eq!(rig.gpu.download(&sorted).unwrap(), [1, 2]);

        // Calls that are only sized never run, so nothing can overtake them.
        rig.gpu.scratch_bytes(|gpu| sort(gpu, &mut keys).and(gpu.download(&keys).map(drop))).unwrap();
    }

    fn only_borrowed_arrays_can_be_used(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut keys = gpu.upload(&[1u32, 0]).unwrap();
        let mut other = gpu.upload(&[1u32, 0]).unwrap();
        let ranks = gpu.upload(&[1u16, 2]).unwrap();
        let not_borrowed = |argument| Err(Error::NotBorrowed { argument });
        assert_eq!(
            gpu.capture(&mut keys, |gpu, keys| sort_pairs(gpu, *keys, &mut other)).map(drop),
            not_borrowed("values")
        );
        assert_eq!(gpu.capture(&keys, |gpu, _| sort(gpu, &mut gpu.zeros::<u32>(2)?)).map(drop), not_borrowed("keys"));
        let by_rank = |gpu: &Gpu, keys: &mut Buffer<u32>| {
            DeviceMergeSort::new(gpu).by(ByRank(gpu.table(&ranks)?)).sort_keys(keys)
        };
        assert_eq!(gpu.capture(&mut keys, |gpu, keys| by_rank(gpu, keys)).map(drop), not_borrowed("table"));

        let mut graph = gpu.capture((&mut keys, &ranks), |gpu, (keys, _)| by_rank(gpu, keys)).unwrap();
        std::mem::swap(graph.arrays_mut().0, &mut other);
        assert_eq!(graph.replay(), not_borrowed("keys"));
        std::mem::swap(graph.arrays_mut().0, &mut other);
        graph.replay().unwrap();
        assert_eq!([gpu.download(&keys).unwrap(), gpu.download(&other).unwrap()], [[0, 1], [1, 0]]);
    }
);
