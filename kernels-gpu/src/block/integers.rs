//! An array of indices, lengths or counts, whose type is known only at run time.

use crate::access::addresses;
use crate::simt::Address;

/// Integers of 4 or 8 bytes, read as unsigned.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Integers {
    /// The array, or null if the call has none.
    pub array: Address,
    /// The size of an element in bytes.
    pub bytes: u32,
}

addresses!(Integers: array);

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl Integers {
    /// Whether the call has the array.
    #[inline(always)]
    pub fn exist(self) -> bool {
        !self.array.is_null()
    }

    /// Reads the element at `index`.
    #[inline(always)]
    pub unsafe fn load(self, index: u64) -> u64 {
        // SAFETY: the caller passes an index inside an array that exists, and no thread is writing the element.
        unsafe { self.array.load_number(index, self.bytes) }
    }

    /// Writes the element at `index`, if the call has the array.
    #[inline(always)]
    pub unsafe fn store(self, index: u64, value: u64) {
        if self.exist() {
            // SAFETY: the array exists, and the caller passes an index inside it that no other thread writes.
            unsafe { self.array.store_number(index, self.bytes, value) }
        }
    }
}
