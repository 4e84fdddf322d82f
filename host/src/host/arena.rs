//! The device memory of a host sort. It is one allocation, which is what a budget limits.

use std::alloc::Layout;

use crate::Result;
use crate::op::{Array, Home, Op, Region};
use crate::plan::SCRATCH_ALIGN;
use crate::runtime::backend::Footprint;
use crate::runtime::staging::{Fill, Staging};
use crate::runtime::{Gpu, Stream};

pub struct Arena<'a> {
    gpu: &'a Gpu,
    address: u64,
    bytes: usize,
    is_pooled: bool,
}

impl<'a> Arena<'a> {
    /// A pooled arena is faster to allocate, but its memory stays in the pool afterwards, and only the stream of `gpu`
    /// may use it.
    pub fn new(gpu: &'a Gpu, bytes: usize, is_pooled: bool) -> Result<Self> {
        let address = if is_pooled { gpu.queue.take_scratch(bytes) } else { gpu.device.allocate(bytes) }?;
        Ok(Self { gpu, address, bytes, is_pooled })
    }

    /// As many parts of this size as it has room for.
    pub fn parts(&mut self, bytes: usize) -> Vec<Room<'_>> {
        let part = |index| Room { address: self.address + (index * bytes) as u64, bytes, _arena: self };
        (0..self.bytes / bytes).map(part).collect()
    }

    pub fn whole(&mut self) -> Room<'_> {
        self.parts(self.bytes).remove(0)
    }
}

/// Part of an arena, which no other part overlaps.
pub struct Room<'a> {
    address: u64,
    bytes: usize,
    _arena: &'a Arena<'a>,
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        if self.is_pooled {
            self.gpu.queue.give_back(self.address)
        } else {
            self.gpu.device.free(self.address, self.bytes)
        }
    }
}

/// The layout of `N` arrays, followed by the scratch of the call that works on them.
#[derive(Clone, Copy)]
pub struct ArenaLayout<const N: usize> {
    offsets: [usize; N],
    arrays_end: usize,
    /// The total size, rounded up so that a layout after this one is aligned too.
    pub bytes: usize,
}

/// Where an array of a layout starts.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: u64,
    pub home: Home,
}

impl Place {
    /// The array of `len` items that starts here.
    pub fn of(self, len: usize, item_bytes: usize) -> Array {
        let item = Layout::from_size_align(item_bytes, 1).expect("an item of a slice has a valid size");
        Array { address: self.address, len, item, home: self.home }
    }
}

/// Builds the `Op` for arrays at these places.
pub type MakeOp<'a, const N: usize> = &'a dyn Fn([Place; N]) -> Op;

impl<const N: usize> ArenaLayout<N> {
    pub fn new(gpu: &Gpu, sizes: [usize; N], op: MakeOp<N>) -> Result<Self> {
        const ALIGN: usize = SCRATCH_ALIGN as usize;
        let mut arrays_end = 0;
        let offsets = sizes.map(|size| {
            let offset = arrays_end;
            arrays_end += size.next_multiple_of(ALIGN);
            offset
        });
        let nowhere = offsets.map(|offset| Place { address: (ALIGN + offset) as u64, home: Home::Nowhere });
        let scratch_bytes = gpu.planner.plan(&op(nowhere))?.scratch_bytes().next_multiple_of(ALIGN);
        Ok(Self { offsets, arrays_end, bytes: arrays_end + scratch_bytes })
    }
}

/// A layout in part of the arena, and the stream that works on it.
pub struct Workspace<'a, const N: usize> {
    gpu: &'a Gpu,
    room: Room<'a>,
    layout: ArenaLayout<N>,
    /// See [`Staging::sharers`].
    sharers: usize,
}

impl<'a, const N: usize> Workspace<'a, N> {
    /// # Panics
    /// If the room is too small.
    pub fn new(gpu: &'a Gpu, room: Room<'a>, layout: ArenaLayout<N>, sharers: usize) -> Self {
        assert!(room.bytes >= layout.bytes);
        Self { gpu, room, layout, sharers }
    }

    /// Enqueues the call that the layout was made for. Other crates use its order's tables on these `streams`.
    pub fn run(&mut self, op: MakeOp<N>, streams: &[Stream]) -> Result<()> {
        let ArenaLayout { offsets, arrays_end, bytes } = self.layout;
        let at =
            |offset| Place { address: self.room.address + offset as u64, home: Home::Device(self.gpu.device.id()) };
        let job =
            self.gpu.planner.plan(&op(offsets.map(at)))?.with_scratch(Some(at(arrays_end).of(bytes - arrays_end, 1)));
        // SAFETY: the arrays lie in the room, which only this workspace uses. The arena is freed only after the work on
        // it has finished.
        unsafe { self.gpu.submit(job, streams.into()) }
    }

    /// Copies to the start of the array with this index.
    pub fn upload(&mut self, array: usize, from: &[u8]) -> Result<()> {
        // SAFETY: `copy` passes a footprint of `from.len()` bytes at `to`, inside the live arena.
        self.copy(array, from.len(), |staging, to| unsafe { staging.upload(from, to) })
    }

    /// Like [`Self::upload`], for the `bytes` bytes that `fill` produces.
    pub fn upload_with(&mut self, array: usize, bytes: usize, fill: Fill) -> Result<()> {
        // SAFETY: `copy` passes a footprint of `bytes` bytes at `to`, inside the live arena.
        self.copy(array, bytes, |staging, to| unsafe { staging.upload_with(fill, bytes, to) })
    }

    /// Copies from the start of the array with this index.
    pub fn download(&mut self, array: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: `copy` passes a footprint of `to.len()` bytes at `from`, inside the live arena.
        self.copy(array, to.len(), |staging, from| unsafe { staging.download(from, to) })
    }

    fn copy(&mut self, array: usize, bytes: usize, copy: impl FnOnce(Staging, u64) -> Result<()>) -> Result<()> {
        let start = self.layout.offsets[array];
        assert!(start + bytes <= self.layout.arrays_end);
        let address = self.room.address + start as u64;
        let regions = vec![Region { address, bytes: bytes as u64, writable: true }];
        let footprint = &Footprint { regions, streams: Vec::new() };
        if bytes == 0 { Ok(()) } else { copy(Staging { gpu: self.gpu, footprint, sharers: self.sharers }, address) }
    }
}
