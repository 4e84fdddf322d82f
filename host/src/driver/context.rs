//! Opens a CUDA context, checks that it can run warpsort, and makes it current around calls.

use std::ffi::CStr;

use super::sys::{self, Handle, call};
use crate::plan::Limits;
use crate::{Error, Result, Stream};

pub struct Context {
    pub handle: Handle,
    pub device: i32,
    /// Whether we hold a reference to the device's primary context.
    retained: bool,
    /// Keeps a caller's context alive.
    _stream: Option<Stream>,
}

/// Restores the thread's context when dropped.
pub struct Current {
    pushed: bool,
}

impl Context {
    pub fn primary(ordinal: usize) -> Result<Self> {
        // SAFETY: these calls only write their results.
        unsafe {
            let count: i32 = match call!(cuInit(0)) {
                Err(Error::Driver { code: sys::NO_DEVICE, .. }) => 0,
                started => started.and_then(|()| call!(cuDeviceGetCount(out)))?,
            };
            if ordinal >= count as usize {
                return Err(Error::NoDevice { ordinal, count: count as usize });
            }
            let device = call!(cuDeviceGet(out, ordinal as i32))?;
            Ok(Self { handle: call!(cuDevicePrimaryCtxRetain(out, device))?, device, retained: true, _stream: None })
        }
    }

    pub fn of(stream: &Stream) -> Result<Self> {
        let mut context =
            Self { handle: Self::handle_of(stream)?, device: 0, retained: false, _stream: Some(stream.clone()) };
        let _current = context.enter()?;
        // SAFETY: these calls only write their results.
        unsafe {
            context.device = call!(cuCtxGetDevice(out))?;
            // A `cust` stream doesn't keep its context alive, so hold on to it if it is the primary one.
            context.retained = context.handle == call!(cuDevicePrimaryCtxRetain(out, context.device))?;
            if !context.retained {
                call!(cuDevicePrimaryCtxRelease_v2(context.device))?;
            }
        }
        Ok(context)
    }

    pub fn handle_of(stream: &Stream) -> Result<Handle> {
        let mut handle = 0;
        // SAFETY: a `Stream` is live.
        stream
            .context
            .map_or_else(|| unsafe { call!(cuStreamGetCtx(stream.handle, &raw mut handle)) }.map(|()| handle), Ok)
    }

    pub fn enter(&self) -> Result<Current> {
        // SAFETY: the context is live, and `Current` pops what is pushed.
        unsafe {
            let pushed = self.handle != call!(cuCtxGetCurrent(out))?;
            if pushed {
                call!(cuCtxPushCurrent_v2(self.handle))?;
            }
            Ok(Current { pushed })
        }
    }

    /// The card's name and limits, if it and its driver will do.
    pub fn describe(&self) -> Result<(String, Limits)> {
        // SAFETY: the call only writes its result.
        let attribute = |attribute| unsafe { call!(cuDeviceGetAttribute(out, attribute, self.device)) };
        let mut name = [0; 256];
        // SAFETY: the calls only write their results, and the name's last byte stays zero.
        let version =
            unsafe { call!(cuDeviceGetName(name.as_mut_ptr(), 255, self.device)).and(call!(cuDriverGetVersion(out))) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();

        let capability: (i32, i32) = (attribute(sys::CAPABILITY_MAJOR)?, attribute(sys::CAPABILITY_MINOR)?);
        check_support(&name, version, capability)?;
        if attribute(sys::HAS_MEMORY_POOLS)? == 0 {
            return Err(Error::Unsupported {
                needed: "stream-ordered memory pools",
                found: format!("{name} without them"),
            });
        }
        let limits = Limits {
            multiprocessors: attribute(sys::MULTIPROCESSORS)? as u32,
            threads_per_multiprocessor: attribute(sys::THREADS_PER_MULTIPROCESSOR)? as u32,
            shared_bytes: attribute(sys::SHARED_PER_BLOCK_OPT_IN)? as u32,
        };
        Ok((name, limits))
    }
}

fn check_support(name: &str, driver: i32, (major, minor): (i32, i32)) -> Result<()> {
    if driver < 11020 {
        let found = format!("one for CUDA {}.{}", driver / 1000, driver % 1000 / 10);
        return Err(Error::Unsupported { needed: "a driver for CUDA 11.2 or later", found });
    }
    if (major, minor) < (7, 5) {
        let found = format!("{name}, with {major}.{minor}");
        return Err(Error::Unsupported { needed: "compute capability 7.5 (Turing) or later", found });
    }
    Ok(())
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.retained {
            // SAFETY: this gives back our own reference.
            unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: this pops what `enter` pushed on this thread.
            unsafe { sys::cuCtxPopCurrent_v2(&mut 0) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::check_support;

    #[test]
    fn old_drivers_and_cards_are_named() {
        let message = |driver, capability| check_support("Tesla V100", driver, capability).unwrap_err().to_string();
        assert_eq!(
            message(11010, (9, 0)),
            "warpsort needs a driver for CUDA 11.2 or later, but found one for CUDA 11.1"
        );
        assert_eq!(
            message(13000, (7, 0)),
            "warpsort needs compute capability 7.5 (Turing) or later, but found Tesla V100, with 7.0"
        );
        assert_eq!(check_support("Tesla T4", 11020, (7, 5)), Ok(()));
    }
}
