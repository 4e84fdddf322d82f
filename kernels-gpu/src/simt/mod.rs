//! The hardware, under CUDA's names. All intrinsics and `asm!` are in `ptx`; `emulated` has the same functions for
//! the CPU.

#[cfg_attr(target_arch = "nvptx64", path = "ptx.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "emulated.rs")]
mod arch;
mod memory;
pub mod thread;
pub mod warp;

#[cfg(target_arch = "nvptx64")]
pub use arch::annotate;
pub use arch::opaque;
pub use memory::{Address, Global, Shared, zeroed};

/// The widest access, in bytes, that suits a `T` at addresses that are multiples of `align`.
const fn access_width<T>(align: usize) -> usize {
    1 << (size_of::<T>() | align | 16).trailing_zeros()
}
