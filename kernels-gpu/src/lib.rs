//! The device code of `warpsort`. Use that crate: this one has no stable API.
//!
//! The same source compiles to PTX, and for the CPU, where the emulator runs it. Imports point down only: the kernel
//! families, then `block`, `group`, `thread`, `order` and `simt`. Among the families, only `sample_sort` and `segmented` build on
//! others: on `radix` and `merge_sort`.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, link_llvm_intrinsics, stdarch_nvptx))]
#![cfg_attr(target_arch = "nvptx64", feature(auto_traits, negative_impls))]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features))]
#![allow(clippy::needless_range_loop, reason = "an array stays in registers only if a counted loop indexes it")]

pub mod access;
pub mod axis;
pub mod block;
pub mod builtin;
pub mod checks;
pub mod entry;
mod families;
pub mod fault;
pub mod find;
pub mod gather;
pub mod group;
pub mod merge_sort;
pub mod order;
pub mod ptx;
pub mod radix;
#[cfg(target_arch = "nvptx64")]
pub mod references;
pub mod runs;
pub mod sample_sort;
pub mod scan;
pub mod segmented;
pub mod select;
pub mod simt;
pub mod table;
pub mod thread;

// On the device this crate stands in for `warpsort`, so a user's source finds the same names in both builds.
pub use order::{Comparator, Predicate, Table};
