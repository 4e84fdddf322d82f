//! A list through which a kernel hands long ranges to a later launch.

use super::Range;
use crate::access::addresses;
use crate::simt::Global;

/// A list of ranges, in any order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RangeList {
    /// The entries.
    pub entries: Global<Range>,
    /// The number of entries, which starts as zero.
    pub listed: Global<u32>,
}

addresses!(RangeList: entries, listed);

impl RangeList {
    /// # Safety
    /// The list has room, and only atomics touch its counter in this launch.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, range: Range) {
        // SAFETY: the counter gives each range its own entry, for which the list has room.
        unsafe { self.entries.near(self.listed.atomic_add(1)).store(range) }
    }

    /// # Safety
    /// No kernel is adding to the list.
    #[inline(always)]
    pub(crate) unsafe fn len(&self) -> u32 {
        // SAFETY: no kernel is adding to the counter.
        unsafe { self.listed.load() }
    }
}
