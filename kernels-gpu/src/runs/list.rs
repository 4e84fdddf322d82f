//! Writes the runs' keys in a short reduction, with no look-back. The keys stay in the cache, so reading them twice
//! costs less than the waits of a [look-back](crate::block::Chain) and the fill that clears its state.
//! [`FindRuns`](super::FindRuns) then stores only the head flags and counts, and extra blocks of [`ReduceRuns`] write
//! the runs' keys and their count.

use super::ReduceRuns;
use super::find::store_count;
use crate::access::{Arguments, Uses};
use crate::block::Integers;
use crate::fault::FaultSlot;
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Address, Global};

/// The steps whose keys a lane has in flight.
const BATCH: usize = 8;

/// What the extra blocks read and write. The fields are as in [`FindRuns`](super::FindRuns).
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RunList {
    /// The keys.
    pub keys: Address,
    /// Each run's first key, unless it is null.
    pub unique: Address,
    /// The number of runs.
    pub count: Integers,
    /// The number of runs that were written.
    pub written: Integers,
    /// The size of a key, to which both arrays are aligned: 4 or 8.
    pub key_bytes: u32,
    /// The steps in a tile of the first launch.
    pub tile_steps: u32,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for RunList {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.keys).writes(&mut self.unique).writes(&mut self.count).writes(&mut self.written);
        uses.reports(&mut self.fault);
    }
}

impl ReduceRuns {
    /// The number of the run that a `stretch` starts in. If there was no look-back, the warp sums the earlier tiles'
    /// counts itself.
    ///
    /// # Safety
    /// All lanes call this, for a stretch whose start is at most the length.
    #[inline(always)]
    pub(super) unsafe fn first_run(&self, stretch: u64) -> u64 {
        // SAFETY: the previous launch wrote `first_runs` for every stretch up to the length, and the counts of all
        // earlier tiles. Indices are clamped to those tiles, and all lanes reach the sum.
        unsafe {
            let first_run = self.heads.first_runs.at(stretch).load();
            if self.heads.tile_counts.is_null() {
                return first_run;
            }
            let tile = (stretch * self.heads.stretch_steps) as u32 / self.list.tile_steps.max(1);
            let (mut first, mut before) = (lane_id(), 0);
            while first < tile {
                let count =
                    |index: u32| self.heads.tile_counts.near(index.min(tile - 1)).load() * u32::from(index < tile);
                before += (0..4).map(|step| count(first + step * WARP)).sum::<u32>();
                first += 4 * WARP;
            }
            first_run.wrapping_add(warp::sum(before).into())
        }
    }

    /// Writes the keys of the heads in a `stretch`, and the count of runs if the stretch has the closing head.
    ///
    /// # Safety
    /// All lanes call this, and no other warp lists this stretch.
    #[inline(always)]
    pub(super) unsafe fn list_stretch(&self, stretch: u64) {
        // SAFETY: all lanes call this and take the same branch, and the keys have the size of the chosen type.
        unsafe {
            if self.list.key_bytes == 4 { self.list_keys::<u32>(stretch) } else { self.list_keys::<u64>(stretch) }
        }
    }

    #[inline(always)]
    unsafe fn list_keys<K: Copy + Default>(&self, stretch: u64) {
        let RunList { count, written, fault, .. } = self.list;
        let (keys, unique): (Global<K>, Global<K>) = (self.list.keys.cast(), self.list.unique.cast());
        // SAFETY: control flow is uniform across the warp. Steps up to `last_step` have masks, and keys are read only
        // below the length. Each head has a distinct number, which is checked against `room`.
        unsafe {
            let len = self.len.get() as u32;
            let (mut first, last_step) = ((stretch * self.heads.stretch_steps) as u32, len / WARP);
            let end = (last_step + 1).min(first + self.heads.stretch_steps as u32);
            if first >= end {
                return;
            }
            let mask = |step: u32| if step < end { self.heads.masks.near(step).load() } else { 0 };
            let position = |step: u32| step * WARP + lane_id();
            // The number of the stretch's first head: the run that the stretch starts in, or else the next.
            let mut next = self.first_run(stretch).wrapping_add((!mask(first) & 1).into());
            while first < end {
                let masks: [u32; BATCH] = core::array::from_fn(|step| mask(first + step as u32));
                let is_wanted = |step: usize| position(first + step as u32) < len && !unique.is_null();
                let loaded: [K; BATCH] = core::array::from_fn(|step| match is_wanted(step) {
                    true => keys.near(position(first + step as u32)).load(),
                    false => K::default(),
                });
                for step in 0..BATCH {
                    let run = next + u64::from(warp::rank_in(masks[step]));
                    if is_wanted(step) && masks[step] >> lane_id() & 1 == 1 && run < self.room {
                        unique.at(run).store(loaded[step]);
                    }
                    next += u64::from(masks[step].count_ones());
                }
                first += BATCH as u32;
            }
            if end > last_step && lane_id() == 0 {
                store_count(next - 1, self.room, [count, written], fault);
            }
        }
    }
}
