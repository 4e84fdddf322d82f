//! Captures a segmented sort in a graph, and replays it on new keys and new offsets.

use warpsort::{DeviceSegmentedSort, Gpu, Segments};

const LEN: u32 = 10_000;

fn main() -> warpsort::Result<()> {
    let gpu = Gpu::open()?;
    let arrays = (gpu.zeros::<u32>(LEN as usize)?, gpu.zeros::<u32>(3)?);
    let mut graph = gpu.capture(arrays, |gpu, (keys, offsets)| {
        DeviceSegmentedSort::new(gpu).sort_keys(keys, Segments::offsets(offsets))
    })?;

    for middle in [10, 500, LEN / 2] {
        let mut expected: Vec<_> = (0..LEN).map(|_| fastrand::u32(..)).collect();
        let (keys, offsets) = graph.arrays_mut();
        gpu.write(&expected, keys)?;
        gpu.write(&[0, middle, LEN], offsets)?;
        graph.replay()?;
        expected[..middle as usize].sort();
        expected[middle as usize..].sort();
        assert_eq!(gpu.download(&graph.arrays().0)?, expected);
    }
    println!("replayed one graph three times on {}", gpu.name());
    Ok(())
}
