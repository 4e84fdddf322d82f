//! Applies a count on the device to segments, so that no other kernel needs to know of it.

use crate::access::{Arguments, Uses};
use crate::block::{Bounds, Length};
use crate::entry::KernelBody;
use crate::simt::thread;

/// Copies offsets, and makes every segment past the count empty. Any number of threads share them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClipSegments {
    /// The caller's segments.
    pub from: Bounds,
    /// The copy, which is of the same kind.
    pub to: Bounds,
    /// How many count.
    pub count: Length,
}

impl Arguments for ClipSegments {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.from).reads(&mut self.count).writes(&mut self.to);
    }
}

impl KernelBody<(), ()> for ClipSegments {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let Self { from, to, .. } = self;
        let bytes = from.offset_bytes;
        // SAFETY: only the offsets of segments that count are read, and each copy has one writer.
        unsafe {
            let count = self.count.get_or_report();
            let is_chained = from.chained != 0;
            // In a chain, the empty segments lie where the last real one ends. At the limit, they keep ranges in order.
            let empty = if is_chained && count > 0 { from.ends.load_number(count - 1, bytes) } else { from.limit };
            thread::for_each_index(from.count, |segment| {
                let (begin, end) = if segment < count { from.offsets([segment])[0] } else { (empty, empty) };
                if !is_chained || segment == 0 {
                    to.begins.store_number(segment, bytes, begin);
                }
                to.ends.store_number(segment, bytes, end);
            });
        }
    }
}
