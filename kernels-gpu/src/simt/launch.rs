//! Programmatic dependent launch: from Hopper on, a launch can start before the previous one has ended. On older cards and in a
//! graph, these calls do nothing, and one launch follows the other.

use super::arch;

/// Lets the next launch on the stream start, once every block of this one has called this or ended.
#[inline(always)]
pub fn let_next_start() {
    // SAFETY: the next launch waits for this one's results before it uses them.
    unsafe { arch::let_next_launch_start() }
}

/// For a thread that runs beside the previous launch: lets it see all that the launches before that one wrote.
#[inline(always)]
pub fn see_earlier_results() {
    // SAFETY: it is only a fence.
    unsafe { arch::acquire_earlier_launches() }
}

/// Waits until the previous launch on the stream has ended. The loader makes this the first instruction of every kernel, unless
/// the kernel [waits by itself](crate::entry::KernelBody::WAITS_BY_ITSELF).
///
/// # Safety
/// Until this call, the thread touches nothing that the previous launch writes, and writes nothing that it reads. It reads the
/// results of earlier launches only with atomic loads, or after [`see_earlier_results`]. At least one thread of the grid makes the
/// call, since the next launch waits only for this one. No thread makes it twice.
#[inline(always)]
pub unsafe fn wait_for_previous() {
    // SAFETY: the thread has kept to the rules above.
    unsafe { arch::wait_for_previous_launch() }
}
