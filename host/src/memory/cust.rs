//! `cust` arrays. Their slices can be copied freely, so only the check at run time keeps them from overlapping.

use cust::memory::{DeviceBuffer, DeviceCopy, DeviceSlice};

use super::{DeviceRead, DeviceWrite, Loan, RawArray, Sealed};

macro_rules! arrays {
    ($($array:ident),*) => {$(
        impl<T: DeviceCopy> Sealed for $array<T> {
            fn lend(&self) -> Loan<'_> {
                Loan::of::<T>(RawArray::foreign(self.as_device_ptr().as_raw(), self.len()))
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
