//! Cuts long rows into *pieces*, so that a few rows can occupy the whole card. A first launch of
//! [`TopRows`](super::TopRows) finds the k least items of each piece, the *candidates*, and a second launch selects
//! among each row's candidates.

use super::RowSet;
use crate::access::{Arguments, Uses, addresses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::simt::{Global, thread};

/// Marks a segment that has no pieces, and a piece that has no segment.
const NONE: u32 = u32::MAX;

/// How rows are cut.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cut {
    /// Scratch for k keys and k `u32` indices for each piece. The candidates of one row lie end to end.
    pub candidates: Arrays,
    /// For segments: the number of each one's first piece. Otherwise null, and every row has `most_pieces` numbers.
    pub firsts: Global<u32>,
    /// For segments: the segment of each piece.
    pub owners: Global<u32>,
    /// For segments: a counter that allocates the pieces. It starts as zero.
    pub listed: Global<u64>,
    /// The number of pieces, of all rows, that the scratch has room for.
    pub room: u32,
    /// The most pieces of one row. If it is below two, nothing is cut.
    pub most_pieces: u32,
    /// The shortest piece, except for a row's last: at least k.
    pub least_len: u32,
}

addresses!(Cut: candidates, firsts, owners, listed);

/// The pieces of one row.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    pub first: u32,
    pub count: u32,
    /// The length of all but the last.
    pub len: u32,
}

impl Cut {
    /// The length of the pieces of a row of `len` items.
    #[inline(always)]
    pub fn piece_len(&self, len: u32) -> u32 {
        len.div_ceil(self.most_pieces.max(1)).max(self.least_len).max(1)
    }

    /// The pieces of this row of `len` items, if it has several.
    ///
    /// # Safety
    /// The row exists. For segments, [`ListPieces`] has run.
    #[inline(always)]
    pub(super) unsafe fn pieces_of(&self, row: u32, len: u32) -> Option<Pieces> {
        if self.most_pieces < 2 || len <= self.least_len {
            return None;
        }
        let first = if self.firsts.is_null() {
            row * self.most_pieces
        } else {
            // SAFETY: `ListPieces` wrote an entry for each segment that is longer than `least_len`, as this one is.
            unsafe { self.firsts.near(row).load() }
        };
        (first != NONE).then(|| Pieces { first, count: len.div_ceil(self.piece_len(len)), len: self.piece_len(len) })
    }

    /// The number of pieces of all rows. Some of them may be empty.
    #[inline(always)]
    pub(super) unsafe fn count(&self) -> u32 {
        // SAFETY: with segments, `listed` points to the counter, and the earlier launch of `ListPieces` has ended.
        if self.firsts.is_null() { self.room } else { unsafe { self.listed.load() }.min(self.room.into()) as u32 }
    }

    /// The row of a piece below [`Self::count`].
    #[inline(always)]
    pub(super) unsafe fn owner(&self, piece: u32) -> Option<u32> {
        if self.firsts.is_null() {
            return Some(piece / self.most_pieces.max(1));
        }
        // SAFETY: `ListPieces` wrote an owner for each piece below the count.
        Some(unsafe { self.owners.near(piece).load() }).filter(|&owner| owner != NONE)
    }
}

/// Allocates the pieces of segments, and fills the cut's `firsts` and `owners`. The grid may have any size.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListPieces {
    /// The segments.
    pub rows: RowSet,
    /// What to fill.
    pub cut: Cut,
}

impl Arguments for ListPieces {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).updates(&mut self.cut);
    }
}

impl KernelBody<(), ()> for ListPieces {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let cut = &self.cut;
        // SAFETY: each segment has one thread, and the atomic counter gives it a range of pieces of its own. No owner
        // is written at or past `room`, which only overlapping segments can reach.
        thread::for_each_index(self.rows.count.into(), |row| unsafe {
            let len = self.rows.get(row as u32).len;
            if len > cut.least_len {
                let count = u64::from(len.div_ceil(cut.piece_len(len)));
                let first = cut.listed.atomic_add(count);
                let fits = first + count <= cut.room.into();
                cut.firsts.at(row).store(if fits { first as u32 } else { NONE });
                for piece in first..(first + count).min(cut.room.into()) {
                    cut.owners.at(piece).store(if fits { row as u32 } else { NONE });
                }
            }
        });
    }
}
