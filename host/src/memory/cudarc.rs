//! `cudarc` arrays. `cudarc` orders all uses of an array with the stream that the array belongs to, and frees it there.
//! So a call borrows the array on that stream. The call's own stream waits for the array's stream before the work, and
//! the array's stream waits for the call afterwards.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::loan::{DeviceRead, DeviceWrite, Loan, RawArray, Sealed};
use crate::error::Error;
use crate::runtime::Stream;
use crate::runtime::cuda::{Driver, Entered};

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

/// Makes the stream's context current until the result is dropped. Otherwise `cudarc` would make it current and leave
/// it so, which is what happens if this fails.
fn enter(stream: &Stream) -> Option<Entered> {
    // SAFETY: a `cudarc` stream keeps its context alive.
    unsafe { Driver::system().ok()?.enter(stream.context?).ok() }
}

fn lend<'a, T>(owner: &Arc<CudaStream>, len: usize, take: impl FnOnce() -> (u64, SyncOnDrop<'a>)) -> Loan<'a> {
    let stream = Stream::from(owner.clone());
    let entered = enter(&stream);
    // SAFETY: the stream is live, and its context has been made current.
    let is_capturing = || unsafe { Driver::system().and_then(|driver| driver.is_capturing(stream.handle)) } == Ok(true);
    if entered.is_some() && owner.context().is_managing_stream_synchronization() && is_capturing() {
        // `take` would wait for an event from before the capture, which invalidates the capture.
        let needed = "`disable_event_tracking` or `Gpu::capture`, to capture a `cudarc` array on its own stream";
        let refusal = Error::Unsupported { needed, found: "a context that tracks events".into() };
        return Loan { refusal: Some(refusal.into()), ..Loan::of::<T>(RawArray::foreign(0, len)) };
    }
    let (address, guard) = take();
    Loan {
        streams: vec![stream.clone()],
        guard: Some(Box::new(SliceGuard { guard: Some(guard), stream })),
        ..Loan::of::<T>(RawArray::foreign(address, len))
    }
}

macro_rules! arrays {
    ($($array:ty $(: $write:ident)?),*) => {$(
        impl<T> Sealed for $array {
            fn lend(&self) -> Loan<'_> {
                let stream = DeviceSlice::stream(self);
                lend::<T>(stream, self.len(), || self.device_ptr(stream))
            }

            $(fn lend_mut(&mut self) -> Loan<'_> {
                let stream = DeviceSlice::stream(self).clone();
                // SAFETY: the array holds this stream for as long as it is borrowed.
                let held = unsafe { &*Arc::as_ptr(&stream) };
                lend::<T>(&stream, self.len(), || DevicePtrMut::device_ptr_mut(self, held)).$write()
            })?
        }

        impl<T> DeviceRead<T> for $array {}
    )*};
}

arrays!(CudaSlice<T>: writable, CudaView<'_, T>, CudaViewMut<'_, T>: writable);

impl<T> DeviceWrite<T> for CudaSlice<T> {}
impl<T> DeviceWrite<T> for CudaViewMut<'_, T> {}
