//! `cudarc` arrays. On a `cudarc` stream, its events order a call with the array's other uses, as they do for its own.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice};

use super::{DeviceRead, DeviceWrite, Loan, Sealed, Span};
use crate::Gpu;

macro_rules! arrays {
    (read $($array:ty),*) => {$(
        impl<T> Sealed for $array {}

        impl<T> DeviceRead<T> for $array {
            fn lend<'a>(&'a self, gpu: &'a Gpu) -> Loan<'a> {
                let (address, guard) = self.device_ptr(gpu.cudarc_stream().unwrap_or(DeviceSlice::stream(self)));
                Loan { span: Span::foreign(address, self.len()), _guard: Some(Box::new(guard)) }
            }
        }
    )*};
    (write $($array:ty),*) => {$(
        impl<T> DeviceWrite<T> for $array {
            fn lend_mut<'a>(&'a mut self, gpu: &'a Gpu) -> Loan<'a> {
                let len = self.len();
                let Some(stream) = gpu.cudarc_stream() else { return self.lend(gpu) };
                let (address, guard) = self.device_ptr_mut(stream);
                Loan { span: Span::foreign(address, len), _guard: Some(Box::new(guard)) }
            }
        }
    )*};
}

arrays!(read CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
arrays!(write CudaSlice<T>, CudaViewMut<'_, T>);
