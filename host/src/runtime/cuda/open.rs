//! Opens a CUDA context, and keeps it alive.

use std::sync::Arc;

use super::context::{CONTEXTS, Context};
use super::driver::{Driver, call};
use super::table::{self, Handle};
use crate::error::{Error, Result};
use crate::lock;
use crate::runtime::stream::Stream;

/// An open context. Fields drop in this order, so a caller's stream is destroyed while its context is still held.
pub struct Cuda {
    pub(super) context: Arc<Context>,
    /// A `cudarc` stream keeps its context alive.
    _stream: Option<Stream>,
    _primary: Option<Primary>,
}

/// A reference to a device's primary context.
pub(super) struct Primary {
    driver: &'static Driver,
    device: i32,
    pub handle: Handle,
}

impl Cuda {
    /// The primary context of a device.
    pub fn primary(driver: &'static Driver, ordinal: usize) -> Result<Self> {
        let primary = Primary::of(driver, ordinal)?;
        Ok(Self { context: open(driver, primary.handle)?, _stream: None, _primary: Some(primary) })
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
        let primary = primary.filter(|primary| primary.handle == handle);
        if primary.is_none() && stream.owner.is_some() && stream.context.is_none() {
            let needed = "a primary context, which it can keep alive, unless the stream comes by `Stream::from_raw`";
            return Err(Error::Unsupported { needed, found: "a `cust` stream of another context".into() });
        }
        Ok(Self { context: open(driver, handle)?, _stream: Some(stream.clone()), _primary: primary })
    }
}

fn open(driver: &'static Driver, handle: Handle) -> Result<Arc<Context>> {
    // SAFETY: both callers hold the context.
    let _entered = unsafe { driver.enter(handle) }?;
    let context = Context::current(driver, handle)?;
    context.pool.open()?;
    Ok(context)
}

/// The stream's context. A default stream belongs to the current context, unless its owner names another.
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

impl Drop for Cuda {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        self.context.free(None);
        self.context.pool.close();
    }
}

impl Primary {
    pub fn of(driver: &'static Driver, ordinal: usize) -> Result<Self> {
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
        Self::retain(driver, device)
    }

    fn retain(driver: &'static Driver, device: i32) -> Result<Self> {
        // SAFETY: the call only writes its result.
        Ok(Self { driver, device, handle: unsafe { call!(driver, cuDevicePrimaryCtxRetain(out, device)) }? })
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // The lock keeps another thread from listing the next primary context before this one's entry is gone.
        let mut contexts = lock(&CONTEXTS);
        // SAFETY: this gives back our own reference.
        _ = unsafe { call!(self.driver, cuDevicePrimaryCtxRelease_v2(self.device)) };
        if is_primary_active(self.driver, self.device) == Ok(false) {
            contexts.retain(|context| !context.is(self.driver, self.handle));
        }
    }
}
