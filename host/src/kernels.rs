//! Sets of compiled kernels, and the parameters that they take.

use std::hash::{Hash, Hasher};
use std::mem::MaybeUninit;

use warpsort_kernels::builtin;
use warpsort_kernels::entry::{Entries, EntryPoint};

/// The kernels of one order.
#[cfg_attr(not(feature = "driver"), allow(dead_code, reason = "each backend reads its part"))]
pub struct KernelSet {
    pub(crate) name: &'static str,
    pub(crate) signature: u64,
    pub(crate) code: Code,
}

#[cfg_attr(not(all(feature = "driver", feature = "emulator")), allow(dead_code, reason = "as above"))]
pub(crate) enum Code {
    /// The entries of each module, and its compressed PTX.
    BuiltIn(&'static [(&'static [EntryPoint], &'static [u8])]),
    /// A user's kernels, as PTX and for the emulator.
    Custom { entries: &'static [EntryPoint], ptx: &'static str, emulated: Entries },
}

impl KernelSet {
    /// The set for one line of `instantiate!`.
    pub const fn custom(
        name: &'static str,
        signature: u64,
        entries: &'static [EntryPoint],
        ptx: &'static str,
        emulated: Entries,
    ) -> Self {
        Self { name, signature, code: Code::Custom { entries, ptx, emulated } }
    }

    /// The name of an entry in PTX.
    pub(crate) fn symbol(&self, entry: &str) -> String {
        format!("{}__{entry}", self.name)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &'static EntryPoint> {
        let (modules, own) = match self.code {
            Code::BuiltIn(modules) => (modules, &[][..]),
            Code::Custom { entries, .. } => (&[][..], entries),
        };
        modules.iter().flat_map(|(entries, _)| *entries).chain(own)
    }

    /// The entry with this name. Panics if the set has none.
    pub(crate) fn entry(&self, name: &str) -> &'static EntryPoint {
        self.entries().find(|listed| listed.name == name).expect("planners use only the kernels of the set")
    }

    #[cfg(feature = "emulator")]
    pub(crate) fn emulated(&self, entry: &str) -> Option<warpsort_kernels::entry::Entry> {
        match self.code {
            Code::BuiltIn(_) => builtin::emulated(self.name, entry),
            Code::Custom { emulated, .. } => emulated(entry),
        }
    }
}

/// A set is a static, and equals only itself.
impl PartialEq for KernelSet {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for KernelSet {}

impl Hash for KernelSet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.signature.hash(state);
    }
}

/// One kernel: a set, and the name of an entry in it.
pub(crate) type KernelId = (&'static KernelSet, &'static str);

macro_rules! sets {
    ($($name:ident [$($family:ident: $order:ty),*])*) => {$(
        #[allow(non_upper_case_globals)]
        pub(crate) static $name: KernelSet = KernelSet {
            name: stringify!($name),
            signature: builtin::signature(stringify!($name)),
            code: Code::BuiltIn(&[$((
                warpsort_kernels::kernel_families!([$family] (table $order)),
                cfg_select! {
                    feature = "driver" => {
                        include_bytes!(concat!("../ptx/", stringify!($family), "_", stringify!($name), ".ptx.br"))
                    }
                    _ => &[],
                },
            ),)*]),
        };
    )*};
}

warpsort_kernels::builtin_sets!(sets);

/// The bytes of a kernel parameter, aligned for any type that can be one.
pub(crate) struct Parameter {
    /// The parameter starts at the first aligned address in this vector. Asking the allocator for the alignment would
    /// take far longer.
    room: Vec<MaybeUninit<u8>>,
    bytes: usize,
}

impl Clone for Parameter {
    fn clone(&self) -> Self {
        let mut copy = Self::with_room(self.bytes);
        // SAFETY: the two allocations are distinct, and each has `bytes` bytes after its aligned start.
        unsafe { copy.as_mut_ptr().copy_from_nonoverlapping(self.as_ptr(), self.bytes) };
        copy
    }
}

impl PartialEq for Parameter {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Parameter {}

impl Hash for Parameter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

/// Room on the stack for any [`Parameter`].
#[repr(C, align(64))]
pub(crate) struct ParameterRoom(MaybeUninit<[u8; 2048]>);

#[cfg(feature = "driver")]
impl ParameterRoom {
    pub const EMPTY: Self = Self(MaybeUninit::uninit());

    /// Copies the parameter into this room, and returns a pointer to the copy.
    pub fn hold(&mut self, parameter: &Parameter) -> *mut u8 {
        let room = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: `Parameter::new` asserts at compile time that every parameter fits a `ParameterRoom`.
        unsafe { room.copy_from_nonoverlapping(parameter.as_ptr(), parameter.bytes) };
        room
    }
}

impl Parameter {
    const ALIGN: usize = align_of::<ParameterRoom>();

    fn with_room(bytes: usize) -> Self {
        Self { room: Box::new_uninit_slice(bytes + Self::ALIGN - 1).into_vec(), bytes }
    }

    pub fn new<T: Copy>(value: T) -> Self {
        const {
            assert!(
                align_of::<T>() <= Self::ALIGN && size_of::<T>() <= size_of::<ParameterRoom>(),
                "warpsort: a comparator's state must fit 2,048 bytes, aligned to at most 64. Put the rest in a `Table`."
            )
        };
        let mut parameter = Self::with_room(size_of::<T>());
        let room = parameter.as_mut_ptr();
        // SAFETY: the room is large and aligned enough. The empty assembly could have written any byte of it, so
        // afterwards the value's padding counts as initialised too.
        unsafe {
            room.cast::<T>().write(value);
            std::arch::asm!("/* {} */", in(reg) room, options(nostack, preserves_flags));
        }
        parameter
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.room.as_ptr().map_addr(|address| address.next_multiple_of(Self::ALIGN)).cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.room.as_mut_ptr().map_addr(|address| address.next_multiple_of(Self::ALIGN)).cast()
    }

    /// The value's bytes. Any padding bytes have arbitrary values.
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `new` initialised this many bytes.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.bytes) }
    }
}
