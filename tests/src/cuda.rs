//! The driver calls that a user makes beside warpsort: contexts, streams, captures and other kinds of memory.

use std::sync::{LazyLock, Mutex};

use libloading::Library;
use warpsort::{Gpu, Result, Stream};

pub static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: this is NVIDIA's driver.
    unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) }.unwrap()
});

/// Makes a driver call, which must succeed. Each argument goes in a word.
#[macro_export]
macro_rules! driver {
    (@word $argument:expr) => { usize };
    ($name:ident($($argument:expr),*)) => {{
        type Function = unsafe extern "system" fn($($crate::driver!(@word $argument)),*) -> i32;
        let code = $crate::cuda::DRIVER.get::<Function>(stringify!($name)).unwrap()($($argument as usize),*);
        assert_eq!(code, 0, stringify!($name));
    }};
}

/// The ways to capture, which differ in what other threads may do meanwhile.
pub const GLOBAL: usize = 0;
pub const THREAD_LOCAL: usize = 1;
pub const RELAXED: usize = 2;

/// Creates a context that is not the primary one, and leaves it current.
pub fn push_new_context() -> usize {
    let mut context = 0;
    // SAFETY: the calls only write their results.
    unsafe {
        driver!(cuInit(0));
        driver!(cuCtxCreate_v2(&raw mut context, 0, 0));
    }
    context
}

/// The contexts that tests have left behind. Each takes half a gigabyte of the card.
static LEFT_CONTEXTS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// [`push_new_context`], for a context that lives at least until the test ends.
pub fn push_context_for_the_test() -> usize {
    let context = push_new_context();
    LEFT_CONTEXTS.lock().unwrap().push(context);
    context
}

/// # Safety
/// No test is running.
pub unsafe fn destroy_left_contexts() {
    for context in std::mem::take(&mut *LEFT_CONTEXTS.lock().unwrap()) {
        // SAFETY: the test that used the context has ended.
        unsafe { driver!(cuCtxDestroy_v2(context)) };
    }
}

pub fn current_context() -> usize {
    let mut context = 0;
    // SAFETY: the call only writes its result.
    unsafe { driver!(cuCtxGetCurrent(&raw mut context)) };
    context
}

/// A new stream of the current context, which is never destroyed.
pub fn new_stream() -> Stream {
    let mut stream = std::ptr::null_mut();
    // SAFETY: the call only writes its result, and the callers keep the context.
    unsafe {
        driver!(cuStreamCreate(&raw mut stream, 1));
        Stream::from_raw(stream)
    }
}

/// A `Gpu` on a raw stream of a new context. Both live at least until the test ends.
pub fn own_context() -> Gpu {
    push_context_for_the_test();
    let stream = new_stream();
    // SAFETY: this pops the new context.
    unsafe { driver!(cuCtxPopCurrent_v2(&mut 0usize as *mut usize)) };
    Gpu::from_stream(stream).unwrap()
}

/// A `Gpu` on a green context, which has about this many of the card's `multiprocessors` and lives until the process ends.
pub fn part_of_the_card(multiprocessors: usize) -> Gpu {
    // Each is a `CUdevResource`.
    let [mut whole, mut part] = [[0u64; 18]; 2];
    let [mut description, mut context] = [0usize; 2];
    let mut parts = 1u32;
    let mut stream = std::ptr::null_mut();
    // SAFETY: the calls only write their results, and nothing destroys those.
    unsafe {
        driver!(cuDeviceGetDevResource(0, &raw mut whole, 1));
        driver!(cuDevSmResourceSplitByCount(&raw mut part, &raw mut parts, &raw const whole, 0, 0, multiprocessors));
        driver!(cuDevResourceGenerateDesc(&raw mut description, &raw const part, 1));
        driver!(cuGreenCtxCreate(&raw mut context, description, 0, 1));
        driver!(cuGreenCtxStreamCreate(&raw mut stream, context, 1, 0));
        Gpu::from_stream(Stream::from_raw(stream)).unwrap()
    }
}

/// Runs `calls` with the context of `gpu` current.
pub fn in_context<T>(gpu: &Gpu, calls: impl FnOnce() -> T) -> T {
    let mut context = 0usize;
    // SAFETY: the stream is live, and what is pushed is popped.
    unsafe {
        driver!(cuStreamGetCtx(gpu.raw_stream(), &raw mut context));
        driver!(cuCtxPushCurrent_v2(context));
        let result = calls();
        driver!(cuCtxPopCurrent_v2(&raw mut context));
        result
    }
}

/// A graph of the user's own making.
pub struct Graph(usize);

impl Graph {
    /// Records `calls` without running them. In this mode, any call that waits or allocates unsafely fails.
    pub fn capture(gpu: &Gpu, calls: impl FnOnce() -> Result<()>) -> Result<Self> {
        Self::capture_in_mode(gpu, THREAD_LOCAL, calls)
    }

    pub fn capture_in_mode(gpu: &Gpu, mode: usize, calls: impl FnOnce() -> Result<()>) -> Result<Self> {
        let mut graph = 0usize;
        let mut runnable = 0;
        // SAFETY: the stream is live, and its context is current.
        in_context(gpu, || unsafe {
            driver!(cuStreamBeginCapture_v2(gpu.raw_stream(), mode));
            let recorded = calls();
            driver!(cuStreamEndCapture(gpu.raw_stream(), &raw mut graph));
            driver!(cuGraphInstantiate_v2(&raw mut runnable, graph, 0, 0, 0));
            driver!(cuGraphDestroy(graph));
            recorded.map(|()| Self(runnable))
        })
    }

    pub fn launch(&self, gpu: &Gpu) {
        // SAFETY: the graph and the stream are live, and the tests keep the arrays until they have waited.
        unsafe { driver!(cuGraphLaunch(self.0, gpu.raw_stream())) };
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the driver lets a launched graph finish.
        unsafe { driver!(cuGraphExecDestroy(self.0)) };
    }
}

/// The free memory of the whole card.
pub fn free_bytes(gpu: &Gpu) -> usize {
    let mut free = 0;
    let mut total = 0usize;
    // SAFETY: the call only writes its results.
    in_context(gpu, || unsafe { driver!(cuMemGetInfo_v2(&raw mut free, &raw mut total)) });
    free
}
