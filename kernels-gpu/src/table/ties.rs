//! What happens between two rounds: the sorted rows go to their positions, and those that still tie are listed.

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

/// Writes a round's sorted rows to the result, and bits where groups of equal rows end.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PutRows {
    /// The round's members.
    pub members: Members,
    /// Their sorted codes.
    pub codes: Codes,
    /// Their sorted rows. Null in the first round, whose sort writes the result itself, and in the last, whose codes have them.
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
        // SAFETY: members are below the length, and each has a position of its own.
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

/// The groups of a round's members. A group's rows had one code in the last round, and there are at least two.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Ties {
    /// The number of members, and that of groups.
    pub counts: Global<u64>,
    /// Each member's group. They rise.
    pub groups: Global<u32>,
    /// For each group, the complement of the depth at which its rows first differ.
    pub not_depths: Global<u64>,
}

addresses!(Ties: counts, groups, not_depths);

/// Makes the next round's members. Each tile has a block, with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListTies {
    /// This round's members.
    pub members: Members,
    /// Their sorted codes.
    pub codes: Codes,
    /// The next round's positions.
    pub positions: Global<u32>,
    /// Its groups, whose depths are left at the end.
    pub ties: Ties,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// For the tiles' counts.
    pub chain: Chain,
}

impl Arguments for ListTies {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members).reads(&mut self.codes).writes(&mut self.positions).writes(&mut self.ties);
        uses.updates(&mut self.tickets).updates(&mut self.chain);
    }
}

/// A word of counts has the number of members in this many bits, below the number of groups. So one scan counts both.
const MEMBER_BITS: u32 = 31;

impl ListTies {
    /// The members that a thread takes, which are a warp apart.
    pub const STEPS: u32 = 16;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<ScanRoom>() as u32;
}

/// Bit `n` of each is for a lane's member at step `n`.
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
        // SAFETY: the whole block branches alike, and has its own tile. The last barrier follows the look-back.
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
    #[inline(always)]
    unsafe fn find_ties(&self, first: u64, len: u64) -> TieBits {
        let mut bits = TieBits { tied: 0, heads: 0 };
        let member = |step: u32| first + u64::from(step * WARP);
        // SAFETY: the members are kept below the length.
        let is_cut = |step: u32| (member(step) < len) & unsafe { self.codes.is_cut(member(step).min(len - 1)) };
        let cut = (0..Self::STEPS).fold(0, |cut, step| cut | u32::from(is_cut(step)) << step);
        for step in (0..Self::STEPS).filter(|step| cut >> step & 1 == 1) {
            let member = member(step);
            // SAFETY: as above.
            let [last, own, next] = [member.saturating_sub(1), member, member + 1]
                .map(|member| unsafe { self.codes.load(member.min(len - 1)) });
            let follows = (member > 0) & (last == own);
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
            // SAFETY: all lanes are here. The scan gives each tie and each group a number of its own, below the capacity.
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
        // SAFETY: one thread of the grid is here.
        unsafe {
            self.ties.counts.store(counts % (1 << MEMBER_BITS));
            self.ties.counts.at(1).store(counts >> MEMBER_BITS);
        }
    }
}

/// Finds each group's depth, which is the least at which any two of its neighbours differ. A block is whole warps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindDifferences {
    /// The round's members.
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
        // SAFETY: whole warps loop alike, on members below the length. Depths are accessed only with atomics.
        unsafe {
            let len = self.members.len.get();
            thread::for_each_index(len.next_multiple_of(WARP.into()), |member| {
                let pair = [member.min(len - 1).saturating_sub(1), member.min(len - 1)];
                let groups = pair.map(|member| self.ties.groups.at(member).load());
                let mut depth = Depth::END;
                if groups[0] == groups[1] && member > 0 {
                    depth = fields.difference(pair.map(|member| self.members.row(member))).0;
                }

                // In a long group, nearly every pair learns from the last lane or from memory that it changes nothing.
                let of_last_lane = warp::shuffle(depth.0, lane_id().wrapping_sub(1));
                let known = self.ties.not_depths.near(groups[1]);
                if depth != Depth::END && (lane_id() == 0 || depth.0 < of_last_lane) && !depth.0 > known.atomic_load() {
                    known.atomic_max(!depth.0);
                }
            });
        }
    }
}
