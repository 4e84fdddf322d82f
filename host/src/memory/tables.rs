//! Finds the [`Table`](crate::Table)s in a comparator's state, so that a call treats them as it does its other arrays.
//!
//! The state is any `Copy` type, so its fields can't be listed. If comparators had to declare their tables, one that
//! forgot would still compile, and its calls would not be ordered with other streams. But a table is two words, an
//! address and a size, and it lies within memory that was once passed to `Gpu::table`. So this module records that
//! memory, and scans the state for pairs of words that fall inside it.

use std::sync::{Arc, Mutex, Weak};

use super::loan::{Loan, RawArray};
use crate::lock;
use crate::op::{Home, Region};
use crate::runtime::Stream;

/// The memory that has been passed to `Gpu::table`, oldest first. A table has no destructor, so an entry is removed
/// only when its buffer or its stream is gone.
static LENT: Mutex<Vec<Lent>> = Mutex::new(Vec::new());

/// A range of memory from which one or more tables were made.
struct Lent {
    region: Region,
    device: u64,
    /// Whether the memory is a `Buffer`, which no other device can reach.
    is_buffer: bool,
    /// The stream on which another crate frees the memory, with its owner split off as a weak reference. The array
    /// itself keeps the owner alive.
    stream: Option<(Stream, Weak<dyn std::any::Any + Send + Sync>)>,
}

impl Lent {
    fn stream_id(&self) -> Option<(usize, Option<usize>)> {
        self.stream.as_ref().map(|(stream, _)| (stream.handle, stream.context))
    }

    fn is_gone(&self) -> bool {
        self.stream.as_ref().is_some_and(|(_, owner)| owner.strong_count() == 0)
    }
}

/// Records that `region`, the loan's memory, is now a table on this device.
pub fn lend_as_table(loan: &Loan, region: Region, device: u64) {
    let weakly = |stream: &Stream| Some((Stream { owner: None, ..*stream }, Arc::downgrade(stream.owner.as_ref()?)));
    let mut new = Lent {
        region,
        device,
        is_buffer: loan.array.home != Home::Unknown,
        stream: loan.streams.first().and_then(weakly),
    };
    let mut lent = lock(&LENT);
    // Tables of one array share an entry, so that the list doesn't grow with every new slice of it.
    lent.retain(|old| {
        let is_alike = (old.device, old.is_buffer) == (new.device, new.is_buffer)
            && match (&old.stream, &new.stream) {
                (Some((_, old)), Some((_, new))) => old.ptr_eq(new),
                _ => old.stream_id() == new.stream_id(),
            };
        let merges = is_alike && old.region.overlaps(region);
        if merges {
            new.region = new.region.hull(old.region);
        }
        !merges && !old.is_gone()
    });
    lent.push(new);
}

/// Removes the entries inside a buffer that is being freed.
pub fn forget_tables_in(buffer: Region) {
    lock(&LENT).retain(|lent| !buffer.covers(lent.region));
}

/// A loan for each table in the bytes of a comparator's `state`, for a call on this device.
pub fn tables_in(state: &[u8], device: u64) -> Vec<Loan<'static>> {
    let lent = lock(&LENT);
    // A packed struct can hold a table at any offset.
    let loan_at = |window: &[u8]| {
        let [address, bytes]: [u64; 2] = bytemuck::pod_read_unaligned(window);
        address.checked_add(bytes).filter(|_| bytes > 0)?;
        let table = Region { address, bytes, writable: false };
        let sources = lent.iter().filter(|lent| lent.region.covers(table) && !lent.is_gone());
        let latest = sources.clone().next_back()?;
        let home =
            if latest.is_buffer || latest.device == device { Home::Device(latest.device) } else { Home::Unknown };
        let streams = sources.filter(|lent| lent.device == latest.device).filter_map(|lent| {
            let (stream, owner) = lent.stream.as_ref()?;
            Some(Stream { owner: Some(owner.upgrade()?), ..*stream })
        });
        let array = RawArray { address, len: bytes as usize, home };
        Some(Loan { streams: streams.collect(), ..Loan::of::<u8>(array) })
    };
    state.windows(size_of::<[u64; 2]>()).filter_map(loan_at).collect()
}
