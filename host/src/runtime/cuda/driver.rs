//! A loaded driver, its errors, and the thread's current context.

use std::ffi::CStr;
use std::sync::OnceLock;

use libloading::Library;

use super::table::{self, Functions, Handle, Share};
use crate::error::{Error, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// CUDA 11.2, which has every function that the table needs.
const OLDEST_VERSION: i32 = 11020;

/// Makes a driver call, and keeps its code and the driver's text in the error. `out` names a result that the call
/// writes through its first parameter.
macro_rules! call {
    ($driver:expr, $function:ident(out $(, $argument:expr)*)) => {{
        let mut out = Default::default();
        call!($driver, $function(&raw mut out $(, $argument)*)).map(|()| out)
    }};
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $driver.check(stringify!($function), ($driver.functions.$function)($($argument),*))
    };
}

pub(super) use call;

/// A loaded driver.
pub struct Driver {
    pub(super) functions: Functions,
    /// The CUDA version that the driver supports, such as 12080 for 12.8.
    pub(super) version: i32,
    /// Whether this is the library that `cust` is linked to.
    #[cfg(feature = "cuda")]
    pub(super) is_linked: bool,
    /// The most threads that compile kernels at once.
    pub(super) compile_threads: usize,
    /// The process that loaded it.
    pub(super) process: u32,
}

/// While this lives, a context is current, and the thread's calls can't break another thread's graph capture.
pub struct Entered {
    driver: &'static Driver,
    pushed: bool,
    /// The thread's own mode, once it has been replaced.
    capture_mode: Option<i32>,
}

impl Driver {
    /// The system's driver. The first call that succeeds loads it, and it is never unloaded.
    pub fn system() -> Result<&'static Self> {
        static SYSTEM: OnceLock<(Driver, Library)> = OnceLock::new();
        if let Some((driver, _)) = SYSTEM.get() {
            return Ok(driver);
        }
        let loaded = Self::load(LIBRARY)?;
        Ok(&SYSTEM.get_or_init(|| loaded).0)
    }

    fn load(name: &str) -> Result<(Self, Library)> {
        let missing = |error: libloading::Error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Error::NoDriver { library: name.into(), cause }
        };
        // SAFETY: the name is that of NVIDIA's driver, every version of which has this function with this type. The
        // library is returned with its functions, and is kept as long as they are.
        unsafe {
            let library = Library::new(name).map_err(missing)?;
            let get_version = library.get::<unsafe extern "system" fn(*mut i32) -> i32>("cuDriverGetVersion");
            let mut version = 0;
            // If this fails then so does `cuInit`, whose error names the cause.
            if get_version.map_err(missing)?(&raw mut version) == 0 {
                check_version(version)?;
            }
            let driver = Self {
                functions: Functions::of(&library).map_err(missing)?,
                version,
                #[cfg(feature = "cuda")]
                is_linked: true,
                compile_threads: std::thread::available_parallelism().map_or(1, usize::from),
                process: std::process::id(),
            };
            Ok((driver, library))
        }
    }

    pub(super) fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        if code == table::NOT_INITIALIZED && self.process != std::process::id() {
            return Err(Error::Forked);
        }
        let mut text = std::ptr::null();
        // SAFETY: on success the driver points `text` at a static string.
        let message = unsafe {
            match (self.functions.cuGetErrorString)(code, &raw mut text) {
                0 => CStr::from_ptr(text),
                _ => c"the driver doesn't know this code",
            }
        };
        let mut message = message.to_string_lossy().into_owned();
        // Another library may have started the driver before a fork, and we can't tell.
        if (call, code) == ("cuInit", table::NOT_INITIALIZED) {
            message += &format!(". One cause: {}", Error::Forked);
        }
        Err(Error::Driver { call, code, message })
    }

    /// # Safety
    /// The context is live.
    pub unsafe fn enter(&'static self, context: Handle) -> Result<Entered> {
        let mut entered = Entered { driver: self, pushed: false, capture_mode: None };
        let mut mode = table::CAPTURE_RELAXED;
        // SAFETY: the caller keeps the context alive, the calls write only their results, and `Entered` undoes each
        // change.
        unsafe {
            if context != call!(self, cuCtxGetCurrent(out))? {
                call!(self, cuCtxPushCurrent_v2(context))?;
                entered.pushed = true;
            }
            call!(self, cuThreadExchangeStreamCaptureMode(&raw mut mode))?;
        }
        entered.capture_mode = Some(mode);
        Ok(entered)
    }

    /// How many multiprocessors the context may use, if the driver can tell. A green context has only some.
    ///
    /// # Safety
    /// The context is live.
    pub(super) unsafe fn multiprocessors_of(&self, context: Handle) -> Option<u32> {
        let mut share = Share::default();
        // SAFETY: the caller keeps the context alive, and the call writes only `share`.
        let code =
            unsafe { self.functions.cuCtxGetDevResource?(context, &raw mut share, table::RESOURCE_MULTIPROCESSORS) };
        (code == 0).then_some(share.multiprocessors)
    }

    /// Whether a graph is being captured on the stream.
    ///
    /// # Safety
    /// The stream is live, and its context is current.
    pub unsafe fn is_capturing(&self, stream: Handle) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the caller keeps the stream alive and its context current, and the call writes only `status`.
        unsafe { call!(self, cuStreamIsCapturing(stream, &raw mut status)) }?;
        Ok(status != 0)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let functions = &self.driver.functions;
        // SAFETY: this undoes what `enter` did on this thread.
        unsafe {
            if let Some(mut mode) = self.capture_mode {
                (functions.cuThreadExchangeStreamCaptureMode)(&raw mut mode);
            }
            if self.pushed {
                (functions.cuCtxPopCurrent_v2)(&mut 0);
            }
        }
    }
}

fn check_version(version: i32) -> Result<()> {
    if version < OLDEST_VERSION {
        let found = format!("one for CUDA {}.{}", version / 1000, version % 1000 / 10);
        return Err(Error::Unsupported { needed: "a driver for CUDA 11.2 or later", found });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_driver_is_named() {
        let message = check_version(11010).unwrap_err().to_string();
        assert_eq!(message, "warpsort needs a driver for CUDA 11.2 or later, but found one for CUDA 11.1");
        assert_eq!(check_version(11020), Ok(()));
    }

    #[test]
    fn a_missing_driver_is_named() {
        let message = Driver::load("libabsent.so.1").err().unwrap().to_string();
        assert!(message.starts_with("can't load NVIDIA's driver, `libabsent.so.1`"), "{message}");
    }
}
