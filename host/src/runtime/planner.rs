//! Plans calls for one card, and caches the latest plans. Planning is pure, so an equal [`Op`] would get an equal
//! program, and a loop that repeats its calls on the same arrays needn't plan them again.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use rustc_hash::FxBuildHasher;

use super::job::{Job, Planned};
use crate::error::Result;
use crate::lock;
use crate::op::Op;
use crate::plan::DeviceInfo;

/// The number of entries in the cache, which is direct-mapped: a call's hash picks an entry, and its plan replaces what
/// was there.
const PLACES: usize = 256;

/// A program with more steps isn't cached. This bounds the cache's memory, and such a program's launches take far
/// longer than its planning.
const MOST_STEPS: usize = 32;

pub struct Planner {
    pub info: DeviceInfo,
    latest: [Mutex<Option<Arc<Planned>>>; PLACES],
}

impl Planner {
    pub fn new(info: DeviceInfo) -> Arc<Self> {
        Arc::new(Self { info, latest: [const { Mutex::new(None) }; PLACES] })
    }

    /// Checks the call, and plans it.
    pub fn plan(&self, op: &Op) -> Result<Job> {
        let place = &self.latest[FxBuildHasher.hash_one(op) as usize % PLACES];
        if let Some(planned) = lock(place).as_ref().filter(|planned| planned.op == *op) {
            return Ok(Job::new(planned.clone()));
        }
        let planned = Arc::new(Planned::new(op, &self.info)?);
        if planned.program.steps.len() <= MOST_STEPS {
            *lock(place) = Some(planned.clone());
        }
        Ok(Job::new(planned))
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use std::sync::Arc;

    use crate::{Buffer, DeviceMergeSort, Gpu};

    #[test]
    fn only_an_equal_call_gets_the_same_plan() {
        let gpu = Gpu::emulated();
        let plan_for = |keys: &mut Buffer<u32>| gpu.jobs_of(|gpu| crate::sort(gpu, keys)).unwrap().remove(0).planned;
        // With more arrays than places, some share one.
        let mut arrays: Vec<_> = (0..2 * super::PLACES).map(|_| gpu.zeros(100).unwrap()).collect();
        for keys in &mut arrays {
            let planned = plan_for(keys);
            assert_eq!(planned.program.operands[0].address, keys.address());
            assert!(Arc::ptr_eq(&planned, &plan_for(keys)));
        }
    }

    #[test]
    fn a_kept_plan_works_in_other_scratch() {
        let gpu = Gpu::emulated();
        let falling: Vec<u32> = (0..20_000).rev().collect();
        let mut keys = gpu.upload(&falling).unwrap();
        let bytes = gpu.scratch_bytes(|gpu| DeviceMergeSort::new(gpu).sort_keys(&mut keys)).unwrap();
        assert!(bytes > 0);
        for mut scratch in [gpu.zeros(bytes).unwrap(), gpu.zeros(bytes).unwrap()] {
            gpu.write(&falling, &mut keys).unwrap();
            DeviceMergeSort::new(&gpu).scratch(&mut scratch).sort_keys(&mut keys).unwrap();
            assert_eq!(gpu.download(&keys).unwrap(), Vec::from_iter(0..20_000));
        }
    }
}
