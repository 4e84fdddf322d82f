//! What a failure leaves of a host sort's data: the emulator, behind a device whose every call can fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use warpsort_kernels::fault::FaultSlot;

use super::HostSort;
use crate::kernels::KernelId;
use crate::plan::Placement;
use crate::runtime::backend::{Chunk, Device, Footprint, Queue, Replay, Transfer};
use crate::runtime::emulator::Emulator;
use crate::runtime::{Planned, Planner, Stream};
use crate::{Error, Gpu, Result};

const LEN: usize = 1500;

struct Flaky {
    emulator: Arc<Emulator>,
    /// The calls with these numbers fail.
    failing: std::ops::Range<usize>,
    calls: AtomicUsize,
    free_bytes: usize,
    /// Allocations and chunks that haven't come back.
    held: AtomicUsize,
}

struct FlakyQueue(Arc<Flaky>, Arc<dyn Queue>);

fn failure() -> Error {
    Error::Driver { call: "a call", code: 999, message: "injected".into() }
}

impl Flaky {
    fn open(failing: std::ops::Range<usize>, free_bytes: usize) -> (Gpu, Arc<Self>) {
        // Opening the `Gpu` is call 0.
        let failing = failing.start.saturating_add(1)..failing.end.saturating_add(1);
        let flaky = Arc::new(Self {
            emulator: Arc::new(Emulator::new(1)),
            failing,
            calls: 0.into(),
            free_bytes,
            held: 0.into(),
        });
        (Gpu::on(flaky.clone(), None).unwrap(), flaky)
    }

    fn call(&self) -> Result<()> {
        if self.failing.contains(&self.calls.fetch_add(1, SeqCst)) { Err(failure()) } else { Ok(()) }
    }

    fn hold<T>(&self, resource: impl FnOnce() -> Result<T>) -> Result<T> {
        self.call().and_then(|()| resource()).inspect(|_| _ = self.held.fetch_add(1, SeqCst))
    }
}

impl Device for Flaky {
    fn id(&self) -> u64 {
        self.emulator.id()
    }
    fn name(&self) -> &str {
        "a flaky emulator"
    }
    fn planner(&self) -> Arc<Planner> {
        self.emulator.planner()
    }
    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.hold(|| {
            if bytes <= self.free_bytes { self.emulator.allocate(bytes) } else { Err(Error::OutOfMemory { bytes }) }
        })
    }
    fn free(&self, address: u64, bytes: usize) {
        self.held.fetch_sub(1, SeqCst);
        self.emulator.free(address, bytes);
    }
    /// It claims what a sort spares as well, so that a small test can fill it.
    fn free_bytes(&self) -> Result<usize> {
        self.call().map(|()| (self.free_bytes + super::method::SPARED_BYTES) / 15 * 16)
    }
    fn allocate_pinned(&self, bytes: usize) -> Result<u64> {
        self.hold(|| self.emulator.allocate_pinned(bytes))
    }
    fn free_pinned(&self, address: u64) {
        self.free(address, 0);
    }
    fn take_chunk(&self) -> Result<Chunk> {
        self.hold(|| self.emulator.take_chunk())
    }
    fn give_back(&self, chunk: Chunk) {
        self.free(chunk.address, 0);
    }
    fn wait_for(&self, _: Chunk) -> Result<()> {
        self.call()
    }
    fn trim_pool(&self, _: usize) -> Result<()> {
        self.call()
    }
    fn load(&self, _: &mut dyn Iterator<Item = KernelId>) -> Result<()> {
        self.call()
    }
    fn queue(self: Arc<Self>, stream: Option<Stream>) -> Result<Arc<dyn Queue>> {
        self.call()?;
        Ok(Arc::new(FlakyQueue(self.clone(), self.emulator.clone().queue(stream)?)))
    }
}

/// Work fails after it has had its effect, which is the worse case.
impl Queue for FlakyQueue {
    fn handle(&self) -> usize {
        0
    }
    fn slot(&self) -> FaultSlot {
        self.1.slot()
    }
    fn take_slot(&self) -> Result<FaultSlot> {
        self.1.take_slot()
    }
    fn give_back_slot(&self, slot: FaultSlot) {
        self.1.give_back_slot(slot);
    }
    fn holds(&self, address: u64, bytes: u64) -> Result<bool> {
        self.0.call().and(self.1.holds(address, bytes))
    }
    fn synchronize(&self) -> Result<()> {
        self.0.call()
    }
    fn take_scratch(&self, bytes: usize) -> Result<u64> {
        self.0.allocate(bytes)
    }
    fn give_back(&self, scratch: u64) {
        self.0.free(scratch, 0);
    }
    unsafe fn run(&self, call: &Planned, footprint: &Footprint, scratch: Option<u64>, slot: FaultSlot) -> Result<()> {
        // SAFETY: this passes its arguments to the same method of the wrapped queue, which requires what the caller
        // promised.
        unsafe { self.1.run(call, footprint, scratch, slot) }.and(self.0.call())
    }
    unsafe fn transfer(&self, footprint: &Footprint, transfer: Transfer) -> Result<()> {
        // SAFETY: this passes its arguments to the same method of the wrapped queue, which requires what the caller
        // promised.
        unsafe { self.1.transfer(footprint, transfer) }.and(self.0.call())
    }
    unsafe fn start(&self, footprint: &Footprint, transfer: Transfer, _: Chunk) -> Result<()> {
        // SAFETY: `transfer` requires the same footprint, which the caller promises is live and covers the copy.
        unsafe { self.transfer(footprint, transfer) }
    }
    fn compile(self: Arc<Self>, calls: &[(&Planned, Placement)]) -> Result<Box<dyn Replay>> {
        self.1.clone().compile(calls)
    }
}

/// The three methods: how long a short sort is, and the device's free memory.
const METHODS: [(u32, usize); 3] = [(1 << 20, usize::MAX), (0, usize::MAX), (0, 9000)];

/// Sorts pairs while these calls fail. Returns the result, whether every pair is still there, and the number of calls.
fn sort_while_failing(
    failing: std::ops::Range<usize>,
    (direct_bytes, free_bytes): (u32, usize),
) -> (Result<()>, bool, usize) {
    let is_one_failure = failing.len() <= 1;
    let (gpu, flaky) = Flaky::open(failing, free_bytes);
    let gpu = gpu.tuned(&format!("direct_bytes={direct_bytes},shortest_part_bytes=1024"));

    let mut rng = fastrand::Rng::with_seed(3);
    let original: Vec<u32> = (0..LEN).map(|_| rng.u32(..100)).collect();
    let mut keys = original.clone();
    let mut values: Vec<u16> = (0..LEN as u16).collect();
    let result = HostSort::new(&gpu).sort_pairs(&mut keys, &mut values);

    let mut pairs: Vec<_> = keys.into_iter().zip(values).collect();
    assert!(result.is_err() || pairs.is_sorted());
    assert!(!is_one_failure || flaky.held.load(SeqCst) == 0);
    pairs.sort_by_key(|pair| pair.1);
    (result, pairs.into_iter().eq(original.into_iter().zip(0..)), flaky.calls.load(SeqCst) - 1)
}

#[test]
fn no_single_failure_loses_an_item() {
    for method in METHODS {
        let (result, is_whole, calls) = sort_while_failing(0..0, method);
        assert_eq!((result, is_whole), (Ok(()), true));
        for call in 0..calls {
            let (result, is_whole, _) = sort_while_failing(call..call + 1, method);
            assert!(is_whole && (result.is_ok() || result == Err(failure())), "call {call} of {method:?}: {result:?}");
        }
    }
}

#[test]
fn a_device_that_dies_loses_items_only_where_the_error_says_so() {
    for method in METHODS {
        let calls = sort_while_failing(0..0, method).2;
        let outcomes: Vec<_> = (0..calls).step_by(3).map(|call| sort_while_failing(call..usize::MAX, method)).collect();
        let lost = Err(Error::ItemsLost { cause: Box::new(failure()) });
        assert!(outcomes.iter().all(|(result, is_whole, _)| *is_whole || *result == lost));
        assert_eq!(outcomes.iter().any(|(result, ..)| *result == lost), method == METHODS[1]);
    }
}

#[test]
fn a_full_device_is_named() {
    let (result, is_whole, _) = sort_while_failing(0..0, (0, 100));
    assert!(is_whole && matches!(result, Err(Error::OutOfMemory { bytes: 101.. })), "{result:?}");
}

#[cfg(feature = "unstable-op")]
#[test]
fn an_interrupt_stops_a_copy_at_its_next_part() {
    let gpu = Gpu::emulated().tuned("direct_bytes=0,shortest_part_bytes=64,longest_part_bytes=64,copy_threads=1");
    let keys: Vec<u32> = (0..LEN as u32).rev().collect();
    // There are 94 parts each way. The caller's thread is also asked before the download, in case it gets none of them.
    for (allowed, untouched) in [(50, LEN), (94 + 1, LEN), (94 + 11, LEN - 9 * 16)] {
        let asked = Arc::new(AtomicUsize::new(0));
        let counter = asked.clone();
        let gpu = gpu.clone().interruptible(move || counter.fetch_add(1, SeqCst) >= allowed);
        let mut sorted = vec![u32::MAX; LEN];
        assert_eq!(HostSort::new(&gpu).sort_keys_copy(&keys, &mut sorted), Err(Error::Cancelled));
        assert_eq!(sorted.iter().filter(|&&key| key == u32::MAX).count(), untouched);
        assert!(asked.load(SeqCst) <= allowed + 2);
    }
}
