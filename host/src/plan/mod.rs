//! Turns a call into a list of launches. Planning is pure: it touches no device, and it sees no types.

mod axis;
pub mod find;
pub mod merge_sort;
mod partition;
mod payload;
pub mod radix;
mod rows;
pub mod segmented;
mod tensor;
mod tuning;

pub use axis::AxisJob;
pub use payload::SortData;
pub use rows::Task;
pub use tensor::Layout;
pub use tuning::{Limits, Tuning};
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::fault::{FaultSlot, Report};
use warpsort_kernels::simt::{Address, Global};

use crate::kernels::{Binding, Parameter};

/// Every piece of scratch starts at a multiple of this.
pub const SCRATCH_ALIGN: u64 = 256;

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
}

pub struct Launch {
    pub order: Binding,
    pub kernel: &'static str,
    /// Whether to run the kernel's form that carries tags.
    pub tagged: bool,
    pub arguments: Parameter,
    pub grid: Grid,
}

impl Launch {
    /// The entry's name within its set.
    pub fn entry(&self) -> String {
        format!("{}{}", self.kernel, if self.tagged { "_pairs" } else { "" })
    }
}

pub enum Step {
    Launch(Launch),
    Fill { to: u64, bytes: u64, byte: u8 },
    Copy { from: u64, to: u64, bytes: u64 },
}

/// The steps of one call, in stream order, and the memory that they use.
pub struct Plan<'a> {
    pub tuning: &'a Tuning,
    pub fault: FaultSlot,
    steps: Vec<Step>,
    /// The address, size and writability of each array, for the emulator's checks.
    regions: Vec<(u64, u64, bool)>,
    scratch: u64,
    scratch_in_use: u64,
    scratch_bytes: u64,
}

impl<'a> Plan<'a> {
    /// An empty plan whose scratch starts at `scratch`. Its steps must not depend on that address in any other way.
    pub fn new(tuning: &'a Tuning, fault: FaultSlot, scratch: u64) -> Self {
        let regions = vec![(fault.report.get(), size_of::<Report>() as u64, true)];
        Self { tuning, fault, steps: Vec::new(), regions, scratch, scratch_in_use: 0, scratch_bytes: 0 }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    #[cfg(feature = "emulator")]
    pub fn regions(&self) -> &[(u64, u64, bool)] {
        &self.regions
    }

    /// The most scratch in use at any step.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// Lets kernels access one of the caller's arrays.
    pub fn admit(&mut self, address: u64, bytes: u64, writable: bool) {
        self.regions.push((address, bytes, writable));
    }

    /// Scratch for `len` items, with any contents.
    fn scratch<T>(&mut self, len: u64) -> Global<T> {
        let (address, bytes) = (self.scratch + self.scratch_in_use, len * size_of::<T>() as u64);
        self.admit(address, bytes, true);
        self.scratch_in_use += bytes.next_multiple_of(SCRATCH_ALIGN);
        self.scratch_bytes = self.scratch_bytes.max(self.scratch_in_use);
        Global::new(address)
    }

    /// Scratch for `len` items, each byte of which is `byte`.
    fn filled<T>(&mut self, len: u64, byte: u8) -> Global<T> {
        let array = self.scratch::<T>(len);
        self.steps.push(Step::Fill { to: array.get(), bytes: len * size_of::<T>() as u64, byte });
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

    fn copy(&mut self, from: Address, to: Address, bytes: u64) {
        if bytes > 0 && from.get() != to.get() {
            self.steps.push(Step::Copy { from: from.get(), to: to.get(), bytes });
        }
    }

    fn launch<K: Kernel>(&mut self, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        debug_assert!(grid.shared_bytes <= self.tuning.shared_bytes, "{} asks for {grid:?}", K::NAME);
        if grid.blocks > 0 {
            self.steps.push(Step::Launch(Launch {
                order: order.clone(),
                kernel: K::NAME,
                tagged,
                arguments: Parameter::new(kernel),
                grid,
            }));
        }
    }

    /// A grid for a kernel that loops over `tasks`, a block's worth each: no larger than `waves` times what the card
    /// holds.
    fn grid_in_waves(&self, waves: u32, tasks: u64, threads: u32, shared_bytes: u32, registers: u32) -> Grid {
        let most = self.tuning.resident_blocks(threads, shared_bytes, registers) * waves;
        Grid { blocks: tasks.min(most.into()) as u32, threads, shared_bytes }
    }

    /// [`Self::grid_in_waves`], with the usual number of waves.
    fn looping_grid(&self, tasks: u64, threads: u32, shared_bytes: u32, registers: u32) -> Grid {
        self.grid_in_waves(self.tuning.waves, tasks, threads, shared_bytes, registers)
    }

    /// A grid for a small kernel that loops over `len` indices, one a thread.
    fn grid_over(&self, len: u64) -> Grid {
        self.looping_grid(len.div_ceil(256), 256, 0, 32)
    }
}
