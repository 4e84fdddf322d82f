//! A thread's place in the grid, and barriers. Grids and blocks have one dimension.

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

/// Waits for the whole block, and orders its memory accesses.
///
/// # Safety
/// Every thread of the block makes this call.
#[inline(always)]
pub unsafe fn sync_threads() {
    // SAFETY: the caller's contract.
    unsafe { arch::sync_threads() }
}

/// [`sync_threads`], which also returns whether any thread's `vote` was true.
///
/// # Safety
/// Every thread of the block makes this call.
#[inline(always)]
pub unsafe fn sync_threads_or(vote: bool) -> bool {
    // SAFETY: the caller's contract.
    unsafe { arch::sync_threads_or(vote) }
}

/// Call this in a loop that waits for another block. The emulator then runs that one.
#[inline(always)]
pub fn let_others_run() {
    arch::let_others_run();
}

/// Shares the indices below `end` among the threads of the grid, and calls `visit` with this thread's.
#[inline(always)]
pub fn for_each_index(end: u64, mut visit: impl FnMut(u64)) {
    let mut next = index();
    while next < end {
        visit(next);
        next += count();
    }
}

/// Shares the indices below `end` among the threads of the block, and calls `visit` with this thread's.
#[inline(always)]
pub fn for_each_in_block(end: u32, mut visit: impl FnMut(u32)) {
    let mut index = thread_idx();
    while index < end {
        visit(index);
        index += block_dim();
    }
}
