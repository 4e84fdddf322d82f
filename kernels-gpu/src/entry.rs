//! What a kernel is to the rest of warpsort. `families.rs` lists them all.
//!
//! Every entry takes two parameters, the kernel's arguments and the order, so that the host can plan without types.

use crate::access::Arguments;
use crate::ptx::Target;
use crate::simt::launch;

/// A kernel, as its arguments.
pub trait Kernel: Arguments + Copy {
    /// The name of its entry, and of the one that carries tags.
    const NAMES: [&str; 2];
}

/// What a planner can ask about an entry of some set.
pub struct EntryPoint {
    /// One of [`Kernel::NAMES`].
    pub name: &'static str,
    /// Its [`KernelBody::REGISTERS`].
    pub registers: u32,
    /// Its [`KernelBody::LEAST_TARGET`].
    pub least_target: Target,
}

/// A kernel's code, for the order `O` and the tag `T`.
pub trait KernelBody<O, T>: Kernel {
    /// The cap on a thread's registers.
    const REGISTERS: u32;
    /// The oldest cards that have its instructions.
    const LEAST_TARGET: Target = Target::Turing;
    /// Whether it calls [`wait_for_previous`](launch::wait_for_previous) itself, so that it can run beside the previous launch.
    const WAITS_BY_ITSELF: bool = false;

    /// One thread's part of the kernel.
    ///
    /// # Safety
    /// The arguments describe live arrays that overlap only as the kernel allows, and the launch has the shape and the
    /// shared memory that the kernel's documentation asks for.
    unsafe fn run(&self, order: &O);

    /// The kernel as an [`Entry`]. As a method, it is compiled with its kernel's module, and so modules compile side by side.
    ///
    /// # Safety
    /// The pointers lead to a kernel and an order that meet the contract of [`Self::run`].
    unsafe fn erased(kernel: *const u8, order: *const u8) {
        // SAFETY: the pointers are valid, and a thread that waits here has touched nothing yet.
        unsafe {
            if !Self::WAITS_BY_ITSELF {
                launch::wait_for_previous();
            }
            (*kernel.cast::<Self>()).run(&*order.cast())
        }
    }
}

/// An entry point on the emulator: pointers to the arguments and to the order.
pub type Entry = unsafe fn(*const u8, *const u8);

/// Finds an emulator entry point by name.
pub type Entries = fn(&str) -> Option<Entry>;

/// Identifies the types that PTX was built for: this version, their names, and their layouts. `source` is a digest of
/// the user's source, which covers the fields.
pub const fn signature<K, O>(names: &str, source: Option<&str>) -> u64 {
    /// FNV-1a.
    const fn mix(mut hash: u64, mut bytes: &[u8]) -> u64 {
        while let [byte, rest @ ..] = bytes {
            if !byte.is_ascii_whitespace() {
                hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01B3);
            }
            bytes = rest;
        }
        hash
    }
    let layouts = (size_of::<K>() | align_of::<K>() << 16 | size_of::<O>() << 32 | align_of::<O>() << 48) as u64;
    let hash = mix(mix(0xCBF2_9CE4_8422_2325 ^ layouts, env!("CARGO_PKG_VERSION").as_bytes()), names.as_bytes());
    if let Some(source) = source { mix(hash, source.as_bytes()) } else { hash }
}

/// The signature of one line of `instantiate!`. It also refuses keys that no tile can hold.
#[doc(hidden)]
#[macro_export]
macro_rules! custom_signature {
    ($key:ty, $state:ty) => {{
        assert!(
            size_of::<$key>() >= 1 && size_of::<$key>() <= $crate::order::MAX_KEY_BYTES,
            concat!(
                "warpsort: `",
                stringify!($key),
                "` must be 1 to 1024 bytes. Sort indices to larger items, with a comparator that reads a `Table`."
            )
        );
        $crate::entry::signature::<$key, $state>(stringify!($key, $state), option_env!("WARPSORT_SOURCE_DIGEST"))
    }};
}
