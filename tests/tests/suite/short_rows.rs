//! What it costs one thread to sort a very short row.

use std::cell::Cell;

use warpsort_emulator::Launch;
use warpsort_kernels::axis::tuning::RowShape;
use warpsort_kernels::order::DeviceOrder;
use warpsort_kernels::simt::thread::thread_idx;
use warpsort_kernels::thread::{Count, Item, Tile, sort_share};

/// The order of integers, which counts its comparisons.
#[derive(Clone, Copy)]
struct Counting<'a>(&'a Cell<u32>);

// SAFETY: integers have no padding, any bits are one, and their order is total.
unsafe impl DeviceOrder for Counting<'_> {
    type Stored = i64;
    type Key = i64;

    const GREATEST: Option<i64> = Some(i64::MAX);

    fn encode(&self, stored: i64) -> i64 {
        stored
    }
    fn decode(&self, key: i64) -> i64 {
        key
    }
    fn is_less(&self, a: &i64, b: &i64) -> bool {
        self.0.set(self.0.get() + 1);
        a < b
    }
}

/// Sorts a falling row as the kernel for rows does, and returns the comparisons for each of its keys.
fn comparisons_per_key(len: u32) -> f64 {
    let comparisons = Cell::new(0);
    let count = Count::<RowShape<i64>>::covering(len, 1);
    let kernel = || {
        let tile = Tile::<i64, ()>::at_offset(0);
        if thread_idx() == 0 {
            // SAFETY: one thread has the whole tile, which has room for the count.
            unsafe {
                (0..count.get()).for_each(|slot| tile.at(slot).put(Item { key: -i64::from(slot), tag: () }));
                sort_share(&Counting(&comparisons), tile, count, len);
                assert!((0..len).map(|slot| tile.at(slot).item().key).eq(1 - i64::from(len)..=0));
            }
        }
    };
    let launch = Launch {
        blocks: 1,
        threads: 32,
        shared_bytes: 8 * count.get(),
        registers: 64,
        resident_blocks: 1,
        cluster_blocks: 1,
        seed: 0,
        regions: &[],
        watched: None,
        unfinished: None,
    };
    // SAFETY: the kernel uses only shared memory, and holds nothing with a destructor.
    unsafe { launch.run(&kernel) }.unwrap();
    f64::from(comparisons.get()) / f64::from(len)
}

#[test]
fn very_short_rows_have_no_steps() {
    let costs: Vec<_> = (2..=17).map(comparisons_per_key).collect();
    assert!(costs[4 - 2] <= costs[3 - 2], "{costs:?}");
    assert!(costs.windows(2).all(|pair| pair[1] < 2.5 * pair[0]), "{costs:?}");
}
