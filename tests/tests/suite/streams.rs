//! Safe code can't corrupt memory or read a stale result, whatever it does with streams, tables and dry runs.

use warpsort_tests::orders::ByRank;

use crate::prelude::*;

tests!(
    fn one_buffer_on_two_streams(rig: &mut Rig) {
        let first = rig.gpu.clone();
        let second = rig.gpu.new_stream().unwrap();
        let len = rig.scale(6000, 1 << 24);
        let keys = Pattern::Random.keys::<u64>(&mut rig.rng, len);
        let mut rising = keys.clone();
        rising.sort_unstable();
        let falling: Vec<_> = rising.iter().rev().copied().collect();

        let mut one = first.upload(&keys).unwrap();
        DeviceMergeSort::new(&first).sort_keys(&mut one).unwrap();
        DeviceRadixSort::new(&second).by(Descending).sort_keys(&mut one).unwrap();
        assert_same(&first.download(&one).unwrap(), &falling, &"the same keys");

        let mut other = first.upload(&keys).unwrap();
        let mut scratch = first.zeros::<u8>(9 * len + (4 << 20)).unwrap();
        DeviceMergeSort::new(&first).scratch(&mut scratch).sort_keys(&mut other).unwrap();
        DeviceRadixSort::new(&second).scratch(&mut scratch).sort_keys(&mut one).unwrap();
        [&one, &other]
            .into_iter()
            .for_each(|sorted| assert_same(&first.download(sorted).unwrap(), &rising, &"shared scratch"));

        let mut offsets = first.upload(&[0, len]).unwrap();
        DeviceMergeSort::new(&first).sort_keys(&mut one).unwrap();
        DeviceSegmentedSort::new(&first).by(Descending).sort_keys(&mut other, Segments::offsets(&offsets)).unwrap();
        second.write(&[len, 2 * len], &mut offsets).unwrap();
        assert_same(&first.download(&other).unwrap(), &falling, &"offsets that are rewritten");
    }

    /// The comparator traps if it reads a rank of zero.
    fn a_table_is_read_in_stream_order(rig: &mut Rig) {
        let first = rig.gpu.clone();
        let second = rig.gpu.new_stream().unwrap();
        let len = rig.scale(3000, 1 << 22);
        let mut ranks: Vec<u16> = (0..len).map(|_| rig.rng.u16(1..)).collect();
        let unsorted = first.upload(&ranks).unwrap();
        let mut table = first.zeros::<u16>(len).unwrap();
        let mut keys = first.upload(&(0..len as u32).collect::<Vec<_>>()).unwrap();

        DeviceMergeSort::new(&second).by(Descending).sort_keys_copy(&unsorted, &mut table).unwrap();
        DeviceMergeSort::new(&first).by(ByRank(first.table(&table).unwrap())).sort_keys(&mut keys).unwrap();
        second.write(&vec![0; len], &mut table).unwrap();
        ranks.sort_by(|a, b| b.cmp(a));
        let mut expected: Vec<_> = (0..len as u32).collect();
        expected.sort_by_key(|&key| ranks[key as usize]);
        assert_same(&first.download(&keys).unwrap(), &expected, &"the keys");
    }

    fn a_table_is_checked_like_an_array(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut keys = gpu.upload(&[1u32, 0x0001_0001, 0x0001_0001]).unwrap();
        // SAFETY: the first call is refused, and the second doesn't write what the table has.
        let table = unsafe { View::<u16>::from_raw(keys.address() + 6, 3) };
        let sorter = DeviceMergeSort::new(gpu).by(ByRank(gpu.table(&table).unwrap()));
        assert_eq!(sorter.sort_keys(&mut keys), Err(Error::Aliased { first: "keys", second: "table" }));
        sorter.sort_keys(&mut keys.slice_mut(..1).unwrap()).unwrap();

        if rig.is_gpu {
            let emulator = Gpu::emulated();
            let elsewhere = emulator.upload(&[1u16, 1]).unwrap();
            let refused =
                DeviceMergeSort::new(gpu).by(ByRank(emulator.table(&elsewhere).unwrap())).sort_keys(&mut keys);
            assert!(matches!(refused, Err(Error::ForeignMemory { argument: "table", .. })), "{refused:?}");
        }
    }

    fn sizing_handle_cannot_escape(rig: &mut Rig) {
        let mut escaped = Vec::new();
        let mut keep = |gpu: &Gpu| {
            escaped.extend([gpu.clone(), gpu.new_stream()?]);
            Ok(())
        };
        rig.gpu.scratch_bytes(&mut keep).unwrap();
        rig.gpu.load_kernels(&mut keep).unwrap();
        rig.gpu.capture(rig.gpu.zeros::<u8>(1).unwrap(), |gpu, _| keep(gpu)).unwrap().replay().unwrap();
        rig.gpu.scratch_bytes(|gpu| keep(gpu).and(Err(Error::ForeignStream))).unwrap_err();
        for gpu in escaped {
            let mut keys = gpu.upload(&[2, 1]).unwrap();
            sort(&gpu, &mut keys).unwrap();
            assert_eq!(gpu.download(&keys).unwrap(), [1, 2]);
        }
    }

    fn loading_ahead_runs_nothing(rig: &mut Rig) {
        let mut keys = rig.gpu.upload(&[2u16, 1]).unwrap();
        rig.gpu
            .load_kernels(|gpu| sort(gpu, &mut keys).and(sort(gpu, &mut ViewMut::<u16>::placeholder(1 << 30))))
            .unwrap();
        assert_eq!(rig.gpu.download(&keys).unwrap(), [2, 1]);
        let refused = rig.gpu.load_kernels(|gpu| sort_pairs(gpu, &mut keys, &mut ViewMut::<u8>::placeholder(3)));
        assert_eq!(refused, Err(Error::Length { argument: "values", len: 3, expected: 2 }));
    }
);
