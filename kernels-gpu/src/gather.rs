//! Moves wide values once, after their keys were sorted with indices.

use crate::entry::Run;
use crate::simt::thread::{self, block_dim, block_idx, thread_idx};
use crate::simt::{Address, Global};

/// Copies `from[indices[i]]` to `to[i]`, for every index that is in range. Neighbouring threads move neighbouring
/// units.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    /// The values in their old order.
    pub from: Address,
    /// The values in their new order.
    pub to: Address,
    /// Where each comes from.
    pub indices: Global<u32>,
    /// The number of values.
    pub len: u64,
    /// The size of an access: 1, 2, 4 or 8.
    pub unit: u32,
    /// Units in a value.
    pub units: u32,
    /// Values that a block moves in one round.
    pub values_per_block: u32,
}

impl Run<(), ()> for Gather {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let (unit, units) = (u64::from(self.unit), self.units.max(1));
        let mut first = u64::from(block_idx()) * u64::from(self.values_per_block);
        while first < self.len {
            let end = (self.len - first).min(self.values_per_block.into()) as u32 * units;
            let mut step = thread_idx();
            while step < end {
                let (position, part) = (first + u64::from(step / units), u64::from(step % units));
                let offset = |position: u64| (position * u64::from(units) + part) * unit;
                // SAFETY: both positions are below the length, the arrays differ, and each unit has one writer.
                unsafe {
                    let index = u64::from(self.indices.at(position).load());
                    if index < self.len {
                        self.to
                            .at(offset(position))
                            .store_unit(self.unit, self.from.at(offset(index)).load_unit(self.unit));
                    }
                }
                step += block_dim();
            }
            first += u64::from(thread::grid_dim()) * u64::from(self.values_per_block);
        }
    }
}
