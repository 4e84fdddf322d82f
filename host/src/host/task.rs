//! A host sort with no types left, and the choice of its method from the memory that it may have.

use warpsort_kernels::block::Arrays;
use warpsort_kernels::simt::Address;

use super::arena::Arena;
use super::column::HostArray;
use super::pieces::Division;
use crate::kernels::Binding;
use crate::plan::SortData;
use crate::{Error, Gpu, Result};

/// Of the free memory, this much and a sixteenth are left for kernels, the driver and other programs.
pub(super) const SPARED_BYTES: usize = 32 << 20;

pub struct HostTask<'a> {
    pub gpu: &'a Gpu,
    pub order: Binding,
    pub len: usize,
    /// The keys, and the values, whose items may have no bytes.
    pub columns: [HostArray<'a>; 2],
}

/// Takes the share of the work that is done, and fails to cancel the rest.
pub type Progress<'a> = &'a dyn Fn(f64) -> Result<()>;

impl<'a> HostTask<'a> {
    pub fn run(mut self, budget: Option<usize>, progress: Progress) -> Result<()> {
        if self.gpu.dry_run.is_some() {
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

    /// The arena, and the pieces if the whole doesn't fit.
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

    /// The size of the arena for the fastest method within the budget, and its pieces.
    fn fit(&self, budget: usize) -> Result<(usize, Option<Division>)> {
        let mut least = self.whole_layout().bytes;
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

    /// A task that plans as this one does.
    pub(super) fn without_arrays(&self) -> Self {
        Self { gpu: self.gpu, order: self.order.clone(), len: self.len, columns: self.sizes(1).map(HostArray::empty) }
    }

    /// The sizes of `len` keys and of their values.
    pub(super) fn sizes(&self, len: usize) -> [usize; 2] {
        self.columns.each_ref().map(|column| len * column.item_bytes)
    }

    /// A sort in place of `len` pairs at these addresses.
    pub(super) fn pairs(&self, len: usize, [keys, values]: [Address; 2]) -> SortData {
        let value_bytes = self.columns[1].item_bytes as u64;
        let arrays = Arrays { keys, values: if value_bytes > 0 { values } else { Address::NULL } };
        SortData::in_place(self.order.clone(), len as u64, arrays, value_bytes)
    }

    /// A sort that reads `len` keys, and writes only their indices.
    pub(super) fn indices(&self, len: usize, [keys, indices]: [Address; 2], index_bytes: u32) -> SortData {
        let input = Arrays { keys, ..Arrays::default() };
        let output = Arrays { values: indices, ..Arrays::default() };
        SortData { index_bytes, ..SortData::copied(self.order.clone(), len as u64, input, output) }
    }
}
