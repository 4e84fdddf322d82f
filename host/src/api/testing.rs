//! What warpsort's own tests and benchmarks use of a [`Gpu`]. None of it is part of the stable API.

use crate::plan;
use crate::runtime::{Gpu, Planner, staging};

#[doc(hidden)]
impl Gpu {
    /// This handle with overrides of the tuning, such as `shared_bytes=65536,merge_levels=3`.
    ///
    /// # Panics
    /// On an unknown name or a value that is no number.
    pub fn tuned(&self, overrides: &str) -> Self {
        let settings = [&plan::SETTINGS.concat(), staging::tuning::SETTINGS].concat();
        let mut tuned = self.clone();
        tuned.planner = Planner::new(self.planner.info.clone().with(overrides, &settings));
        tuned
    }

    /// The kernels that `calls` would launch, each with its block size in threads. The calls run nothing, and accept
    /// placeholders.
    pub fn launches(&self, calls: impl FnOnce(&Gpu) -> crate::Result<()>) -> crate::Result<Vec<(&'static str, u32)>> {
        let jobs = self.jobs_of(calls)?;
        Ok(jobs
            .iter()
            .flat_map(|job| job.planned.program.launches())
            .map(|launch| (launch.entry, launch.grid.threads))
            .collect())
    }

    /// Makes the emulator also look for races and for reads of unwritten scratch, for all of its handles. Calls then
    /// take several times as long.
    #[cfg(all(feature = "unstable-tuning", feature = "emulator"))]
    pub fn watch(&self, is_watched: bool) {
        self.device.watch(is_watched)
    }

    /// On the emulator, what each kernel has done since the previous `take_work`.
    #[cfg(all(feature = "unstable-tuning", feature = "emulator"))]
    pub fn take_work(&self) -> std::collections::HashMap<&'static str, warpsort_emulator::Work> {
        self.device.take_work()
    }
}
