//! The driver calls that we make ourselves. `cust` links the library, but its result type is a closed enum that newer
//! drivers' codes don't fit, so these return integers.

use std::ffi::{CStr, c_char, c_void};

use crate::{Error, Result};

/// A context, stream, pool or function.
pub type Handle = usize;

pub const OUT_OF_MEMORY: i32 = 2;
pub const NO_DEVICE: i32 = 100;

// Device attributes.
pub const MULTIPROCESSORS: i32 = 16;
pub const THREADS_PER_MULTIPROCESSOR: i32 = 39;
pub const CAPABILITY_MAJOR: i32 = 75;
pub const CAPABILITY_MINOR: i32 = 76;
pub const SHARED_PER_BLOCK_OPT_IN: i32 = 97;
pub const HAS_MEMORY_POOLS: i32 = 115;

// Attributes of pointers, pools and functions.
pub const POINTER_IS_MANAGED: i32 = 8;
pub const POINTER_DEVICE: i32 = 9;
pub const POOL_RELEASE_THRESHOLD: i32 = 4;
pub const FUNCTION_DYNAMIC_SHARED: i32 = 8;

/// The handle that means another stream in each thread.
pub const STREAM_PER_THREAD: Handle = 2;
pub const HOST_PORTABLE_AND_MAPPED: u32 = 3;

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties([i32; 4], [u64; 9]);

impl PoolProperties {
    /// Pinned memory on a device, not exportable.
    pub fn on(device: i32) -> Self {
        Self([1, 0, 1, device], [0; 9])
    }
}

unsafe extern "C" {
    pub fn cuInit(flags: u32) -> i32;
    pub fn cuDriverGetVersion(version: *mut i32) -> i32;
    pub fn cuGetErrorString(code: i32, text: *mut *const c_char) -> i32;
    pub fn cuDeviceGetCount(count: *mut i32) -> i32;
    pub fn cuDeviceGet(device: *mut i32, ordinal: i32) -> i32;
    pub fn cuDeviceGetName(name: *mut u8, len: i32, device: i32) -> i32;
    pub fn cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32) -> i32;
    pub fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32) -> i32;
    pub fn cuDevicePrimaryCtxRelease_v2(device: i32) -> i32;
    pub fn cuCtxGetCurrent(context: *mut Handle) -> i32;
    pub fn cuCtxGetDevice(device: *mut i32) -> i32;
    pub fn cuCtxPushCurrent_v2(context: Handle) -> i32;
    pub fn cuCtxPopCurrent_v2(context: *mut Handle) -> i32;
    pub fn cuCtxSynchronize() -> i32;
    pub fn cuStreamCreate(stream: *mut Handle, flags: u32) -> i32;
    pub fn cuStreamDestroy_v2(stream: Handle) -> i32;
    pub fn cuStreamGetCtx(stream: Handle, context: *mut Handle) -> i32;
    pub fn cuStreamIsCapturing(stream: Handle, status: *mut i32) -> i32;
    pub fn cuStreamSynchronize(stream: Handle) -> i32;
    pub fn cuPointerGetAttribute(value: *mut i32, attribute: i32, address: u64) -> i32;
    pub fn cuMemAlloc_v2(address: *mut u64, bytes: usize) -> i32;
    pub fn cuMemFree_v2(address: u64) -> i32;
    pub fn cuMemHostAlloc(address: *mut u64, bytes: usize, flags: u32) -> i32;
    pub fn cuMemFreeHost(address: u64) -> i32;
    pub fn cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties) -> i32;
    pub fn cuMemPoolDestroy(pool: Handle) -> i32;
    pub fn cuMemPoolSetAttribute(pool: Handle, attribute: i32, value: *const u64) -> i32;
    pub fn cuMemPoolTrimTo(pool: Handle, keep_bytes: usize) -> i32;
    pub fn cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle) -> i32;
    pub fn cuMemFreeAsync(address: u64, stream: Handle) -> i32;
    pub fn cuMemsetD8Async(to: u64, byte: u8, bytes: usize, stream: Handle) -> i32;
    pub fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> i32;
    pub fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle) -> i32;
    pub fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle) -> i32;
    pub fn cuFuncSetAttribute(function: Handle, attribute: i32, value: i32) -> i32;
    pub fn cuLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        parameters: *const *const u8,
        extra: *const c_void,
    ) -> i32;
}

/// Makes a driver call, and keeps its code and the driver's text in the error. `out` names a result that the call
/// writes through its first parameter.
macro_rules! call {
    ($function:ident(out $(, $argument:expr)*)) => {{
        let mut out = Default::default();
        call!($function(&raw mut out $(, $argument)*)).map(|()| out)
    }};
    ($function:ident($($argument:expr),*)) => {
        $crate::driver::sys::check(stringify!($function), $crate::driver::sys::$function($($argument),*))
    };
}

pub(super) use call;

pub fn check(call: &'static str, code: i32) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut text = c"the driver doesn't know this code".as_ptr();
    // SAFETY: on success the driver points `text` at a static string.
    let message = unsafe {
        let unknown = text;
        CStr::from_ptr(if cuGetErrorString(code, &raw mut text) == 0 { text } else { unknown })
    };
    Err(Error::Driver { call, code, message: message.to_string_lossy().into() })
}
