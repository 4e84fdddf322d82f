//! The README's snippet, and two more calls. It runs on the GPU, or on the emulator if warpsort is built with only that.

use warpsort::{Descending, DeviceRadixSort};

fn main() -> warpsort::Result<()> {
    let gpu = warpsort::Gpu::open()?;
    let mut keys = gpu.upload(&[3u32, 1, 2])?;
    warpsort::sort(&gpu, &mut keys)?;
    assert_eq!(gpu.download(&keys)?, [1, 2, 3]);

    let mut scores = gpu.upload(&[0.5, f32::NAN, 2.0])?;
    DeviceRadixSort::new(&gpu).by(Descending).sort_pairs(&mut scores, &mut keys)?;
    assert_eq!(gpu.download(&keys)?, [3, 1, 2]);

    let mut on_host = vec![30u64, 10, 20];
    warpsort::host::sort(&gpu, &mut on_host)?;
    assert_eq!(on_host, [10, 20, 30]);
    println!("sorted on {}", gpu.name());
    Ok(())
}
