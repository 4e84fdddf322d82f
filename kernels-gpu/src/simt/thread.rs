//! A thread's index in the grid, barriers and strided loops. Grids and blocks have one dimension.

use super::arch;
pub use super::arch::{block_dim, block_idx, grid_dim, thread_idx};

/// The thread's index in the grid.
#[inline(always)]
pub fn index() -> u64 {
    u64::from(block_idx()) * u64::from(block_dim()) + u64::from(thread_idx())
}

/// Threads in the grid.
#[inline(always)]
pub fn count() -> u64 {
    u64::from(grid_dim()) * u64::from(block_dim())
}

/// `__syncthreads`: waits for all threads of the block, and orders their memory accesses.
///
/// # Safety
/// Every thread of the block makes this call.
#[inline(always)]
pub unsafe fn sync_threads() {
    // SAFETY: all threads of the block call this.
    unsafe { arch::sync_threads() }
}

/// [`sync_threads`], which also returns whether any thread's `vote` was true.
///
/// # Safety
/// Every thread of the block makes this call.
#[inline(always)]
pub unsafe fn sync_threads_or(vote: bool) -> bool {
    // SAFETY: all threads of the block call this.
    unsafe { arch::sync_threads_or(vote) }
}

/// Call this in a loop that waits for another block. The emulator then runs that one.
#[inline(always)]
pub fn let_others_run() {
    arch::let_others_run();
}

/// A grid-stride loop: calls `visit` with this thread's share of the indices below `end`.
#[inline(always)]
pub fn for_each_index(end: u64, mut visit: impl FnMut(u64)) {
    let mut next = index();
    while next < end {
        visit(next);
        next += count();
    }
}

/// A block-stride loop: calls `visit` with this thread's share of the indices below `end`.
#[inline(always)]
pub fn for_each_in_block(end: u32, mut visit: impl FnMut(u32)) {
    let mut index = thread_idx();
    while index < end {
        visit(index);
        index += block_dim();
    }
}
