//! What a kernel's thread can ask of the emulator. Each function panics outside a launch.

use std::ops::Range;

use crate::block::{self, Block, Meeting};
use crate::fault::FaultKind;
pub use crate::memory::Access;
use crate::overlap::Progress;

/// The thread's index in its block.
pub fn thread_idx() -> u32 {
    block::with(|block| block.thread)
}

/// The block's index in the grid.
pub fn block_idx() -> u32 {
    block::with(|block| block.index)
}

/// Threads in a block.
pub fn block_dim() -> u32 {
    block::with(|block| block.threads)
}

/// Blocks in the grid.
pub fn grid_dim() -> u32 {
    block::with(|block| block.blocks)
}

/// Pauses until other blocks have had a turn.
pub fn let_others_run() {
    block::with(|block| block.giving_way.push(block.thread));
    block::pause(None);
}

/// Waits for the whole block, and returns whether any thread brought `true`.
pub fn barrier(vote: bool) -> bool {
    block::with(|block| {
        block.barrier.brought[0] |= u32::from(vote);
        arrive(&mut block.barrier, block.threads, block.thread, &mut block.ready);
    });
    block::pause(None);
    block::with(|block| block.barrier.result[0] != 0)
}

/// Waits for every thread of the cluster, and orders their accesses to memory.
pub fn cluster_barrier() {
    // For global memory, the barrier counts as an atomic access on each side.
    meet_cluster(|block| {
        block.watch.iter().for_each(|watch| watch.borrow_mut().clock.tick(block.index));
        forget_sends(block);
        Ok(())
    });
}

/// A [`cluster_barrier`] that orders only what each block has written to its own shared memory.
pub fn publishing_barrier() {
    meet_cluster(|block| match &block.cluster {
        Some((cluster, rank)) if cluster.take_has_sent(*rank) => Err(FaultKind::UnorderedSend),
        _ => Ok(()),
    });
}

/// Says that the block's writes to others so far are of a kind that a [`publishing_barrier`] may follow.
pub fn count_sends_as_ordered() {
    block::with(forget_sends);
}

fn forget_sends(block: &mut Block) {
    block.cluster.iter().for_each(|(cluster, rank)| _ = cluster.take_has_sent(*rank));
}

/// The block's first thread calls `fence` before the meeting and after it.
fn meet_cluster(fence: fn(&mut Block) -> Result<(), FaultKind>) {
    barrier(false);
    if thread_idx() == 0 {
        or_fault(block::with(fence));
        block::with(|block| block.cluster.iter().for_each(|(cluster, rank)| cluster.arrive(*rank)));
        while !block::with(|block| block.cluster.iter().all(|(cluster, rank)| cluster.have_arrived(*rank))) {
            let_others_run();
        }
        or_fault(block::with(fence));
    }
    barrier(false);
}

/// Says that, as far as this block goes, the next launch may start.
pub fn let_next_launch_start() {
    block::with(|block| block.has_let_next_start = true);
}

/// Lets the thread read the results of launches that have ended.
pub fn acquire_earlier_launches() {
    block::with(|block| {
        let progress = &mut block.progress[block.thread as usize];
        *progress = Progress::Fenced.max(*progress);
    });
}

/// Orders all that the thread does from here on after the previous launch.
pub fn wait_for_previous_launch() {
    or_fault(block::with(|block| {
        block.unfinished.iter().for_each(|unfinished| unfinished.note_wait(block.has_let_next_start));
        match std::mem::replace(&mut block.progress[block.thread as usize], Progress::Waited) {
            Progress::Waited => Err(FaultKind::WaitsTwice),
            _ => Ok(()),
        }
    }));
}

/// Waits for the warp's 32 lanes, and orders their accesses to memory.
pub fn warp_barrier() {
    exchange(0);
    block::with(|block| block.warp_barriers[block.thread as usize] += 1);
}

/// Waits for the warp's 32 lanes, and returns the value that each brought.
pub fn exchange(value: u32) -> [u32; 32] {
    let warp = block::with(|block| {
        let meeting = &mut block.warps[block.thread as usize / 32];
        meeting.brought[block.thread as usize % 32] = value;
        arrive(meeting, 32, block.thread, &mut block.ready);
        block.thread as usize / 32
    });
    block::pause(None);
    block::with(|block| block.warps[warp].result)
}

fn arrive(meeting: &mut Meeting, expected: u32, thread: u32, ready: &mut Vec<u32>) {
    meeting.waiting.push(thread);
    if meeting.waiting.len() == expected as usize {
        meeting.completed += 1;
        meeting.result = std::mem::take(&mut meeting.brought);
        ready.append(&mut meeting.waiting);
    }
}

/// Checks an access to shared memory, and returns a pointer for it that is good until the next call.
pub fn shared(offset: u32, bytes: usize, align: usize, access: Access) -> *mut u8 {
    or_fault(block::with(|block| {
        let range = shared_range(block, offset, bytes, align, access)?;
        if let Some((cluster, rank)) = &block.cluster {
            cluster.note(*rank, *rank, range.clone(), access)?;
        }
        let now = block.moment();
        if let (Some(history), Some(watch)) = (&mut block.shared_history, &block.watch)
            && let Some(other) = history.note(range.clone(), access, now, &watch.borrow().clock)
        {
            return Err(FaultKind::SharedRace { offset, thread: other.thread });
        }
        Ok(block.shared[range].as_mut_ptr())
    }))
}

/// [`shared`], in the block of the cluster that has this `rank`.
pub fn peer_shared(rank: u32, offset: u32, bytes: usize, align: usize, access: Access) -> *mut u8 {
    if rank == block::with(|block| block.cluster.as_ref().map_or(0, |(_, own)| *own)) {
        return shared(offset, bytes, align, access);
    }
    or_fault(block::with(|block| {
        let (cluster, own) = block.cluster.as_ref().ok_or(FaultKind::NoSuchPeer { rank })?;
        // SAFETY: the peer is another block, which hasn't ended, and only one thread runs at a time.
        let peer = unsafe { &mut *cluster.peer(*own, rank)? };
        let range = shared_range(peer, offset, bytes, align, access)?;
        cluster.note(*own, rank, range.clone(), access)?;
        Ok(peer.shared[range].as_mut_ptr())
    }))
}

/// The bytes of an access to a block's shared memory, if they are in bounds and aligned, and written before they are read.
#[inline]
fn shared_range(
    owner: &mut Block,
    offset: u32,
    bytes: usize,
    align: usize,
    access: Access,
) -> Result<Range<usize>, FaultKind> {
    let range = offset as usize..offset as usize + bytes;
    let written = owner.written.get_mut(range.clone()).ok_or(FaultKind::SharedOutOfBounds { offset, bytes })?;
    aligned(offset.into(), align)?;
    match access {
        Access::Store => written.fill(true),
        _ if written.contains(&false) => return Err(FaultKind::SharedUnwritten { offset }),
        _ => {}
    }
    Ok(range)
}

/// Checks an access to global memory against the launch's regions, and returns a pointer for it.
pub fn global(address: u64, bytes: usize, align: usize, access: Access) -> *mut u8 {
    or_fault(block::with(|block| {
        let region = block.regions.iter().find(|region| region.holds(address, bytes));
        let is_writable = region.ok_or(FaultKind::GlobalOutOfBounds { address, bytes })?.writable;
        if !is_writable && access.writes() {
            return Err(FaultKind::WriteToInput { address });
        }
        block.check_overlap(address, access)?;
        if access.writes() {
            block.stored += bytes as u64;
        }
        if let Some(watch) = &block.watch {
            watch.borrow().check_written(address, bytes, access)?;
            if is_writable {
                watch.borrow_mut().note(address, bytes, access, block.moment())?;
            }
        }
        aligned(address, align)
    }));
    address as *mut u8
}

/// Checks a read of memory that the launch doesn't list, such as a comparator's table, against all live allocations.
pub fn unlisted(address: u64, bytes: usize) -> *const u8 {
    or_fault(block::with(|block| {
        block.check_overlap(address, Access::Load)?;
        if crate::memory::is_allocated(address, bytes as u64) {
            Ok(address as *const u8)
        } else {
            Err(FaultKind::GlobalOutOfBounds { address, bytes })
        }
    }))
}

fn aligned(address: u64, align: usize) -> Result<(), FaultKind> {
    if address & (align as u64 - 1) == 0 { Ok(()) } else { Err(FaultKind::Misaligned { address, align }) }
}

#[inline]
fn or_fault<T>(checked: Result<T, FaultKind>) -> T {
    checked.unwrap_or_else(|kind| {
        block::pause(Some(kind));
        unreachable!("a thread that faulted is never resumed")
    })
}
