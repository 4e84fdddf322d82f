//! `cust` arrays. A `DeviceSlice` is `Copy`, so only the run-time check keeps a call's arrays from overlapping. `cust`
//! copies on the default stream, so a call on a stream that warpsort created is ordered with the default stream.

use std::sync::{Arc, LazyLock};

use cust::memory::{DeviceBuffer, DeviceCopy, DeviceSlice};

use super::loan::{DeviceRead, DeviceWrite, Loan, RawArray, Sealed};
use crate::runtime::Stream;

static DEFAULT_STREAM: LazyLock<Stream> =
    LazyLock::new(|| Stream { handle: Stream::BLOCKING, context: None, owner: Some(Arc::new(())) });

macro_rules! arrays {
    ($($array:ident),*) => {$(
        impl<T: DeviceCopy> Sealed for $array<T> {
            fn lend(&self) -> Loan<'_> {
                let array = RawArray::foreign(self.as_device_ptr().as_raw(), self.len());
                Loan { streams: vec![DEFAULT_STREAM.clone()], ..Loan::of::<T>(array) }
            }

            fn lend_mut(&mut self) -> Loan<'_> {
                self.lend().writable()
            }
        }

        impl<T: DeviceCopy> DeviceRead<T> for $array<T> {}
        impl<T: DeviceCopy> DeviceWrite<T> for $array<T> {}
    )*};
}

arrays!(DeviceBuffer, DeviceSlice);
