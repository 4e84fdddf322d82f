//! Sets of compiled kernels, and the choice of a built-in set for a key type. From here down nothing is generic.

use std::mem::MaybeUninit;
use std::sync::Arc;

use bytemuck::Pod;
use warpsort_kernels::builtin::{self, orders};
use warpsort_kernels::entry::{Entries, EntryPoint};
use warpsort_kernels::find::Equal;
use warpsort_kernels::order::{self, FloatOrder, NumberKind, Ordering};
use warpsort_kernels::runs::{BitReducer, FloatSum, HalfSum};
use warpsort_kernels::table::Fields;

use crate::Reduce;
use crate::key::KeyType;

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

    /// The cap on the registers of a thread in this entry, which the set has.
    pub(crate) fn registers(&self, entry: &str) -> u32 {
        let find = |entries: &[EntryPoint]| Some(entries.iter().find(|listed| listed.name == entry)?.registers);
        let registers = match self.code {
            Code::BuiltIn(modules) => modules.iter().find_map(|(entries, _)| find(entries)),
            Code::Custom { entries, .. } => find(entries),
        };
        registers.expect("planners use only the kernels of the set")
    }

    #[cfg(feature = "emulator")]
    pub(crate) fn emulated(&self, entry: &str) -> Option<warpsort_kernels::entry::Entry> {
        match self.code {
            Code::BuiltIn(_) => builtin::emulated(self.name, entry),
            Code::Custom { emulated, .. } => emulated(entry),
        }
    }
}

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
#[derive(Clone)]
pub(crate) struct Parameter {
    lines: Arc<[Line]>,
    bytes: usize,
}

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
        let mut lines: Arc<[Line]> =
            std::iter::repeat_n(Line(MaybeUninit::uninit()), size_of::<T>().div_ceil(64)).collect();
        let room = Arc::get_mut(&mut lines).expect("a new `Arc` is unique").as_mut_ptr();
        // SAFETY: the lines are large and aligned enough. The empty assembly could have written any byte of them, so
        // afterwards the value's padding counts as initialised too.
        unsafe {
            room.cast::<T>().write(value);
            std::arch::asm!("/* {} */", in(reg) room, options(nostack, preserves_flags));
        }
        Self { lines, bytes: size_of::<T>() }
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.lines.as_ptr().cast()
    }

    /// The value's bytes. Those of its padding are arbitrary.
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `new` initialised this many bytes.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.bytes) }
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
        Self::without_keys(&any, ())
    }

    /// The ascending order on unsigned integers of this size.
    pub(crate) fn unsigned(bytes: u32) -> Self {
        Self::on_bits(bytes, (0, 8 * bytes))
    }

    /// The same, on only the bits from the first of these to before the second.
    pub(crate) fn on_bits(bytes: u32, bits: (u32, u32)) -> Self {
        let key_type = KeyType { bytes: bytes as usize, number: NumberKind::Unsigned, is_complex: false };
        Self::built_in(key_type, Ordering { bits, ..key_type.ordering(false, FloatOrder::default()) }, None)
    }

    /// For the kernels on a table's rows, and as the order of their last codes.
    pub(crate) fn table(fields: Fields) -> Self {
        let key_bytes = size_of::<<Fields as order::DeviceOrder>::Key>();
        Self { stored_bytes: size_of::<u128>(), key_bytes, ..Self::without_keys(&table, fields) }
    }

    /// For the kernels that reduce values of this type.
    pub(crate) fn reducer(value_type: KeyType, reduce: Reduce) -> Self {
        let order = (reduce != Reduce::Sum).then(|| value_type.ordering(reduce == Reduce::Max, FloatOrder::NanLast));
        let binding = match (value_type.bytes, value_type.number, reduce) {
            (2, NumberKind::Float(infinity), Reduce::Sum) => Self::without_keys(&sum16, HalfSum::new(infinity as u32)),
            (4, NumberKind::Float(_), Reduce::Sum) => Self::without_keys(&sum32, FloatSum { neutral: -0.0f32 }),
            (_, NumberKind::Float(_), Reduce::Sum) => Self::without_keys(&sum64, FloatSum { neutral: -0.0f64 }),
            (1, ..) => Self::without_keys(&values8, BitReducer::<u8, u32>::new(order)),
            (2, ..) => Self::without_keys(&values16, BitReducer::<u16, u32>::new(order)),
            (4, ..) => Self::without_keys(&values32, BitReducer::<u32, u32>::new(order)),
            (8, ..) => Self::without_keys(&values64, BitReducer::<u64, u64>::new(order)),
            _ => Self::without_keys(&values128, BitReducer::<u128, u128>::new(order)),
        };
        Self { stored_bytes: value_type.bytes, ..binding }
    }

    fn without_keys(set: &'static KernelSet, state: impl Copy) -> Self {
        Self { set, state: Parameter::new(state), stored_bytes: 0, key_bytes: 0, code_bits: 0, can_tally: false }
    }

    /// Whether the order is a user's, whose state may hold tables.
    pub(crate) fn is_custom(&self) -> bool {
        matches!(self.set.code, Code::Custom { .. })
    }

    /// A built-in order. With the bytes of a `key` to find, the state is that of the search for it instead.
    pub(crate) fn built_in(key_type: KeyType, ordering: Ordering, key: Option<&[u8]>) -> Self {
        let is_float = matches!(key_type.number, NumberKind::Float(_));
        let is_coded = if is_float {
            ordering.floats == FloatOrder::Total
        } else {
            ordering.bits != (0, 8 * key_type.bytes as u32)
        };
        let binding = match (key_type.bytes, is_coded, is_float) {
            (8, ..) if key_type.is_complex => Self::of::<orders::complex32::merge>(&complex32, ordering, key),
            _ if key_type.is_complex => Self::of::<orders::complex64::merge>(&complex64, ordering, key),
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
        let can_tally = key_type.bytes <= 2 && is_coded == is_float;
        Self { can_tally, code_bits: ordering.bits.1 - ordering.bits.0, ..binding }
    }

    fn of<O>(set: &'static KernelSet, ordering: Ordering, to_find: Option<&[u8]>) -> Self
    where
        O: order::DeviceOrder<Stored: Pod> + From<Ordering>,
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
