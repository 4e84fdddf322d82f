//! `cudarc` arrays. `cudarc` orders an array's uses with the stream that it belongs to, and frees it there. So a call
//! takes the array on that stream, and its own stream joins that one before and after its work.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::{DeviceRead, DeviceWrite, Loan, RawArray, Sealed};
use crate::Stream;
use crate::driver::cuda::{Driver, Entered};

/// `cudarc`'s guard, which records the array's event when it is dropped.
struct SliceGuard<'a> {
    guard: Option<SyncOnDrop<'a>>,
    stream: Stream,
}

impl Drop for SliceGuard<'_> {
    fn drop(&mut self) {
        let _entered = enter(&self.stream);
        self.guard = None;
    }
}

/// `cudarc` would make the stream's context current for good, unless it already is. If this fails, it does just that.
fn enter(stream: &Stream) -> Option<Entered> {
    // SAFETY: a `cudarc` stream keeps its context alive.
    unsafe { Driver::system().ok()?.enter(stream.context?).ok() }
}

fn lend<'a, T>(stream: Stream, len: usize, take: impl FnOnce() -> (u64, SyncOnDrop<'a>)) -> Loan<'a> {
    let _entered = enter(&stream);
    let (address, guard) = take();
    Loan {
        streams: vec![stream.clone()],
        _guard: Some(Box::new(SliceGuard { guard: Some(guard), stream })),
        ..Loan::of::<T>(RawArray::foreign(address, len))
    }
}

macro_rules! arrays {
    ($($array:ty $(: $write:ident)?),*) => {$(
        impl<T> Sealed for $array {
            fn lend(&self) -> Loan<'_> {
                let stream = DeviceSlice::stream(self);
                lend::<T>(stream.clone().into(), self.len(), || self.device_ptr(stream))
            }

            $(fn lend_mut(&mut self) -> Loan<'_> {
                let stream = DeviceSlice::stream(self).clone();
                // SAFETY: the array holds this stream for as long as it is borrowed.
                let held = unsafe { &*std::sync::Arc::as_ptr(&stream) };
                lend::<T>(stream.into(), self.len(), || DevicePtrMut::device_ptr_mut(self, held)).$write()
            })?
        }

        impl<T> DeviceRead<T> for $array {}
    )*};
}

arrays!(CudaSlice<T>: writable, CudaView<'_, T>, CudaViewMut<'_, T>: writable);

impl<T> DeviceWrite<T> for CudaSlice<T> {}
impl<T> DeviceWrite<T> for CudaViewMut<'_, T> {}
