//! Chooses a host sort's method from the device memory that it may use.

use super::arena::Arena;
use super::pieces::Division;
use super::task::{HostTask, Progress};
use crate::{Error, Result};

/// If device memory is short, a sort leaves this many bytes plus a sixteenth of the free memory for kernels, the driver
/// and other programs.
pub(super) const SPARED_BYTES: usize = 32 << 20;

impl<'a> HostTask<'a> {
    pub fn run(mut self, budget: Option<usize>, progress: Progress) -> Result<()> {
        if self.gpu.is_dry() {
            return Err(Error::Unsupported {
                needed: "a real call to sort host memory",
                found: "a dry run or a graph".into(),
            });
        }
        // This also refuses a stream that is being captured, before anything is put on it.
        self.gpu.queue.synchronize()?;
        progress(0.0)?;
        if self.len > 0 && !(budget.is_none() && self.sort_if_short()?) {
            match self.allocate(budget)? {
                (mut arena, None) => self.sort_whole(&mut arena, progress)?,
                (mut arena, Some(shape)) => self.sort_in_pieces(&mut arena, shape, progress)?,
            }
        }
        progress(1.0)
    }

    /// Allocates the arena. Also returns the division into pieces, if the whole sort doesn't fit.
    fn allocate(&self, budget: Option<usize>) -> Result<(Arena<'a>, Option<Division>)> {
        // Memory that is scarce, or that the caller limits, doesn't stay in the pool.
        let within = |budget: usize| {
            let (bytes, shape) = self.fit(budget)?;
            Ok((Arena::new(self.gpu, bytes, budget == usize::MAX)?, shape))
        };
        let budget = budget.unwrap_or(usize::MAX);
        match within(budget) {
            Err(Error::OutOfMemory { .. }) => self.gpu.release_scratch()?,
            result => return result,
        }
        let free = self.gpu.device.free_bytes()?;
        within(budget.min((free - free / 16).saturating_sub(SPARED_BYTES))).map_err(|error| match error {
            Error::BudgetTooSmall { least, .. } => Error::OutOfMemory { bytes: least },
            other => other,
        })
    }

    /// The arena size of the fastest method within the budget, and its division into pieces if it has one.
    fn fit(&self, budget: usize) -> Result<(usize, Option<Division>)> {
        let mut least = self.whole_layout()?.bytes;
        if least <= budget {
            return Ok((least, None));
        }
        for shape in Division::all(self) {
            if shape.bytes <= budget {
                return Ok((shape.bytes, Some(shape)));
            }
            least = least.min(shape.bytes);
        }
        Err(Error::BudgetTooSmall { budget, least })
    }
}
