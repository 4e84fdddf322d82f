//! The blocks of a cluster, which run at the same time, share a barrier, and can use each other's shared memory.
//!
//! Only that barrier orders the accesses of two blocks. So each byte remembers which blocks have read it and which have
//! written it since the last one. A block's start and its end count as writes to all of its shared memory: no other may
//! use that before the first barrier, or after the last.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;

use crate::block::Block;
use crate::fault::FaultKind;
use crate::memory::Access;

/// No card has larger clusters.
pub(crate) const MOST_BLOCKS: u32 = 16;

pub(crate) struct Cluster {
    members: Vec<Member>,
}

struct Member {
    /// Null once it has ended.
    block: Cell<*mut Block>,
    /// The barriers at which it has arrived.
    arrivals: Cell<u32>,
    /// Whether it has written to another block's shared memory since the last.
    has_sent: Cell<bool>,
    /// For each byte of its shared memory.
    users: RefCell<Vec<Users>>,
}

/// The blocks that have used a byte, as a bit for each rank.
#[derive(Clone, Copy, Default)]
struct Users {
    /// The cluster's barriers before those uses.
    barriers: u32,
    readers: u16,
    writers: u16,
    /// Atomics don't race with each other.
    with_atomics: u16,
}

impl Cluster {
    pub fn new(blocks: u32, shared_bytes: u32) -> Self {
        let member = |_| Member {
            block: Cell::new(ptr::null_mut()),
            arrivals: Cell::new(0),
            has_sent: Cell::new(false),
            users: vec![Users::default(); shared_bytes as usize].into(),
        };
        Self { members: (0..blocks).map(member).collect() }
    }

    /// The place in its cluster of the block with this index in the grid.
    pub fn rank_of(&self, index: u32) -> u32 {
        index % self.members.len() as u32
    }

    /// Notes where a block is, until it [leaves](Self::leave).
    pub fn join(&self, rank: u32, block: *mut Block) {
        self.members[rank as usize].block.set(block);
    }

    /// Ends a block, unless another may still be using its shared memory.
    pub fn leave(&self, rank: u32) -> Result<(), FaultKind> {
        let member = &self.members[rank as usize];
        member.block.set(ptr::null_mut());
        let bytes = member.users.borrow().len();
        self.note(rank, rank, 0..bytes, Access::Store).map_err(|_| FaultKind::NoSuchPeer { rank })
    }

    /// The block of this rank, for the one of rank `user`.
    pub fn peer(&self, user: u32, rank: u32) -> Result<*mut Block, FaultKind> {
        let block = self.members.get(rank as usize).map_or(ptr::null_mut(), |member| member.block.get());
        if block.is_null() || self.barriers(user) == 0 { Err(FaultKind::NoSuchPeer { rank }) } else { Ok(block) }
    }

    /// The barriers at which a block has arrived. One that can use memory has passed them all.
    pub fn barriers(&self, rank: u32) -> u32 {
        self.members[rank as usize].arrivals.get()
    }

    pub fn arrive(&self, rank: u32) {
        self.members[rank as usize].arrivals.update(|arrivals| arrivals + 1);
    }

    /// Whether the block has written to another's shared memory since this was last asked.
    pub fn take_has_sent(&self, rank: u32) -> bool {
        self.members[rank as usize].has_sent.take()
    }

    /// Whether all have reached this block's last barrier.
    pub fn have_arrived(&self, rank: u32) -> bool {
        self.members.iter().all(|member| member.arrivals.get() >= self.barriers(rank))
    }

    /// Notes an access by the block of rank `user` to these bytes of the `owner`'s shared memory.
    pub fn note(&self, user: u32, owner: u32, bytes: Range<usize>, access: Access) -> Result<(), FaultKind> {
        let barriers = self.barriers(user);
        let offset = bytes.start as u32;
        self.members[user as usize].has_sent.update(|has_sent| has_sent || user != owner && access.writes());
        for users in &mut self.members[owner as usize].users.borrow_mut()[bytes] {
            if users.barriers != barriers {
                *users = Users { barriers, ..Users::default() };
            }
            let (rivals, own_kind) = match access {
                Access::Load => (users.writers | users.with_atomics, &mut users.readers),
                Access::Store => (users.writers | users.with_atomics | users.readers, &mut users.writers),
                Access::Atomic | Access::AtomicLoad => (users.writers | users.readers, &mut users.with_atomics),
            };
            let rivals = rivals & !(1 << user);
            if rivals != 0 {
                return Err(FaultKind::ClusterRace { offset, owner, rank: rivals.trailing_zeros() });
            }
            *own_kind |= 1 << user;
        }
        Ok(())
    }
}
