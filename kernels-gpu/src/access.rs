//! How a kernel declares the arrays in its arguments, and what it does with each. Only the host runs this code.
//!
//! One declaration serves three ends. The host checks that no launch reads an array that it overwrites. It puts in the
//! addresses of scratch and of the slot for reports, which a plan doesn't know. And the emulator lets the launch touch
//! only what was declared, so a wrong declaration fails the tests.

use crate::fault::FaultSlot;
use crate::simt::{Address, Global};

/// What a launch does with an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads it. So no other argument may write that array.
    Read,
    /// It only writes it.
    Write,
    /// It does both, and orders those accesses itself: with barriers, with atomics, or by giving each item to one thread.
    InPlace,
    /// Nothing, except as a [`Uses::stage`] says.
    ByStage,
}

/// A kernel's arguments.
pub trait Arguments {
    /// Shows `uses` every address that they hold.
    fn declare(&mut self, uses: &mut dyn Uses);
}

/// Hears a declaration. Null addresses are among those that it hears.
pub trait Uses {
    /// An address within an array. Returns the one to put in its place.
    fn array(&mut self, address: Address, access: Access) -> Address;

    /// One of several ways in which the launch may treat an item, where the device chooses among them. Each way has its
    /// own items, or its own turn, so one may read what another writes.
    fn stage(&mut self, arrays: &[(Address, Access)]);

    /// Where the launch reports bad data.
    fn reports(&mut self, slot: &mut FaultSlot);
}

/// An address, or a group of them that a kernel treats alike.
pub trait Addresses {
    /// Shows `uses` each of them.
    fn each(&mut self, uses: &mut dyn Uses, access: Access);
}

impl<T> Addresses for Global<T> {
    fn each(&mut self, uses: &mut dyn Uses, access: Access) {
        *self = uses.array(self.cast(), access).cast();
    }
}

impl dyn Uses + '_ {
    /// Declares [`Access::Read`].
    pub fn reads(&mut self, arrays: &mut impl Addresses) -> &mut Self {
        arrays.each(self, Access::Read);
        self
    }

    /// Declares [`Access::Write`].
    pub fn writes(&mut self, arrays: &mut impl Addresses) -> &mut Self {
        arrays.each(self, Access::Write);
        self
    }

    /// Declares [`Access::InPlace`].
    pub fn updates(&mut self, arrays: &mut impl Addresses) -> &mut Self {
        arrays.each(self, Access::InPlace);
        self
    }
}

/// Implements [`Addresses`] for a struct, by the fields that hold them.
macro_rules! addresses {
    ($type:ty: $($field:tt),*) => {
        impl $crate::access::Addresses for $type {
            fn each(&mut self, uses: &mut dyn $crate::access::Uses, access: $crate::access::Access) {
                $(self.$field.each(uses, access);)*
            }
        }
    };
}

pub(crate) use addresses;
