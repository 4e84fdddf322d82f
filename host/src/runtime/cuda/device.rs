//! An open context as a device.

use std::sync::Arc;

use super::driver::call;
use super::open::Cuda;
use super::ordered::OrderedStream;
use crate::error::Result;
use crate::kernels::KernelId;
use crate::op::Region;
use crate::runtime::Planner;
use crate::runtime::backend::{Chunk, Device, Queue};
use crate::runtime::stream::Stream;

impl Device for Cuda {
    fn id(&self) -> u64 {
        self.context.id
    }

    fn name(&self) -> &str {
        &self.context.name
    }

    fn planner(&self) -> Arc<Planner> {
        self.context.planner.clone()
    }

    #[cfg(feature = "unstable-op")]
    fn is_alive(&self) -> Result<bool> {
        self.context.is_alive()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let _entered = self.context.enter()?;
        self.context.pool.allocate(bytes)
    }

    fn free(&self, address: u64, bytes: usize) {
        self.context.free(Some(Region { address, bytes: bytes as u64, writable: true }));
    }

    fn free_bytes(&self) -> Result<usize> {
        let _entered = self.context.enter()?;
        // SAFETY: the call only writes its results.
        unsafe { call!(self.context.driver, cuMemGetInfo_v2(out, &mut 0)) }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<u64> {
        let _entered = self.context.enter()?;
        self.context.pinned.allocate(bytes)
    }

    fn free_pinned(&self, address: u64) {
        let _entered = self.context.enter();
        // SAFETY: callers pass only an address from `allocate_pinned` that no work uses.
        unsafe { self.context.pinned.free(address) }
    }

    fn take_chunk(&self) -> Result<Chunk> {
        let _entered = self.context.enter()?;
        self.context.pinned.take_chunk()
    }

    fn give_back(&self, chunk: Chunk) {
        if let Some(spare) = self.context.pinned.keep(chunk) {
            let _entered = self.context.enter();
            // SAFETY: callers give back only a chunk from `take_chunk` that no work uses.
            unsafe { self.context.pinned.destroy(spare) }
        }
    }

    fn wait_for(&self, chunk: Chunk) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the event lives as long as its chunk.
        unsafe { call!(self.context.driver, cuEventSynchronize(chunk.event)) }
    }

    fn trim_pool(&self, kept_bytes: usize) -> Result<()> {
        let _entered = self.context.enter()?;
        self.context.pool.trim_to(kept_bytes)
    }

    fn load(&self, kernels: &mut dyn Iterator<Item = KernelId>) -> Result<()> {
        self.context.modules.load(kernels)
    }

    fn queue(self: Arc<Self>, stream: Option<Stream>) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(OrderedStream::new(self, stream)?))
    }
}
