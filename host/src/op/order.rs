//! Orders as values.

use warpsort_kernels::order::FloatOrder;

use super::array::Array;
use super::operands::Operands;
use crate::error::Result;
use crate::kernels::{KernelSet, Parameter};
use crate::key::KeyType;

/// A sort direction together with a [`FloatOrder`]. Use it to choose the direction at run time, or for a float order
/// other than the default.
///
/// ```
/// use warpsort::{Descending, FloatOrder, KeyOrder};
///
/// assert_eq!(Descending.with(FloatOrder::Total), KeyOrder::from(Descending).with(FloatOrder::Total));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyOrder {
    pub(crate) descending: bool,
    pub(crate) floats: FloatOrder,
}

impl KeyOrder {
    /// The same direction, with floats in this order.
    #[must_use]
    pub fn with(self, floats: FloatOrder) -> Self {
        Self { floats, ..self }
    }
}

/// A built-in order on keys of some type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BuiltIn {
    /// The type of the keys.
    pub key_type: KeyType,
    /// The order.
    pub order: KeyOrder,
}

/// A user's comparator or predicate.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Custom {
    pub(crate) set: &'static KernelSet,
    pub(crate) state: Parameter,
    pub(crate) key_bytes: usize,
    pub(crate) key_name: &'static str,
    /// The tables that its state holds.
    pub(crate) tables: Vec<Array>,
}

/// Any order.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's type says what it is")]
pub enum AnyOrder {
    BuiltIn(BuiltIn),
    Custom(Custom),
}

impl AnyOrder {
    /// For `instantiate!`.
    ///
    /// # Safety
    /// `set` was compiled for keys `K` and the state `C`.
    pub unsafe fn custom<K: bytemuck::Pod, C: Copy>(set: &'static KernelSet, state: &C) -> Self {
        let key_name = std::any::type_name::<K>();
        let state = Parameter::new(*state);
        Self::Custom(Custom { set, state, key_bytes: size_of::<K>(), key_name, tables: Vec::new() })
    }

    pub(crate) fn key_bytes(&self) -> usize {
        match self {
            Self::BuiltIn(order) => order.key_type.bytes(),
            Self::Custom(custom) => custom.key_bytes,
        }
    }

    /// Adds the tables that a user's comparator reads to `operands`.
    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        let Self::Custom(custom) = self else { return Ok(()) };
        custom.tables.iter().try_for_each(|&table| operands.read("table", table).map(drop))
    }
}
