//! What planning gives a device to run.

use crate::kernels::{Binding, Parameter};

/// The steps of one call, in stream order.
pub struct Program {
    pub steps: Vec<Step>,
    /// All memory that they may touch, for the emulator's checks.
    pub regions: Vec<Region>,
    /// The scratch, if the emulator is to watch for races and for reads of what nothing wrote.
    #[cfg_attr(not(feature = "emulator"), allow(dead_code, reason = "a GPU has its own sanitizers"))]
    pub watched: Option<Region>,
}

pub enum Step {
    Launch(Launch),
    Fill { to: u64, bytes: u64, byte: u8 },
    Copy { from: u64, to: u64, bytes: u64 },
}

impl Step {
    pub fn as_launch(&self) -> Option<&Launch> {
        if let Self::Launch(launch) = self { Some(launch) } else { None }
    }
}

pub struct Launch {
    pub order: Binding,
    /// The entry's name within the order's set.
    pub entry: &'static str,
    pub arguments: Parameter,
    pub grid: Grid,
    /// Whether all blocks must run at once.
    pub is_cooperative: bool,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
}

impl Grid {
    /// Only a kernel that loops can have more `blocks` than a word holds.
    pub fn new(blocks: u64, threads: u32, shared_bytes: u32) -> Self {
        Self { blocks: blocks.try_into().unwrap_or(u32::MAX), threads, shared_bytes }
    }
}

/// Some bytes of the device, and whether a call may write them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Region {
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
