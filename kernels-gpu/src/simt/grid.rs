//! A barrier for all blocks of a cooperative launch, in two halves so that a block can work while others arrive.
//!
//! It uses the word that the driver keeps for each such launch, whose low 31 bits are zero between barriers. Each block
//! adds 1, except the first, which adds whatever makes the sum 2^31. So the top bit flips when the last block arrives.

use super::thread::{block_idx, grid_dim, sync_threads, thread_idx};
use super::{Global, arch};

const TOP_BIT: u32 = 1 << 31;

/// One thread's side of the barrier.
///
/// # Safety
/// For every method: the launch is cooperative, and every thread of the grid makes the same calls, arriving and waiting
/// in turn.
pub struct GridBarrier {
    /// In a block's first thread, the word's top bit before the present barrier.
    parity: u32,
}

#[inline(always)]
fn word() -> Global<u32> {
    Global::new(arch::grid_barrier_word())
}

#[allow(clippy::missing_safety_doc, reason = "the type states the one rule")]
impl GridBarrier {
    /// Call this once, before the first arrival.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        // SAFETY: the word is live, and its top bit can't flip before this block has arrived.
        Self { parity: if thread_idx() == 0 { unsafe { word().atomic_load() & TOP_BIT } } else { 0 } }
    }

    /// Waits for the block, and tells the others that its writes so far are done.
    #[inline(always)]
    pub unsafe fn arrive(&self) {
        // SAFETY: the type's rule.
        unsafe {
            sync_threads();
            if thread_idx() == 0 {
                word().add_and_release(if block_idx() == 0 { TOP_BIT - (grid_dim() - 1) } else { 1 });
            }
        }
    }

    /// Waits until every block has arrived. What they wrote before that can then be read.
    #[inline(always)]
    pub unsafe fn wait(&mut self) {
        // SAFETY: the type's rule.
        unsafe {
            if thread_idx() == 0 {
                word().acquire_when(|seen| seen & TOP_BIT != self.parity);
            }
            self.parity ^= TOP_BIT;
            sync_threads();
        }
    }

    /// Both halves.
    #[inline(always)]
    pub unsafe fn sync(&mut self) {
        // SAFETY: the type's rule.
        unsafe {
            self.arrive();
            self.wait();
        }
    }
}
