//! The parts of XLA's foreign function interface that we use, as `xla/ffi/api/c_api.h` lays them out.
//!
//! Each struct is `XLA_FFI_` and its name there. Those that XLA makes may go on after the last field here.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

/// The major and the minor version of the interface that we ask for.
pub const VERSION: [i32; 2] = [0, 3];

pub const METADATA_EXTENSION: i32 = 1;

// Kinds of attribute.
pub const ARRAY: i32 = 1;
pub const SCALAR: i32 = 3;
pub const STRING: i32 = 4;

/// The data type `i64`.
pub const S64: i32 = 5;

// Codes of errors.
pub const INVALID_ARGUMENT: i32 = 3;
pub const RESOURCE_EXHAUSTED: i32 = 8;
pub const INTERNAL: i32 = 13;

/// An error that XLA made, or null for none.
pub type Status = *mut c_void;

pub type Function<Arguments, Result = Status> = unsafe extern "C" fn(*mut Arguments) -> Result;

/// What most structs start with.
#[repr(C)]
pub struct Header {
    pub struct_size: usize,
    pub extension: *mut Extension,
}

impl Header {
    pub fn of<T>() -> Self {
        Self { struct_size: size_of::<T>(), extension: null_mut() }
    }
}

#[repr(C)]
pub struct Extension {
    pub struct_size: usize,
    pub kind: i32,
    pub next: *mut Extension,
}

#[repr(C)]
pub struct MetadataExtension {
    pub base: Extension,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    pub struct_size: usize,
    pub api_version: ApiVersion,
    pub traits: u32,
}

#[repr(C)]
pub struct ApiVersion {
    pub header: Header,
    pub version: [i32; 2],
}

#[repr(C)]
pub struct CallFrame {
    pub header: Header,
    pub api: *const Api,
    pub context: *mut c_void,
    pub stage: i32,
    pub args: Buffers,
    pub rets: Buffers,
    pub attrs: Attrs,
}

/// `Args` and `Rets`, whose items are all buffers.
#[repr(C)]
pub struct Buffers {
    pub header: Header,
    pub len: i64,
    pub kinds: *const i32,
    pub buffers: *const *const Buffer,
}

#[repr(C)]
pub struct Buffer {
    pub header: Header,
    pub dtype: i32,
    pub data: *mut c_void,
    pub rank: i64,
    pub dims: *const i64,
}

#[repr(C)]
pub struct Attrs {
    pub header: Header,
    pub len: i64,
    pub kinds: *const i32,
    pub names: *const *const ByteSpan,
    pub values: *const *const c_void,
}

#[repr(C)]
pub struct ByteSpan {
    pub start: *const u8,
    pub len: usize,
}

#[repr(C)]
pub struct Scalar {
    pub dtype: i32,
    pub value: *const c_void,
}

#[repr(C)]
pub struct Array {
    pub dtype: i32,
    pub len: usize,
    pub data: *const c_void,
}

#[repr(C)]
pub struct Api {
    pub header: Header,
    pub api_version: ApiVersion,
    pub internal_api: *const c_void,
    pub error_create: Function<ErrorCreateArgs>,
    pub error_get_details: *const c_void,
    pub error_destroy: Function<ErrorDestroyArgs, ()>,
    pub handler_register: *const c_void,
    pub stream_get: Function<StreamGetArgs>,
    pub type_register: *const c_void,
    pub invoke_context_get: *const c_void,
    pub state_set: *const c_void,
    pub state_get: *const c_void,
    pub device_memory_allocate: Function<DeviceMemoryAllocateArgs>,
    pub device_memory_free: Function<DeviceMemoryFreeArgs>,
}

#[repr(C)]
pub struct ErrorCreateArgs {
    pub header: Header,
    pub message: *const c_char,
    pub code: i32,
}

#[repr(C)]
pub struct ErrorDestroyArgs {
    pub header: Header,
    pub error: Status,
}

#[repr(C)]
pub struct StreamGetArgs {
    pub header: Header,
    pub context: *mut c_void,
    pub stream: *mut c_void,
}

#[repr(C)]
pub struct DeviceMemoryAllocateArgs {
    pub header: Header,
    pub context: *mut c_void,
    pub size: usize,
    pub alignment: usize,
    pub data: *mut c_void,
}

#[repr(C)]
pub struct DeviceMemoryFreeArgs {
    pub header: Header,
    pub context: *mut c_void,
    pub size: usize,
    pub data: *mut c_void,
}
