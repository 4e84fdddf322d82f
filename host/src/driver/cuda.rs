//! A GPU as a device.

use std::sync::{Mutex, PoisonError};

use super::context::Context;
use super::modules::Modules;
use super::sys::{self, Handle, call};
use super::{Device, FaultSlots};
use crate::plan::{Limits, Plan, Step};
use crate::{Error, Result, Stream};

pub struct Cuda {
    name: String,
    limits: Limits,
    pool: Handle,
    modules: Modules,
    mapped: Mutex<Vec<u64>>,
    fault_slots: FaultSlots,
    context: Context,
}

impl Cuda {
    pub fn primary(ordinal: usize) -> Result<Self> {
        Self::new(Context::primary(ordinal)?)
    }

    pub fn of(stream: &Stream) -> Result<Self> {
        Self::new(Context::of(stream)?)
    }

    fn new(context: Context) -> Result<Self> {
        let (_current, (name, limits)) = (context.enter()?, context.describe()?);
        // SAFETY: the properties and the threshold outlive the calls.
        let pool = unsafe {
            let pool = call!(cuMemPoolCreate(out, &sys::PoolProperties::on(context.device)))?;
            // By default a pool gives its memory back at every wait, and mapping it again costs more than a sort.
            call!(cuMemPoolSetAttribute(pool, sys::POOL_RELEASE_THRESHOLD, &u64::MAX))?;
            pool
        };
        Ok(Self {
            name,
            limits,
            pool,
            modules: Modules::default(),
            mapped: Mutex::default(),
            fault_slots: FaultSlots::default(),
            context,
        })
    }

    /// Runs `calls` with the context current.
    fn with<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let _current = self.context.enter()?;
        calls()
    }

    /// Enqueues a transfer unless it is empty, and waits for it.
    fn transfer(&self, stream: Handle, bytes: usize, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        if bytes == 0 { Ok(()) } else { self.with(|| enqueue().and_then(|()| self.synchronize(stream))) }
    }
}

fn naming_the_size(bytes: usize) -> impl Fn(Error) -> Error {
    move |error| {
        if matches!(error, Error::Driver { code: sys::OUT_OF_MEMORY, .. }) {
            Error::OutOfMemory { bytes }
        } else {
            error
        }
    }
}

impl Device for Cuda {
    fn id(&self) -> u64 {
        self.context.device as u64
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn holds(&self, address: u64, bytes: u64) -> bool {
        // SAFETY: the call only writes its result, for any address.
        let ask = |attribute, address| self.with(|| unsafe { call!(cuPointerGetAttribute(out, attribute, address)) });
        let is_ours = |address| {
            ask(sys::POINTER_DEVICE, address) == Ok(self.context.device)
                || ask(sys::POINTER_IS_MANAGED, address) == Ok(1)
        };
        is_ours(address) && is_ours(address + bytes - 1)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the call only writes its result.
        self.with(|| unsafe { call!(cuMemAlloc_v2(out, bytes)) }).map_err(naming_the_size(bytes))
    }

    fn free(&self, address: u64) {
        // SAFETY: the address is from `allocate`, and the driver waits for work that may use it.
        _ = self.with(|| unsafe { call!(cuMemFree_v2(address)) });
    }

    fn allocate_mapped(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the call only writes its result.
        let address: u64 = self.with(|| unsafe { call!(cuMemHostAlloc(out, bytes, sys::HOST_PORTABLE_AND_MAPPED)) })?;
        // SAFETY: the allocation is new host memory, and this large.
        unsafe { (address as *mut u8).write_bytes(0, bytes) };
        self.mapped.lock().unwrap_or_else(PoisonError::into_inner).push(address);
        Ok(address)
    }

    fn fault_slots(&self) -> &FaultSlots {
        &self.fault_slots
    }

    fn take_scratch(&self, stream: Handle, bytes: usize) -> Result<u64> {
        // SAFETY: the pool and the stream are live.
        self.with(|| unsafe { call!(cuMemAllocFromPoolAsync(out, bytes, self.pool, stream)) })
            .map_err(naming_the_size(bytes))
    }

    fn return_scratch(&self, stream: Handle, address: u64) -> Result<()> {
        // SAFETY: the address is from `take_scratch`, and is freed after the work on the stream.
        self.with(|| unsafe { call!(cuMemFreeAsync(address, stream)) })
    }

    fn trim_pool(&self) -> Result<()> {
        // SAFETY: the pool is live, and keeps what is in use.
        self.with(|| unsafe { call!(cuMemPoolTrimTo(self.pool, 0)) })
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: the call only writes its result.
        self.with(|| unsafe { call!(cuStreamCreate(out, 0)) })
    }

    fn destroy_stream(&self, stream: Handle) {
        // SAFETY: the stream is from `create_stream`, and the driver lets its work finish.
        _ = self.with(|| unsafe { call!(cuStreamDestroy_v2(stream)) });
    }

    fn accepts(&self, stream: &Stream) -> Result<bool> {
        self.with(|| Ok(Context::handle_of(stream)? == self.context.handle))
    }

    fn runs_in_order(&self, stream: Handle) -> Result<bool> {
        // SAFETY: the stream is live.
        let capture_status: i32 = self.with(|| unsafe {
            let mut status = 0;
            call!(cuStreamIsCapturing(stream, &raw mut status)).map(|()| status)
        })?;
        Ok(capture_status == 0 && stream != sys::STREAM_PER_THREAD)
    }

    fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the stream is live.
        self.with(|| unsafe { call!(cuStreamSynchronize(stream)) })
    }

    unsafe fn zero(&self, stream: Handle, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        self.transfer(stream, bytes, || unsafe { call!(cuMemsetD8Async(address, 0, bytes, stream)) })
    }

    unsafe fn upload(&self, stream: Handle, from: &[u8], to: u64) -> Result<()> {
        // SAFETY: the trait's contract, and the slice outlives the wait.
        self.transfer(stream, from.len(), || unsafe {
            call!(cuMemcpyHtoDAsync_v2(to, from.as_ptr(), from.len(), stream))
        })
    }

    unsafe fn download(&self, stream: Handle, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        self.transfer(stream, bytes, || unsafe { call!(cuMemcpyDtoHAsync_v2(to, from, bytes, stream)) })
    }

    unsafe fn run(&self, stream: Handle, plan: &Plan) -> Result<()> {
        let _current = self.context.enter()?;
        let load = |step: &Step| match step {
            Step::Launch(launch) => self.modules.function(launch, self.limits.shared_bytes),
            Step::Fill { .. } | Step::Copy { .. } => Ok(0),
        };
        let functions = plan.steps().iter().map(load).collect::<Result<Vec<_>>>()?;
        // SAFETY: the trait's contract covers the plan's arrays, and the signature of each kernel's PTX its parameters.
        plan.steps().iter().zip(functions).try_for_each(|(step, function)| unsafe {
            match *step {
                Step::Launch(ref launch) => {
                    let (grid, parameters) = (launch.grid, [launch.arguments.as_ptr(), launch.order.state.as_ptr()]);
                    call!(cuLaunchKernel(
                        function,
                        grid.blocks,
                        1,
                        1,
                        grid.threads,
                        1,
                        1,
                        grid.shared_bytes,
                        stream,
                        parameters.as_ptr(),
                        std::ptr::null()
                    ))
                }
                Step::Fill { to, bytes, byte } => call!(cuMemsetD8Async(to, byte, bytes as usize, stream)),
                Step::Copy { from, to, bytes } => call!(cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream)),
            }
        })
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let (modules, mapped) = (std::mem::take(&mut self.modules), std::mem::take(&mut self.mapped));
        // SAFETY: nothing uses the kernels, the slots or the pool once the context is idle.
        _ = self.with(|| unsafe {
            sys::cuCtxSynchronize();
            drop(modules);
            for address in mapped.into_inner().unwrap_or_else(PoisonError::into_inner) {
                sys::cuMemFreeHost(address);
            }
            call!(cuMemPoolDestroy(self.pool))
        });
    }
}
