//! How two consecutive launches run side by side, from Hopper on. On older cards and in a graph, one still follows the other.

use super::arch;

/// Lets the next launch on the stream start, once every block of this one has called this or ended.
#[inline(always)]
pub fn let_next_start() {
    // SAFETY: the next launch waits for this one's results before it uses them.
    unsafe { arch::let_next_launch_start() }
}

/// For a thread that starts beside the last launch: lets it see all that the launches before that one wrote.
#[inline(always)]
pub fn see_earlier_results() {
    // SAFETY: it is only a fence.
    unsafe { arch::acquire_earlier_launches() }
}

/// Waits until the last launch on the stream has ended. Every kernel does that first, unless it has a call of this.
///
/// # Safety
/// Until then, the thread touches nothing that the last launch writes, and writes nothing that it reads. It reads earlier launches' results
/// only with atomic loads, or after [`see_earlier_results`]. Some thread of the grid makes the
/// call, since the next launch waits only for this one.
#[inline(always)]
pub unsafe fn wait_for_last() {
    // SAFETY: the caller's contract.
    unsafe { arch::wait_for_last_launch() }
}
