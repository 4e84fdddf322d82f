//! The emulated device's global memory.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

/// The alignment that CUDA gives every allocation.
const ALIGN: usize = 256;

/// The end of each live allocation, by its start.
static LIVE: RwLock<BTreeMap<u64, u64>> = RwLock::new(BTreeMap::new());

/// A range of global memory that a launch may access.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first byte's address.
    pub address: u64,
    /// The length.
    pub bytes: u64,
    /// Whether stores are allowed.
    pub writable: bool,
}

impl Region {
    pub(crate) fn holds(&self, address: u64, bytes: usize) -> bool {
        let offset = address.wrapping_sub(self.address);
        offset <= self.bytes && bytes as u64 <= self.bytes - offset
    }
}

/// Zeroed memory of the emulated device.
#[derive(Debug)]
pub struct Allocation {
    address: u64,
    layout: Layout,
}

impl Allocation {
    /// Returns `None` when the host is out of memory.
    pub fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGN).ok()?;
        // SAFETY: the layout's size is not zero.
        let address = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance() as u64;
        (address != 0).then(|| {
            LIVE.write().unwrap_or_else(PoisonError::into_inner).insert(address, address + bytes as u64);
            Self { address, layout }
        })
    }

    /// The first byte's address, which is also a host address.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        LIVE.write().unwrap_or_else(PoisonError::into_inner).remove(&self.address);
        // SAFETY: `new` got this address from the allocator, with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) }
    }
}

/// Whether the range lies inside one live [`Allocation`].
pub fn is_allocated(address: u64, bytes: u64) -> bool {
    let live = LIVE.read().unwrap_or_else(PoisonError::into_inner);
    live.range(..=address).next_back().is_some_and(|(_, &end)| address <= end && bytes <= end - address)
}

/// How memory is about to be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A read.
    Load,
    /// A write.
    Store,
    /// An atomic write, which may read too.
    Atomic,
    /// An atomic read.
    AtomicLoad,
}

impl Access {
    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Atomic)
    }
}
