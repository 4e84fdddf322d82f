//! A program in the making: what every planner uses to take scratch and to add steps.

use warpsort_kernels::block::Length;
use warpsort_kernels::checks::AddCounts;
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::ptx::Target;
use warpsort_kernels::simt::{Address, Global};

use super::binding::Binding;
use super::device::{DeviceInfo, tuning};
use super::program::{Attributes, Grid, Launch, Program, SCRATCH_ALIGN, ScratchArray, Step, UNPLACED};
use crate::op::Region;

/// Threads in a block of a small kernel that gives each thread one index at a time.
pub const SMALL_THREADS: u32 = 256;

tuning! {
    /// How many times a looping grid may fill the card. More waves even out the blocks' work, but cost more when there
    /// is none.
    waves: 4,
}

pub struct Plan<'a> {
    pub device: &'a DeviceInfo,
    program: Program,
    scratch_in_use: u64,
}

impl<'a> Plan<'a> {
    pub fn new(device: &'a DeviceInfo) -> Self {
        Self { device, program: Program::default(), scratch_in_use: 0 }
    }

    /// The program of a call with these arrays.
    pub fn finish(self, operands: Vec<Region>) -> Program {
        Program { operands, ..self.program }
    }

    /// Scratch for `len` items, with any contents.
    pub fn scratch<T>(&mut self, len: u64) -> Global<T> {
        let bytes = len * size_of::<T>() as u64;
        if bytes == 0 {
            // This is neither null nor the address of another array.
            return Global::new(SCRATCH_ALIGN);
        }
        let region = Region { address: UNPLACED.start + self.scratch_in_use, bytes, writable: true };
        self.program.scratch.push(ScratchArray { region, steps: self.program.steps.len()..usize::MAX });
        self.scratch_in_use += bytes.next_multiple_of(SCRATCH_ALIGN);
        self.program.scratch_bytes = self.program.scratch_bytes.max(self.scratch_in_use as usize);
        Global::new(region.address)
    }

    /// Scratch for `len` items, each byte of which is `byte`.
    pub fn filled<T>(&mut self, len: u64, byte: u8) -> Global<T> {
        let array = self.scratch::<T>(len);
        self.program.steps.push(Step::Fill { to: array.get(), bytes: len * size_of::<T>() as u64, byte });
        array
    }

    /// Plans steps whose scratch later steps can use again.
    pub fn phase(&mut self, steps: impl FnOnce(&mut Self)) {
        let in_use = self.scratch_in_use;
        let earlier_arrays = self.program.scratch.len();
        steps(self);
        self.scratch_in_use = in_use;
        for array in &mut self.program.scratch[earlier_arrays..] {
            array.steps.end = array.steps.end.min(self.program.steps.len());
        }
    }

    /// Plans these steps if they take at most `limit` bytes of scratch, and says whether they did.
    pub fn phase_within(&mut self, limit: u64, steps: impl FnOnce(&mut Self)) -> bool {
        let Program { steps: earlier_steps, scratch, scratch_bytes, .. } = &self.program;
        let before = (earlier_steps.len(), scratch.len(), *scratch_bytes);
        self.phase(steps);
        let fits = self.program.scratch_bytes as u64 <= limit.saturating_add(self.scratch_in_use);
        if !fits {
            self.program.steps.truncate(before.0);
            self.program.scratch.truncate(before.1);
            self.program.scratch_bytes = before.2;
        }
        fits
    }

    pub fn copy(&mut self, from: Address, to: Address, bytes: u64) {
        if bytes > 0 && from.get() != to.get() {
            self.program.steps.push(Step::Copy { from: from.get(), to: to.get(), bytes });
        }
    }

    pub fn launch<K: Kernel>(&mut self, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        self.launch_clusters(1, order, tagged, kernel, grid);
    }

    /// Launches a grid of whole clusters, each of this many blocks.
    pub fn launch_clusters<K: Kernel>(&mut self, blocks: u32, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        debug_assert!(grid.shared_bytes <= self.device.shared_bytes, "{} asks for {grid:?}", K::NAMES[0]);
        debug_assert!(blocks <= self.device.cluster_blocks);
        let attributes = Attributes { starts_early: self.device.target >= Target::Hopper, cluster_blocks: blocks };
        if grid.blocks > 0 {
            self.program.steps.push(Step::Launch(Launch::new(order.clone(), tagged, kernel, grid, attributes)));
        }
    }

    /// For a call that has no other launch: reports any count that is out of range.
    pub fn check_counts(&mut self, lengths: [Length; 2]) {
        if lengths.iter().any(|length| !length.count.is_null()) {
            self.launch_over(&Binding::plain(), AddCounts { lengths, sum: Global::NULL, most: 0 }, 1);
        }
    }

    /// The sum of two lengths, or `most` if that is less. If either has a count, a launch checks it, and works that out.
    pub fn add_counts(&mut self, lengths: [Length; 2], most: u64) -> Length {
        let length = Length::known(most.min(lengths[0].most + lengths[1].most));
        if lengths.iter().all(|length| length.count.is_null()) {
            return length;
        }
        let sum = self.scratch(1);
        self.launch_over(&Binding::plain(), AddCounts { lengths, sum, most }, 1);
        length.left_in(sum)
    }

    /// How many blocks of this shape the card holds at once.
    pub fn resident<K: Kernel>(&self, order: &Binding, tagged: bool, grid: Grid) -> u32 {
        let registers = order.set.entry(K::NAMES[usize::from(tagged)]).registers;
        self.device.resident_blocks(grid.threads, grid.shared_bytes, registers)
    }

    /// Launches a kernel that loops over the grid's blocks, with no more than `waves` times what the card holds.
    pub fn launch_in_waves<K: Kernel>(&mut self, waves: u32, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        let blocks = grid.blocks.min(waves * self.resident::<K>(order, tagged, grid));
        self.launch(order, tagged, kernel, Grid { blocks, ..grid });
    }

    /// [`Self::launch_in_waves`], with the usual number of waves.
    pub fn launch_looping<K: Kernel>(&mut self, order: &Binding, tagged: bool, kernel: K, grid: Grid) {
        self.launch_in_waves(self.device.waves(), order, tagged, kernel, grid);
    }

    /// Launches a small kernel that loops over `len` indices, one a thread.
    pub fn launch_over<K: Kernel>(&mut self, order: &Binding, kernel: K, len: u64) {
        self.launch_looping(order, false, kernel, Grid::new(len.div_ceil(SMALL_THREADS.into()), SMALL_THREADS, 0));
    }
}
