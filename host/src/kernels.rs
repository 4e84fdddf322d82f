//! Sets of compiled kernels, and the choice of a built-in set for a key type. From here down nothing is generic.

use std::mem::MaybeUninit;
use std::rc::Rc;

use bytemuck::Pod;
use warpsort_kernels::builtin::{self, orders};
use warpsort_kernels::entry::Entries;
use warpsort_kernels::find::Equal;
use warpsort_kernels::order::{self, FloatOrder, Number, Ordering};

use crate::Key;

/// The kernels of one order.
#[cfg_attr(not(all(feature = "cuda", feature = "emulator")), allow(dead_code, reason = "each backend reads its part"))]
pub struct KernelSet {
    pub(crate) name: &'static str,
    pub(crate) signature: u64,
    pub(crate) code: Code,
}

#[cfg_attr(not(all(feature = "cuda", feature = "emulator")), allow(dead_code, reason = "each backend reads its part"))]
pub(crate) enum Code {
    /// The entries of each module, and its compressed PTX.
    BuiltIn(&'static [(&'static [&'static str], &'static [u8])]),
    /// A user's PTX, and the same kernels for the emulator.
    Custom(&'static str, &'static [Entries]),
}

impl KernelSet {
    /// The set for one line of `instantiate!`.
    pub const fn custom(name: &'static str, signature: u64, ptx: &'static str, emulated: &'static [Entries]) -> Self {
        Self { name, signature, code: Code::Custom(ptx, emulated) }
    }
}

macro_rules! sets {
    ($($name:ident [$($family:ident: $order:ty),*])*) => {$(
        #[allow(non_upper_case_globals)]
        pub(crate) static $name: KernelSet = KernelSet {
            name: stringify!($name),
            signature: builtin::signature(stringify!($name)),
            code: Code::BuiltIn(&[$(
                #[cfg(feature = "cuda")]
                (
                    warpsort_kernels::kernel_family!($family names),
                    include_bytes!(concat!("../ptx/", stringify!($family), "_", stringify!($name), ".ptx.br")),
                ),
            )*]),
        };
    )*};
}

warpsort_kernels::builtin_sets!(sets);

/// The bytes of a kernel parameter, aligned for any type that can be one.
#[derive(Clone)]
pub(crate) struct Parameter(Rc<[Line]>);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[allow(dead_code, reason = "read through a pointer")] MaybeUninit<[u8; 64]>);

impl Parameter {
    pub fn new<T: Copy>(value: T) -> Self {
        const {
            assert!(
                align_of::<T>() <= 64 && size_of::<T>() <= 2048,
                "warpsort: a comparator's state must fit 2,048 bytes, aligned to at most 64. Put the rest in a `Table`."
            )
        };
        let mut lines: Rc<[Line]> =
            std::iter::repeat_n(Line(MaybeUninit::uninit()), size_of::<T>().div_ceil(64)).collect();
        let room = Rc::get_mut(&mut lines).expect("a new `Rc` is unique");
        // SAFETY: the lines are large and aligned enough.
        unsafe { room.as_mut_ptr().cast::<T>().write(value) };
        Self(lines)
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }
}

/// An order, ready to launch: its kernels and its run-time state.
#[derive(Clone)]
pub struct Binding {
    pub(crate) set: &'static KernelSet,
    pub(crate) state: Parameter,
    /// The size of a key in global memory.
    pub(crate) stored_bytes: usize,
    /// The size of a key on chip.
    pub(crate) key_bytes: usize,
    /// For a built-in order: the width of a code.
    pub(crate) code_bits: u32,
    /// Whether the set has the tally kernels, and only equal bits tie.
    pub(crate) can_tally: bool,
}

impl Binding {
    /// # Safety
    /// `set` was compiled for keys `K` and the state `C`.
    pub unsafe fn custom<K: Pod, C: Copy>(set: &'static KernelSet, state: &C) -> Self {
        Self {
            set,
            state: Parameter::new(*state),
            stored_bytes: size_of::<K>(),
            key_bytes: size_of::<K>(),
            code_bits: 0,
            can_tally: false,
        }
    }

    /// For kernels that take no order.
    pub(crate) fn plain() -> Self {
        Self { set: &any, state: Parameter::new(()), stored_bytes: 0, key_bytes: 0, code_bits: 0, can_tally: false }
    }

    /// The built-in order on `K`. With a key `to_find`, the state is that of the search for it instead.
    pub(crate) fn built_in<K: Key>(ordering: Ordering, to_find: Option<K>) -> Self {
        let key = to_find.as_ref().map(bytemuck::bytes_of);
        let is_float = matches!(K::NUMBER, Number::Float(_));
        let is_coded = if is_float {
            ordering.floats == FloatOrder::Total
        } else {
            ordering.bits != (0, 8 * size_of::<K>() as u32)
        };
        let binding = match (size_of::<K>(), is_coded, is_float) {
            (8, ..) if K::IS_COMPLEX => Self::of::<orders::complex32::merge>(&complex32, ordering, key),
            _ if K::IS_COMPLEX => Self::of::<orders::complex64::merge>(&complex64, ordering, key),
            (1, ..) => Self::of::<orders::bits8::merge>(&bits8, ordering, key),
            (2, ..) => Self::of::<orders::bits16::merge>(&bits16, ordering, key),
            (16, ..) => Self::of::<orders::coded128::merge>(&coded128, ordering, key),
            (4, true, _) => Self::of::<orders::coded32::merge>(&coded32, ordering, key),
            (_, true, _) => Self::of::<orders::coded64::merge>(&coded64, ordering, key),
            (4, _, true) => Self::of::<orders::float32::merge>(&float32, ordering, key),
            (_, _, true) => Self::of::<orders::float64::merge>(&float64, ordering, key),
            (4, ..) => Self::of::<orders::int32::merge>(&int32, ordering, key),
            _ => Self::of::<orders::int64::merge>(&int64, ordering, key),
        };
        let can_tally = size_of::<K>() <= 2 && is_coded == is_float;
        Self { can_tally, code_bits: ordering.bits.1 - ordering.bits.0, ..binding }
    }

    fn of<O>(set: &'static KernelSet, ordering: Ordering, to_find: Option<&[u8]>) -> Self
    where
        O: order::KeyOrder<Stored: Pod> + From<Ordering>,
    {
        let order = O::from(ordering);
        let state = match to_find {
            Some(key) => Parameter::new(Equal { order, key: bytemuck::pod_read_unaligned(key) }),
            None => Parameter::new(order),
        };
        Self {
            set,
            state,
            stored_bytes: size_of::<O::Stored>(),
            key_bytes: size_of::<O::Key>(),
            code_bits: 0,
            can_tally: false,
        }
    }
}
