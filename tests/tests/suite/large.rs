//! Arrays of about 2^32 items. These need a GPU with 48 GB, and take turns.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::prelude::*;

const FOUR_G: usize = 1 << 32;
/// Arrays go to and from the device in pieces of this many items.
const PIECE: usize = 1 << 24;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Key `i` is `255 - i % 256`.
fn sawtooth(gpu: &Gpu, len: usize) -> Buffer<u8> {
    let (mut keys, piece) = (gpu.zeros(len).unwrap(), (0..PIECE).map(|index| !(index as u8)).collect::<Vec<_>>());
    for start in (0..len).step_by(PIECE) {
        let end = len.min(start + PIECE);
        gpu.write(&piece[..end - start], &mut keys.slice_mut(start..end).unwrap()).unwrap();
    }
    keys
}

/// Checks that `keys` is each byte in turn, `repeats` times.
fn assert_staircase(gpu: &Gpu, keys: View<u8>, repeats: usize) {
    assert_eq!(keys.len(), 256 * repeats);
    std::thread::scope(|scope| {
        for first in (0..256).step_by(32) {
            let step =
                move |key: usize| gpu.download(&keys.slice(key * repeats..(key + 1) * repeats).unwrap()).unwrap();
            scope.spawn(move || {
                (first..first + 32).for_each(|key| assert!(step(key) == vec![key as u8; repeats], "key {key}"))
            });
        }
    });
}

tests! {
    @gpu fn more_than_u32_items(rig) {
        let (_turn, gpu, len) = (take_turn(), &rig.gpu, FOUR_G + 256);
        let (keys, mut sorted) = (sawtooth(gpu, len), gpu.zeros::<u8>(len).unwrap());
        DeviceRadixSort::new(gpu).sort_keys_copy(&keys.slice(..FOUR_G).unwrap(), &mut sorted.slice_mut(..FOUR_G).unwrap()).unwrap();
        assert_staircase(gpu, sorted.slice(..FOUR_G).unwrap(), 1 << 24);
        DeviceMergeSort::new(gpu).sort_keys_copy(&keys, &mut sorted).unwrap();
        assert_staircase(gpu, sorted.slice(..).unwrap(), (1 << 24) + 1);

        let needles = gpu.upload(&(0..=255).flat_map(|key| [key; 4096]).collect::<Vec<u8>>()).unwrap();
        let mut positions = [(); 2].map(|()| gpu.zeros::<usize>(needles.len()).unwrap());
        DeviceFind::new(gpu).upper_bound(&sorted, &needles, &mut positions[0]).unwrap();
        DeviceFind::new(gpu).upper_bound_sorted_values(&sorted, &needles, &mut positions[1]).unwrap();
        let expected: Vec<_> = (1..=256).flat_map(|key| [key * ((1 << 24) + 1); 4096]).collect();
        positions.iter().for_each(|positions| assert_same(&gpu.download(positions).unwrap(), &expected, &"bounds"));

        let mut merged = gpu.zeros::<u8>(len).unwrap();
        DeviceMerge::new(gpu).merge_keys(&sorted.slice(FOUR_G..).unwrap(), &sorted.slice(..FOUR_G).unwrap(), &mut merged).unwrap();
        assert_staircase(gpu, merged.slice(..).unwrap(), (1 << 24) + 1);
        gpu.release_scratch().unwrap();
    }

    @gpu fn segments_past_u32_items(rig) {
        let (_turn, gpu, long) = (take_turn(), &rig.gpu, FOUR_G + 256);
        let offsets = [0, long, long + 5, long + 300, long + 3000, long + 50_000];
        let mut keys = sawtooth(gpu, offsets[5]);
        let mut tail = gpu.download(&keys.slice(long..).unwrap()).unwrap();
        DeviceSegmentedSort::new(gpu).sort_keys(&mut keys, Segments::offsets(&gpu.upload(&offsets).unwrap())).unwrap();
        assert_staircase(gpu, keys.slice(..long).unwrap(), (1 << 24) + 1);
        offsets[1..].windows(2).for_each(|range| tail[range[0] - long..range[1] - long].sort());
        assert_eq!(gpu.download(&keys.slice(long..).unwrap()).unwrap(), tail);
        gpu.release_scratch().unwrap();
    }

    @gpu fn search_near_index_limits(rig) {
        let (_turn, gpu, find) = (take_turn(), &rig.gpu, DeviceFind::new(&rig.gpu));
        let (mut zeros, one) = (gpu.zeros::<u8>(FOUR_G + 9).unwrap(), gpu.upload(&[1u8]).unwrap());
        gpu.write(&[1], &mut zeros.slice_mut(FOUR_G + 8..).unwrap()).unwrap();
        for len in [(1 << 31) - 1, FOUR_G - 1] {
            let (haystack, mut positions) = (zeros.slice(zeros.len() - len..).unwrap(), [(); 3].map(|()| gpu.zeros::<u32>(1).unwrap()));
            find.lower_bound(&haystack, &one, &mut positions[0]).unwrap();
            find.lower_bound_sorted_values(&haystack, &one, &mut positions[1]).unwrap();
            find.find(&haystack, 1, &mut positions[2]).unwrap();
            assert_eq!(positions.map(|position| gpu.download(&position).unwrap()[0] as usize), [len - 1; 3]);
        }
        let mut position = gpu.zeros::<usize>(1).unwrap();
        find.find(&zeros, 1, &mut position).unwrap();
        assert_eq!(gpu.download(&position).unwrap(), [FOUR_G + 8]);
    }
}
