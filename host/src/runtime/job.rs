//! A call that is checked and planned. Every call on device arrays becomes one, whichever front end made it.

use crate::error::{Error, Result};
use crate::op::{Array, Home, Op, Operands};
use crate::plan::{self, DeviceInfo, Program, SCRATCH_ALIGN};

/// A call that is ready to enqueue.
pub struct Job {
    pub(crate) program: Program,
    pub(crate) operands: Operands,
    /// The caller's scratch.
    scratch: Option<Array>,
}

impl Job {
    pub(crate) fn new(op: &Op, device: &DeviceInfo) -> Result<Self> {
        let call = op.check()?;
        Ok(Self { program: plan::plan(&call, device), operands: call.operands, scratch: None })
    }

    /// How much scratch it needs from a caller. That may start anywhere, so this has room to align it.
    pub fn scratch_bytes(&self) -> usize {
        match self.program.scratch_bytes {
            0 => 0,
            bytes => bytes + SCRATCH_ALIGN as usize - 1,
        }
    }

    /// Has it use the caller's scratch, which is checked when it is enqueued.
    #[must_use]
    pub fn with_scratch(self, scratch: Option<Array>) -> Self {
        Self { scratch, ..self }
    }

    /// Makes any scratch from the caller one of its arrays, and returns where the program's part of that starts.
    pub(crate) fn claim_scratch(&mut self) -> Result<Option<u64>> {
        let Some(scratch) = self.scratch else { return Ok(None) };
        self.operands.write("scratch", scratch)?;
        let len = scratch.bytes();
        let needed = self.scratch_bytes();
        if len < needed {
            return Err(Error::ShortScratch { len, needed });
        }
        self.program.operands.push(scratch.region(true));
        Ok(Some(if needed == 0 { 0 } else { scratch.address.next_multiple_of(SCRATCH_ALIGN) }))
    }
}

/// Checks that the device with this `id` and `name` can reach every array. `holds` asks it about an address and a size.
pub(super) fn check_memory(
    operands: &Operands,
    id: u64,
    name: &str,
    holds: impl Fn(u64, u64) -> Result<bool>,
) -> Result<()> {
    for operand in operands.iter() {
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
