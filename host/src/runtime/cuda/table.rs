//! The driver's functions, as a table that is filled at run time. So a program builds without a toolkit and starts
//! without a driver, and tests can put a driver of their own in its place.

use std::ffi::c_char;

use libloading::Library;

/// A context, stream, event, pool, module, function or graph.
pub type Handle = usize;

/// Declares constants, each with its name in the driver's header. A test compares the two.
macro_rules! constants {
    ($($(#[doc = $doc:literal])* $name:ident: $type:ty = $value:literal, $header:expr;)*) => {
        $($(#[doc = $doc])* pub const $name: $type = $value;)*

        #[cfg(feature = "cudarc")]
        #[test]
        fn the_constants_are_those_of_the_header() {
            use cudarc::driver::sys::*;
            $(assert_eq!($name, $header as $type, stringify!($name));)*
        }
    };
}

constants! {
    INVALID_VALUE: i32 = 1, CUresult::CUDA_ERROR_INVALID_VALUE;
    OUT_OF_MEMORY: i32 = 2, CUresult::CUDA_ERROR_OUT_OF_MEMORY;
    NOT_INITIALIZED: i32 = 3, CUresult::CUDA_ERROR_NOT_INITIALIZED;
    NO_DEVICE: i32 = 100, CUresult::CUDA_ERROR_NO_DEVICE;
    NOT_READY: i32 = 600, CUresult::CUDA_ERROR_NOT_READY;

    MULTIPROCESSORS: i32 = 16, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    CACHE_BYTES: i32 = 38, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
    THREADS_PER_MULTIPROCESSOR: i32 = 39, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
    CAPABILITY_MAJOR: i32 = 75, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    CAPABILITY_MINOR: i32 = 76, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
    SHARED_PER_BLOCK_OPT_IN: i32 = 97, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    HAS_MEMORY_POOLS: i32 = 115, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;

    POINTER_BUFFER_ID: i32 = 7, CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID;
    POINTER_IS_MANAGED: i32 = 8, CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED;
    POINTER_DEVICE: i32 = 9, CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    POOL_RELEASE_THRESHOLD: i32 = 4, CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    ALLOCATION_PINNED: i32 = 1, CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    LOCATION_DEVICE: i32 = 1, CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    RESOURCE_MULTIPROCESSORS: i32 = 1, CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM;
    FUNCTION_DYNAMIC_SHARED: i32 = 8, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    FUNCTION_LARGE_CLUSTERS: i32 = 14, CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
    LAUNCH_CLUSTER_BLOCKS: i32 = 4, CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    /// The kernel may start before the previous one on its stream has ended (programmatic dependent launch).
    LAUNCH_STARTS_EARLY: i32 = 6, CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;

    INPUT_PTX: i32 = 1, CUjitInputType::CU_JIT_INPUT_PTX;
    JIT_ERROR_LOG: i32 = 5, CUjit_option::CU_JIT_ERROR_LOG_BUFFER;
    JIT_ERROR_LOG_BYTES: i32 = 6, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;

    /// The stream and the default one wait for each other.
    STREAM_BLOCKING: u32 = 0, CUstream_flags::CU_STREAM_DEFAULT;
    STREAM_NON_BLOCKING: u32 = 1, CUstream_flags::CU_STREAM_NON_BLOCKING;
    EVENT_WITHOUT_TIMING: u32 = 2, CUevent_flags::CU_EVENT_DISABLE_TIMING;
    HOST_PORTABLE_AND_MAPPED: u32 = 3, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    CAPTURE_RELAXED: i32 = 2, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
}

/// The two handles of the default stream.
pub const STREAM_LEGACY: [Handle; 2] = [0, 1];
/// The handle of the per-thread default stream, which names a different stream in each thread.
pub const STREAM_PER_THREAD: Handle = 2;

/// `CUmemPoolProps`.
#[derive(Default)]
#[repr(C)]
pub struct PoolProperties {
    allocation_type: i32,
    /// The kinds of handle that it can be exported as.
    handle_types: i32,
    location_type: i32,
    location_id: i32,
    reserved: [u64; 9],
}

impl PoolProperties {
    /// Plain memory of a device.
    pub fn on(device: i32) -> Self {
        Self {
            allocation_type: ALLOCATION_PINNED,
            location_type: LOCATION_DEVICE,
            location_id: device,
            ..Self::default()
        }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct Configuration {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub struct LaunchAttribute {
    pub id: i32,
    /// A union, of which each member starts here.
    value: AttributeValue,
}

#[repr(C, align(8))]
struct AttributeValue([u32; 16]);

impl LaunchAttribute {
    pub fn new(id: i32, words: &[u32]) -> Self {
        Self { id, value: AttributeValue(std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))) }
    }

    #[cfg(test)]
    pub fn words(&self) -> &[u32] {
        &self.value.0
    }
}

/// `CUdevResource`: a context's part of its card.
#[derive(Default)]
#[repr(C)]
pub struct Share {
    header: [u64; 12],
    pub multiprocessors: u32,
    rest: [u32; 11],
}

#[cfg(feature = "cudarc")]
#[test]
fn the_structs_are_those_of_the_header() {
    use std::mem::offset_of;

    use cudarc::driver::sys::{CUdevResource, CUlaunchAttribute, CUlaunchConfig, CUmemPoolProps};

    macro_rules! same {
        ($ours:ty, $theirs:ty: $($field:ident = $($their_field:ident).+),*) => {
            assert!(size_of::<$ours>() >= size_of::<$theirs>(), stringify!($ours));
            $(assert_eq!(offset_of!($ours, $field), offset_of!($theirs, $($their_field).+), stringify!($field));)*
        };
    }
    same!(PoolProperties, CUmemPoolProps: allocation_type = allocType, handle_types = handleTypes);
    same!(PoolProperties, CUmemPoolProps: location_type = location.type_, reserved = win32SecurityAttributes);
    same!(Configuration, CUlaunchConfig: blocks = gridDimX, threads = blockDimX, shared_bytes = sharedMemBytes);
    same!(Configuration, CUlaunchConfig: stream = hStream, attributes = attrs, attribute_count = numAttrs);
    same!(LaunchAttribute, CUlaunchAttribute: id = id, value = value);
    same!(Share, CUdevResource: multiprocessors = __bindgen_anon_1);
    assert_eq!(size_of::<LaunchAttribute>(), size_of::<CUlaunchAttribute>());
}

/// A driver for tests.
#[cfg(test)]
pub trait Answers {
    /// # Safety
    /// The arguments are those of the driver's function of this name.
    unsafe fn answer(name: &'static str, arguments: &[u64]) -> i32;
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
            pub unsafe fn of(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the caller promises that the library is the CUDA driver and stays loaded, and the types match
                // the driver's header.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name))?,)*
                        $($newer: library.get(stringify!($newer)).ok().map(|function| *function),)*
                    })
                }
            }

            /// Functions that pass their names and arguments on to `A`.
            #[cfg(test)]
            #[allow(non_snake_case)]
            pub fn answered_by<A: Answers>() -> Self {
                $(functions!(@answered $name($($argument: $type),*));)*
                $(functions!(@answered $newer($($newer_argument: $newer_type),*));)*
                Self { $($name: $name::<A>,)* $($newer: Some($newer::<A>),)* }
            }
        }

        #[cfg(feature = "cudarc")]
        #[test]
        fn the_functions_take_what_the_header_says() {
            $(functions!(@compared $name($($argument: $type),*));)*
            $(functions!(@compared $newer($($newer_argument: $newer_type),*));)*
        }
    };
    // This name was replaced in the header of CUDA 12, but every driver still has it.
    (@compared cuGraphInstantiate_v2 $arguments:tt) => {};
    (@compared $name:ident($($argument:ident: $type:ty),*)) => {{
        #[allow(non_camel_case_types)]
        fn sizes<$($argument),*>(_: unsafe fn($($argument),*) -> cudarc::driver::sys::CUresult) -> Vec<usize> {
            vec![$(size_of::<$argument>()),*]
        }
        assert_eq!(sizes(cudarc::driver::sys::$name), &[$(size_of::<$type>()),*] as &[usize], stringify!($name));
    }};
    (@answered $name:ident($($argument:ident: $type:ty),*)) => {
        unsafe extern "system" fn $name<A: Answers>($($argument: $type),*) -> i32 {
            // SAFETY: the arguments are as the driver's function takes them.
            unsafe { A::answer(stringify!($name), &[$($argument as u64),*]) }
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

        cuLinkCreate_v2(count: u32, options: *const i32, values: *mut usize, linker: *mut Handle);
        cuLinkAddData_v2(
            linker: Handle, kind: i32, data: *const u8, bytes: usize, name: *const c_char,
            count: u32, options: usize, values: usize
        );
        cuLinkComplete(linker: Handle, code: *mut *const u8, bytes: *mut usize);
        cuLinkDestroy(linker: Handle);
        cuModuleLoadData(module: *mut Handle, code: *const u8);
        cuModuleUnload(module: Handle);
        cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
        cuFuncSetAttribute(function: Handle, attribute: i32, value: i32);
        cuLaunchKernel(
            function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: Handle, parameters: *const *const u8, extra: usize
        );
    }
    optional {
        // From CUDA 11.8.
        cuLaunchKernelEx(configuration: *const Configuration, function: Handle, parameters: *const *const u8, extra: usize);
        // From CUDA 12.4.
        cuCtxGetDevResource(context: Handle, share: *mut Share, kind: i32);
    }
}
