//! The device memory of a host sort. It is one allocation, which is what a budget limits.

use warpsort_kernels::simt::Address;

use crate::driver::Footprint;
use crate::job::Job;
use crate::memory::Sealed;
use crate::operands::Operands;
use crate::plan::{Plan, Region, SCRATCH_ALIGN};
use crate::staging::{Fill, Staging};
use crate::{Gpu, Result, ViewMut};

pub struct Arena<'a> {
    gpu: &'a Gpu,
    address: u64,
    bytes: usize,
    is_pooled: bool,
}

impl<'a> Arena<'a> {
    /// From the pool it comes faster, but stays there afterwards, and only the stream of `gpu` may use it.
    pub fn new(gpu: &'a Gpu, bytes: usize, is_pooled: bool) -> Result<Self> {
        let address = if is_pooled { gpu.queue.take_scratch(bytes) } else { gpu.device.allocate(bytes) }?;
        Ok(Self { gpu, address, bytes, is_pooled })
    }

    /// As many parts of this size as it has room for.
    pub fn parts(&mut self, bytes: usize) -> Vec<ViewMut<'_, u8>> {
        // SAFETY: the parts are apart, and borrow the arena, which is freed only after the work on them.
        let part =
            |index| unsafe { ViewMut::on_device(self.address + (index * bytes) as u64, bytes, self.gpu.device.id()) };
        (0..self.bytes / bytes).map(part).collect()
    }

    pub fn whole(&mut self) -> ViewMut<'_, u8> {
        self.parts(self.bytes).remove(0)
    }
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        if self.is_pooled { self.gpu.queue.give_back(self.address) } else { self.gpu.device.free(self.address) }
    }
}

/// Arrays of some sizes, and then the scratch of the steps that work on them.
#[derive(Clone, Copy)]
pub struct ArenaLayout<const N: usize> {
    offsets: [usize; N],
    arrays_end: usize,
    /// The size of it all, which keeps the next one aligned.
    pub bytes: usize,
}

/// Plans work on arrays at these addresses.
pub type Steps<'a, const N: usize> = &'a dyn Fn(&mut Plan, [Address; N]);

impl<const N: usize> ArenaLayout<N> {
    pub fn new(gpu: &Gpu, sizes: [usize; N], steps: Steps<N>) -> Self {
        const ALIGN: usize = SCRATCH_ALIGN as usize;
        let mut arrays_end = 0;
        let offsets = sizes.map(|size| {
            let offset = arrays_end;
            arrays_end += size.next_multiple_of(ALIGN);
            offset
        });
        let somewhere = offsets.map(|offset| Address::new((ALIGN + offset) as u64));
        // A job asks for room to align its scratch.
        let scratch_bytes = Job::scratch_bytes(gpu, &|plan| steps(plan, somewhere)) + ALIGN;
        Self { offsets, arrays_end, bytes: arrays_end + scratch_bytes }
    }
}

/// A layout in part of the arena, and the stream that works on it.
pub struct Workspace<'a, const N: usize> {
    gpu: &'a Gpu,
    room: ViewMut<'a, u8>,
    layout: ArenaLayout<N>,
    /// See [`Staging::sharers`].
    sharers: usize,
}

impl<'a, const N: usize> Workspace<'a, N> {
    /// # Panics
    /// If the room is too small.
    pub fn new(gpu: &'a Gpu, room: ViewMut<'a, u8>, layout: ArenaLayout<N>, sharers: usize) -> Self {
        assert!(room.len() >= layout.bytes);
        Self { gpu, room, layout, sharers }
    }

    /// Enqueues the steps that the layout was made for.
    pub fn run(&mut self, steps: Steps<N>) -> Result<()> {
        let addresses = self.layout.offsets.map(|offset| Address::new(self.room.address() + offset as u64));
        let (mut arrays, mut scratch) = self.room.split_at_mut(self.layout.arrays_end)?;
        let mut operands = Operands::default();
        operands.write("arena", &mut arrays)?;
        let scratch = scratch.lend_mut();
        Job { operands, scratch: Some(&scratch), steps: &|plan| steps(plan, addresses) }.run(self.gpu)
    }

    /// Copies to the start of the array with this number.
    pub fn upload(&mut self, array: usize, from: &[u8]) -> Result<()> {
        // SAFETY: `copy` gives the address of the footprint's bytes.
        self.copy(array, from.len(), |staging, to| unsafe { staging.upload(from, to) })
    }

    /// The same with the `bytes` that `fill` makes.
    pub fn upload_with(&mut self, array: usize, bytes: usize, fill: Fill) -> Result<()> {
        // SAFETY: as in `upload`.
        self.copy(array, bytes, |staging, to| unsafe { staging.upload_with(fill, bytes, to) })
    }

    /// Copies from the start of the array with this number.
    pub fn download(&mut self, array: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: as in `upload`.
        self.copy(array, to.len(), |staging, from| unsafe { staging.download(from, to) })
    }

    fn copy(&mut self, array: usize, bytes: usize, copy: impl FnOnce(Staging, u64) -> Result<()>) -> Result<()> {
        let start = self.layout.offsets[array];
        let address = self.room.slice(start..start + bytes)?.address();
        let regions = vec![Region { address, bytes: bytes as u64, writable: true }];
        let footprint = &Footprint { regions, streams: Vec::new() };
        if bytes == 0 { Ok(()) } else { copy(Staging { gpu: self.gpu, footprint, sharers: self.sharers }, address) }
    }
}
