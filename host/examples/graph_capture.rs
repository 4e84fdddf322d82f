//! Captures a segmented sort in a CUDA graph with the caller's scratch, and replays it on new keys and new offsets.

use anyhow::Context;
use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use warpsort::{DeviceSegmentedSort, Gpu, Segments};

const LEN: u32 = 100_000;

fn main() -> anyhow::Result<()> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let gpu = Gpu::from_stream(stream.clone())?;
    let (mut keys, mut offsets) = (gpu.zeros::<u32>(LEN as usize)?, gpu.zeros::<u32>(3)?);
    let bytes =
        gpu.scratch_bytes(|gpu| DeviceSegmentedSort::new(gpu).sort_keys(&mut keys, Segments::offsets(&offsets)))?;
    let mut scratch = gpu.zeros::<u8>(bytes)?;

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    DeviceSegmentedSort::new(&gpu).scratch(&mut scratch).sort_keys(&mut keys, Segments::offsets(&offsets))?;
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    let graph = graph.context("nothing was captured")?;

    for middle in [10, 500, LEN / 2] {
        let mut expected: Vec<_> = (0..LEN).map(|_| fastrand::u32(..)).collect();
        gpu.write(&expected, &mut keys)?;
        gpu.write(&[0, middle, LEN], &mut offsets)?;
        graph.launch()?;
        expected[..middle as usize].sort();
        expected[middle as usize..].sort();
        assert_eq!(gpu.download(&keys)?, expected);
    }
    println!("replayed one graph three times on {}, with {bytes} bytes of scratch", gpu.name());
    Ok(())
}
