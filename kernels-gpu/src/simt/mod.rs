//! The hardware, under CUDA's names. All intrinsics and `asm!` are in `ptx.rs`, and `emulated.rs` has the same
//! functions for the CPU. The target decides which of them is the module `arch`.

#[cfg(not(any(target_arch = "nvptx64", feature = "emulator")))]
mod absent;
#[cfg_attr(target_arch = "nvptx64", path = "ptx.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "emulated.rs")]
mod arch;
pub mod cluster;
pub mod launch;
mod memory;
pub mod thread;
pub mod warp;

#[cfg(target_arch = "nvptx64")]
pub use arch::annotate;
pub use arch::{
    add_if, byte_of, clock, highest_bit, keep_loop_rolled, multiply_high, opaque, reciprocal, shift_right,
    spread_half_signs,
};
pub use memory::{Address, Global, Shared, Vector, zeroed};

/// The widest access, in bytes, that suits a `T` at addresses that are multiples of `align`.
const fn access_width<T>(align: usize) -> usize {
    1 << (size_of::<T>() | align | 16).trailing_zeros()
}

/// A value, and the bytes that complete its last 32-bit word.
#[repr(C, align(4))]
struct Words<T>(T, [u8; 3]);

/// Whether two values have the same bits.
///
/// # Safety
/// `T` has no padding.
#[inline(always)]
pub unsafe fn same_bits<T: Copy>(a: T, b: T) -> bool {
    let (a, b) = (Words(a, [0; 3]), Words(b, [0; 3]));
    // SAFETY: `T` has no padding, so all its bytes are initialised, and the spare bytes complete its last word.
    let word = |words: &Words<T>, index| unsafe { core::ptr::from_ref(words).cast::<u32>().add(index).read() };
    (0..size_of::<T>().div_ceil(4)).all(|index| word(&a, index) == word(&b, index))
}

/// Applies `change` to each 32-bit word of `value`, which has no padding and is valid for any bits.
#[inline(always)]
fn map_words<T: Copy>(value: T, change: impl Fn(u32) -> u32) -> T {
    let mut words = core::mem::MaybeUninit::new(Words(value, [0; 3]));
    // SAFETY: the three spare bytes complete `T`'s last word.
    unsafe {
        for index in 0..size_of::<T>().div_ceil(4) {
            let word = words.as_mut_ptr().cast::<u32>().add(index);
            *word = change(*word);
        }
        words.assume_init().0
    }
}

/// Forces the compiler to compute a `value` of up to 32 bytes here. Otherwise it may put off a select until the result
/// is used, and keep all its inputs in registers until then.
///
/// # Safety
/// `T` has no padding.
#[inline(always)]
pub unsafe fn pin<T: Copy>(value: T) -> T {
    if const { cfg!(target_arch = "nvptx64") && size_of::<T>() <= 32 } { map_words(value, opaque) } else { value }
}

/// A `T` of zero bits, which the optimiser can't treat as a constant if it has at most 32 bytes. Unlike [`pin`], this
/// allows padding.
///
/// # Safety
/// `T` is valid as zero bits.
#[inline(always)]
pub unsafe fn pinned_zeros<T: Copy>() -> T {
    // SAFETY: `T` is valid as zero bits, and the words that are written lie inside it.
    unsafe {
        let mut value = core::mem::MaybeUninit::<T>::zeroed();
        if const { cfg!(target_arch = "nvptx64") && size_of::<T>() <= 32 } {
            for index in 0..size_of::<T>() / 4 {
                value.as_mut_ptr().cast::<u32>().add(index).write_unaligned(opaque(0));
            }
        }
        value.assume_init()
    }
}
