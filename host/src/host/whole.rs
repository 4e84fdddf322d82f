//! Sorts host memory that fits the device.

use warpsort_kernels::simt::Address;

use super::arena::{Arena, ArenaLayout, Workspace};
use super::task::{HostTask, Progress};
use crate::driver::Chunk;
use crate::job::Job;
use crate::operands::Operands;
use crate::plan::{self, Plan};
use crate::staging::Chunks;
use crate::{Error, Result, ViewMut};

impl HostTask<'_> {
    fn plan_whole(&self, plan: &mut Plan, arrays: [Address; 2]) {
        match self.columns[1].input() {
            Some(_) => plan::sort(plan, &self.pairs(self.len, arrays)),
            None => plan::sort(plan, &self.indices(self.len, arrays, self.columns[1].item_bytes as u32)),
        }
    }

    pub(super) fn whole_layout(&self) -> ArenaLayout<2> {
        ArenaLayout::new(self.gpu, self.sizes(self.len), &|plan, arrays| self.plan_whole(plan, arrays))
    }

    pub(super) fn sort_whole(&mut self, arena: &mut Arena, progress: Progress) -> Result<()> {
        let mut workspace = Workspace::new(self.gpu, arena.whole(), self.whole_layout(), 1);
        for (array, column) in self.columns.iter().enumerate() {
            workspace.upload(array, column.input().unwrap_or_default())?;
        }
        workspace.run(&|plan, arrays| self.plan_whole(plan, arrays))?;
        self.gpu.queue.synchronize()?;
        progress(0.5)?;

        // From here on, the device may have the only whole copy. While it lives, a second try will get that.
        let mut download = || (0..2).try_for_each(|array| workspace.download(array, self.columns[array].output));
        match download().or_else(|_| download()) {
            Err(cause) if self.columns[0].is_in_place() => Err(Error::ItemsLost { cause: Box::new(cause) }),
            result => result,
        }
    }

    /// A short sort's time goes to allocating and to waiting. So it is one job, which copies from a chunk to the stream's
    /// scratch and back. Returns whether the sort was that short.
    pub(super) fn sort_if_short(&mut self) -> Result<bool> {
        let gpu = self.gpu;
        let sizes = self.sizes(self.len);
        let offsets = [0, sizes[0].next_multiple_of(256)];
        let bytes = offsets[1] + sizes[1];
        if bytes > Chunk::BYTES.min(gpu.tuning.direct_bytes as usize) {
            return Ok(false);
        }
        let mut chunks = Chunks::take(gpu, 1)?;
        // SAFETY: the chunk is idle.
        let staged = unsafe { chunks.bytes(0, bytes) };
        for (column, offset) in self.columns.iter().zip(offsets) {
            let input = column.input().unwrap_or_default();
            staged[offset..][..input.len()].copy_from_slice(input);
        }

        let on_host = Address::new(chunks.get(0).address);
        let steps = &|plan: &mut Plan| {
            let on_device = plan.scratch(bytes as u64);
            plan.copy(on_host, on_device, bytes as u64);
            self.plan_whole(plan, offsets.map(|offset| on_device.at(offset as u64)));
            plan.copy(on_device, on_host, bytes as u64);
        };
        // SAFETY: the chunk is pinned, and isn't given back while it is busy.
        let mut chunk = unsafe { ViewMut::<u8>::on_device(on_host.get(), bytes, gpu.device.id()) };
        let mut operands = Operands::default();
        operands.write("chunk", &mut chunk)?;
        chunks.is_busy = true;
        Job { operands, scratch: None, steps }.run(gpu)?;
        gpu.queue.synchronize()?;
        chunks.is_busy = false;

        // SAFETY: the job is done.
        let staged = unsafe { chunks.bytes(0, bytes) };
        for (column, offset) in self.columns.iter_mut().zip(offsets) {
            column.output.copy_from_slice(&staged[offset..][..column.output.len()]);
        }
        Ok(true)
    }
}
