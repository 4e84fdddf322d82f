//! Which arrays each launch reads and writes, and the check that none reads what it overwrites.

use warpsort_kernels::access::{Access, Uses};
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::simt::Address;

use super::program::{Program, Step, UNPLACED};
use crate::op::Region;

/// A launch that may give wrong results, which is a fault of its planner.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Hazard {
    #[error("step {step}, `{kernel}`, reads an array that it overwrites")]
    ReadsWhatItWrites { step: usize, kernel: &'static str },
    #[error("step {step}, `{kernel}`, uses scratch that it doesn't have")]
    LacksScratch { step: usize, kernel: &'static str },
}

/// What a launch declares, without its null addresses.
#[derive(Default)]
struct Declared {
    /// What it does whichever stage the device chooses.
    always: Vec<(u64, Access)>,
    stages: Vec<Vec<(u64, Access)>>,
}

impl Uses for Declared {
    fn array(&mut self, address: Address, access: Access) -> Address {
        if !address.is_null() && access != Access::ByStage {
            self.always.push((address.get(), access));
        }
        address
    }

    fn stage(&mut self, arrays: &[(Address, Access)]) {
        let arrays = arrays.iter().filter(|(address, _)| !address.is_null());
        self.stages.push(arrays.map(|(address, access)| (address.get(), *access)).collect());
    }

    fn reports(&mut self, _: &mut FaultSlot) {}
}

impl Declared {
    fn all(&self) -> impl Iterator<Item = (u64, Access)> {
        self.always.iter().chain(self.stages.iter().flatten()).copied()
    }
}

impl Program {
    /// Finds any launch that may read an array while it writes it, unless its kernel declares that it works in place. The
    /// program isn't placed yet, and has no placeholders among its arrays.
    pub fn check(&mut self) -> Result<(), Hazard> {
        for step in 0..self.steps.len() {
            let Some((kernel, declared)) = self.declared(step) else { continue };
            let array_at = |address| self.writable_array_at(step, address);
            if declared.all().any(|(address, _)| UNPLACED.contains(&address) && array_at(address).is_none()) {
                return Err(Hazard::LacksScratch { step, kernel });
            }
            for stage in declared.stages.iter().map(Vec::as_slice).chain([&[][..]]) {
                let arrays = |is_read: bool| {
                    let uses = declared.always.iter().chain(stage);
                    uses.filter(move |(_, access)| (*access == Access::Read) == is_read)
                        .filter_map(|used| array_at(used.0))
                };
                let written: Vec<_> = arrays(false).collect();
                if arrays(true).any(|read| written.contains(&read)) {
                    return Err(Hazard::ReadsWhatItWrites { step, kernel });
                }
            }
        }
        Ok(())
    }

    /// The memory that the launch at this `step` may touch: what it declares, with what it writes first, and the arrays that
    /// the call only reads.
    #[cfg(feature = "emulator")]
    pub fn regions_of(&mut self, step: usize) -> Vec<Region> {
        let declared = self.declared(step).unwrap_or_default().1;
        let region = |(address, access)| {
            Some(Region { writable: access != Access::Read, ..self.writable_array_at(step, address)? })
        };
        let mut regions: Vec<_> = declared.all().filter_map(region).collect();
        regions.sort_by_key(|region| (!region.writable, region.address));
        regions.dedup();
        regions.extend(self.operands.iter().filter(|operand| !operand.writable));
        regions
    }

    fn declared(&mut self, step: usize) -> Option<(&'static str, Declared)> {
        let Step::Launch(launch) = &mut self.steps[step] else { return None };
        let mut declared = Declared::default();
        launch.declare(&mut declared);
        Some((launch.entry, declared))
    }

    fn writable_array_at(&self, step: usize, address: u64) -> Option<Region> {
        let scratch = self.scratch.iter().filter(|array| array.steps.contains(&step)).map(|array| &array.region);
        let mut arrays = scratch.chain(self.operands.iter().filter(|operand| operand.writable));
        arrays.find(|array| (array.address..array.end()).contains(&address)).copied()
    }
}
