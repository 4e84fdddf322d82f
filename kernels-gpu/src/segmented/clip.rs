//! Supports a number of segments that is known only on the device. It is applied to a copy of the offsets, so that no
//! other kernel needs to know of it.

use crate::access::{Arguments, Uses};
use crate::block::{Bounds, Length};
use crate::entry::KernelBody;
use crate::simt::thread;

/// Copies the offsets, and makes every segment from `count` on empty. The grid can have any size.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClipSegments {
    /// The caller's segments.
    pub from: Bounds,
    /// The copy, which is of the same kind.
    pub to: Bounds,
    /// The number of segments in use.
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
        // SAFETY: only the offsets of segments below `count` are read, and each offset of the copy has one writer.
        unsafe {
            let count = self.count.get_or_report();
            let is_chained = from.chained != 0;
            // Chained segments must stay chained, so the empty ones lie where the last real one ends. Empty separate
            // ranges lie at the limit, which keeps ranges in order and so spares the overlap check.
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
