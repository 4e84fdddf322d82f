//! Each check of the emulator, proved by a small kernel that has that fault.

use std::cell::RefCell;
use std::collections::HashSet;

use warpsort_emulator::thread::{self, Access, barrier, block_idx, cluster_barrier, exchange, thread_idx};
use warpsort_emulator::{Allocation, Fault, FaultKind, Launch, Region, Scratch};

const THREADS: u32 = 64;

const SHAPE: Launch = Launch {
    blocks: 4,
    threads: THREADS,
    shared_bytes: 4 * THREADS,
    registers: 64,
    resident_blocks: 4,
    cluster_blocks: 1,
    seed: 0,
    regions: &[],
    watched: None,
    unfinished: None,
};

fn run(launch: Launch, kernel: impl Fn()) -> Result<u64, Fault> {
    // SAFETY: the tests' regions lie in live allocations, and their kernels hold nothing with a destructor.
    unsafe { launch.run(&kernel) }.map(|work| work.stored_bytes)
}

fn launch(seed: u64, regions: &[Region], kernel: impl Fn()) -> Result<(), Fault> {
    run(Launch { seed, regions, ..SHAPE }, kernel).map(drop)
}

fn fault_of(kernel: impl Fn()) -> FaultKind {
    launch(0, &[], kernel).unwrap_err().kind
}

fn store(slot: u32, value: u32) {
    // SAFETY: the emulator checked these four bytes.
    unsafe { thread::shared(4 * slot, 4, 4, Access::Store).cast::<u32>().write_unaligned(value) }
}

fn load(slot: u32) -> u32 {
    // SAFETY: the emulator checked these four bytes.
    unsafe { thread::shared(4 * slot, 4, 4, Access::Load).cast::<u32>().read_unaligned() }
}

/// Passes each thread's index to its mirror image, and returns whether all arrived.
fn mirrors(seed: u64, with_barrier: bool) -> bool {
    let arrived = RefCell::new(true);
    let kernel = || {
        store(thread_idx(), u32::MAX);
        barrier(false);
        store(thread_idx(), thread_idx());
        if with_barrier {
            barrier(false);
        }
        let mirror = THREADS - 1 - thread_idx();
        let seen = load(mirror);
        *arrived.borrow_mut() &= seen == mirror;
    };
    launch(seed, &[], kernel).unwrap();
    arrived.into_inner()
}

#[test]
fn a_race_shows_and_a_barrier_cures_it() {
    assert!((0..8).all(|seed| mirrors(seed, true) && !mirrors(seed, false)));
}

#[test]
fn the_seed_permutes_blocks_and_threads() {
    let trace = |seed| {
        let order = RefCell::new(Vec::new());
        launch(seed, &[], || order.borrow_mut().push((block_idx(), thread_idx()))).unwrap();
        order.into_inner()
    };
    assert_eq!(trace(1), trace(1));
    assert_eq!(trace(1).into_iter().collect::<HashSet<_>>().len(), 4 * THREADS as usize);
    let (blocks, threads): (HashSet<_>, HashSet<_>) = (0..16).map(|seed| trace(seed)[0]).unzip();
    assert!(blocks.len() > 1 && threads.len() > 1);
}

#[test]
fn votes_and_exchanges_reach_every_thread() {
    let kernel = || {
        assert!(barrier(thread_idx() == 5));
        assert_eq!(exchange(thread_idx()), std::array::from_fn(|lane| thread_idx() / 32 * 32 + lane as u32));
    };
    assert_eq!(launch(3, &[], kernel), Ok(()));
}

#[test]
fn global_accesses_are_checked() {
    let memory = Allocation::new(1024).unwrap();
    let address = memory.address();
    let access = |offset: u64, access| {
        let regions = [Region { address, bytes: 16, writable: false }];
        launch(0, &regions, || _ = thread::global(address + offset, 4, 4, access)).map_err(|fault| fault.kind)
    };
    assert_eq!(access(12, Access::Load), Ok(()));
    assert_eq!(access(16, Access::Load), Err(FaultKind::GlobalOutOfBounds { address: address + 16, bytes: 4 }));
    assert_eq!(access(2, Access::Load), Err(FaultKind::Misaligned { address: address + 2, align: 4 }));
    assert_eq!(access(0, Access::Store), Err(FaultKind::WriteToInput { address }));
    assert_eq!(launch(0, &[], || _ = thread::unlisted(address + 1020, 4)), Ok(()));
    let stray = FaultKind::GlobalOutOfBounds { address: address + 1021, bytes: 4 };
    assert_eq!(fault_of(|| _ = thread::unlisted(address + 1021, 4)), stray);
}

#[test]
fn shared_accesses_are_checked() {
    let past_the_end = FaultKind::SharedOutOfBounds { offset: 4 * THREADS, bytes: 4 };
    assert_eq!(fault_of(|| store(thread_idx() + 1, 0)), past_the_end);
    assert_eq!(fault_of(|| _ = load(3)), FaultKind::SharedUnwritten { offset: 12 });
}

#[test]
fn barriers_that_some_threads_miss_are_flagged() {
    assert_eq!(fault_of(|| _ = thread_idx() != 7 && barrier(false)), FaultKind::MissedBarrier);
    assert_eq!(fault_of(|| _ = (thread_idx() != 7).then(|| exchange(0))), FaultKind::MissedBarrier);
}

#[test]
fn a_panic_is_a_fault() {
    assert_eq!(fault_of(|| assert_ne!(thread_idx(), 9)), FaultKind::Panicked);
}

#[test]
fn blocks_that_wait_for_each_other_hang_without_room_for_all() {
    let meet_with = |resident_blocks| {
        let memory = Allocation::new(4).unwrap();
        let address = memory.address();
        let regions = &[Region { address, bytes: 4, writable: true }];
        let meet = || {
            let word = |access| thread::global(address, 4, 4, access).cast::<u32>();
            // SAFETY: the emulator checked these four bytes.
            unsafe {
                *word(Access::Store) += 1;
                while *word(Access::Load) < 4 * THREADS {
                    thread::let_others_run();
                }
            }
        };
        run(Launch { resident_blocks, regions, ..SHAPE }, meet).map(drop).map_err(|fault| fault.kind)
    };
    assert_eq!([4, 3].map(meet_with), [Ok(()), Err(FaultKind::Hang)]);
}

/// In clusters of two, the first thread of each block writes its block's index, reads its peer's, and writes again. A
/// cluster's barrier follows those steps that `has_barrier` picks.
fn swap_in_pairs(seed: u64, has_barrier: [bool; 3]) -> Result<(), FaultKind> {
    let kernel = || {
        let word = |block: u32, access| thread::peer_shared(block % 2, 0, 4, 4, access).cast::<u32>();
        for (step, has_barrier) in has_barrier.into_iter().enumerate() {
            // SAFETY: the emulator checked these four bytes.
            unsafe {
                match (thread_idx(), step) {
                    (0, 1) => assert_eq!(*word(block_idx() ^ 1, Access::Load), block_idx() ^ 1),
                    (0, _) => *word(block_idx(), Access::Store) = block_idx(),
                    _ => {}
                }
            }
            if has_barrier {
                cluster_barrier();
            }
        }
    };
    run(Launch { seed, cluster_blocks: 2, resident_blocks: 3, ..SHAPE }, kernel).map(drop).map_err(|fault| fault.kind)
}

#[test]
fn only_its_barrier_orders_the_blocks_of_a_cluster() {
    for seed in 0..20 {
        assert_eq!(swap_in_pairs(seed, [true, true, false]), Ok(()));
        assert!(matches!(swap_in_pairs(seed, [false, true, true]), Err(FaultKind::NoSuchPeer { .. })));
        assert!(matches!(swap_in_pairs(seed, [true, false, true]), Err(FaultKind::ClusterRace { offset: 0, .. })));
    }
}

#[test]
fn in_a_cluster_only_atomics_share_a_word() {
    let outcome = |accesses: [Access; 2]| {
        let kernel = || {
            // SAFETY: the emulator checked this byte.
            unsafe { *thread::shared(thread_idx(), 1, 1, Access::Store) = 0 };
            cluster_barrier();
            thread::peer_shared(0, 0, 4, 4, accesses[block_idx() as usize % 2]);
            cluster_barrier();
        };
        run(Launch { cluster_blocks: 2, ..SHAPE }, kernel).map(drop).map_err(|fault| fault.kind)
    };
    assert_eq!(outcome([Access::Atomic; 2]), Ok(()));
    for plain in [Access::Load, Access::Store] {
        assert!(matches!(outcome([Access::Atomic, plain]), Err(FaultKind::ClusterRace { offset: 0, .. })));
        assert!(matches!(outcome([plain, Access::Atomic]), Err(FaultKind::ClusterRace { offset: 0, .. })));
    }
}

#[test]
fn a_publishing_barrier_orders_no_write_to_another_block() {
    let outcome = |last_barrier: fn()| {
        let kernel = || {
            // SAFETY: the emulator checked this byte.
            unsafe { *thread::shared(thread_idx(), 1, 1, Access::Store) = 0 };
            thread::publishing_barrier();
            thread::peer_shared(0, 0, 4, 4, Access::Atomic);
            last_barrier();
        };
        run(Launch { cluster_blocks: 2, ..SHAPE }, kernel).map(drop).map_err(|fault| fault.kind)
    };
    assert_eq!(
        [outcome(cluster_barrier), outcome(thread::publishing_barrier)],
        [Ok(()), Err(FaultKind::UnorderedSend)]
    );
}

#[test]
fn a_block_outlasts_the_uses_of_its_shared_memory() {
    for seed in 0..20 {
        let read_and_end = || {
            // SAFETY: the emulator checked this byte.
            unsafe { *thread::shared(thread_idx(), 1, 1, Access::Store) = 0 };
            cluster_barrier();
            if block_idx().is_multiple_of(2) {
                thread::peer_shared(1, 0, 1, 1, Access::Load);
            }
        };
        let fault = run(Launch { seed, cluster_blocks: 2, ..SHAPE }, read_and_end).unwrap_err();
        assert_eq!(fault.kind, FaultKind::NoSuchPeer { rank: 1 });
    }
}

#[test]
fn a_cluster_is_whole() {
    let kind_of = |cluster_blocks, kernel: fn()| run(Launch { cluster_blocks, ..SHAPE }, kernel).unwrap_err().kind;
    assert_eq!(kind_of(3, || {}), FaultKind::BadShape { blocks: 4, threads: THREADS });
    assert_eq!(kind_of(2, || (0..block_idx()).for_each(|_| cluster_barrier())), FaultKind::Hang);
}

/// Runs a kernel on 16 bytes of scratch, with the dearer checks. It gets their address.
fn watched(blocks: u32, is_written: bool, kernel: impl Fn(u64)) -> Result<(), FaultKind> {
    let memory = Allocation::new(16).unwrap();
    let address = memory.address();
    let scratch = Scratch::new(address, 16);
    scratch.write(address, if is_written { 16 } else { 0 });
    let regions = &[Region { address, bytes: 16, writable: true }];
    run(Launch { blocks, regions, watched: Some(&scratch), ..SHAPE }, || kernel(address))
        .map(drop)
        .map_err(|fault| fault.kind)
}

#[test]
fn races_on_shared_memory_are_flagged() {
    let read_from = |distance: u32, between: fn()| {
        watched(1, true, |_| {
            store(thread_idx(), 0);
            barrier(false);
            load(thread_idx() ^ distance);
            between();
            store(thread_idx(), 1);
        })
    };
    let is_race = |outcome| matches!(outcome, Err(FaultKind::SharedRace { .. }));
    assert!(is_race(read_from(1, || {})));
    assert!(is_race(read_from(1, || _ = exchange(0))));
    assert!(is_race(read_from(32, thread::warp_barrier)));
    assert_eq!(
        [read_from(0, || {}), read_from(1, thread::warp_barrier), read_from(32, || _ = barrier(false))],
        [Ok(()), Ok(()), Ok(())]
    );
}

#[test]
fn stores_race_only_if_they_have_a_byte_in_common() {
    let ranges = || (0..12).flat_map(|start| (start + 1..=12).map(move |end| [start, end]));
    for (first, second) in ranges().flat_map(|first| ranges().map(move |second| (first, second))) {
        let outcome = watched(1, true, |address| {
            // An exchange fixes who is first, but orders no memory.
            for (thread, [start, end]) in [(0, first), (1, second)] {
                if thread_idx() == thread {
                    thread::global(address + start, (end - start) as usize, 1, Access::Store);
                }
                exchange(0);
            }
        });
        let overlap = first[0] < second[1] && second[0] < first[1];
        assert_eq!(matches!(outcome, Err(FaultKind::GlobalRace { .. })), overlap, "{first:?} {second:?}");
        assert_eq!(outcome.is_ok(), !overlap);
    }
}

#[test]
fn a_load_and_a_store_are_no_atomic() {
    let count_blocks = |accesses: &[Access]| {
        watched(4, true, |address| {
            if thread_idx() == 0 {
                accesses.iter().for_each(|&access| _ = thread::global(address, 4, 4, access));
            }
        })
    };
    assert!(matches!(count_blocks(&[Access::Load, Access::Store]), Err(FaultKind::GlobalRace { .. })));
    assert_eq!([count_blocks(&[Access::Atomic]), count_blocks(&[Access::Load])], [Ok(()), Ok(())]);
}

#[test]
fn reads_of_unwritten_scratch_are_flagged() {
    let read_after_writing = |bytes| {
        watched(1, false, |address| {
            if thread_idx() == 0 {
                thread::global(address, bytes, 4, Access::Store);
                thread::global(address, 8, 8, Access::Load);
            }
        })
    };
    assert!(matches!(read_after_writing(4), Err(FaultKind::ScratchUnwritten { .. })));
    assert_eq!(read_after_writing(8), Ok(()));
}

#[test]
fn blocks_that_no_card_holds_are_refused() {
    let fits =
        |threads, registers, shared_bytes| run(Launch { threads, registers, shared_bytes, ..SHAPE }, || {}).is_ok();
    assert!(fits(1024, 64, 227 << 10) && fits(256, 255, 0));
    assert!(!fits(1024, 65, 0) && !fits(288, 200, 0) && !fits(32, 32, (227 << 10) + 1));
}
