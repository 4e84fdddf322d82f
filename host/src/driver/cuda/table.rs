//! The driver's functions, as a table that is filled at run time. So a program builds without a toolkit and starts
//! without a driver, and tests can put a driver of their own in its place.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex, OnceLock};

use libloading::Library;

use super::context::Context;
use crate::{Error, Result};

/// A context, stream, event, pool, module, function or graph.
pub type Handle = usize;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// CUDA 11.2, which has every function that the table needs.
const OLDEST_VERSION: i32 = 11020;

// Results.
pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;
pub const NO_DEVICE: i32 = 100;
pub const NOT_READY: i32 = 600;

// Device attributes.
pub const MULTIPROCESSORS: i32 = 16;
pub const CACHE_BYTES: i32 = 38;
pub const THREADS_PER_MULTIPROCESSOR: i32 = 39;
pub const CAPABILITY_MAJOR: i32 = 75;
pub const CAPABILITY_MINOR: i32 = 76;
pub const HAS_COOPERATIVE_LAUNCH: i32 = 95;
pub const SHARED_PER_BLOCK_OPT_IN: i32 = 97;
pub const HAS_MEMORY_POOLS: i32 = 115;

// Attributes of pointers, pools and functions.
pub const POINTER_BUFFER_ID: i32 = 7;
pub const POINTER_IS_MANAGED: i32 = 8;
pub const POINTER_DEVICE: i32 = 9;
pub const POOL_RELEASE_THRESHOLD: i32 = 4;
pub const FUNCTION_DYNAMIC_SHARED: i32 = 8;

// Options of the PTX compiler.
pub const JIT_ERROR_LOG: i32 = 5;
pub const JIT_ERROR_LOG_BYTES: i32 = 6;

/// The two handles of the default stream.
pub const STREAM_LEGACY: [Handle; 2] = [0, 1];
/// The handle that means another stream in each thread.
pub const STREAM_PER_THREAD: Handle = 2;

// Flags.
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_WITHOUT_TIMING: u32 = 2;
pub const HOST_PORTABLE_AND_MAPPED: u32 = 3;
pub const CAPTURE_RELAXED: i32 = 2;

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties([i32; 4], [u64; 9]);

impl PoolProperties {
    /// Pinned memory on a device, not exportable.
    pub fn on(device: i32) -> Self {
        Self([1, 0, 1, device], [0; 9])
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct Configuration {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attribute: &'static LaunchAttribute,
    pub attributes: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub struct LaunchAttribute([u64; 9]);

impl LaunchAttribute {
    /// The kernel may start before the last one on its stream has ended.
    pub const STARTS_EARLY: Self = Self([6, 1, 0, 0, 0, 0, 0, 0, 0]);
}

/// `CUdevResource`: a context's part of its card.
#[derive(Default)]
#[repr(C)]
pub struct Share {
    header: [u64; 12],
    pub multiprocessors: u32,
    rest: [u32; 11],
}

macro_rules! functions {
    (
        needed { $($name:ident($($argument:ident: $type:ty),*);)* }
        optional { $($newer:ident($($newer_argument:ident: $newer_type:ty),*);)* }
    ) => {
        /// Each returns a `CUresult` as an integer, since newer drivers add codes.
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "system" fn($($type),*) -> i32,)*
            $(pub $newer: Option<unsafe extern "system" fn($($newer_type),*) -> i32>,)*
        }

        impl Functions {
            /// # Safety
            /// The library is the CUDA driver, and is never unloaded.
            unsafe fn of(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the caller's contract, and the types are those of the driver's header.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name))?,)*
                        $($newer: library.get(stringify!($newer)).ok().map(|function| *function),)*
                    })
                }
            }

            /// Functions that pass their names and arguments on to the recording driver.
            #[cfg(test)]
            #[allow(non_snake_case)]
            pub fn recording() -> Self {
                $(functions!(@recorded $name($($argument: $type),*));)*
                $(functions!(@recorded $newer($($newer_argument: $newer_type),*));)*
                Self { $($name,)* $($newer: Some($newer),)* }
            }
        }
    };
    (@recorded $name:ident($($argument:ident: $type:ty),*)) => {
        unsafe extern "system" fn $name($($argument: $type),*) -> i32 {
            // SAFETY: the arguments are as the driver's function takes them.
            unsafe { super::recording::answer(stringify!($name), &[$($argument as u64),*]) }
        }
    };
}

functions! {
    needed {
        cuInit(flags: u32);
        cuGetErrorString(code: i32, text: *mut *const c_char);
        cuDeviceGetCount(count: *mut i32);
        cuDeviceGet(device: *mut i32, ordinal: i32);
        cuDeviceGetName(name: *mut u8, len: i32, device: i32);
        cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
        cuDevicePrimaryCtxGetState(device: i32, flags: *mut u32, is_active: *mut i32);
        cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
        cuDevicePrimaryCtxRelease_v2(device: i32);
        cuCtxGetCurrent(context: *mut Handle);
        cuCtxGetDevice(device: *mut i32);
        cuCtxPushCurrent_v2(context: Handle);
        cuCtxPopCurrent_v2(context: *mut Handle);
        cuCtxSynchronize();
        cuThreadExchangeStreamCaptureMode(mode: *mut i32);

        cuStreamCreate(stream: *mut Handle, flags: u32);
        cuStreamDestroy_v2(stream: Handle);
        cuStreamGetCtx(stream: Handle, context: *mut Handle);
        cuStreamIsCapturing(stream: Handle, status: *mut i32);
        cuStreamSynchronize(stream: Handle);
        cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
        cuEventCreate(event: *mut Handle, flags: u32);
        cuEventDestroy_v2(event: Handle);
        cuEventQuery(event: Handle);
        cuEventRecord(event: Handle, stream: Handle);
        cuEventSynchronize(event: Handle);

        cuStreamBeginCapture_v2(stream: Handle, mode: i32);
        cuStreamEndCapture(stream: Handle, graph: *mut Handle);
        cuGraphInstantiate_v2(runnable: *mut Handle, graph: Handle, bad_node: usize, log: usize, log_bytes: usize);
        cuGraphLaunch(runnable: Handle, stream: Handle);
        cuGraphDestroy(graph: Handle);
        cuGraphExecDestroy(runnable: Handle);

        cuPointerGetAttribute(value: *mut u64, attribute: i32, address: u64);
        cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
        cuMemAlloc_v2(address: *mut u64, bytes: usize);
        cuMemFree_v2(address: u64);
        cuMemHostAlloc(address: *mut u64, bytes: usize, flags: u32);
        cuMemFreeHost(address: u64);
        cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties);
        cuMemPoolDestroy(pool: Handle);
        cuMemPoolSetAttribute(pool: Handle, attribute: i32, value: *const u64);
        cuMemPoolTrimTo(pool: Handle, keep_bytes: usize);
        cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle);
        cuMemFreeAsync(address: u64, stream: Handle);
        cuMemsetD8Async(to: u64, byte: u8, bytes: usize, stream: Handle);
        cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
        cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
        cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);

        cuModuleLoadDataEx(module: *mut Handle, text: *const c_char, count: u32, options: *const i32, values: *mut usize);
        cuModuleUnload(module: Handle);
        cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
        cuFuncSetAttribute(function: Handle, attribute: i32, value: i32);
        cuLaunchKernel(
            function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: Handle, parameters: *const *const u8, extra: usize
        );
        cuLaunchCooperativeKernel(
            function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: Handle, parameters: *const *const u8
        );
    }
    optional {
        // From CUDA 11.8.
        cuLaunchKernelEx(configuration: *const Configuration, function: Handle, parameters: *const *const u8, extra: usize);
        // From CUDA 12.4.
        cuCtxGetDevResource(context: Handle, share: *mut Share, kind: i32);
    }
}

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
    /// Whether this is the library that `cust` is linked to.
    #[cfg(feature = "cuda")]
    pub(super) is_linked: bool,
    /// The contexts that have been opened, and were alive when last seen.
    pub(super) contexts: Mutex<Vec<Arc<Context>>>,
}

/// While this lives, a context is current, and the thread's calls can't break another thread's graph capture.
pub struct Entered {
    driver: &'static Driver,
    pushed: bool,
    /// The thread's own mode, once it has been replaced.
    capture_mode: Option<i32>,
}

impl Driver {
    /// The system's driver. The first call that succeeds loads it, for good.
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
                #[cfg(feature = "cuda")]
                is_linked: true,
                contexts: Mutex::default(),
            };
            Ok((driver, library))
        }
    }

    pub(super) fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: on success the driver points `text` at a static string.
        let message = unsafe {
            match (self.functions.cuGetErrorString)(code, &raw mut text) {
                0 => CStr::from_ptr(text),
                _ => c"the driver doesn't know this code",
            }
        };
        Err(Error::Driver { call, code, message: message.to_string_lossy().into() })
    }

    /// # Safety
    /// The context is live.
    pub unsafe fn enter(&'static self, context: Handle) -> Result<Entered> {
        let mut entered = Entered { driver: self, pushed: false, capture_mode: None };
        let mut mode = CAPTURE_RELAXED;
        // SAFETY: the caller's contract, and `Entered` undoes each change.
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
        const MULTIPROCESSORS: i32 = 1;
        let mut share = Share::default();
        // SAFETY: the caller's contract, and the call only writes its result.
        let code = unsafe { self.functions.cuCtxGetDevResource?(context, &raw mut share, MULTIPROCESSORS) };
        (code == 0).then_some(share.multiprocessors)
    }

    /// Whether a graph is being captured on the stream.
    ///
    /// # Safety
    /// The stream is live, and its context is current.
    pub(super) unsafe fn is_capturing(&self, stream: Handle) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the caller's contract.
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
