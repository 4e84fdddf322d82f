//! Hopper's clusters: consecutive blocks that run at the same time, and can use each other's shared memory. A kernel that
//! calls these has [`Target::Hopper`](crate::ptx::Target::Hopper) as its least target.

use super::{Shared, arch};

/// Waits for every thread of the cluster, and orders their accesses to memory.
///
/// # Safety
/// Every thread of the cluster makes this call.
#[inline(always)]
pub unsafe fn sync_cluster() {
    // SAFETY: the caller's contract.
    unsafe { arch::sync_cluster() }
}

/// A cheaper [`sync_cluster`], after which the others see only what each block has written to its own shared memory.
///
/// # Safety
/// Every thread of the cluster makes this call, and none has written to another block, but by a [`Mailbox`], since the last
/// [`sync_cluster`].
#[inline(always)]
pub unsafe fn publish_to_cluster() {
    // SAFETY: the caller's contract.
    unsafe { arch::publish_to_cluster() }
}

/// A word of the first block's shared memory, through which a known number of items reach that block sooner than with [`sync_cluster`].
///
/// # Safety
/// One thread of the first block [opens](Self::open) it, once. A barrier of the cluster parts that from the posting, and
/// another the posting from the receiving.
#[derive(Clone, Copy)]
pub struct Mailbox(pub Shared<u64>);

#[allow(clippy::missing_safety_doc, reason = "the type states the one rule")]
impl Mailbox {
    /// Empties it.
    #[inline(always)]
    pub unsafe fn open(self) {
        // SAFETY: the type's rule.
        unsafe { arch::open_mailbox(self.0.address()) }
    }

    /// Writes to a `place` of the first block, which nothing else uses until it is received. It is aligned to 8 bytes.
    #[inline(always)]
    pub unsafe fn post(self, place: Shared<[u32; 2]>, words: [u32; 2]) {
        // SAFETY: the type's rule.
        unsafe { arch::post(self.0.address(), place.address(), words) }
    }

    /// The whole first block calls this, with the number of items that were `posted`, and can then read them.
    #[inline(always)]
    pub unsafe fn receive(self, posted: u32) {
        // SAFETY: the type's rule.
        unsafe { arch::receive(self.0.address(), 8 * posted) }
    }
}
