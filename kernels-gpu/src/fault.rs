//! How a kernel tells the host about bad data, without the host waiting for it.

use crate::simt::Global;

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

/// The first report since the host last took one.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Report {
    /// The [`FaultSlot::owner`] that made the report. Any value but the present owner's means that there is no report.
    /// It is written after the other fields, so the host can poll it at any time.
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
    /// Two reports. The second is only for [`SHORT_OUTPUT`], which some programs expect and ignore, and which therefore
    /// must not take the place of another fault's report.
    pub reports: Global<Report>,
    /// Identifies the stream or call that now has the slot, so that late reports for a previous owner are ignored.
    pub owner: u64,
}

impl FaultSlot {
    /// Reports a fault with these two details, unless an earlier report is still waiting for the host.
    ///
    /// # Safety
    /// One thread of the grid calls this.
    #[inline(always)]
    pub(crate) unsafe fn report(self, kind: u64, first: u64, second: u64) {
        let words = self.reports.at((kind == SHORT_OUTPUT).into()).cast::<u64>();
        // SAFETY: the slot outlives the stream's work, and one thread writes it. The host reads the kind and details
        // only once it sees the owner, and this thread writes them only while the owner isn't set.
        unsafe {
            if words.load() != self.owner {
                words.at(1).cast().store([kind, first, second]);
                words.release_to_host(self.owner);
            }
        }
    }
}
