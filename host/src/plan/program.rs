//! What planning gives a device to run.

use std::ops::Range;

use warpsort_kernels::access::{Access, Uses};
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::simt::Address;

use super::binding::Binding;
#[cfg(feature = "driver")]
use crate::kernels::ParameterRoom;
use crate::kernels::{KernelId, Parameter};
use crate::op::Region;

/// Every array in scratch starts at a multiple of this.
pub const SCRATCH_ALIGN: u64 = 256;

/// A plan takes its scratch to lie at these addresses, where no device has memory, until a [`Placement`] moves it.
pub const UNPLACED: Range<u64> = 1 << 62..1 << 63;

/// The steps of one call, in stream order.
#[derive(Clone, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// The call's own arrays.
    pub operands: Vec<Region>,
    pub scratch: Vec<ScratchArray>,
    /// The most scratch in use at any step.
    pub scratch_bytes: usize,
}

/// An array in scratch, and the steps that may use it. Others may have its memory for another.
#[derive(Clone)]
pub struct ScratchArray {
    pub region: Region,
    pub steps: Range<usize>,
}

#[derive(Clone)]
pub enum Step {
    Launch(Launch),
    Fill { to: u64, bytes: u64, byte: u8 },
    Copy { from: u64, to: u64, bytes: u64 },
}

#[derive(Clone)]
pub struct Launch {
    pub order: Binding,
    /// The entry's name within the order's set.
    pub entry: &'static str,
    pub arguments: Parameter,
    /// [`Arguments::declare`](warpsort_kernels::access::Arguments::declare) for their type.
    declare: unsafe fn(*mut u8, &mut dyn Uses),
    pub grid: Grid,
    pub attributes: Attributes,
}

/// What a launch asks of the card, beside its grid.
#[derive(Clone, Copy)]
pub struct Attributes {
    /// It may be set up while the previous kernel on the stream ends, which saves one or two microseconds. Only a kernel for
    /// [`Target::Hopper`](warpsort_kernels::ptx::Target::Hopper) then waits for that one's results.
    #[cfg_attr(not(feature = "driver"), allow(dead_code, reason = "the emulator checks every launch as if it did"))]
    pub starts_early: bool,
    /// The blocks in each of its clusters, or 1.
    pub cluster_blocks: u32,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
}

impl Grid {
    /// Only a kernel that loops can have more `blocks` than a word holds.
    pub fn new(blocks: u64, threads: u32, shared_bytes: u32) -> Self {
        Self { blocks: blocks.try_into().unwrap_or(u32::MAX), threads, shared_bytes }
    }
}

impl Launch {
    pub fn new<K: Kernel>(order: Binding, tagged: bool, kernel: K, grid: Grid, attributes: Attributes) -> Self {
        // SAFETY: `Self::declare` passes the arguments that are made here, which are a `K`.
        let declare = |arguments: *mut u8, uses: &mut dyn Uses| unsafe { (*arguments.cast::<K>()).declare(uses) };
        let entry = K::NAMES[usize::from(tagged)];
        Self { order, entry, arguments: Parameter::new(kernel), declare, grid, attributes }
    }

    pub fn kernel(&self) -> KernelId {
        (self.order.set, self.entry)
    }

    /// Shows `uses` every address in the launch's two parameters.
    pub fn declare(&mut self, uses: &mut dyn Uses) {
        // SAFETY: the function is for these arguments.
        unsafe { (self.declare)(self.arguments.as_mut_ptr(), uses) };
        // SAFETY: that is the order's own state.
        unsafe { Binding::declare(self.order.set, self.order.state.as_mut_ptr(), uses) };
    }

    /// Copies the launch's two parameters to the `rooms`, and points to them there, with their addresses in `place`.
    #[cfg(feature = "driver")]
    pub fn parameters(&self, mut place: Placement, rooms: &mut [ParameterRoom; 2]) -> [*const u8; 2] {
        let [arguments, state] = [rooms[0].hold(&self.arguments), rooms[1].hold(&self.order.state)];
        // SAFETY: those are copies of the arguments that the function is for, and of the order's state.
        unsafe {
            (self.declare)(arguments, &mut place);
            Binding::declare(self.order.set, state, &mut place);
        }
        [arguments, state]
    }
}

impl Program {
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.steps.iter().filter_map(|step| if let Step::Launch(launch) = step { Some(launch) } else { None })
    }

    /// A copy with its addresses in `place`.
    #[cfg(feature = "emulator")]
    pub fn placed(&self, mut place: Placement) -> Self {
        let mut program = self.clone();
        for array in &mut program.scratch {
            array.region.address = place.moved(array.region.address);
        }
        for step in &mut program.steps {
            match step {
                Step::Launch(launch) => launch.declare(&mut place),
                Step::Fill { to, .. } => *to = place.moved(*to),
                Step::Copy { from, to, .. } => [*from, *to] = [place.moved(*from), place.moved(*to)],
            }
        }
        program
    }
}

/// What one run of a program gets.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The start of its scratch: a multiple of [`SCRATCH_ALIGN`].
    pub scratch: u64,
    /// Where it reports bad data.
    pub slot: FaultSlot,
}

impl Placement {
    pub fn moved(&self, address: u64) -> u64 {
        if UNPLACED.contains(&address) { self.scratch + (address - UNPLACED.start) } else { address }
    }
}

impl Uses for Placement {
    fn array(&mut self, address: Address, _: Access) -> Address {
        Address::new(self.moved(address.get()))
    }

    fn stage(&mut self, _: &[(Address, Access)]) {}

    fn reports(&mut self, slot: &mut FaultSlot) {
        *slot = self.slot;
    }
}
