//! Hopper's clusters: consecutive blocks that run at the same time, and can use each other's shared memory. A kernel
//! that calls these has [`Target::Hopper`](crate::ptx::Target::Hopper) as its least target.

use super::{Shared, arch};

/// Waits for every thread of the cluster, and orders their accesses to memory.
///
/// # Safety
/// Every thread of the cluster makes this call.
#[inline(always)]
pub unsafe fn sync_cluster() {
    // SAFETY: all threads of the cluster call this.
    unsafe { arch::sync_cluster() }
}

/// A cheaper [`sync_cluster`] that doesn't wait for writes to global memory. It makes visible only what each block has
/// written to its own shared memory.
///
/// # Safety
/// Every thread of the cluster makes this call. Since the previous [`sync_cluster`], none has written to another block,
/// except through a [`Mailbox`].
#[inline(always)]
pub unsafe fn publish_to_cluster() {
    // SAFETY: all threads of the cluster call this, and no plain write to another block is waiting to be ordered.
    unsafe { arch::publish_to_cluster() }
}

/// An `mbarrier` in the shared memory of the cluster's first block, which counts the bytes that other blocks send
/// there. A known number of items reach the first block sooner this way than with [`sync_cluster`].
///
/// # Safety
/// One thread of the first block [opens](Self::open) it, once. A cluster barrier separates that from the posting, and
/// another separates the posting from the receiving.
#[derive(Clone, Copy)]
pub struct Mailbox(pub Shared<u64>);

#[allow(clippy::missing_safety_doc, reason = "the type states the one rule")]
impl Mailbox {
    /// Initialises it.
    #[inline(always)]
    pub unsafe fn open(self) {
        // SAFETY: one thread of the first block calls this, before the barrier that precedes the posting.
        unsafe { arch::open_mailbox(self.0.address()) }
    }

    /// Sends two words to the address `place` in the first block. That is aligned to 8 bytes, and nothing else uses it
    /// until they are received.
    #[inline(always)]
    pub unsafe fn post(self, place: Shared<[u32; 2]>, words: [u32; 2]) {
        // SAFETY: a cluster barrier follows the opening, and `place` is aligned and has no other user.
        unsafe { arch::post(self.0.address(), place.address(), words) }
    }

    /// Waits until all the `posted` items have arrived, after which they can be read. All threads of the first block
    /// call this.
    #[inline(always)]
    pub unsafe fn receive(self, posted: u32) {
        // SAFETY: all threads of the first block call this, after the cluster barrier that follows the posting.
        unsafe { arch::receive(self.0.address(), 8 * posted) }
    }
}
