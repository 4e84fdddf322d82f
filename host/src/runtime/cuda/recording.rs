//! A driver for tests, which runs nothing. It records what would happen before what, keeps count of every resource,
//! notes each breach of the real driver's rules, and can fail any one call.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::ThreadId;

use super::driver::Driver;
use super::table::{self, Answers, Functions};
use crate::lock;

/// The code of an injected failure.
pub const INJECTED: i32 = 999;
/// The handle of every primary context, as a real driver reuses it.
pub const PRIMARY: u64 = 0xC0;

/// Calls that break a capture in another thread, unless the calling thread's mode is relaxed.
const UNSAFE_IN_CAPTURE: [&str; 6] =
    ["cuMem", "cuStreamSynchronize", "cuEventQuery", "cuModule", "cuGraphInstantiate", "cuGraphExecDestroy"];
/// Calls that need a current context.
const NEED_A_CONTEXT: [&str; 7] =
    ["cuMemAlloc", "cuMemHostAlloc", "cuLaunch", "cuModuleLoad", "cuLinkCreate", "cuStreamCreate", "cuEventCreate"];

thread_local! {
    static CARD: RefCell<Arc<Mutex<Card>>> = RefCell::default();
    static CONTEXTS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
    static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
}

/// Launches, copies and fills, by their number in order of enqueuing.
type Work = BTreeSet<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Memory,
    PoolMemory,
    HostMemory,
    Pool,
    Stream,
    Event,
    Module,
    Linker,
    Graph,
}

#[derive(Default)]
pub struct Card {
    /// The name of every call so far.
    pub calls: Vec<&'static str>,
    /// The call with this index fails.
    pub failing: Option<usize>,
    pub breaches: Vec<String>,
    pub lacks_pools: bool,
    /// Whether this is a forked child, in which every call fails.
    pub is_forked: bool,
    /// The streams that the default one is ordered with.
    pub blocking: BTreeSet<u64>,
    pub primary_references: u32,
    pub release_threshold: u64,
    pub live: BTreeMap<u64, Resource>,
    /// Streams that the test itself is capturing.
    pub capturing: BTreeSet<u64>,
    /// The blocks in a cluster, for each launch that has clusters.
    pub cluster_sizes: Vec<u32>,
    /// The kernels that may have clusters of more than the portable size.
    with_large_clusters: BTreeSet<u64>,
    /// For each piece of work, all that is ordered before it.
    before: Vec<Work>,
    finished: Work,
    /// What each stream and event follows. A per-thread stream has its thread in the key.
    follows: HashMap<(u64, Option<ThreadId>), Work>,
    /// The size of each allocation ever made, and the work that uses it.
    allocations: BTreeMap<u64, (u64, Work)>,
    /// The size of the first parameter of each module's kernel.
    parameter_bytes: HashMap<u64, usize>,
    /// The input of each linker, which is also its output.
    linked: HashMap<u64, Vec<u8>>,
    /// The addresses that the launches of each graph, or of a stream's capture so far, use.
    captured: HashMap<u64, Vec<u64>>,
    host_pages: Vec<Vec<u64>>,
    handles: u64,
}

/// A new card for this thread, and a driver for it.
pub fn install() -> (&'static Driver, Recorder) {
    let recorder = Recorder(Arc::default());
    recorder.join();
    let driver = Driver {
        functions: Functions::answered_by::<Recorder>(),
        version: 12000,
        #[cfg(feature = "cuda")]
        is_linked: false,
        // The card belongs to the test's thread.
        compile_threads: 1,
        process: std::process::id(),
    };
    (Box::leak(Box::new(driver)), recorder)
}

pub struct Recorder(Arc<Mutex<Card>>);

impl Recorder {
    /// Makes this thread's calls go to the card, with no context current.
    pub fn join(&self) {
        CARD.set(self.0.clone());
        CONTEXTS.take();
        CAPTURE_MODE.set(0);
    }

    pub fn card(&self) -> MutexGuard<'_, Card> {
        lock(&self.0)
    }
}

/// Whether this thread has the context and the capture mode that it started with.
pub fn thread_is_as_before() -> bool {
    CONTEXTS.with_borrow(Vec::is_empty) && CAPTURE_MODE.get() == 0
}

impl Answers for Recorder {
    unsafe fn answer(name: &'static str, arguments: &[u64]) -> i32 {
        if name == "cuGetErrorString" {
            // SAFETY: the second argument of `cuGetErrorString` is the address of a string pointer.
            return unsafe { put(arguments[1], c"an error".as_ptr()) };
        }
        let card = CARD.with_borrow(Arc::clone);
        let mut card = lock(&card);
        card.calls.push(name);
        if card.failing == Some(card.calls.len() - 1) {
            return INJECTED;
        }
        if card.is_forked {
            return table::NOT_INITIALIZED;
        }
        card.check_rules(name);
        // SAFETY: the caller passes the arguments of the driver function with this name.
        unsafe { card.answer(name, arguments) }
    }
}

/// Writes a result, and returns success.
unsafe fn put<T>(to: u64, value: T) -> i32 {
    // SAFETY: the callers pass the address of a result of this type.
    unsafe { (to as *mut T).write(value) };
    0
}

impl Card {
    /// The number of the work that was enqueued last.
    pub fn last_work(&self) -> usize {
        self.before.len() - 1
    }

    pub fn is_ordered(&self, first: usize, second: usize) -> bool {
        self.before[second].contains(&first)
    }

    pub fn is_finished(&self, work: usize) -> bool {
        self.finished.contains(&work)
    }

    /// Has all work so far finish, as a wait that warpsort doesn't see would.
    pub fn finish_all(&mut self) {
        self.finished.extend(0..self.before.len());
    }

    /// Whether all work on pinned memory is known to have finished.
    pub fn is_host_memory_idle(&self) -> bool {
        !self.live.keys().any(|&address| self.is_pinned_and_busy(address))
    }

    fn is_pinned_and_busy(&self, address: u64) -> bool {
        self.allocation_at(address).is_some_and(|start| {
            self.live.get(&start) == Some(&Resource::HostMemory)
                && !self.allocations[&start].1.is_subset(&self.finished)
        })
    }

    /// The number of calls whose name begins with `start`.
    pub fn count(&self, start: &str) -> usize {
        self.calls.iter().filter(|call| call.starts_with(start)).count()
    }

    pub fn create(&mut self, resource: Resource) -> u64 {
        self.handles += 1;
        // Handles also serve as addresses. They are far apart, and neither half of one looks like a length.
        let handle = (1 << 50) + (self.handles << 36) + (1 << 31);
        self.live.insert(handle, resource);
        handle
    }

    pub fn allocate(&mut self, resource: Resource, bytes: u64) -> u64 {
        let address = self.create(resource);
        self.allocations.insert(address, (bytes, Work::new()));
        address
    }

    /// Enqueues work that uses any allocations at these addresses.
    pub fn enqueue(&mut self, stream: u64, addresses: &[u64]) {
        if let Some(captured) = self.captured.get_mut(&stream) {
            return captured.extend(addresses);
        }
        if self.capturing.contains(&stream) {
            return;
        }
        let work = self.before.len();
        let before = &self.follows(stream).clone() | &self.finished;
        self.before.push(before);
        self.follows(stream).insert(work);
        for &address in addresses {
            if let Some(start) = self.allocation_at(address) {
                self.require(self.live.contains_key(&start), "work uses memory that was freed");
                self.allocations.get_mut(&start).unwrap().1.insert(work);
            }
        }
    }

    /// Frees pool memory in the order of `stream`, or at once.
    pub fn free_pool_memory(&mut self, address: u64, stream: Option<u64>) {
        let done = &stream.map(|stream| self.follows(stream).clone()).unwrap_or_default() | &self.finished;
        self.require(self.allocations[&address].1.is_subset(&done), "memory is freed before its last use");
        self.destroy(address);
    }

    fn allocation_at(&self, address: u64) -> Option<u64> {
        let (&start, &(bytes, _)) = self.allocations.range(..=address).next_back()?;
        (address < start + bytes).then_some(start)
    }

    fn follows(&mut self, handle: u64) -> &mut Work {
        self.require(handle <= 2 || self.live.contains_key(&handle), "a stream or event is used after its end");
        let thread = (handle == table::STREAM_PER_THREAD as u64).then(|| std::thread::current().id());
        // The default stream and each blocking one follow all that is on the other.
        let others: Vec<_> = match handle {
            0 => self.blocking.iter().copied().collect(),
            _ => self.blocking.contains(&handle).then_some(0).into_iter().collect(),
        };
        let implied: Work =
            others.iter().filter_map(|&other| self.follows.get(&(other, None))).flatten().copied().collect();
        let follows = self.follows.entry((handle, thread)).or_default();
        follows.extend(implied);
        follows
    }

    fn destroy(&mut self, handle: u64) {
        let was_live = self.live.remove(&handle).is_some();
        self.require(was_live, "something is destroyed twice");
    }

    fn require(&mut self, holds: bool, breach: &str) {
        if !holds {
            self.breaches.push(format!("{breach}, in {}", self.calls.last().unwrap_or(&"the test")));
        }
    }

    fn check_rules(&mut self, name: &str) {
        let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let breaks_captures = name == "cuCtxSynchronize"
            || (is_among(&UNSAFE_IN_CAPTURE) && CAPTURE_MODE.get() != table::CAPTURE_RELAXED);
        self.require(self.capturing.is_empty() || !breaks_captures, "a capture is broken");
        self.require(!is_among(&NEED_A_CONTEXT) || !CONTEXTS.with_borrow(Vec::is_empty), "no context is current");
    }

    fn attribute(&self, attribute: i32) -> i32 {
        match attribute {
            table::MULTIPROCESSORS => 132,
            table::CACHE_BYTES => 50 << 20,
            table::THREADS_PER_MULTIPROCESSOR => 2048,
            table::CAPABILITY_MAJOR => 9,
            table::SHARED_PER_BLOCK_OPT_IN => 227 << 10,
            table::HAS_MEMORY_POOLS => (!self.lacks_pools).into(),
            _ => 1,
        }
    }

    fn release_primary(&mut self) {
        self.primary_references -= 1;
        if self.primary_references == 0 {
            let has_streams = self.live.values().any(|resource| *resource == Resource::Stream);
            self.require(!has_streams || self.failing.is_some(), "a stream outlives its context");
            self.live.retain(|_, resource| matches!(resource, Resource::Pool | Resource::PoolMemory));
        }
    }

    unsafe fn launch(&mut self, function: u64, stream: u64, parameters: u64) {
        self.require(self.live.contains_key(&function), "a kernel is launched after its module's end");
        // SAFETY: the caller has the address of the launch's parameters, the first of which has this size.
        let words = unsafe {
            std::slice::from_raw_parts(*(parameters as *const *const u64), self.parameter_bytes[&function] / 8)
        };
        self.enqueue(stream, words);
    }

    unsafe fn note_clusters(&mut self, function: u64, launch: &table::Configuration) {
        // SAFETY: the caller's configuration has this many attributes.
        let attributes = unsafe { std::slice::from_raw_parts(launch.attributes, launch.attribute_count as usize) };
        if let Some(attribute) = attributes.iter().find(|attribute| attribute.id == table::LAUNCH_CLUSTER_BLOCKS) {
            let blocks = attribute.words()[..3].iter().product();
            let most = if self.with_large_clusters.contains(&function) { 16 } else { 8 };
            self.require((1..=most).contains(&blocks), "a cluster has more blocks than its kernel may");
            self.require(launch.blocks[0].is_multiple_of(blocks), "a grid isn't made of whole clusters");
            self.cluster_sizes.push(blocks);
        }
    }

    unsafe fn answer(&mut self, name: &str, arguments: &[u64]) -> i32 {
        // SAFETY: each arm reads and writes through the pointers that its function takes.
        unsafe {
            match (name, arguments) {
                ("cuDeviceGetCount", &[out]) => return put(out, 1i32),
                ("cuDeviceGet" | "cuCtxGetDevice", &[out, ..]) => return put(out, 0i32),
                ("cuDeviceGetName", &[out, ..]) => return put(out, *b"a recording\0"),
                ("cuDeviceGetAttribute", &[out, which, _]) => return put(out, self.attribute(which as i32)),
                ("cuDevicePrimaryCtxGetState", &[.., out]) => return put(out, self.primary_references.min(1)),
                ("cuDevicePrimaryCtxRetain", &[out, _]) => {
                    self.primary_references += 1;
                    return put(out, PRIMARY);
                }
                ("cuDevicePrimaryCtxRelease_v2", _) => self.release_primary(),
                ("cuCtxGetCurrent", &[out]) => return put(out, CONTEXTS.with_borrow(|all| *all.last().unwrap_or(&0))),
                ("cuCtxGetDevResource", &[_, out, _]) => (*(out as *mut table::Share)).multiprocessors = 132,
                ("cuCtxPushCurrent_v2", &[context]) => CONTEXTS.with_borrow_mut(|all| all.push(context)),
                ("cuCtxPopCurrent_v2", _) => _ = CONTEXTS.with_borrow_mut(Vec::pop),
                ("cuThreadExchangeStreamCaptureMode", &[mode]) => {
                    return put(mode, CAPTURE_MODE.replace(*(mode as *const i32)));
                }

                ("cuStreamCreate", &[out, flags]) => {
                    let stream = self.create(Resource::Stream);
                    self.blocking.extend((flags == table::STREAM_BLOCKING.into()).then_some(stream));
                    return put(out, stream);
                }
                ("cuEventCreate", &[out, _]) => return put(out, self.create(Resource::Event)),
                ("cuMemPoolCreate", &[out, _]) => return put(out, self.create(Resource::Pool)),
                ("cuStreamGetCtx", &[_, out]) => return put(out, PRIMARY),
                ("cuStreamIsCapturing", &[stream, out]) => {
                    self.follows(stream);
                    return put(out, i32::from(self.capturing.contains(&stream)));
                }
                ("cuEventRecord", &[event, stream]) => {
                    self.require(!self.capturing.contains(&stream), "an event is captured");
                    *self.follows(event) = self.follows(stream).clone();
                }
                ("cuStreamWaitEvent", &[stream, event, _]) => {
                    self.require(!self.capturing.contains(&stream), "a capture waits for outside work");
                    let awaited = self.follows(event).clone();
                    self.follows(stream).extend(awaited);
                }
                ("cuEventQuery", &[event]) if !self.follows(event).clone().is_subset(&self.finished) => {
                    return table::NOT_READY;
                }
                ("cuStreamSynchronize", &[stream]) => {
                    self.require(!self.capturing.contains(&stream), "the host waits for a capture");
                    let done = self.follows(stream).clone();
                    self.finished.extend(done);
                }
                ("cuEventSynchronize", &[event]) => {
                    let done = self.follows(event).clone();
                    self.finished.extend(done);
                }
                ("cuCtxSynchronize", _) => self.finish_all(),

                ("cuStreamBeginCapture_v2", &[stream, _]) => _ = self.captured.insert(stream, Vec::new()),
                ("cuStreamEndCapture", &[source, out]) | ("cuGraphInstantiate_v2", &[out, source, ..]) => {
                    let graph = self.create(Resource::Graph);
                    let addresses = self.captured.remove(&source).unwrap();
                    self.captured.insert(graph, addresses);
                    return put(out, graph);
                }
                ("cuGraphLaunch", &[graph, stream]) => self.enqueue(stream, &self.captured[&graph].clone()),

                ("cuPointerGetAttribute", &[out, which, address]) => {
                    let start = self.allocation_at(address).filter(|start| self.live.contains_key(start));
                    let Some(start) = start else { return table::INVALID_VALUE };
                    return put(out, if which as i32 == table::POINTER_BUFFER_ID { start } else { 0 });
                }
                ("cuMemAlloc_v2", &[out, bytes]) => return put(out, self.allocate(Resource::Memory, bytes)),
                ("cuMemAllocFromPoolAsync", &[out, bytes, ..]) => {
                    return put(out, self.allocate(Resource::PoolMemory, bytes));
                }
                ("cuMemHostAlloc", &[out, bytes, _]) => {
                    let mut page = vec![0; bytes as usize / 8];
                    let address = page.as_mut_ptr() as u64;
                    self.host_pages.push(page);
                    self.live.insert(address, Resource::HostMemory);
                    self.allocations.insert(address, (bytes, Work::new()));
                    return put(out, address);
                }
                ("cuMemFreeAsync", &[address, stream]) => self.free_pool_memory(address, Some(stream)),
                ("cuMemFree_v2", &[address]) if self.live.get(&address) == Some(&Resource::PoolMemory) => {
                    self.free_pool_memory(address, None)
                }
                ("cuMemFree_v2", &[address]) => {
                    self.require(
                        self.allocations[&address].1.is_subset(&self.finished),
                        "memory is freed before its last use",
                    );
                    self.destroy(address);
                }
                ("cuMemPoolSetAttribute", &[.., value]) => self.release_threshold = *(value as *const u64),
                ("cuMemsetD8Async", &[to, _, _, stream]) => self.enqueue(stream, &[to]),
                ("cuMemcpyHtoDAsync_v2" | "cuMemcpyDtoHAsync_v2" | "cuMemcpyDtoDAsync_v2", &[to, from, _, stream]) => {
                    self.require(!self.is_pinned_and_busy(from), "pinned memory is filled while a copy may read it");
                    self.enqueue(stream, &[to, from])
                }

                ("cuLinkCreate_v2", &[.., out]) => return put(out, self.create(Resource::Linker)),
                ("cuLinkAddData_v2", &[linker, _, text, bytes, ..]) => {
                    self.linked.insert(linker, std::slice::from_raw_parts(text as *const u8, bytes as usize).into());
                }
                ("cuLinkComplete", &[linker, code, bytes]) => {
                    return put(code, self.linked[&linker].as_ptr()) | put(bytes, self.linked[&linker].len());
                }
                ("cuModuleLoadData", &[out, text]) => {
                    let text = CStr::from_ptr(text as *const _).to_str().unwrap();
                    let size = text.split_once("_param_0[").and_then(|(_, rest)| rest.split_once(']')).unwrap().0;
                    let module = self.create(Resource::Module);
                    self.parameter_bytes.insert(module, size.parse().unwrap());
                    return put(out, module);
                }
                ("cuModuleGetFunction", &[out, module, _]) => return put(out, module),
                ("cuLaunchKernel", &[function, _, _, _, _, _, _, _, stream, parameters, ..]) => {
                    self.launch(function, stream, parameters)
                }
                ("cuLaunchKernelEx", &[configuration, function, parameters, _]) => {
                    let configuration = &*(configuration as *const table::Configuration);
                    self.note_clusters(function, configuration);
                    self.launch(function, configuration.stream as u64, parameters)
                }
                ("cuFuncSetAttribute", &[function, which, 1]) if which as i32 == table::FUNCTION_LARGE_CLUSTERS => {
                    self.with_large_clusters.insert(function);
                }

                (_, &[handle]) if ["Destroy", "Unload", "FreeHost"].iter().any(|end| name.contains(end)) => {
                    self.destroy(handle)
                }
                _ => {}
            }
        }
        0
    }
}
