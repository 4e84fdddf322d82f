//! The items that a team reads from memory in a pass, a piece at a time: a row, or a list of candidates from one.

use super::piece::{HeldCodes, Piece};
use super::team::Tickets;
use super::tuning::SelectShape;
use crate::block::Arrays;
use crate::order::RadixOrder;
use crate::simt::Global;
use crate::simt::thread::block_dim;
use crate::thread::Count;

/// At least one item.
pub struct Source<'a, O: RadixOrder> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    /// Null for a row, or the index in its row of each candidate.
    pub indices: Global<u32>,
    pub len: u32,
}

impl<'a, O: RadixOrder> Source<'a, O> {
    /// The `len` candidates in the list with this `number`, among `lists` that each have a `capacity`.
    #[inline(always)]
    pub fn listed(order: &'a O, lists: Arrays, capacity: u32, number: u32, len: u32) -> Self {
        let start = u64::from(number) * u64::from(capacity);
        Self { order, keys: lists.keys.cast().at(start), indices: lists.values.cast().at(start), len }
    }

    /// Whether one block can hold it.
    #[inline(always)]
    pub fn is_short(&self) -> bool {
        self.len <= block_dim() * Count::<SelectShape<O::Code>>::most().get()
    }

    /// The length of all its pieces but the last. They are short if the team would otherwise have too few.
    #[inline(always)]
    pub fn piece_len(&self, team: &Tickets) -> u32 {
        (block_dim() * Count::<SelectShape<O::Code>>::covering(self.len, team.workers() * block_dim()).get()).max(1)
    }

    /// The piece that starts at `first`.
    #[inline(always)]
    pub fn piece(&self, first: u32, piece_len: u32) -> Piece<'a, O> {
        Piece {
            first_index: first,
            indices: if self.indices.is_null() { self.indices } else { self.indices.near(first) },
            ..Piece::whole(self.order, self.keys.near(first), piece_len.min(self.len - first))
        }
    }

    /// Shares out the pieces for a pass, and calls `visit` with each that this block takes. Barriers surround it.
    ///
    /// # Safety
    /// The whole team calls this, and the items are in bounds.
    #[inline(always)]
    pub unsafe fn for_each_piece(&self, team: &mut Tickets, mut visit: impl FnMut(&Piece<O>, &HeldCodes<O::Code>)) {
        let piece_len = self.piece_len(team);
        let part_len = self.len.div_ceil(piece_len).div_ceil(team.parts_for(self.len).max(1)).max(1) * piece_len;
        let visit_part = |part: u32| {
            let mut first = part * part_len;
            let end = first + part_len.min(self.len - first);
            while first < end {
                let piece = self.piece(first, piece_len);
                // SAFETY: the piece lies in the source.
                visit(&piece, &unsafe { piece.codes() });
                first += piece_len;
            }
        };
        // SAFETY: the caller's contract.
        unsafe { team.share_out(self.len.div_ceil(part_len.max(1)), visit_part) }
    }
}
