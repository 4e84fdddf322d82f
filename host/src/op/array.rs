//! Arrays whose item type is known only at run time.

use std::alloc::Layout;

use crate::key::IndexType;

/// A contiguous array in memory that a device can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub(crate) address: u64,
    pub(crate) len: usize,
    pub(crate) item: Layout,
    pub(crate) home: Home,
}

/// What is known about the device that holds an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    /// The array is on the device with this id.
    Device(u64),
    /// The driver has to be asked.
    Unknown,
    /// The array is a placeholder, and has no memory.
    Nowhere,
}

impl Array {
    /// An array of `len` items with the layout `item`, starting at a device address.
    pub fn new(address: u64, len: usize, item: Layout) -> Self {
        Self { address, len, item, home: Home::Unknown }
    }

    /// The size in bytes, saturating at `usize::MAX`.
    pub(crate) fn bytes(self) -> usize {
        self.len.saturating_mul(self.item.size())
    }

    /// The address to pass to kernels. They take null to mean that the argument is absent, but other crates give empty
    /// arrays a null address, so an empty array gets a dangling, aligned one instead.
    pub(crate) fn start(self) -> u64 {
        if self.bytes() == 0 { self.item.align() as u64 } else { self.address }
    }

    pub(crate) fn region(self, writable: bool) -> Region {
        Region { address: self.start(), bytes: self.bytes() as u64, writable }
    }
}

/// An array of indices, offsets, lengths or counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Indices {
    /// The array.
    pub array: Array,
    /// The type of its items.
    pub index_type: IndexType,
}

impl Indices {
    pub(crate) fn len(self) -> usize {
        self.array.len
    }
}

/// A range of device addresses, and whether a call may write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub address: u64,
    pub bytes: u64,
    pub writable: bool,
}

impl Region {
    pub fn end(self) -> u64 {
        self.address + self.bytes
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.address.max(other.address) < self.end().min(other.end())
    }

    /// Whether the two share a byte that either may write.
    pub fn conflicts_with(self, other: Self) -> bool {
        (self.writable || other.writable) && self.overlaps(other)
    }

    /// Whether this allows every access that `other` does.
    pub fn covers(self, other: Self) -> bool {
        self.address <= other.address && other.end() <= self.end() && self.writable >= other.writable
    }

    /// The smallest region that covers both.
    pub fn hull(self, other: Self) -> Self {
        let address = self.address.min(other.address);
        Self { address, bytes: self.end().max(other.end()) - address, writable: self.writable || other.writable }
    }
}
