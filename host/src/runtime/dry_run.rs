//! Dry runs: calls that are checked and planned, and then kept instead of enqueued.

use std::sync::{Arc, Mutex};

use super::job::Job;
use crate::error::Result;
use crate::lock;

/// The jobs of a `Gpu` and its clones while some closure runs. Afterwards there is no list, so a clone that outlives the
/// closure runs its calls like any other.
pub struct DryRun(Mutex<Option<Vec<Job>>>);

impl DryRun {
    /// Runs `calls`, and returns the jobs that they made.
    pub fn collect(calls: impl FnOnce(Arc<Self>) -> Result<()>) -> Result<Vec<Job>> {
        /// Ends the dry run, even if `calls` panics.
        struct Ending(Arc<DryRun>);

        impl Drop for Ending {
            fn drop(&mut self) {
                *lock(&self.0.0) = None;
            }
        }

        let ending = Ending(Arc::new(Self(Mutex::new(Some(Vec::new())))));
        calls(ending.0.clone())?;
        Ok(lock(&ending.0.0).take().unwrap_or_default())
    }

    pub fn is_under_way(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// Keeps the job, or returns it if the dry run has ended.
    pub fn keep(&self, job: Job) -> Option<Job> {
        let Some(jobs) = &mut *lock(&self.0) else { return Some(job) };
        jobs.push(job);
        None
    }
}
