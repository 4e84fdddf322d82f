//! Opens a CUDA context as a device, and keeps it alive.

use std::sync::Arc;

use super::context::Context;
use super::queue::CudaQueue;
use super::table::{self, Driver, Handle, call};
use crate::driver::{Chunk, Device, Queue};
use crate::plan::{Limits, Program};
use crate::stream::Stream;
use crate::{Error, Result, lock};

/// An open context. Fields drop in this order, so a caller's stream is destroyed while its context is still held.
pub struct Cuda {
    pub(super) context: Arc<Context>,
    /// A `cudarc` stream keeps its context alive.
    _stream: Option<Stream>,
    _primary: Option<Primary>,
}

/// A reference to a device's primary context.
struct Primary {
    driver: &'static Driver,
    device: i32,
    handle: Handle,
}

impl Cuda {
    /// The primary context of a device.
    pub fn primary(driver: &'static Driver, ordinal: usize) -> Result<Self> {
        // SAFETY: these calls only write their results.
        let device = unsafe {
            let count: i32 = match call!(driver, cuInit(0)) {
                Err(Error::Driver { code: table::NO_DEVICE, .. }) => 0,
                started => started.and_then(|()| call!(driver, cuDeviceGetCount(out)))?,
            };
            if ordinal >= count as usize {
                return Err(Error::NoDevice { ordinal, count: count as usize });
            }
            call!(driver, cuDeviceGet(out, ordinal as i32))?
        };
        let primary = Primary::retain(driver, device)?;
        Ok(Self { context: open(driver, primary.handle, device)?, _stream: None, _primary: Some(primary) })
    }

    /// The context of a caller's stream.
    pub fn of(driver: &'static Driver, stream: &Stream) -> Result<Self> {
        let handle = context_of(driver, stream)?;
        // SAFETY: a `Stream` and its context are live.
        let device = unsafe {
            let _entered = driver.enter(handle)?;
            call!(driver, cuCtxGetDevice(out))?
        };
        // A `cust` stream doesn't keep its context alive, so hold on to it if it is the primary one. Retaining a
        // primary context that isn't active would create it.
        let primary = is_primary_active(driver, device)?.then(|| Primary::retain(driver, device)).transpose()?;
        Ok(Self {
            context: open(driver, handle, device)?,
            _stream: Some(stream.clone()),
            _primary: primary.filter(|primary| primary.handle == handle),
        })
    }
}

fn open(driver: &'static Driver, handle: Handle, device: i32) -> Result<Arc<Context>> {
    // SAFETY: both callers hold the context.
    let _entered = unsafe { driver.enter(handle) }?;
    let context = Context::of(driver, handle, device)?;
    context.pool.open()?;
    Ok(context)
}

/// The stream's context. That of a default stream is the current one, unless its owner says otherwise.
pub(super) fn context_of(driver: &Driver, stream: &Stream) -> Result<Handle> {
    let mut context = 0;
    match stream.context {
        Some(known) => Ok(known),
        // SAFETY: a `Stream` is live.
        None => unsafe { call!(driver, cuStreamGetCtx(stream.handle, &raw mut context)) }.map(|()| context),
    }
}

fn is_primary_active(driver: &Driver, device: i32) -> Result<bool> {
    let mut is_active = 0;
    // SAFETY: the call only writes its results.
    unsafe { call!(driver, cuDevicePrimaryCtxGetState(device, &mut 0, &raw mut is_active)) }?;
    Ok(is_active != 0)
}

impl Device for Cuda {
    fn id(&self) -> u64 {
        self.context.id
    }

    fn name(&self) -> &str {
        &self.context.name
    }

    fn limits(&self) -> Limits {
        self.context.limits
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let _entered = self.context.enter()?;
        self.context.pool.allocate(bytes)
    }

    fn free(&self, address: u64) {
        let _entered = self.context.enter();
        // SAFETY: the address is from `allocate`. It names its own context, so this works even if entering failed.
        _ = unsafe { self.context.pool.free(address) };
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
        // SAFETY: the trait's rule.
        unsafe { self.context.pinned.free(address) }
    }

    fn take_chunk(&self) -> Result<Chunk> {
        let _entered = self.context.enter()?;
        self.context.pinned.take_chunk()
    }

    fn give_back(&self, chunk: Chunk) {
        if let Some(spare) = self.context.pinned.keep(chunk) {
            let _entered = self.context.enter();
            // SAFETY: the trait's rule.
            unsafe { self.context.pinned.destroy(spare) }
        }
    }

    fn wait_for(&self, chunk: Chunk) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the event lives as long as its chunk.
        unsafe { call!(self.context.driver, cuEventSynchronize(chunk.event)) }
    }

    fn trim_pool(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        self.context.pool.trim_to(0)
    }

    fn load(&self, program: &Program) -> Result<()> {
        let _entered = self.context.enter()?;
        self.context.functions_of(program).map(drop)
    }

    fn queue(self: Arc<Self>, stream: Option<Stream>) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(CudaQueue::new(self, stream)?))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        self.context.pool.close();
    }
}

impl Primary {
    fn retain(driver: &'static Driver, device: i32) -> Result<Self> {
        // SAFETY: the call only writes its result.
        Ok(Self { driver, device, handle: unsafe { call!(driver, cuDevicePrimaryCtxRetain(out, device)) }? })
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // The lock keeps another thread from listing the next primary context before this one's entry is gone.
        let mut contexts = lock(&self.driver.contexts);
        // SAFETY: this gives back our own reference.
        _ = unsafe { call!(self.driver, cuDevicePrimaryCtxRelease_v2(self.device)) };
        if is_primary_active(self.driver, self.device) == Ok(false) {
            contexts.retain(|context| context.handle != self.handle);
        }
    }
}
