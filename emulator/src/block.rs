//! The state of one running block, and the scheduler of its threads.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::cluster::Cluster;
use crate::fault::{Fault, FaultKind};
use crate::launch::{Launch, Work};
use crate::memory::{Access, Region};
use crate::overlap::{Progress, Unfinished};
use crate::race::{History, Moment};
use crate::watch::Watch;

/// Unoptimised kernels keep many copies of a large key. Untouched pages cost nothing.
const STACK_BYTES: usize = 4 << 20;

/// What shared memory holds before anything writes it.
const JUNK: u8 = 0xA5;

thread_local! {
    static RUNNING: Cell<*mut Block> = const { Cell::new(ptr::null_mut()) };
}

/// Mapping a stack costs more than most kernels' threads do, so stacks are kept for the next block.
fn idle_stacks() -> MutexGuard<'static, Vec<DefaultStack>> {
    static IDLE: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a thread gave way: it waits for others, or it faulted.
type Pause = Option<FaultKind>;

/// Threads that wait for each other, and the values that they bring.
#[derive(Clone, Default)]
pub(crate) struct Meeting {
    pub waiting: Vec<u32>,
    pub brought: [u32; 32],
    /// What the last complete meeting brought. All its threads read this before they can complete another.
    pub result: [u32; 32],
    /// How many meetings are complete.
    pub completed: u32,
}

pub(crate) struct Block {
    pub index: u32,
    pub blocks: u32,
    pub threads: u32,
    pub thread: u32,
    pub regions: Vec<Region>,
    pub shared: Vec<u8>,
    pub written: Vec<bool>,
    /// These two exist if the launch is watched.
    pub shared_history: Option<History>,
    pub watch: Option<Rc<RefCell<Watch>>>,
    /// Its cluster, if that has several blocks, and its rank there.
    pub cluster: Option<(Rc<Cluster>, u32)>,
    /// The launches that it may overlap, and how far each thread is ordered after them.
    pub unfinished: Option<Unfinished>,
    pub progress: Vec<Progress>,
    pub has_let_next_start: bool,
    /// Bytes stored in global memory since the scheduler last asked.
    pub stored: u64,
    pub barrier: Meeting,
    pub warps: Vec<Meeting>,
    /// How many barriers of its warp each thread has passed.
    pub warp_barriers: Vec<u32>,
    pub ready: Vec<u32>,
    /// Threads that go on once other blocks have had a turn.
    pub giving_way: Vec<u32>,
    yielders: Vec<*const Yielder<(), Pause>>,
}

impl Block {
    /// That of the running thread.
    pub fn moment(&self) -> Moment {
        let warp_barriers = self.warp_barriers[self.thread as usize];
        Moment { block: self.index, thread: self.thread, barriers: self.barrier.completed, warp_barriers }
    }

    /// Checks that the running thread's access to global memory can't race with an earlier launch.
    #[inline]
    pub fn check_overlap(&self, address: u64, access: Access) -> Result<(), FaultKind> {
        match (self.progress[self.thread as usize], &self.unfinished) {
            (Progress::Waited, _) | (_, None) => Ok(()),
            (progress, Some(unfinished)) => unfinished.check(progress, address, access),
        }
    }
}

/// Gives `access` the running block. It must not pause or call this again.
#[inline]
pub(crate) fn with<R>(access: impl FnOnce(&mut Block) -> R) -> R {
    let block = RUNNING.get();
    assert!(!block.is_null(), "device memory and intrinsics can only be used inside a kernel");
    // SAFETY: `Running::resume` keeps the block alive while it is registered. One coroutine runs at a time, and none holds this
    // reference across a switch.
    access(unsafe { &mut *block })
}

/// Switches from the running thread to the scheduler.
pub(crate) fn pause(why: Pause) {
    let yielder = with(|block| block.yielders[block.thread as usize]);
    // SAFETY: the running coroutine stored its yielder, which lives on its own stack, when it started.
    unsafe { &*yielder }.suspend(why);
}

/// A block that has started.
pub(crate) struct Running<'a> {
    /// The others of its cluster point to it too.
    block: Rc<UnsafeCell<Block>>,
    threads: Vec<Coroutine<(), Pause, Pause>>,
    kernel: PhantomData<&'a dyn Fn()>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Finished,
    GaveWay,
}

impl<'a> Running<'a> {
    pub fn new(
        launch: &Launch,
        index: u32,
        cluster: Option<Rc<Cluster>>,
        watch: Option<Rc<RefCell<Watch>>>,
        kernel: &'a dyn Fn(),
    ) -> Self {
        let cluster = cluster.map(|cluster| (cluster.clone(), cluster.rank_of(index)));
        let block = Block {
            index,
            blocks: launch.blocks,
            threads: launch.threads,
            thread: 0,
            regions: launch.regions.to_vec(),
            shared: vec![JUNK; launch.shared_bytes as usize],
            written: vec![false; launch.shared_bytes as usize],
            shared_history: watch.is_some().then(|| History::new(launch.shared_bytes as usize)),
            watch,
            cluster: cluster.clone(),
            unfinished: launch.unfinished.cloned(),
            progress: vec![Progress::Started; launch.threads as usize],
            has_let_next_start: false,
            stored: 0,
            barrier: Meeting::default(),
            warps: vec![Meeting::default(); launch.threads as usize / 32],
            warp_barriers: vec![0; launch.threads as usize],
            ready: (0..launch.threads).collect(),
            giving_way: Vec::new(),
            yielders: vec![ptr::null(); launch.threads as usize],
        };
        let block = Rc::new(UnsafeCell::new(block));
        if let Some((cluster, rank)) = cluster {
            cluster.join(rank, block.get());
        }
        // SAFETY: only the lifetime changes, and every coroutine is finished or reset when this value is dropped.
        let kernel: &'static dyn Fn() = unsafe { std::mem::transmute(kernel) };
        let mut idle = idle_stacks();
        Self { block, threads: (0..launch.threads).map(|_| spawn(kernel, idle.pop())).collect(), kernel: PhantomData }
    }

    /// Resumes ready threads in random order until none is left.
    pub fn resume(&mut self, rng: &mut fastrand::Rng) -> Result<Outcome, Fault> {
        RUNNING.set(self.block.get());
        with(|block| block.ready.append(&mut block.giving_way));
        let fault = schedule(&mut self.threads, rng);
        RUNNING.set(ptr::null_mut());

        if let Some(kind) = fault {
            return Err(self.fault(kind));
        }
        if !self.block().giving_way.is_empty() {
            return Ok(Outcome::GaveWay);
        }
        if let Some(stuck) = self.threads.iter().position(|thread| !thread.done()) {
            return Err(Fault { thread: stuck as u32, ..self.fault(FaultKind::MissedBarrier) });
        }
        let left = self.block().cluster.as_ref().map_or(Ok(()), |(cluster, rank)| cluster.leave(*rank));
        left.map(|()| Outcome::Finished).map_err(|kind| self.fault(kind))
    }

    fn block(&mut self) -> &mut Block {
        // SAFETY: the other pointers to it are used only by a thread that runs, and none does outside `schedule`.
        unsafe { &mut *self.block.get() }
    }

    /// The barriers of its cluster at which it has arrived.
    pub fn cluster_barriers(&mut self) -> u32 {
        self.block().cluster.as_ref().map_or(0, |(cluster, rank)| cluster.barriers(*rank))
    }

    pub fn take_work(&mut self) -> Work {
        Work {
            stored_bytes: std::mem::take(&mut self.block().stored),
            busy_launches: 0,
            most_barriers: self.block().barrier.completed,
        }
    }

    /// A fault of the thread that ran last.
    pub fn fault(&mut self, kind: FaultKind) -> Fault {
        Fault { block: self.block().index, thread: self.block().thread, kind }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        idle_stacks().extend(self.threads.drain(..).map(|mut thread| {
            // SAFETY: `Launch::run` requires that a paused kernel holds nothing with a destructor.
            unsafe { thread.force_reset() };
            thread.into_stack()
        }));
    }
}

fn spawn(kernel: &'static dyn Fn(), stack: Option<DefaultStack>) -> Coroutine<(), Pause, Pause> {
    let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("no memory for a thread's stack"));
    Coroutine::with_stack(stack, move |yielder, ()| {
        with(|block| block.yielders[block.thread as usize] = yielder);
        catch_unwind(AssertUnwindSafe(kernel)).err().map(|_| FaultKind::Panicked)
    })
}

/// Returns the first fault.
fn schedule(threads: &mut [Coroutine<(), Pause, Pause>], rng: &mut fastrand::Rng) -> Option<FaultKind> {
    let mut pick = |block: &mut Block| {
        (!block.ready.is_empty()).then(|| {
            block.thread = block.ready.swap_remove(rng.usize(..block.ready.len()));
            block.thread
        })
    };
    while let Some(thread) = with(&mut pick) {
        let (CoroutineResult::Yield(fault) | CoroutineResult::Return(fault)) = threads[thread as usize].resume(());
        if fault.is_some() {
            return fault;
        }
    }
    None
}
