//! Pinned host memory, and the chunks of it that a context keeps for transfers. Pinning one takes far longer than a
//! transfer through it.
//!
//! The context is current in every call here.

use std::sync::Mutex;

use super::driver::{Driver, call};
use super::table;
use crate::error::{Error, Result};
use crate::lock;
use crate::runtime::backend::Chunk;

/// The most idle chunks that are kept, which is the most that one transfer or sort uses. Concurrent transfers pin more,
/// and free them afterwards.
const MOST_IDLE: usize = 64;

pub struct PinnedPool {
    driver: &'static Driver,
    /// Idle chunks are freed with the context.
    idle: Mutex<Vec<Chunk>>,
}

impl PinnedPool {
    pub fn new(driver: &'static Driver) -> Self {
        Self { driver, idle: Mutex::default() }
    }

    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the call only writes its result.
        match unsafe { call!(self.driver, cuMemHostAlloc(out, bytes, table::HOST_PORTABLE_AND_MAPPED)) } {
            Err(Error::Driver { code: table::OUT_OF_MEMORY, .. }) => Err(Error::OutOfHostMemory { bytes }),
            other => other,
        }
    }

    /// # Safety
    /// The address is from [`Self::allocate`], and nothing uses it.
    pub unsafe fn free(&self, address: u64) {
        // SAFETY: the caller promises that the address is from `cuMemHostAlloc`, and that nothing uses it.
        _ = unsafe { call!(self.driver, cuMemFreeHost(address)) };
    }

    pub fn take_chunk(&self) -> Result<Chunk> {
        if let Some(chunk) = lock(&self.idle).pop() {
            return Ok(chunk);
        }
        let address = self.allocate(Chunk::BYTES)?;
        // SAFETY: the first call only writes its result, and nothing has the memory yet.
        let event = unsafe {
            call!(self.driver, cuEventCreate(out, table::EVENT_WITHOUT_TIMING)).inspect_err(|_| self.free(address))
        };
        Ok(Chunk { address, event: event? })
    }

    /// Keeps the chunk, or returns it if there are enough. This needs no context.
    pub fn keep(&self, chunk: Chunk) -> Option<Chunk> {
        let mut idle = lock(&self.idle);
        if idle.len() >= MOST_IDLE {
            return Some(chunk);
        }
        idle.push(chunk);
        None
    }

    /// # Safety
    /// The chunk is from [`Self::take_chunk`], and nothing uses it.
    pub unsafe fn destroy(&self, chunk: Chunk) {
        // SAFETY: `take_chunk` made the event and the memory, and the caller promises that nothing uses them.
        unsafe {
            _ = call!(self.driver, cuEventDestroy_v2(chunk.event));
            self.free(chunk.address);
        }
    }
}
