//! Arrays of about 2^32 items. These need a GPU with 80 GB, which no other process uses.

use bytemuck::Pod;

use crate::prelude::*;

const FOUR_G: usize = 1 << 32;
/// Arrays go to and from the device in pieces of this many items.
const PIECE: usize = 1 << 24;

/// `len` items that repeat `piece`.
fn repeated<T: Pod>(gpu: &Gpu, piece: &[T], len: usize) -> Buffer<T> {
    let mut items = gpu.zeros(len).unwrap();
    for start in (0..len).step_by(piece.len()) {
        let end = len.min(start + piece.len());
        gpu.write(&piece[..end - start], &mut items.slice_mut(start..end).unwrap()).unwrap();
    }
    items
}

/// Key `i` is `255 - i % 256`.
fn sawtooth(gpu: &Gpu, len: usize) -> Buffer<u8> {
    repeated(gpu, &(0..PIECE).map(|index| !(index as u8)).collect::<Vec<_>>(), len)
}

/// Checks every item against `expected` of its position.
fn assert_items<T: Pod + PartialEq + Sync>(gpu: &Gpu, items: &Buffer<T>, expected: impl Fn(usize) -> T + Sync) {
    const THREADS: usize = 16;
    let check = |start: usize| {
        let piece = gpu.download(&items.slice(start..items.len().min(start + PIECE)).unwrap()).unwrap();
        assert_eq!(
            piece
                .iter()
                .zip(start..)
                .find(|&(item, position)| *item != expected(position))
                .map(|(_, position)| position),
            None
        );
    };
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            scope.spawn(move || (first * PIECE..items.len()).step_by(THREADS * PIECE).for_each(check));
        }
    });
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

tests!(
    #[alone]
    fn more_than_u32_items(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let len = FOUR_G + 256;
        let keys = sawtooth(gpu, len);
        let mut sorted = gpu.zeros::<u8>(len).unwrap();
        DeviceRadixSort::new(gpu)
            .sort_keys_copy(&keys.slice(..FOUR_G).unwrap(), &mut sorted.slice_mut(..FOUR_G).unwrap())
            .unwrap();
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
        DeviceMerge::new(gpu)
            .merge_keys(&sorted.slice(FOUR_G..).unwrap(), &sorted.slice(..FOUR_G).unwrap(), &mut merged)
            .unwrap();
        assert_staircase(gpu, merged.slice(..).unwrap(), (1 << 24) + 1);
        gpu.release_scratch().unwrap();
    }

    #[alone]
    fn axis_longer_than_i32(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let len = (1 << 31) + 1;
        let mut keys = gpu.zeros::<u8>(len).unwrap();
        let mut indices = gpu.zeros::<u32>(len).unwrap();
        gpu.write(&[1], &mut keys.slice_mut(..1).unwrap()).unwrap();
        let sorter = DeviceAxisSort::new(gpu, &[len], 0).unwrap();
        sorter.argsort(&keys, &mut indices).unwrap();
        assert_items(gpu, &indices, |position| ((position + 1) % len) as u32);

        let mut best = gpu.zeros(3).unwrap();
        let mut indices = gpu.zeros::<i64>(3).unwrap();
        sorter.strides(&[-1], len - 1).top_k(&keys, 3, Top::Largest, &mut best, &mut indices).unwrap();
        assert_eq!(
            (gpu.download(&best).unwrap(), gpu.download(&indices).unwrap()),
            (vec![1, 0, 0], vec![1 << 31, 0, 1])
        );
        gpu.release_scratch().unwrap();
    }

    #[alone]
    fn tensors_past_u32_items(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let len = FOUR_G + 256;
        let keys = sawtooth(gpu, len);
        let mut sorted = gpu.zeros::<u8>(len).unwrap();
        DeviceAxisSort::new(gpu, &[len / 256, 256], 1).unwrap().sort(&keys, &mut sorted).unwrap();
        assert_items(gpu, &sorted, |position| position as u8);

        let mut best = gpu.zeros(2).unwrap();
        let mut indices = gpu.zeros::<u64>(2).unwrap();
        let mut zeros = gpu.zeros::<u8>(len).unwrap();
        gpu.write(&[7, 9], &mut zeros.slice_mut(len - 2..).unwrap()).unwrap();
        DeviceAxisSort::new(gpu, &[2, len / 2], 1)
            .unwrap()
            .top_k(&zeros, 1, Top::Largest, &mut best, &mut indices)
            .unwrap();
        assert_eq!(
            (gpu.download(&best).unwrap(), gpu.download(&indices).unwrap()),
            (vec![0, 9], vec![0, len as u64 / 2 - 1])
        );
        gpu.release_scratch().unwrap();
    }

    #[alone]
    fn indices_past_u32_items(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let repeats = FOUR_G / 256 + 1;
        let mut indices = gpu.zeros::<usize>(256 * repeats).unwrap();
        argsort(gpu, &sawtooth(gpu, 256 * repeats), &mut indices).unwrap();
        assert_items(gpu, &indices, |position| position % repeats * 256 + 255 - position / repeats);
        gpu.release_scratch().unwrap();
    }

    /// Wide keys take the rounds, which narrow ones skip.
    #[alone]
    fn radix_rounds_past_u32_items(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let repeats = FOUR_G / PIECE + 1;
        let mut piece: Vec<_> = (0..PIECE as u32).map(|key| 255 * key).collect();
        rig.rng.shuffle(&mut piece);
        let mut keys = repeated(gpu, &piece, repeats * PIECE);
        sort(gpu, &mut keys).unwrap();
        assert_items(gpu, &keys, |position| 255 * (position / repeats) as u32);
        gpu.release_scratch().unwrap();
    }

    #[alone]
    fn segments_past_u32_items(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let long = FOUR_G + 256;
        let offsets = [0, long, long + 5, long + 300, long + 3000, long + 50_000];
        let mut keys = sawtooth(gpu, offsets[5]);
        let mut tail = gpu.download(&keys.slice(long..).unwrap()).unwrap();
        DeviceSegmentedSort::new(gpu).sort_keys(&mut keys, Segments::offsets(&gpu.upload(&offsets).unwrap())).unwrap();
        assert_staircase(gpu, keys.slice(..long).unwrap(), (1 << 24) + 1);
        offsets[1..].windows(2).for_each(|range| tail[range[0] - long..range[1] - long].sort());
        assert_eq!(gpu.download(&keys.slice(long..).unwrap()).unwrap(), tail);
        gpu.release_scratch().unwrap();
    }

    #[alone]
    fn runs_and_pairs_past_u32_items(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let len = FOUR_G + 256;
        let keys = sawtooth(gpu, len);
        let mut count = gpu.zeros::<u64>(1).unwrap();
        let [mut unique, mut results] = [(); 2].map(|()| gpu.zeros::<u8>(len).unwrap());
        DeviceRuns::new(gpu).reduce(&keys, &keys, Reduce::Max, &mut unique, &mut results, &mut count).unwrap();
        assert_eq!(gpu.download(&count).unwrap(), [len as u64]);
        [unique, results].iter().for_each(|output| assert_items(gpu, output, |position| !(position as u8)));

        // One giant run, and a short one.
        let mut steps = gpu.zeros::<u8>(len).unwrap();
        gpu.write(&[1; 9], &mut steps.slice_mut(len - 9..).unwrap()).unwrap();
        let mut unique = gpu.zeros(2).unwrap();
        let mut sums = gpu.zeros(2).unwrap();
        let mut lengths = gpu.zeros::<usize>(2).unwrap();
        DeviceRuns::new(gpu).lengths(&steps, &mut unique, &mut lengths, &mut count).unwrap();
        DeviceRuns::new(gpu).reduce(&steps, &keys, Reduce::Sum, &mut unique, &mut sums, &mut count).unwrap();
        assert_eq!(
            (gpu.download(&lengths).unwrap(), gpu.download(&sums).unwrap()),
            (vec![len - 9, 9], vec![128 - 36, 36])
        );

        let [mut keys_at, mut needles_at] = [(); 2].map(|()| gpu.zeros::<usize>(9).unwrap());
        DeviceFind::new(gpu)
            .join(&steps, &gpu.upload(&[2, 1]).unwrap(), &mut keys_at, &mut needles_at, &mut count)
            .unwrap();
        let mut gathered = gpu.zeros(9).unwrap();
        gather(gpu, &keys, &keys_at, &mut gathered).unwrap();
        assert_eq!(gpu.download(&keys_at).unwrap(), (len - 9..len).collect::<Vec<_>>());
        assert_eq!(gpu.download(&gathered).unwrap(), [8, 7, 6, 5, 4, 3, 2, 1, 0]);
        gpu.release_scratch().unwrap();
    }

    #[alone]
    fn search_near_index_limits(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let find = DeviceFind::new(&rig.gpu);
        let mut zeros = gpu.zeros::<u8>(FOUR_G + 9).unwrap();
        let one = gpu.upload(&[1u8]).unwrap();
        gpu.write(&[1], &mut zeros.slice_mut(FOUR_G + 8..).unwrap()).unwrap();
        for len in [(1 << 31) - 1, FOUR_G - 1] {
            let haystack = zeros.slice(zeros.len() - len..).unwrap();
            let mut positions = [(); 3].map(|()| gpu.zeros::<u32>(1).unwrap());
            find.lower_bound(&haystack, &one, &mut positions[0]).unwrap();
            find.lower_bound_sorted_values(&haystack, &one, &mut positions[1]).unwrap();
            find.find(&haystack, 1, &mut positions[2]).unwrap();
            assert_eq!(positions.map(|position| gpu.download(&position).unwrap()[0] as usize), [len - 1; 3]);
        }
        let mut position = gpu.zeros::<usize>(1).unwrap();
        find.find(&zeros, 1, &mut position).unwrap();
        assert_eq!(gpu.download(&position).unwrap(), [FOUR_G + 8]);
    }
);
