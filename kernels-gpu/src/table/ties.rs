//! What happens between two stages: the sorted rows go to their positions, and those that still tie are listed.

use super::compare::Depth;
use super::{Codes, Fields, Members};
use crate::access::{Arguments, Uses, addresses};
use crate::block::{Chain, ScanRoom, sums};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::shared_array;
use crate::shared_field;
use crate::simt::Global;
use crate::simt::thread::{self, block_dim, block_idx, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};

/// Writes a stage's sorted rows to their positions in the result, and optionally tail flags for the runs of equal rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PutRows {
    /// The stage's members.
    pub members: Members,
    /// Their sorted codes.
    pub codes: Codes,
    /// Their sorted rows. Null in the first stage, whose sort writes the result itself, and in the merge sort's stage,
    /// whose codes contain them.
    pub rows: Global<u32>,
    /// Null, or for each position, 1 if the next row is known to be greater, and otherwise 0.
    pub ends: Global<u32>,
}

impl Arguments for PutRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members.positions)
            .reads(&mut self.members.len)
            .reads(&mut self.codes)
            .reads(&mut self.rows);
        uses.writes(&mut self.members.order).writes(&mut self.ends);
    }
}

impl KernelBody<Fields, ()> for PutRows {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: members are below the length, and their positions are distinct, so each output has one writer.
        unsafe {
            let len = self.members.len.get();
            thread::for_each_index(len, |member| {
                let position = self.members.position(member);
                if self.codes.row_bits > 0 {
                    self.members.order.store(position.into(), (self.codes.load(member) as u32).into());
                } else if !self.rows.is_null() {
                    self.members.order.store(position.into(), self.rows.at(member).load().into());
                }
                if !self.ends.is_null() {
                    let own = self.codes.load(member);
                    let next = self.codes.load((member + 1).min(len - 1));
                    let is_end = if self.codes.row_bits > 0 {
                        fields.is_less(&fields.encode(own), &fields.encode(next))
                    } else {
                        own < next
                    };
                    self.ends.near(position).store((is_end || member + 1 == len).into());
                }
            });
        }
    }
}

/// The groups of a stage's members. A group is two or more rows that had the same truncated code in the previous stage.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Ties {
    /// The number of members, and that of groups.
    pub counts: Global<u64>,
    /// Each member's group. The numbers are consecutive, and ascend with the members.
    pub groups: Global<u32>,
    /// For each group, the complement of the depth at which its rows first differ, so that an atomic maximum finds the
    /// least depth.
    pub not_depths: Global<u64>,
}

addresses!(Ties: counts, groups, not_depths);

/// Compacts the members that still tie, which are the next stage's, and numbers their groups. Each tile has a block,
/// with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListTies {
    /// This stage's members.
    pub members: Members,
    /// Their sorted codes.
    pub codes: Codes,
    /// Gets the positions of the next stage's members.
    pub positions: Global<u32>,
    /// Gets their groups, whose depths start as `Depth::END`.
    pub ties: Ties,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// The look-back state for the tiles' counts.
    pub chain: Chain,
}

impl Arguments for ListTies {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members).reads(&mut self.codes).writes(&mut self.positions).writes(&mut self.ties);
        uses.updates(&mut self.tickets).updates(&mut self.chain);
    }
}

/// One scan counts both the tied members, in this many low bits of a word, and the groups, in the bits above.
const MEMBER_BITS: u32 = 31;

impl ListTies {
    /// The members that a thread takes, which are 32 apart.
    pub const STEPS: u32 = 16;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<ScanRoom>() as u32;
}

/// Flags for a lane's members: bit `n` is for its member at step `n`.
#[derive(Clone, Copy)]
struct TieBits {
    tied: u32,
    /// The first of each group.
    heads: u32,
}

#[inline(always)]
fn both_counts(tied: u32, heads: u32) -> u64 {
    u64::from(heads.count_ones()) << MEMBER_BITS | u64::from(tied.count_ones())
}

impl KernelBody<Fields, ()> for ListTies {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        let tile_len = u64::from(block_dim() * Self::STEPS);
        // SAFETY: control flow is uniform across the block. Only as many blocks take tickets as there are tiles below
        // the length, so each has one of those to itself. The scan and the look-back contain their own barriers.
        unsafe {
            let are_whole = self.members.positions.is_null() && fields.fit(self.codes.bits());
            let len = if are_whole { 0 } else { self.members.len.get() };
            if len == 0 && thread::index() == 0 {
                self.store_counts(0);
            }
            if u64::from(block_idx()) * tile_len >= len {
                return;
            }
            let tile = Chain::take_tile(self.tickets, shared_field!(ScanRoom, tile));
            let first = tile * tile_len + u64::from(warp_id() * WARP * Self::STEPS + lane_id());
            let bits = self.find_ties(first, len);

            let (before_thread, own) = sums(both_counts(bits.tied, bits.heads), shared_array!(ScanRoom, for_scan));
            let before_tile = self.chain.before_tile(tile, own, shared_field!(ScanRoom, before_tile), |a, b| a + b);
            if thread_idx() == 0 && (tile + 1) * tile_len >= len {
                self.store_counts(before_tile + own);
            }
            if own > 0 {
                self.list(first, bits, before_tile + warp::shuffle(before_thread, 0));
            }
        }
    }
}

impl ListTies {
    /// Which of the lane's members, from `first` on, have a truncated code that equals a neighbour's.
    #[inline(always)]
    unsafe fn find_ties(&self, first: u64, len: u64) -> TieBits {
        let mut bits = TieBits { tied: 0, heads: 0 };
        let member = |step: u32| first + u64::from(step * WARP);
        // SAFETY: members are clamped to the length, which isn't zero here.
        let is_truncated =
            |step: u32| (member(step) < len) & unsafe { self.codes.is_truncated(member(step).min(len - 1)) };
        let truncated = (0..Self::STEPS).fold(0, |truncated, step| truncated | u32::from(is_truncated(step)) << step);
        for step in (0..Self::STEPS).filter(|step| truncated >> step & 1 == 1) {
            let member = member(step);
            // SAFETY: members are clamped to the length.
            let [previous, own, next] = [member.saturating_sub(1), member, member + 1]
                .map(|member| unsafe { self.codes.load(member.min(len - 1)) });
            let follows = (member > 0) & (previous == own);
            let leads = (member + 1 < len) & (next == own);
            bits.tied |= u32::from(follows | leads) << step;
            bits.heads |= u32::from(leads & !follows) << step;
        }
        bits
    }

    /// Lists the warp's ties, given the counts `before` them.
    #[inline(always)]
    unsafe fn list(&self, first: u64, bits: TieBits, mut before: u64) {
        for step in 0..Self::STEPS {
            let is_tied = bits.tied >> step & 1 == 1;
            let is_head = bits.heads >> step & 1 == 1;
            // SAFETY: all lanes call this, and the loop is uniform. The scan gives each tie and each group a distinct
            // number. There are at most as many ties as members and half as many groups, which is what the arrays have
            // room for.
            unsafe {
                let tied = warp::ballot(is_tied);
                let heads = warp::ballot(is_head);
                if is_tied {
                    let member = before as u32 % (1 << MEMBER_BITS) + warp::rank_in(tied);
                    let group = (before >> MEMBER_BITS) as u32 + warp::rank_in(heads) - u32::from(!is_head);
                    self.positions.near(member).store(self.members.position(first + u64::from(step * WARP)));
                    self.ties.groups.near(member).store(group);
                    if is_head {
                        self.ties.not_depths.near(group).store(!Depth::END.0);
                    }
                }
                before += both_counts(tied, heads);
            }
        }
    }

    #[inline(always)]
    unsafe fn store_counts(&self, counts: u64) {
        // SAFETY: `counts` has two words, and only one thread of the grid calls this.
        unsafe {
            self.ties.counts.store(counts % (1 << MEMBER_BITS));
            self.ties.counts.at(1).store(counts >> MEMBER_BITS);
        }
    }
}

/// Finds each group's depth, the length of its rows' common prefix. That is the least depth at which two neighbouring
/// members differ. A block is whole warps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindDifferences {
    /// The stage's members.
    pub members: Members,
    /// Their groups.
    pub ties: Ties,
}

impl Arguments for FindDifferences {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members)
            .reads(&mut self.ties.counts)
            .reads(&mut self.ties.groups)
            .updates(&mut self.ties.not_depths);
    }
}

impl KernelBody<Fields, ()> for FindDifferences {
    const REGISTERS: u32 = 48;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: the indices are a multiple of 32, so the loop is uniform across each warp. Members are clamped to the
        // length, and depths are accessed only with atomics.
        unsafe {
            let len = self.members.len.get();
            thread::for_each_index(len.next_multiple_of(WARP.into()), |member| {
                let pair = [member.min(len - 1).saturating_sub(1), member.min(len - 1)];
                let groups = pair.map(|member| self.ties.groups.at(member).load());
                let mut depth = Depth::END;
                if groups[0] == groups[1] && member > 0 {
                    depth = fields.difference(pair.map(|member| self.members.row(member))).0;
                }

                // In a long group, an atomic for every pair would be slow. A pair skips it if the previous lane, or
                // memory, already has a depth that is no greater. The first member of a group has `Depth::END`, so it
                // hides no other group's depth.
                let of_previous_lane = warp::shuffle(depth.0, lane_id().wrapping_sub(1));
                let known = self.ties.not_depths.near(groups[1]);
                if depth != Depth::END
                    && (lane_id() == 0 || depth.0 < of_previous_lane)
                    && !depth.0 > known.atomic_load()
                {
                    known.atomic_max(!depth.0);
                }
            });
        }
    }
}
