//! `argsort` and `top_k` for candle's CUDA tensors, along any dimension and at any width. They run on the tensor's own
//! stream, and take its storage as it is, with its strides.

use candle_core::cuda::cudarc::driver::{CudaSlice, DeviceRepr};
use candle_core::cuda::{CudaDType, CudaStorage};
use candle_core::op::BackpropOp;
use candle_core::shape::Dim;
use candle_core::{CudaDevice, DType, Error, Result, Storage, Tensor, bail};
use warpsort::{Ascending, Descending, DeviceAxisSort, Gpu, Key, KeyOrder, Top};

/// Calls a generic function with the type of a tensor's items.
macro_rules! with_item_type {
    ($tensor:expr, $function:ident $arguments:tt) => {
        match $tensor.dtype() {
            DType::U8 => $function::<u8> $arguments,
            DType::U32 => $function::<u32> $arguments,
            DType::I16 => $function::<i16> $arguments,
            DType::I32 => $function::<i32> $arguments,
            DType::I64 => $function::<i64> $arguments,
            DType::F16 => $function::<half::f16> $arguments,
            DType::BF16 => $function::<half::bf16> $arguments,
            DType::F32 => $function::<f32> $arguments,
            DType::F64 => $function::<f64> $arguments,
            other => bail!("warpsort has no keys of type {other:?}"),
        }
    };
}

/// Sorting for CUDA tensors. Indices are `u32`, as in candle. NaNs come last, and ties go to the lower index.
pub trait Sort {
    /// The indices that would sort each row along `dim`.
    fn argsort(&self, dim: impl Dim, ascending: bool) -> Result<Tensor>;
    /// The `k` largest items of each row along `dim`, in falling order, and their indices.
    fn top_k(&self, dim: impl Dim, k: usize) -> Result<(Tensor, Tensor)>;
}

impl Sort for Tensor {
    fn argsort(&self, dim: impl Dim, ascending: bool) -> Result<Tensor> {
        let dim = dim.to_index(self.shape(), "argsort")?;
        let order = if ascending { Ascending.into() } else { Descending.into() };
        with_item_type!(self, argsort(self, dim, order))
    }

    fn top_k(&self, dim: impl Dim, k: usize) -> Result<(Tensor, Tensor)> {
        let dim = dim.to_index(self.shape(), "top_k")?;
        with_item_type!(self, top_k(self, dim, k))
    }
}

fn argsort<K: Key + CudaDType>(tensor: &Tensor, dim: usize, order: KeyOrder) -> Result<Tensor> {
    let device = tensor.device().as_cuda_device()?;
    // SAFETY: the sort writes every index.
    let mut indices = unsafe { device.alloc::<u32>(tensor.elem_count()) }?;
    with_rows::<K>(tensor, dim, |rows, keys| rows.by(order).argsort(keys, &mut indices))?;
    Ok(wrap(indices, device, tensor.dims()))
}

fn top_k<K: Key + CudaDType + DeviceRepr>(tensor: &Tensor, dim: usize, k: usize) -> Result<(Tensor, Tensor)> {
    let device = tensor.device().as_cuda_device()?;
    let mut shape = tensor.dims().to_vec();
    // A larger k is refused below.
    shape[dim] = k.min(shape[dim]);
    let places = shape.iter().product();
    // SAFETY: the top-k writes every place of both.
    let (mut best, mut indices) = unsafe { (device.alloc::<K>(places)?, device.alloc::<u32>(places)?) };
    with_rows::<K>(tensor, dim, |rows, keys| rows.top_k(keys, k, Top::Largest, &mut best, &mut indices))?;
    Ok((wrap(best, device, &shape), wrap(indices, device, &shape)))
}

/// Makes a `call` on the rows of the tensor along `dim`, and on its storage.
fn with_rows<K: CudaDType>(
    tensor: &Tensor,
    dim: usize,
    call: impl FnOnce(DeviceAxisSort, &CudaSlice<K>) -> warpsort::Result<()>,
) -> Result<()> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { bail!("the tensor is not on a CUDA device") };
    let strides: Vec<_> = layout.stride().iter().map(|&stride| stride as isize).collect();
    // Kernels stay loaded with the context, so a new `Gpu` costs only microseconds.
    let gpu = Gpu::from_stream(storage.device.cuda_stream()).map_err(Error::wrap)?;
    let rows = DeviceAxisSort::new(&gpu, layout.dims(), dim as isize).map_err(Error::wrap)?;
    call(rows.strides(&strides, layout.start_offset()), storage.as_cuda_slice()?).map_err(Error::wrap)
}

fn wrap<T: CudaDType>(items: CudaSlice<T>, device: &CudaDevice, shape: &[usize]) -> Tensor {
    let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(items, device.clone()));
    Tensor::from_storage(storage, shape, BackpropOp::none(), false)
}
