//! One suite for the emulator and the GPU: type × pattern × length against independent references.

mod arrow;
mod axis;
mod broken_orders;
mod cases;
mod contracts;
mod counts;
mod custom;
mod find;
mod graphs;
mod host;
#[cfg(feature = "driver")]
mod interop;
mod joins;
mod large;
mod lost_items;
mod manual;
mod merge_sort;
mod numpy;
#[cfg(feature = "cuda")]
mod other_crates;
mod properties;
mod radix_paths;
mod radix_sort;
mod reports;
mod routes;
mod runs;
mod sample_sort;
mod segmented;
mod selection;
mod short_rows;
mod streams;
mod tables;

/// What every test module needs.
mod prelude {
    pub use warpsort::*;
    pub use warpsort_tests::axis::{Operation, Tensor};
    pub use warpsort_tests::keys::{Direction, Pattern, TestKey, bell_shaped};
    pub use warpsort_tests::rig::{Mode, Rig, assert_same};
    pub use warpsort_tests::selections::Wish;
    pub use warpsort_tests::sorts::{Form, Problem, chained};
    pub use warpsort_tests::tunings::*;
    pub use warpsort_tests::{
        axis, for_each_key, joins, runs, searches, selections, sorts, tables, tests, with_scratch,
    };

    /// Each length, and those just below and above it.
    pub fn around(lengths: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut all: Vec<_> = lengths.into_iter().flat_map(|len| [len - 1, len, len + 1]).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The size of a key, with or without a tag, in shared memory.
    pub fn item_bytes<K>(form: Form) -> usize {
        size_of::<K>().max(4) + if matches!(form, Form::Keys | Form::KeysCopy) { 0 } else { 4 }
    }
}
