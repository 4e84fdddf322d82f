//! A call that is checked and planned. Every call on device arrays becomes one, whichever front end made it.

use std::sync::Arc;
#[cfg(feature = "driver")]
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::op::{Array, Home, Op, Operand, Operands};
use crate::plan::{self, DeviceInfo, Program, SCRATCH_ALIGN};

/// A checked and planned call on one device. Jobs for equal calls share it.
pub struct Planned {
    pub op: Op,
    pub program: Program,
    operands: Operands,
    /// The driver's function for each launch, once they are all loaded.
    #[cfg(feature = "driver")]
    pub functions: OnceLock<Vec<usize>>,
}

impl Planned {
    pub fn new(op: &Op, device: &DeviceInfo) -> Result<Self> {
        let call = op.check()?;
        Ok(Self {
            op: op.clone(),
            program: plan::plan(&call, device),
            operands: call.operands,
            #[cfg(feature = "driver")]
            functions: OnceLock::new(),
        })
    }
}

/// A call that is ready to enqueue.
pub struct Job {
    pub(crate) planned: Arc<Planned>,
    /// The caller's scratch.
    scratch: Option<Array>,
}

impl Job {
    pub(super) fn new(planned: Arc<Planned>) -> Self {
        Self { planned, scratch: None }
    }

    /// The bytes of scratch that a caller must supply. The caller's scratch may have any alignment, so this includes
    /// room to align it.
    pub fn scratch_bytes(&self) -> usize {
        match self.planned.program.scratch_bytes {
            0 => 0,
            bytes => bytes + SCRATCH_ALIGN as usize - 1,
        }
    }

    /// Makes the job use the caller's scratch, which is checked when the job is enqueued.
    #[must_use]
    pub fn with_scratch(self, scratch: Option<Array>) -> Self {
        Self { scratch, ..self }
    }

    /// Checks the caller's scratch, if there is any. Returns all of the job's arrays, including that scratch, and the
    /// aligned address at which the program's scratch starts.
    pub(crate) fn arrays(&self) -> Result<(impl Iterator<Item = Operand> + Clone, Option<u64>)> {
        let operands = &self.planned.operands;
        let Some(scratch) = self.scratch else { return Ok((operands.iter().chain(None), None)) };
        let as_operand = operands.admit("scratch", scratch, true)?;
        let len = scratch.bytes();
        let needed = self.scratch_bytes();
        if len < needed {
            return Err(Error::ShortScratch { len, needed });
        }
        let start = if needed == 0 { 0 } else { scratch.address.next_multiple_of(SCRATCH_ALIGN) };
        Ok((operands.iter().chain(as_operand), Some(start)))
    }
}

/// Checks that the device with this `id` and `name` can reach every array. For an array whose device is unknown,
/// `holds` asks the device about its address and size.
pub(super) fn check_memory(
    operands: impl Iterator<Item = Operand>,
    id: u64,
    name: &str,
    holds: impl Fn(u64, u64) -> Result<bool>,
) -> Result<()> {
    for operand in operands {
        let address = operand.region.address;
        let is_here = match operand.home {
            Home::Device(home) => home == id,
            Home::Unknown => holds(address, operand.region.bytes)?,
            Home::Nowhere => false,
        };
        if !is_here {
            return Err(Error::ForeignMemory { argument: operand.name, address, device: name.into() });
        }
    }
    Ok(())
}
