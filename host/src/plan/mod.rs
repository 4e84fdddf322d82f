//! Turns a call into a list of launches. Planning is pure: it touches no device, and it sees no types.

mod axis;
pub mod find;
pub mod gather;
pub mod join;
pub mod merge_sort;
mod needles;
mod payload;
mod program;
pub mod radix;
mod rows;
pub mod runs;
pub mod scan;
pub mod segmented;
mod select;
pub mod table;
mod tensor;
mod tuning;

pub use axis::AxisJob;
pub use payload::SortData;
pub use program::{Grid, Launch, Program, Region, Step};
pub use rows::Task;
pub use select::{TopK, TopP};
pub use tensor::Layout;
pub use tuning::{Limits, Tuning};
use warpsort_kernels::block::{CheckCounts, Length};
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::fault::{FaultSlot, Report};
use warpsort_kernels::simt::{Address, Global};

use crate::kernels::{Binding, Parameter};

/// Every piece of scratch starts at a multiple of this.
pub const SCRATCH_ALIGN: u64 = 256;

/// Threads in a block of a small kernel that gives each thread one index at a time.
const SMALL_THREADS: u32 = 256;

/// Sorts a whole array, with the fastest family that takes its order.
pub fn sort(plan: &mut Plan, data: &SortData) {
    if data.order.is_custom() { merge_sort::sort(plan, data) } else { radix::sort(plan, data) }
}

/// A program in the making, and its scratch.
pub struct Plan<'a> {
    pub tuning: &'a Tuning,
    pub fault: FaultSlot,
    program: Program,
    scratch: u64,
    scratch_in_use: u64,
    scratch_bytes: u64,
}

impl<'a> Plan<'a> {
    /// An empty plan whose scratch starts at `scratch`. The size of its scratch must not depend on that address.
    pub fn new(tuning: &'a Tuning, fault: FaultSlot, scratch: u64) -> Self {
        let slot = Region { address: fault.report.get(), bytes: size_of::<Report>() as u64, writable: true };
        let program = Program { steps: Vec::new(), regions: vec![slot], watched: None };
        Self { tuning, fault, program, scratch, scratch_in_use: 0, scratch_bytes: 0 }
    }

    pub fn into_program(self) -> Program {
        let scratch = Region { address: self.scratch, bytes: self.scratch_bytes, writable: true };
        Program { watched: (self.tuning.watched != 0).then_some(scratch), ..self.program }
    }

    /// The most scratch in use at any step.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes as usize
    }

    /// Scratch for `len` items, with any contents.
    pub fn scratch<T>(&mut self, len: u64) -> Global<T> {
        let address = self.scratch + self.scratch_in_use;
        let bytes = len * size_of::<T>() as u64;
        self.program.regions.push(Region { address, bytes, writable: true });
        self.scratch_in_use += bytes.next_multiple_of(SCRATCH_ALIGN);
        self.scratch_bytes = self.scratch_bytes.max(self.scratch_in_use);
        Global::new(address)
    }

    /// Scratch for `len` items, each byte of which is `byte`.
    fn filled<T>(&mut self, len: u64, byte: u8) -> Global<T> {
        let array = self.scratch::<T>(len);
        self.program.steps.push(Step::Fill { to: array.get(), bytes: len * size_of::<T>() as u64, byte });
        array
    }

    /// Plans steps whose scratch later steps can use again.
    fn phase(&mut self, steps: impl FnOnce(&mut Self)) {
        let in_use = self.scratch_in_use;
        steps(self);
        self.scratch_in_use = in_use;
    }

    /// The scratch that these steps would take.
    fn scratch_for(&self, steps: impl FnOnce(&mut Self)) -> u64 {
        let mut trial = Self::new(self.tuning, self.fault, self.scratch);
        steps(&mut trial);
        trial.scratch_bytes
    }

    pub fn copy(&mut self, from: Address, to: Address, bytes: u64) {
        if bytes > 0 && from.get() != to.get() {
            self.program.steps.push(Step::Copy { from: from.get(), to: to.get(), bytes });
        }
    }

    fn launch<K: Kernel>(&mut self, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        let entry = K::NAMES[usize::from(tagged)];
        debug_assert!(grid.shared_bytes <= self.tuning.shared_bytes, "{entry} asks for {grid:?}");
        if grid.blocks > 0 {
            let launch =
                Launch { order: order.clone(), entry, arguments: Parameter::new(kernel), grid, is_cooperative: false };
            self.program.steps.push(Step::Launch(launch));
        }
    }

    /// Launches a kernel whose blocks wait for each other. The card holds them all, and they are at least one.
    fn launch_cooperative<K: Kernel>(&mut self, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        debug_assert!(self.tuning.cooperative != 0 && grid.blocks <= self.resident::<K>(order, tagged, grid));
        self.launch(order, tagged, kernel, grid);
        if let Some(Step::Launch(launch)) = self.program.steps.last_mut() {
            launch.is_cooperative = true;
        }
    }

    /// The length that the data's kernels take.
    fn length(&self, data: &SortData) -> Length {
        self.reporting(Length { most: data.len, ..data.count.unwrap_or_default() })
    }

    /// The same length, whose count is reported to this call's stream if it is out of range.
    pub fn reporting(&self, length: Length) -> Length {
        Length { fault: self.fault, ..length }
    }

    /// For a call that has no other launch: reports any count that is out of range.
    fn check_counts(&mut self, lengths: [Length; 2]) {
        if lengths.iter().any(|length| !length.count.is_null()) {
            self.launch_over(&Binding::plain(), CheckCounts(lengths.map(|length| self.reporting(length))), 1);
        }
    }

    /// How many blocks of this shape the card holds at once.
    fn resident<K: Kernel>(&self, order: &Binding, tagged: bool, grid: Grid) -> u32 {
        let registers = order.set.registers(K::NAMES[usize::from(tagged)]);
        self.tuning.resident_blocks(grid.threads, grid.shared_bytes, registers)
    }

    /// Launches a kernel that loops over the grid's blocks, with no more than `waves` times what the card holds.
    fn launch_in_waves<K: Kernel>(&mut self, waves: u32, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        let blocks = grid.blocks.min(waves * self.resident::<K>(order, tagged, grid));
        self.launch(order, tagged, kernel, Grid { blocks, ..grid });
    }

    /// [`Self::launch_in_waves`], with the usual number of waves.
    fn launch_looping<K: Kernel>(&mut self, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        self.launch_in_waves(self.tuning.waves, order, tagged, kernel, grid);
    }

    /// Launches a small kernel that loops over `len` indices, one a thread.
    fn launch_over<K: Kernel>(&mut self, order: &Binding, kernel: K, len: u64) {
        self.launch_looping(order, false, kernel, Grid::new(len.div_ceil(SMALL_THREADS.into()), SMALL_THREADS, 0));
    }
}
