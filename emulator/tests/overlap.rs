//! The rules for launches that start before the previous one has ended, each proved by kernels that keep it and break it.

use warpsort_emulator::thread::{
    Access, acquire_earlier_launches, block_idx, global, let_next_launch_start, wait_for_previous_launch,
};
use warpsort_emulator::{Allocation, FaultKind, Launch, Region, Unfinished};

/// A stream with three arrays of one word. A launch names those that it reads, and those that it writes.
struct Stream {
    memory: Allocation,
    unfinished: Unfinished,
}

impl Stream {
    fn new() -> Self {
        Self { memory: Allocation::new(12).unwrap(), unfinished: Unfinished::unknown() }
    }

    /// One whose previous launch read the first array, and wrote the second.
    fn after_a_launch() -> Self {
        let stream = Self::new();
        stream.launch(&[0], &[1], wait_for_previous_launch).unwrap();
        stream
    }

    fn address(&self, array: u64) -> u64 {
        self.memory.address() + 4 * array
    }

    fn launch(&self, reads: &[u64], writes: &[u64], kernel: impl Fn()) -> Result<(), FaultKind> {
        let region = |&array| Region { address: self.address(array), bytes: 4, writable: writes.contains(&array) };
        let launch = Launch {
            blocks: 2,
            threads: 32,
            shared_bytes: 0,
            registers: 32,
            resident_blocks: 2,
            cluster_blocks: 1,
            seed: 0,
            regions: &reads.iter().chain(writes).map(region).collect::<Vec<_>>(),
            watched: None,
            unfinished: Some(&self.unfinished),
        };
        // SAFETY: the regions lie in a live allocation, and the kernels hold nothing with a destructor.
        unsafe { launch.run(&kernel) }.map(drop).map_err(|fault| fault.kind)
    }

    /// Whether a launch may make this access to an array after its `prologue`, and before its wait.
    fn allows(&self, prologue: fn(), array: u64, access: Access) -> bool {
        let outcome = self.launch(&[], &[array], || {
            prologue();
            global(self.address(array), 4, 4, access);
            wait_for_previous_launch();
        });
        outcome.inspect_err(|kind| assert!(matches!(kind, FaultKind::AccessBeforeWait { .. }), "{kind:?}")).is_ok()
    }
}

#[test]
fn before_its_wait_a_thread_keeps_off_the_previous_launchs_arrays() {
    let allowed =
        |prologue: fn(), access| [0, 1, 2].map(|array| Stream::after_a_launch().allows(prologue, array, access));
    assert_eq!(allowed(|| {}, Access::AtomicLoad), [true, true, true]);
    assert_eq!(allowed(|| {}, Access::Load), [false, false, false]);
    assert_eq!(allowed(acquire_earlier_launches, Access::Load), [true, false, true]);
    assert_eq!(allowed(acquire_earlier_launches, Access::Store), [false, false, true]);
    assert_eq!(allowed(acquire_earlier_launches, Access::Atomic), [false, false, true]);
}

#[test]
fn a_call_may_follow_any_kernel_but_a_copy_overlaps_none() {
    assert!(!Stream::new().allows(acquire_earlier_launches, 2, Access::Load));
    let stream = Stream::after_a_launch();
    stream.unfinished.clear();
    assert!(stream.allows(|| {}, 1, Access::Store));
}

#[test]
fn a_launch_that_lets_the_next_start_before_its_wait_leaves_earlier_ones_running() {
    let allows_a_store_after = |kernel: fn()| {
        let stream = Stream::after_a_launch();
        stream.launch(&[], &[], kernel).unwrap();
        stream.allows(|| {}, 1, Access::Store)
    };
    assert!(allows_a_store_after(|| [wait_for_previous_launch, let_next_launch_start].iter().for_each(|step| step())));
    assert!(!allows_a_store_after(|| [let_next_launch_start, wait_for_previous_launch].iter().for_each(|step| step())));
}

#[test]
fn some_thread_waits_and_none_waits_twice() {
    let outcome = |waits: [u32; 2]| {
        Stream::new().launch(&[], &[], || (0..waits[block_idx() as usize]).for_each(|_| wait_for_previous_launch()))
    };
    assert_eq!([[0, 0], [0, 1], [1, 2]].map(outcome), [Err(FaultKind::NeverWaits), Ok(()), Err(FaultKind::WaitsTwice)]);
}
