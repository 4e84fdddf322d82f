//! Sorts `cudarc` memory on a `cudarc` stream, with no copy.

use cudarc::driver::CudaContext;
use warpsort::{DeviceMergeSort, Gpu};

fn main() -> anyhow::Result<()> {
    let context = CudaContext::new(0)?;
    let default_stream = context.default_stream();
    let stream = context.new_stream()?;
    let gpu = Gpu::from_stream(stream.clone())?;

    // A call joins the stream of each slice, so work on the two streams stays in order.
    let mut expected: Vec<f32> = (0..1_000_000).map(|_| fastrand::f32()).collect();
    let mut keys = default_stream.clone_htod(&expected)?;
    DeviceMergeSort::new(&gpu).sort_keys(&mut keys.slice_mut(1..))?;
    expected[1..].sort_by(f32::total_cmp);
    assert_eq!(default_stream.clone_dtoh(&keys)?, expected);

    let mut indices = default_stream.alloc_zeros::<u32>(3)?;
    DeviceMergeSort::new(&gpu.with_stream(default_stream.clone())?).argsort(&keys.slice(1..4), &mut indices)?;
    assert_eq!(default_stream.clone_dtoh(&indices)?, [0, 1, 2]);
    println!("sorted cudarc memory on {}", gpu.name());
    Ok(())
}
