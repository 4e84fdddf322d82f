//! Hopper's clusters: consecutive blocks that run at the same time, and can use each other's shared memory. A kernel that
//! calls these has [`Target::Hopper`](crate::ptx::Target::Hopper) as its least target.

use super::arch;

/// Waits for every thread of the cluster, and orders their accesses to memory.
///
/// # Safety
/// Every thread of the cluster makes this call.
#[inline(always)]
pub unsafe fn sync_cluster() {
    // SAFETY: the caller's contract.
    unsafe { arch::sync_cluster() }
}
