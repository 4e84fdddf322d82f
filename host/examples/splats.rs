//! Sorts Gaussian splats by tile and depth inside a graph. Each frame has another number of them, which the host's side of
//! the sort never learns: in a renderer, the kernel that culls them would leave it on the device.

use warpsort::{DeviceRadixSort, Gpu};

const CAPACITY: usize = 250_000;
/// A screen of 1920 by 1080 has this many tiles of 16 by 16, whose numbers take 13 bits.
const TILES: u64 = 8160;

fn main() -> warpsort::Result<()> {
    let gpu = Gpu::open()?;
    let arrays = (gpu.zeros::<u64>(CAPACITY)?, gpu.zeros::<u32>(CAPACITY)?, gpu.zeros::<u32>(1)?);
    let mut graph = gpu.capture(arrays, |gpu, (keys, splats, visible)| {
        DeviceRadixSort::new(gpu).count(visible).bits(0..45).sort_pairs(keys, splats)
    })?;

    for count in [200_000, 17, 90_001, 0, CAPACITY] {
        // Positive floats order as their bits do.
        let key = |_| fastrand::u64(..TILES) << 32 | u64::from((0.1 + 100.0 * fastrand::f32()).to_bits());
        let frame: Vec<u64> = (0..count).map(key).collect();
        let mut expected: Vec<u32> = (0..count as u32).collect();

        let (keys, splats, visible) = graph.arrays_mut();
        gpu.write(&frame, &mut keys.slice_mut(..count)?)?;
        gpu.write(&expected, &mut splats.slice_mut(..count)?)?;
        gpu.write(&[count as u32], visible)?;
        graph.replay()?;

        expected.sort_by_key(|&splat| frame[splat as usize]);
        assert_eq!(gpu.download(&graph.arrays().1.slice(..count)?)?, expected);
        println!("sorted {count} splats on {}", gpu.name());
    }
    Ok(())
}
