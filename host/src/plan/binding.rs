//! The choice of a set of kernels for an order, and the state that they take.

use std::ops::Range;

use bytemuck::Pod;
use warpsort_kernels::access::{Arguments, Uses};
use warpsort_kernels::builtin::orders;
use warpsort_kernels::find::Equal;
use warpsort_kernels::order::{self, FloatOrder, NumberKind, Ordering};
use warpsort_kernels::runs::{BitReducer, FloatSum, HalfSum};
use warpsort_kernels::select::WeightFormat;
use warpsort_kernels::table::Fields;

use crate::kernels::{self, Code, KernelSet, Parameter};
use crate::key::KeyType;
use crate::op::{AnyOrder, BuiltIn, KeyOrder, Reduce};

/// An order, ready to launch: its kernels and its run-time state.
#[derive(Clone)]
pub struct Binding {
    pub set: &'static KernelSet,
    pub state: Parameter,
    /// The size of a key in global memory.
    pub stored_bytes: usize,
    /// The size of a key on chip.
    pub key_bytes: usize,
    /// For a built-in order: the width of a code.
    pub code_bits: u32,
    /// Whether the set has the kernels of the counting sort, and only equal bits tie.
    pub can_count: bool,
    /// Whether the keys are `f32` or `f64`.
    pub has_floats: bool,
}

impl Binding {
    /// The kernels of an order, which compare only these `bits` of a built-in key if there are any.
    pub fn of(order: &AnyOrder, bits: Option<Range<u32>>) -> Self {
        match *order {
            AnyOrder::BuiltIn(BuiltIn { key_type, order }) => {
                let whole = ordering(key_type, order);
                Self::built_in(
                    key_type,
                    Ordering { bits: bits.map_or(whole.bits, |bits| (bits.start, bits.end)), ..whole },
                    None,
                )
            }
            AnyOrder::Custom(ref custom) => Self {
                set: custom.set,
                state: custom.state.clone(),
                stored_bytes: custom.key_bytes,
                key_bytes: custom.key_bytes,
                code_bits: 0,
                can_count: false,
                has_floats: false,
            },
        }
    }

    /// The kernels that look for a key that ties with the one whose bytes `value` starts with.
    pub fn equal_to(BuiltIn { key_type, order }: BuiltIn, value: &[u8]) -> Self {
        Self::built_in(key_type, ordering(key_type, order), Some(&value[..key_type.bytes()]))
    }

    /// For kernels that take no order.
    pub fn plain() -> Self {
        Self::without_keys(&kernels::any, ())
    }

    /// The ascending order on unsigned integers of 4, 8 or 16 bytes.
    pub fn unsigned(bytes: u32) -> Self {
        Self::on_bits(bytes, (0, 8 * bytes))
    }

    /// The same, on only the bits from the first of these to before the second.
    pub fn on_bits(bytes: u32, bits: (u32, u32)) -> Self {
        let key_type = match bytes {
            4 => KeyType::of::<u32>(),
            8 => KeyType::of::<u64>(),
            _ => KeyType::of::<u128>(),
        };
        Self::built_in(key_type, Ordering { bits, ..ordering(key_type, KeyOrder::default()) }, None)
    }

    /// For the kernels on a table's rows, and as the order of their last codes.
    pub fn table(fields: Fields) -> Self {
        let key_bytes = size_of::<<Fields as order::DeviceOrder>::Key>();
        Self { stored_bytes: size_of::<u128>(), key_bytes, ..Self::without_keys(&kernels::table, fields) }
    }

    /// For the kernels that reduce values of this type.
    pub fn reducer(value_type: KeyType, reduce: Reduce) -> Self {
        let least_first = KeyOrder { descending: reduce == Reduce::Max, floats: FloatOrder::NanLast };
        let order = (reduce != Reduce::Sum).then(|| ordering(value_type, least_first));
        let binding = match (value_type.bytes(), value_type.number, reduce) {
            (2, NumberKind::Float(infinity), Reduce::Sum) => {
                Self::without_keys(&kernels::sum16, HalfSum::new(infinity as u32))
            }
            (4, NumberKind::Float(_), Reduce::Sum) => {
                Self::without_keys(&kernels::sum32, FloatSum { neutral: -0.0f32 })
            }
            (_, NumberKind::Float(_), Reduce::Sum) => {
                Self::without_keys(&kernels::sum64, FloatSum { neutral: -0.0f64 })
            }
            (1, ..) => Self::without_keys(&kernels::values8, BitReducer::<u8, u32>::new(order)),
            (2, ..) => Self::without_keys(&kernels::values16, BitReducer::<u16, u32>::new(order)),
            (4, ..) => Self::without_keys(&kernels::values32, BitReducer::<u32, u32>::new(order)),
            (8, ..) => Self::without_keys(&kernels::values64, BitReducer::<u64, u64>::new(order)),
            _ => Self::without_keys(&kernels::values128, BitReducer::<u128, u128>::new(order)),
        };
        Self { stored_bytes: value_type.bytes(), ..binding }
    }

    /// For the kernels that count the nuclei of weights of this size, given the bits of an infinite one.
    pub fn weights(bytes: usize, infinity: u64) -> Self {
        match bytes {
            2 => Self::without_keys(&kernels::weights16, WeightFormat::<u16, u32>::new(infinity)),
            4 => Self::without_keys(&kernels::weights32, WeightFormat::<u32, u32>::new(infinity)),
            _ => Self::without_keys(&kernels::weights64, WeightFormat::<u64, u64>::new(infinity)),
        }
    }

    fn without_keys(set: &'static KernelSet, state: impl Copy) -> Self {
        Self {
            set,
            state: Parameter::new(state),
            stored_bytes: 0,
            key_bytes: 0,
            code_bits: 0,
            can_count: false,
            has_floats: false,
        }
    }

    /// Shows `uses` the addresses in the `state` of a table's order. No other has one in scratch.
    ///
    /// # Safety
    /// It is the state of a binding of this `set`, or a copy of one.
    pub unsafe fn declare(set: &KernelSet, state: *mut u8, uses: &mut dyn Uses) {
        if *set == kernels::table {
            // SAFETY: only `Self::table` makes a binding of that set, and it stores this type.
            unsafe { (*state.cast::<Fields>()).declare(uses) }
        }
    }

    /// Whether the order is a user's.
    pub fn is_custom(&self) -> bool {
        matches!(self.set.code, Code::Custom { .. })
    }

    /// A built-in order. With the bytes of a `key` to find, the state is that of the search for it instead.
    fn built_in(key_type: KeyType, ordering: Ordering, key: Option<&[u8]>) -> Self {
        let is_float = matches!(key_type.number, NumberKind::Float(_));
        let is_coded = if is_float {
            ordering.floats == FloatOrder::Total
        } else {
            ordering.bits != (0, 8 * key_type.bytes() as u32)
        };
        let binding = match (key_type.bytes(), is_coded, is_float) {
            (8, ..) if key_type.is_complex => {
                Self::with::<orders::complex32::merge_sort>(&kernels::complex32, ordering, key)
            }
            _ if key_type.is_complex => Self::with::<orders::complex64::merge_sort>(&kernels::complex64, ordering, key),
            (1, ..) => Self::with::<orders::bits8::merge_sort>(&kernels::bits8, ordering, key),
            (2, ..) => Self::with::<orders::bits16::merge_sort>(&kernels::bits16, ordering, key),
            (16, ..) => Self::with::<orders::coded128::merge_sort>(&kernels::coded128, ordering, key),
            (4, true, _) => Self::with::<orders::coded32::merge_sort>(&kernels::coded32, ordering, key),
            (_, true, _) => Self::with::<orders::coded64::merge_sort>(&kernels::coded64, ordering, key),
            (4, _, true) => Self::with::<orders::float32::merge_sort>(&kernels::float32, ordering, key),
            (_, _, true) => Self::with::<orders::float64::merge_sort>(&kernels::float64, ordering, key),
            (4, ..) => Self::with::<orders::int32::merge_sort>(&kernels::int32, ordering, key),
            _ => Self::with::<orders::int64::merge_sort>(&kernels::int64, ordering, key),
        };
        let can_count = key_type.bytes() <= 2 && is_coded == is_float;
        let has_floats = is_float && !key_type.is_complex && key_type.bytes() >= 4;
        Self { can_count, has_floats, code_bits: ordering.bits.1 - ordering.bits.0, ..binding }
    }

    fn with<O>(set: &'static KernelSet, ordering: Ordering, to_find: Option<&[u8]>) -> Self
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
            can_count: false,
            has_floats: false,
        }
    }
}

/// The order on all bits of such keys.
fn ordering(key_type: KeyType, KeyOrder { descending, floats }: KeyOrder) -> Ordering {
    Ordering { number: key_type.number, descending, floats, bits: (0, 8 * key_type.bytes() as u32) }
}
