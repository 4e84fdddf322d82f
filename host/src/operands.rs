//! The arrays of one call, and the checks on them. Only [`Operands::read`] and [`Operands::write`] see their types.

use warpsort_kernels::block::Integers;
use warpsort_kernels::simt::Address;

use crate::driver::Footprint;
use crate::key::index_bytes;
use crate::memory::{Home, Loan, RawArray};
use crate::plan::Region;
use crate::stream::Stream;
use crate::{DeviceRead, DeviceWrite, Error, Gpu, Index, Result};

/// No array is larger, which keeps all arithmetic on sizes far from overflow.
pub const MOST_BYTES: u64 = 1 << 44;

/// One checked argument.
#[derive(Clone, Copy)]
pub struct Array {
    pub name: &'static str,
    pub address: Address,
    pub len: u64,
    pub region: Region,
    home: Home,
}

impl Array {
    /// This array, if it has `expected` items.
    pub fn with_len(self, expected: u64) -> Result<Self> {
        if self.len == expected {
            Ok(self)
        } else {
            Err(Error::Length { argument: self.name, len: self.len as usize, expected: expected as usize })
        }
    }

    /// This array, which has items of the type `I`, if those can hold `largest`.
    pub fn holding<I: Index>(self, largest: u64) -> Result<Integers> {
        Ok(Integers { array: self.address, bytes: index_bytes::<I>(largest)? })
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let are_real = self.home != Home::Nowhere && other.home != Home::Nowhere;
        are_real && self.region.conflicts_with(other.region)
    }
}

#[derive(Default)]
pub struct Operands<'a> {
    arrays: Vec<Array>,
    streams: Vec<Stream>,
    loans: Vec<Loan<'a>>,
}

impl<'a> Operands<'a> {
    pub fn read<T>(&mut self, name: &'static str, array: &'a (impl DeviceRead<T> + ?Sized)) -> Result<Array> {
        self.hold(name, array.lend())
    }

    pub fn write<T>(&mut self, name: &'static str, array: &'a mut impl DeviceWrite<T>) -> Result<Array> {
        self.hold(name, array.lend_mut())
    }

    /// Adds an array, and keeps its loan until the call is enqueued.
    pub fn hold(&mut self, name: &'static str, loan: Loan<'a>) -> Result<Array> {
        let array = self.add(name, &loan);
        self.loans.push(loan);
        array
    }

    /// Adds an array whose loan outlives the call.
    pub fn add(&mut self, name: &'static str, loan: &Loan) -> Result<Array> {
        let RawArray { address, len, home } = loan.array;
        let align = loan.item.align();
        let bytes = (len as u64).saturating_mul(loan.item.size() as u64);
        if bytes.max(len as u64) > MOST_BYTES || address.checked_add(bytes).is_none() {
            return Err(Error::TooLarge { argument: name, len });
        }
        if bytes > 0 && !address.is_multiple_of(align as u64) {
            return Err(Error::Misaligned { argument: name, address, align });
        }
        // Kernels read null as "no such array", and other crates give empty arrays that address.
        let address = if bytes == 0 { align as u64 } else { address };
        let region = Region { address, bytes, writable: loan.writable };
        let array = Array { name, address: Address::new(address), len: len as u64, region, home };
        if let Some(other) = self.arrays.iter().find(|other| array.conflicts_with(other)) {
            return Err(Error::Aliased { first: other.name, second: name });
        }
        self.arrays.push(array);
        self.streams.extend(loan.streams.iter().cloned());
        Ok(array)
    }

    /// The arrays that aren't empty.
    pub fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.arrays.iter().filter(|array| array.region.bytes > 0)
    }

    /// Checks that the device can reach every array, and returns what a call on them touches.
    pub fn footprint(&mut self, gpu: &Gpu) -> Result<Footprint> {
        for &Array { name, region, home, .. } in self.arrays() {
            let is_here = match home {
                Home::Device(id) => id == gpu.device.id(),
                Home::Unknown => gpu.queue.holds(region.address, region.bytes)?,
                Home::Nowhere => false,
            };
            if !is_here {
                let device = gpu.name().into();
                return Err(Error::ForeignMemory { argument: name, address: region.address, device });
            }
        }
        let regions = self.arrays().map(|array| array.region).collect();
        Ok(Footprint { regions, streams: std::mem::take(&mut self.streams) })
    }
}
