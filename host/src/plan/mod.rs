//! Turns a checked call into a [`Program`]: a list of launches, and their scratch. Planning is pure: it sees only the
//! call and a card's limits, and touches no device.
//!
//! `ops` puts each kind of call in the kernels' terms, and the folder of a kernel family chooses its launches.

mod axis;
mod binding;
mod builder;
mod device;
mod find;
mod gather;
mod hazards;
mod merge_sort;
mod ops;
mod payload;
mod program;
mod radix;
mod runs;
mod scan;
mod segmented;
mod select;
mod table;
mod tensor;
#[cfg(test)]
mod tests;

use binding::Binding;
use builder::{Plan, SMALL_THREADS};
pub use device::DeviceInfo;
pub(crate) use device::tuning;
use payload::SortData;
pub use program::{Grid, Launch, Placement, Program, SCRATCH_ALIGN, Step};

use crate::op::{Checked, Home};

/// The program for this call on such a card.
///
/// # Panics
/// In a debug build, if a launch would read what it overwrites.
pub fn plan(call: &Checked, device: &DeviceInfo) -> Program {
    let mut plan = Plan::new(device);
    ops::plan(&mut plan, call.op());
    let mut program = plan.finish(call.operands.regions());
    if cfg!(debug_assertions) && call.operands.iter().all(|operand| operand.home != Home::Nowhere) {
        program.check().unwrap_or_else(|hazard| panic!("warpsort made a bad plan: {hazard}"));
    }
    program
}

/// The kernels that calls in a built-in order may use, without those that take no order.
#[cfg(feature = "unstable-op")]
pub fn kernels_of(order: crate::op::BuiltIn) -> &'static crate::kernels::KernelSet {
    Binding::of(&crate::op::AnyOrder::BuiltIn(order), None).set
}

/// The names of all planners' settings.
#[cfg(any(test, feature = "unstable-tuning"))]
pub const SETTINGS: &[&[&str]] = &[
    builder::SETTINGS,
    axis::tuning::SETTINGS,
    find::tuning::SETTINGS,
    merge_sort::tuning::SETTINGS,
    radix::tuning::SETTINGS,
    runs::tuning::SETTINGS,
    scan::tuning::SETTINGS,
    segmented::tuning::SETTINGS,
    segmented::tiers::SETTINGS,
    select::tuning::SETTINGS,
    table::tuning::SETTINGS,
];
