//! How a kernel tells the host about bad data, without the host waiting for it.

use crate::entry::KernelBody;
use crate::simt::{Global, thread};

/// A segment's offsets are bad. The details are the segment and the number of keys.
pub const BAD_OFFSETS: u64 = 1;
/// Two ranges overlap. The details are their indices.
pub const OVERLAP: u64 = 2;
/// A count is out of range. The details are the count and the capacity.
pub const BAD_COUNT: u64 = 3;
/// A number for some row is out of range. The details are the row, and the argument's index in `select::BAD_ARGUMENTS`.
pub const BAD_ROW: u64 = 4;
/// An output is too short. The details are the length that it needs, and the one that it has.
pub const SHORT_OUTPUT: u64 = 5;
/// An index is out of range. The details are its position, and the length of the array that it points into.
pub const BAD_INDEX: u64 = 6;
/// A length is negative, or makes a sum too large. The details are its position, and the largest sum allowed.
pub const BAD_LENGTH: u64 = 7;
/// A string's offsets are bad. The details are its column and its row.
pub const BAD_STRING: u64 = 8;

/// The first report since the host last looked.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Report {
    /// The [`FaultSlot::owner`] that made it. Any other value means that there is none.
    pub owner: u64,
    /// What happened.
    pub kind: u64,
    /// Numbers that depend on the kind.
    pub details: [u64; 2],
}

/// Host memory that the device can write, one slot for each stream and for each call that waits for its own report.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FaultSlot {
    /// The slot.
    pub report: Global<Report>,
    /// Tells the present owner's reports from late ones of the slot's previous owner.
    pub owner: u64,
}

impl FaultSlot {
    /// # Safety
    /// One thread of the grid calls this.
    #[inline(always)]
    pub(crate) unsafe fn report(self, kind: u64, first: u64, second: u64) {
        // SAFETY: the slot outlives the stream's work, and the host reads it only once that work is done.
        unsafe {
            if self.report.load().owner != self.owner {
                self.report.store(Report { owner: self.owner, kind, details: [first, second] });
            }
        }
    }
}

/// Reports the first bad item that an earlier launch found, if any. One thread does the work.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReportFirstBad {
    /// Zero, or the complement of a number that says which item that is.
    pub first_bad: Global<u64>,
    /// What happened. For [`BAD_STRING`] the number's halves are the details, and otherwise it is the first.
    pub kind: u64,
    /// The second detail then.
    pub limit: u64,
    /// Where to report.
    pub fault: FaultSlot,
}

impl KernelBody<(), ()> for ReportFirstBad {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: one thread reads the finished search, and reports.
        thread::for_each_index(1, |_| unsafe {
            match !self.first_bad.load() {
                u64::MAX => {}
                item if self.kind == BAD_STRING => self.fault.report(self.kind, item >> 32, (item as u32).into()),
                item => self.fault.report(self.kind, item, self.limit),
            }
        });
    }
}
