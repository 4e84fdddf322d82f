//! What XLA gives a handler: a call, and on a GPU, a stream and memory.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::slice;

use super::abi::{self, Header, Status};
use crate::call::{Call, Value};
use crate::failure::{Failure, Result};
use crate::tensor::Tensor;
use crate::values::KEY_TYPES;

/// The frame of a call that is being executed. All that it points to lives as long as it does.
pub struct Frame<'a>(&'a abi::CallFrame);

/// Memory from XLA's allocator. That hands it on only to later work on the stream, so it may be dropped once ours is enqueued.
pub struct Scratch<'a> {
    frame: &'a Frame<'a>,
    size: usize,
    pub data: *mut c_void,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// XLA has passed it to a handler, to execute a call.
    pub unsafe fn new(frame: &'a abi::CallFrame) -> Self {
        Self(frame)
    }

    /// Its attributes are the call's options, and its name under `call`.
    pub fn call(&self) -> Result<Call<'a>> {
        let abi::CallFrame { args, rets, attrs, .. } = self.0;
        // SAFETY: each list has as many items as it says, and each attribute is of its kind.
        let (options, inputs, outputs) = unsafe {
            let option =
                |index| Ok((text(*attrs.names.add(index))?, value(*attrs.kinds.add(index), *attrs.values.add(index))?));
            ((0..attrs.len as usize).map(option).collect::<Result<Vec<_>>>()?, tensors(args)?, tensors(rets)?)
        };
        let Some(&(_, Value::Word(name))) = options.iter().find(|option| option.0 == "call") else {
            return Err(Failure::Type("the custom call has no attribute `call`".into()));
        };
        Ok(Call { name, options, inputs, outputs })
    }

    /// The `CUstream` that the program runs on.
    pub fn stream(&self) -> Result<usize> {
        let header = Header::of::<abi::StreamGetArgs>();
        let mut arguments = abi::StreamGetArgs { header, context: self.0.context, stream: null_mut() };
        // SAFETY: the context is this call's.
        let has_stream = unsafe { self.is_ok((self.api().stream_get)(&raw mut arguments)) };
        if has_stream {
            Ok(arguments.stream as usize)
        } else {
            Err(Failure::Runtime("XLA has no stream for the call".into()))
        }
    }

    pub fn allocate(&'a self, size: usize) -> Result<Scratch<'a>> {
        let header = Header::of::<abi::DeviceMemoryAllocateArgs>();
        let context = self.0.context;
        let mut arguments = abi::DeviceMemoryAllocateArgs { header, context, size, alignment: 1, data: null_mut() };
        // SAFETY: the context is this call's.
        if unsafe { self.is_ok((self.api().device_memory_allocate)(&raw mut arguments)) } {
            Ok(Scratch { frame: self, size, data: arguments.data })
        } else {
            Err(warpsort::Error::OutOfMemory { bytes: size }.into())
        }
    }

    /// An error for the handler to return.
    pub fn error(&self, failure: Failure) -> Status {
        let (code, exception, message) = match failure {
            Failure::Type(message) => (abi::INVALID_ARGUMENT, "TypeError", message),
            Failure::Value(message) => (abi::INVALID_ARGUMENT, "ValueError", message),
            Failure::Memory(message) => (abi::RESOURCE_EXHAUSTED, "MemoryError", message),
            Failure::Runtime(message) => (abi::INTERNAL, "RuntimeError", message),
        };
        let message = CString::new(format!("{exception} in warpsort: {message}")).unwrap_or_default();
        let header = Header::of::<abi::ErrorCreateArgs>();
        // SAFETY: XLA copies the message.
        unsafe { (self.api().error_create)(&mut abi::ErrorCreateArgs { header, message: message.as_ptr(), code }) }
    }

    fn api(&self) -> &abi::Api {
        // SAFETY: a frame that is being executed has the table.
        unsafe { &*self.0.api }
    }

    /// Whether there was no error. It frees any.
    ///
    /// # Safety
    /// A function of the table has just returned this.
    unsafe fn is_ok(&self, error: Status) -> bool {
        if !error.is_null() {
            let header = Header::of::<abi::ErrorDestroyArgs>();
            // SAFETY: the caller's contract makes the error ours.
            unsafe { (self.api().error_destroy)(&mut abi::ErrorDestroyArgs { header, error }) }
        }
        error.is_null()
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let Self { frame, size, data } = *self;
        let header = Header::of::<abi::DeviceMemoryFreeArgs>();
        let mut arguments = abi::DeviceMemoryFreeArgs { header, context: frame.0.context, size, data };
        // SAFETY: this call's allocator gave the memory.
        unsafe { frame.is_ok((frame.api().device_memory_free)(&raw mut arguments)) };
    }
}

/// # Safety
/// There are so many items. With none, `start` may be null.
unsafe fn items<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's contract.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } }
}

/// # Safety
/// The span is part of a frame.
unsafe fn text<'a>(span: *const abi::ByteSpan) -> Result<&'a str> {
    // SAFETY: the caller's contract.
    let bytes = unsafe { items((*span).start, (*span).len) };
    str::from_utf8(bytes).map_err(|_| Failure::Type("an attribute is not UTF-8".into()))
}

/// # Safety
/// The attribute is part of a frame, and of this kind.
unsafe fn value<'a>(kind: i32, attribute: *const c_void) -> Result<Value<'a>> {
    let [scalar, array] = [abi::SCALAR, abi::ARRAY].map(|each| kind == each);
    // SAFETY: the caller's contract, and numbers are read only as their own type.
    unsafe {
        if kind == abi::STRING {
            Ok(Value::Word(text(attribute.cast())?))
        } else if scalar && let abi::Scalar { dtype: abi::S64, value } = *attribute.cast() {
            Ok(Value::Integer(value.cast::<i64>().read_unaligned()))
        } else if array && let abi::Array { dtype: abi::S64, len, data } = *attribute.cast() {
            Ok(Value::Integers((0..len).map(|index| data.cast::<i64>().add(index).read_unaligned()).collect()))
        } else {
            Err(Failure::Type("an attribute is neither a string nor of type int64".into()))
        }
    }
}

/// # Safety
/// The list is part of a frame.
unsafe fn tensors(list: &abi::Buffers) -> Result<Vec<Tensor>> {
    let tensor = |&buffer: &*const abi::Buffer| {
        // SAFETY: the caller's contract, and a buffer has a length for each dimension.
        let (buffer, dims) = unsafe { (&*buffer, items((*buffer).dims, (*buffer).rank as usize)) };
        let Some(listed) = KEY_TYPES.iter().find(|listed| listed.in_xla == buffer.dtype) else {
            return Err(Failure::Type(format!("can't sort XLA's type {}", buffer.dtype)));
        };
        Tensor::new(listed.key_type, buffer.data as u64, dims.iter().map(|&len| len as usize).collect(), None)
    };
    // SAFETY: the caller's contract.
    unsafe { items(list.buffers, list.len as usize) }.iter().map(tensor).collect()
}
