//! Calls whose types are known only at run time, for front ends such as the Python package. It needs the `unstable-op`
//! feature, and may change in any release.
//!
//! ```
//! use warpsort::untyped::{AnyOrder, Array, BuiltIn, Form, KeyType, Op, Scope, Sort};
//!
//! let gpu = warpsort::Gpu::open()?;
//! let buffer = gpu.upload(&[3u32, 1, 2])?;
//! let key_type = KeyType::of::<u32>();
//! let keys = Array::new(buffer.address(), buffer.len(), key_type.layout);
//! let order = AnyOrder::BuiltIn(BuiltIn { key_type, order: warpsort::Ascending.into() });
//! let form = Form::InPlace { keys, values: None };
//! // SAFETY: the buffer outlives the wait, and nothing else uses it.
//! unsafe { gpu.enqueue(&Op::Sort(Sort { order, bits: None, form, scope: Scope::Whole { count: None } })) }?;
//! assert_eq!(gpu.download(&buffer)?, [1, 2, 3]);
//! # Ok::<(), warpsort::Error>(())
//! ```

use std::sync::Arc;

use crate::error::Result;
use crate::kernels::{self, KernelSet};
pub use crate::key::{IndexType, KeyType};
pub use crate::op::*;
use crate::plan;
use crate::runtime::Gpu;
pub use crate::runtime::Job;
#[cfg(feature = "driver")]
pub use crate::runtime::cuda::LentStream;

impl Gpu {
    /// Checks the call, plans it, and enqueues it with scratch from the pool.
    ///
    /// # Safety
    /// Until the call has finished on the device, its arrays must stay allocated, nothing else may write them, and
    /// nothing else may read the arrays that it writes.
    pub unsafe fn enqueue(&self, op: &Op) -> Result<()> {
        let job = self.planner.plan(op)?;
        self.take_urgent_report()?;
        // SAFETY: this handle's planner made the job. The caller keeps its arrays allocated, and free of conflicting
        // accesses, until it has finished.
        unsafe { self.submit(job, Vec::new()) }
    }

    /// Makes this handle's long copies poll `is_interrupted`, from any thread. Once it returns `true`, they fail with
    /// [`Cancelled`](crate::Error::Cancelled). A slice that is being sorted in place may then lose items, so use the
    /// `_copy` methods or `argsort`.
    #[must_use]
    pub fn interruptible(mut self, is_interrupted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.is_interrupted = Some(Arc::new(is_interrupted));
        self
    }

    /// Returns the pool's idle scratch to the device, until the pool holds about `bytes`.
    pub fn trim_scratch(&self, bytes: usize) -> Result<()> {
        self.device.trim_pool(bytes)
    }

    /// Whether the handle's context still exists, which it doesn't after another library has reset the device. If it is
    /// gone, the handle must be neither used nor dropped.
    pub fn is_alive(&self) -> Result<bool> {
        self.device.is_alive()
    }

    /// Loads every kernel for these orders, and the table sort's kernels too if `tables` is set. From Hopper on, they
    /// are compiled in parallel.
    pub fn load_all_kernels(&self, orders: &[BuiltIn], tables: bool) -> Result<()> {
        let for_tables: [&KernelSet; _] = [&kernels::table, &kernels::int32, &kernels::int64, &kernels::coded128];
        let sets = orders.iter().copied().map(plan::kernels_of).chain([
            &kernels::any,
            &kernels::weights16,
            &kernels::weights32,
            &kernels::weights64,
        ]);
        let sets = sets.chain(for_tables.into_iter().filter(|_| tables));
        let entries = sets.flat_map(|set| set.entries().map(move |entry| (set, entry)));
        let usable = entries.filter(|(_, entry)| entry.least_target <= self.planner.info.target);
        self.device.load(&mut usable.map(|(set, entry)| (set, entry.name)))
    }
}
