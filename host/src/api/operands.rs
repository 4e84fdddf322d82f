//! The arrays of one call, and the checks on them.

use warpsort_kernels::simt::Address;

use crate::memory::{Home, Loan, Span};
use crate::plan::Plan;
use crate::{DeviceRead, DeviceWrite, Error, Gpu, Result};

/// No array is larger, which keeps all arithmetic on sizes far from overflow.
pub const MOST_BYTES: u64 = 1 << 44;

/// One checked argument.
#[derive(Clone, Copy)]
pub struct Array {
    name: &'static str,
    pub address: Address,
    pub len: u64,
    bytes: u64,
    home: Home,
    writable: bool,
}

impl Array {
    /// This array, if it has `expected` items.
    pub fn with_len(self, expected: u64) -> Result<Self> {
        match self.len == expected {
            true => Ok(self),
            false => Err(Error::Length { argument: self.name, len: self.len as usize, expected: expected as usize }),
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.address.get(), other.address.get());
        let are_real = self.home != Home::Nowhere && other.home != Home::Nowhere;
        are_real && mine.max(theirs) < (mine + self.bytes).min(theirs + other.bytes)
    }
}

pub struct Operands<'a> {
    pub gpu: &'a Gpu,
    arrays: Vec<Array>,
    loans: Vec<Loan<'a>>,
}

impl<'a> Operands<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, arrays: Vec::new(), loans: Vec::new() }
    }

    pub fn read<T>(&mut self, name: &'static str, array: &'a (impl DeviceRead<T> + ?Sized)) -> Result<Array> {
        self.hold::<T>(name, array.lend(self.gpu), false)
    }

    pub fn write<T>(&mut self, name: &'static str, array: &'a mut impl DeviceWrite<T>) -> Result<Array> {
        self.hold::<T>(name, array.lend_mut(self.gpu), true)
    }

    fn hold<T>(&mut self, name: &'static str, loan: Loan<'a>, writable: bool) -> Result<Array> {
        let span = loan.span;
        self.loans.push(loan);
        self.add(name, span, size_of::<T>(), align_of::<T>(), writable)
    }

    pub(super) fn add(
        &mut self,
        name: &'static str,
        span: Span,
        size: usize,
        align: usize,
        writable: bool,
    ) -> Result<Array> {
        let Span { address, len, home } = span;
        let bytes = (len as u64).saturating_mul(size as u64);
        if bytes.max(len as u64) > MOST_BYTES || address.checked_add(bytes).is_none() {
            return Err(Error::TooLarge { argument: name, len });
        }
        if bytes > 0 && !address.is_multiple_of(align as u64) {
            return Err(Error::Misaligned { argument: name, address, align });
        }
        // Kernels read null as "no such array", and other crates give empty arrays that address.
        let address = Address::new(if bytes == 0 { align as u64 } else { address });
        let array = Array { name, address, len: len as u64, bytes, home, writable };
        if let Some(other) = self.arrays.iter().find(|other| (writable || other.writable) && array.overlaps(other)) {
            return Err(Error::Aliased { first: other.name, second: name });
        }
        self.arrays.push(array);
        Ok(array)
    }

    /// Checks that the device can reach every array.
    pub fn check_homes(&self) -> Result<()> {
        let device = self.gpu.device();
        let is_here = |array: &&Array| match array.home {
            _ if array.bytes == 0 => true,
            Home::Device(id) => id == device.id(),
            Home::Unknown => device.holds(array.address.get(), array.bytes),
            Home::Nowhere => false,
        };
        match self.arrays.iter().find(|array| !is_here(array)) {
            Some(array) => Err(Error::ForeignMemory {
                argument: array.name,
                address: array.address.get(),
                device: device.name().into(),
            }),
            None => Ok(()),
        }
    }

    pub(super) fn admit_to(&self, plan: &mut Plan) {
        self.arrays.iter().for_each(|array| plan.admit(array.address.get(), array.bytes, array.writable));
    }
}
