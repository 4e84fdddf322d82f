//! The length of an array, which may be a count that an earlier kernel left on the device.

use crate::access::{Access, Addresses, Uses};
use crate::fault::{self, FaultSlot};
use crate::simt::{Address, Global, thread};

/// How many items a call works on.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Length {
    /// The length if the host knows it. With a count, the capacity: the largest count that is allowed.
    pub most: u64,
    /// The address of the count on the device, or null.
    pub count: Address,
    /// The count's size in bytes: 4 or 8.
    pub count_bytes: u32,
    /// Whether the count's type is signed.
    pub is_signed: u32,
    /// Where a count above `most` is reported.
    pub fault: FaultSlot,
}

impl Addresses for Length {
    fn each(&mut self, uses: &mut dyn Uses, access: Access) {
        if !self.count.is_null() {
            self.count.each(uses, access);
            uses.reports(&mut self.fault);
        }
    }
}

impl Length {
    /// A length that the host knows.
    pub fn known(len: u64) -> Self {
        Self { most: len, ..Self::default() }
    }

    /// A length with the same capacity, whose count an earlier kernel writes to `left_over`.
    pub fn left_in(self, left_over: Global<u64>) -> Self {
        Self { count: left_over.cast(), count_bytes: 8, is_signed: 0, ..self }
    }

    /// The number of items. A count that is out of range gives zero, so that nothing is written.
    ///
    /// # Safety
    /// No kernel is writing the count.
    #[inline(always)]
    pub unsafe fn get(&self) -> u64 {
        // SAFETY: no kernel is writing the count.
        let len = unsafe { self.unchecked() };
        if len <= self.most { len } else { 0 }
    }

    /// [`Self::get`], which also reports a count that is out of range. Only a stream's first report is kept.
    ///
    /// # Safety
    /// No kernel is writing the count, and the grid's first thread is among the callers.
    #[inline(always)]
    pub unsafe fn get_or_report(&self) -> u64 {
        // SAFETY: no kernel is writing the count, and only the grid's first thread reports.
        unsafe {
            let len = self.unchecked();
            if len > self.most && thread::index() == 0 {
                self.fault.report(fault::BAD_COUNT, len, self.most);
            }
            if len <= self.most { len } else { 0 }
        }
    }

    /// The length, not yet compared with the capacity. A negative count is sign-extended, and so exceeds any capacity.
    #[inline(always)]
    unsafe fn unchecked(&self) -> u64 {
        if self.count.is_null() {
            return self.most;
        }
        // SAFETY: the count is one aligned number of this size.
        let count = unsafe { self.count.load_number(0, self.count_bytes) };
        if self.is_signed != 0 && self.count_bytes == 4 { count as i32 as u64 } else { count }
    }
}
