//! Device memory: plain allocations, and the stream-ordered pool that scratch comes from.
//!
//! A context of the pool's device is current in every call here.

use std::sync::Mutex;

use super::driver::{Driver, call};
use super::table::{self, Handle, PoolProperties};
use crate::error::{Error, Result};
use crate::lock;

/// What the pool may keep while no `Gpu` is open. A program that opens one for each call then finds small scratch
/// ready.
const IDLE_BYTES: usize = 64 << 20;

pub struct Pool {
    driver: &'static Driver,
    /// `None` on a device that has no pools, such as a vGPU. Scratch is then plain memory.
    handle: Option<Handle>,
    users: Mutex<usize>,
}

impl Pool {
    pub fn new(driver: &'static Driver, device: i32, is_supported: bool) -> Result<Self> {
        // SAFETY: the properties outlive the call.
        let create = || unsafe { call!(driver, cuMemPoolCreate(out, &PoolProperties::on(device))) };
        Ok(Self { driver, handle: is_supported.then(create).transpose()?, users: Mutex::new(0) })
    }

    /// Whether scratch can be taken and given back without a wait.
    pub fn is_stream_ordered(&self) -> bool {
        self.handle.is_some()
    }

    /// Counts one more user. By default a pool gives its memory back at every wait, and mapping it again costs more
    /// than a sort, so it keeps everything while it has users.
    pub fn open(&self) -> Result<()> {
        let mut users = lock(&self.users);
        if *users == 0 {
            self.keep_at_most(u64::MAX)?;
        }
        *users += 1;
        Ok(())
    }

    /// Counts one user fewer. After the final user, the pool shrinks to `IDLE_BYTES`: idle memory is released now, and
    /// the rest at the program's next wait.
    pub fn close(&self) {
        let mut users = lock(&self.users);
        *users -= 1;
        if *users == 0 {
            _ = self.keep_at_most(IDLE_BYTES as u64);
            _ = self.trim_to(IDLE_BYTES);
        }
    }

    fn keep_at_most(&self, bytes: u64) -> Result<()> {
        let Some(pool) = self.handle else { return Ok(()) };
        // SAFETY: the pool is live, and the value outlives the call.
        unsafe { call!(self.driver, cuMemPoolSetAttribute(pool, table::POOL_RELEASE_THRESHOLD, &raw const bytes)) }
    }

    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        let Some(pool) = self.handle else { return Ok(()) };
        // SAFETY: the pool is live, and keeps what is in use.
        unsafe { call!(self.driver, cuMemPoolTrimTo(pool, bytes)) }
    }

    /// Plain memory, outside the pool.
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the call only writes its result.
        unsafe { call!(self.driver, cuMemAlloc_v2(out, bytes)) }.map_err(|error| naming_the_size(error, bytes))
    }

    /// # Safety
    /// The address is from [`Self::allocate`], and no work uses it.
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller promises that the address is from `cuMemAlloc`, and that no work uses it.
        unsafe { call!(self.driver, cuMemFree_v2(address)) }
    }

    /// Memory for work on `stream`, until [`Self::give_back`].
    ///
    /// # Safety
    /// The stream is live.
    pub unsafe fn take(&self, stream: Handle, bytes: usize) -> Result<u64> {
        let Some(pool) = self.handle else { return self.allocate(bytes) };
        // SAFETY: the caller keeps the stream alive, the pool lives as long as `self`, and the call writes only its
        // result.
        unsafe { call!(self.driver, cuMemAllocFromPoolAsync(out, bytes, pool, stream)) }
            .map_err(|error| naming_the_size(error, bytes))
    }

    /// # Safety
    /// The address is from [`Self::take`], and only work that is already on `stream` uses it.
    pub unsafe fn give_back(&self, stream: Handle, address: u64) -> Result<()> {
        // SAFETY: only work that is already on the stream uses the memory. An asynchronous free is ordered after that
        // work. A plain free needn't wait for it, so the host waits first.
        unsafe {
            let wait_and_free = || call!(self.driver, cuStreamSynchronize(stream)).and_then(|()| self.free(address));
            if self.handle.is_none() {
                return wait_and_free();
            }
            call!(self.driver, cuMemFreeAsync(address, stream)).inspect_err(|_| _ = wait_and_free())
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(pool) = self.handle {
            // SAFETY: a pool belongs to its device and outlives any context, and the driver lets its frees finish.
            _ = unsafe { call!(self.driver, cuMemPoolDestroy(pool)) };
        }
    }
}

fn naming_the_size(error: Error, bytes: usize) -> Error {
    match error {
        Error::Driver { code: table::OUT_OF_MEMORY, .. } => Error::OutOfMemory { bytes },
        other => other,
    }
}
