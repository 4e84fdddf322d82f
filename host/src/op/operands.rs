//! The list of a call's arrays, and the checks that each gets: its size, its alignment, and what it overlaps.

use super::array::{Array, Home, Indices, Region};
use crate::error::{Error, Result};

/// The limit on an array's size in bytes and on its length. It keeps all arithmetic on sizes far from overflow.
pub const MOST_BYTES: u64 = 1 << 44;

/// One array that isn't empty, under the name of its argument.
#[derive(Clone, Copy)]
pub struct Operand {
    pub name: &'static str,
    pub region: Region,
    pub home: Home,
}

#[derive(Default)]
pub struct Operands(Vec<Operand>);

impl Operands {
    pub fn read(&mut self, name: &'static str, array: Array) -> Result<Argument> {
        self.add(name, array, false)
    }

    pub fn write(&mut self, name: &'static str, array: Array) -> Result<Argument> {
        self.add(name, array, true)
    }

    /// Adds an output of `len` indices, and checks that its index type can hold `largest`.
    pub fn write_indices(&mut self, name: &'static str, indices: Indices, len: usize, largest: usize) -> Result<()> {
        self.add_indices(name, indices, true)?.with_len(len)?;
        indices.index_type.holds(largest)
    }

    pub fn read_indices(&mut self, name: &'static str, indices: Indices) -> Result<Argument> {
        self.add_indices(name, indices, false)
    }

    /// Adds a count on the device, if there is one.
    pub fn read_count(&mut self, name: &'static str, count: Option<Indices>) -> Result<()> {
        count.map_or(Ok(()), |count| self.read_indices(name, count)?.with_len(1).map(drop))
    }

    pub fn add(&mut self, name: &'static str, array: Array, writable: bool) -> Result<Argument> {
        self.0.extend(self.admit(name, array, writable)?);
        Ok(Argument { name, array })
    }

    /// Checks an array's size and alignment, and that it doesn't conflict with the operands so far. Returns it as an
    /// operand unless it is empty, but doesn't add it.
    pub fn admit(&self, name: &'static str, array: Array, writable: bool) -> Result<Option<Operand>> {
        let Array { address, len, item, home } = array;
        let region = array.region(writable);
        if region.bytes.max(len as u64) > MOST_BYTES || address.checked_add(region.bytes).is_none() {
            return Err(Error::TooLarge { argument: name, len });
        }
        if !region.address.is_multiple_of(item.align() as u64) {
            return Err(Error::Misaligned { argument: name, address, align: item.align() });
        }
        let conflicts =
            |other: &&Operand| ![home, other.home].contains(&Home::Nowhere) && region.conflicts_with(other.region);
        if let Some(other) = self.0.iter().find(conflicts) {
            return Err(Error::Aliased { first: other.name, second: name });
        }
        Ok((region.bytes > 0).then_some(Operand { name, region, home }))
    }

    pub fn iter(&self) -> impl Iterator<Item = Operand> + Clone {
        self.0.iter().copied()
    }

    pub fn regions(&self) -> Vec<Region> {
        self.iter().map(|operand| operand.region).collect()
    }

    fn add_indices(&mut self, name: &'static str, indices: Indices, writable: bool) -> Result<Argument> {
        self.add(name, indices.array, writable)?.of_size(indices.index_type.layout.size())
    }
}

/// An array that was just added, for further checks.
#[derive(Clone, Copy)]
pub struct Argument {
    name: &'static str,
    array: Array,
}

impl Argument {
    /// Requires it to have this many items.
    pub fn with_len(self, expected: usize) -> Result<Self> {
        let len = self.array.len;
        if len == expected { Ok(self) } else { Err(Error::Length { argument: self.name, len, expected }) }
    }

    /// Requires its items to have this size. For typed arrays, the compiler has already ensured this.
    pub fn of_size(self, expected: usize) -> Result<Self> {
        let bytes = self.array.item.size();
        if bytes == expected { Ok(self) } else { Err(Error::ItemSize { argument: self.name, bytes, expected }) }
    }

    /// Requires it to have the length and the item size of another.
    pub fn like(self, other: Array) -> Result<Self> {
        self.with_len(other.len)?.of_size(other.item.size())
    }
}
