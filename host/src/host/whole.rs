//! Sorts host memory that fits the device.

use super::arena::{Arena, ArenaLayout, Place, Workspace};
use super::task::{HostTask, Progress};
use crate::op::{Home, Op, Sort};
use crate::plan::SCRATCH_ALIGN;
use crate::runtime::backend::Chunk;
use crate::runtime::staging::Chunks;
use crate::{Error, Result};

impl HostTask<'_> {
    fn whole(&self, places: [Place; 2]) -> Sort {
        match self.columns[1].input() {
            Some(_) => self.pairs(self.len, places, None),
            None => self.argsort(self.len, places, self.columns[1].item_bytes),
        }
    }

    pub(super) fn whole_layout(&self) -> Result<ArenaLayout<2>> {
        ArenaLayout::new(self.gpu, self.sizes(self.len), &|places| Op::Sort(self.whole(places)))
    }

    pub(super) fn sort_whole(&mut self, arena: &mut Arena, progress: Progress) -> Result<()> {
        let mut workspace = Workspace::new(self.gpu, arena.whole(), self.whole_layout()?, 1);
        for (array, column) in self.columns.iter().enumerate() {
            workspace.upload(array, column.input().unwrap_or_default())?;
        }
        workspace.run(&|places| Op::Sort(self.whole(places)), &self.streams)?;
        self.gpu.queue.synchronize()?;
        progress(0.5)?;

        // From here on, the device may hold the only complete copy, so a failed download is tried once more.
        let mut download = || (0..2).try_for_each(|array| workspace.download(array, self.columns[array].output));
        match download().or_else(|_| download()) {
            Err(cause) if self.columns[0].is_in_place() => Err(Error::ItemsLost { cause: Box::new(cause) }),
            result => result,
        }
    }

    /// Sorts a short input, and returns whether it was short enough. Allocating and waiting dominate its time, so it is
    /// a single job that copies from a pinned chunk to the stream's scratch, sorts, and copies back.
    pub(super) fn sort_if_short(&mut self) -> Result<bool> {
        let gpu = self.gpu;
        let sizes = self.sizes(self.len);
        let offsets = [0, sizes[0].next_multiple_of(SCRATCH_ALIGN as usize)];
        let bytes = offsets[1] + sizes[1];
        if bytes > Chunk::BYTES.min(gpu.planner.info.direct_bytes() as usize) {
            return Ok(false);
        }
        let mut chunks = Chunks::take(gpu, 1)?;
        // SAFETY: the chunk was just taken, so no work uses it.
        let staged = unsafe { chunks.bytes(0, bytes) };
        for (column, offset) in self.columns.iter().zip(offsets) {
            let input = column.input().unwrap_or_default();
            staged[offset..][..input.len()].copy_from_slice(input);
        }

        let places = offsets.map(|offset| Place {
            address: chunks.get(0).address + offset as u64,
            home: Home::Device(gpu.device.id()),
        });
        let job = gpu.planner.plan(&Op::SortPinned(self.whole(places)))?;
        chunks.is_busy = true;
        // SAFETY: the chunk is pinned, has room for both arrays, and isn't given back while it is busy.
        unsafe { gpu.submit(job, self.streams.clone()) }?;
        gpu.queue.synchronize()?;
        chunks.is_busy = false;

        // SAFETY: the stream has been synchronized, so the job no longer uses the chunk.
        let staged = unsafe { chunks.bytes(0, bytes) };
        for (column, offset) in self.columns.iter_mut().zip(offsets) {
            column.output.copy_from_slice(&staged[offset..][..column.output.len()]);
        }
        Ok(true)
    }
}
