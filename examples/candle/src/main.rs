//! Sorts tensors on the GPU, and checks the results against candle on the CPU.

use candle_core::{D, DType, Device, Result, Tensor};
use warpsort_candle::Sort;

fn main() -> Result<()> {
    let cuda = Device::new_cuda(0)?;
    for dtype in [DType::F32, DType::BF16, DType::I64] {
        for width in [50, 1025, 151_936] {
            let on_cpu = (Tensor::randn(0f32, 1.0, (4, width), &Device::Cpu)? * 1000.0)?.to_dtype(dtype)?;
            let on_gpu = on_cpu.to_device(&cuda)?;
            // Candle's sort on the CPU is stable too.
            let (sorted, order) = on_cpu.sort_last_dim(false)?;
            assert_same(&on_gpu.argsort(D::Minus1, false)?, &order)?;
            assert_same(&on_gpu.t()?.argsort(0, true)?, &on_cpu.arg_sort_last_dim(true)?.t()?)?;

            let (best, indices) = on_gpu.narrow(0, 1, 3)?.top_k(1, 40)?;
            assert_same(&best, &sorted.narrow(0, 1, 3)?.narrow(1, 0, 40)?)?;
            assert_same(&indices, &order.narrow(0, 1, 3)?.narrow(1, 0, 40)?)?;
            println!("{dtype:?}, rows of {width}: the same as on the CPU");
        }
    }
    Ok(())
}

fn assert_same(on_gpu: &Tensor, on_cpu: &Tensor) -> Result<()> {
    let items = |tensor: &Tensor| tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.to_vec2::<f64>();
    assert!(items(on_gpu)? == items(on_cpu)?, "the results differ");
    Ok(())
}
