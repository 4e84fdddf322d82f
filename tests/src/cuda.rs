//! Contexts and graphs, which `cust` offers only as raw calls.

use std::ptr::null_mut;

use cust::sys::{self, CUresult};
use warpsort::{Gpu, Result, Stream};

#[track_caller]
fn check(code: CUresult) {
    assert_eq!(code, CUresult::CUDA_SUCCESS);
}

/// Creates a context that is not the primary one, and leaves it current.
pub fn push_new_context() -> sys::CUcontext {
    let mut context = null_mut();
    cust::init(cust::CudaFlags::empty()).unwrap();
    // SAFETY: the call only writes its result.
    check(unsafe { sys::cuCtxCreate_v2(&mut context, 0, 0) });
    context
}

pub fn current_context() -> sys::CUcontext {
    let mut context = null_mut();
    // SAFETY: the call only writes its result.
    check(unsafe { sys::cuCtxGetCurrent(&mut context) });
    context
}

/// A `Gpu` on a raw stream of a new context. Both live until the process ends.
pub fn own_context() -> Gpu {
    let mut stream = null_mut();
    push_new_context();
    // SAFETY: the context is current, and neither it nor the stream is ever destroyed.
    unsafe {
        check(sys::cuStreamCreate(&mut stream, 1));
        check(sys::cuCtxPopCurrent_v2(&mut null_mut()));
        Gpu::from_stream(Stream::from_raw(stream.cast())).unwrap()
    }
}

pub struct Graph(sys::CUgraphExec);

impl Graph {
    /// Records `calls` without running them. In this mode, any call that waits or allocates unsafely fails.
    pub fn capture(gpu: &Gpu, calls: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (stream, mut graph, mut runnable) = (gpu.raw_stream().cast(), null_mut(), null_mut());
        // SAFETY: the stream is live, and its context is current until the end of the block.
        unsafe {
            let mut context = null_mut();
            check(sys::cuStreamGetCtx(stream, &mut context));
            check(sys::cuCtxPushCurrent_v2(context));
            check(sys::cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
            let recorded = calls();
            check(sys::cuStreamEndCapture(stream, &mut graph));
            check(sys::cuGraphInstantiate_v2(&mut runnable, graph, null_mut(), null_mut(), 0));
            check(sys::cuGraphDestroy(graph));
            check(sys::cuCtxPopCurrent_v2(&mut context));
            recorded.map(|()| Self(runnable))
        }
    }

    pub fn launch(&self, gpu: &Gpu) {
        // SAFETY: the graph and the stream are live, and the tests keep the arrays until they have waited.
        check(unsafe { sys::cuGraphLaunch(self.0, gpu.raw_stream().cast()) });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the driver lets a launched graph finish.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

/// The free memory of the whole card.
pub fn free_bytes(gpu: &Gpu) -> usize {
    let (mut context, mut free) = (null_mut(), 0);
    // SAFETY: the stream is live, and the calls only write their results.
    unsafe {
        check(sys::cuStreamGetCtx(gpu.raw_stream().cast(), &mut context));
        check(sys::cuCtxPushCurrent_v2(context));
        check(sys::cuMemGetInfo_v2(&mut free, &mut 0));
        check(sys::cuCtxPopCurrent_v2(&mut context));
    }
    free
}
