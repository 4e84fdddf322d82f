//! What warpsort keeps for each CUDA context. It stays until the context is destroyed, whether or not a `Gpu` is left:
//! a caller's graph may still launch its kernels and report to its slots, and the next `Gpu` finds them loaded.

use std::ffi::CStr;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use warpsort_kernels::ptx::Target;

use super::driver::{Driver, Entered, call};
use super::modules::{Modules, PORTABLE_CLUSTER_BLOCKS};
use super::pinned::PinnedPool;
use super::pool::Pool;
use super::slots::Slots;
use super::table::{self, Handle};
use super::timeline::Timelines;
use crate::error::{Error, Result};
use crate::lock;
use crate::op::Region;
use crate::plan::DeviceInfo;
use crate::runtime::Planner;

/// The contexts that have been opened, and were alive when last seen.
pub static CONTEXTS: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());

pub struct Context {
    pub driver: &'static Driver,
    pub handle: Handle,
    pub device: i32,
    pub name: String,
    pub planner: Arc<Planner>,
    pub modules: Modules,
    pub pool: Pool,
    pub pinned: PinnedPool,
    pub timelines: Timelines,
    /// The driver's buffer id for the first page of slots. No other allocation of the process ever has this id, and the
    /// page is freed with the context, so the id tells this context from a later one with the same handle.
    pub id: u64,
    pub slots: Slots,
    /// Allocations that were dropped while their last use could not be waited for.
    unfreed: Mutex<Vec<Region>>,
}

impl Context {
    /// The entry for this context, which is current.
    pub fn current(driver: &'static Driver, handle: Handle) -> Result<Arc<Self>> {
        let mut contexts = lock(&CONTEXTS);
        if let Some(index) = contexts.iter().position(|context| context.is(driver, handle)) {
            if contexts[index].is_alive()? {
                return Ok(contexts[index].clone());
            }
            contexts.swap_remove(index);
        }
        contexts.retain(|context| !std::ptr::eq(context.driver, driver) || context.is_alive() != Ok(false));
        let context = Arc::new(Self::new(driver, handle)?);
        contexts.push(context.clone());
        Ok(context)
    }

    fn new(driver: &'static Driver, handle: Handle) -> Result<Self> {
        // SAFETY: the call only writes its result.
        let device = unsafe { call!(driver, cuCtxGetDevice(out)) }?;
        // SAFETY: the call only writes its result.
        let attribute = |attribute| unsafe { call!(driver, cuDeviceGetAttribute(out, attribute, device)) };
        let mut name = [0; 256];
        // SAFETY: the call only writes the name, whose last byte stays zero.
        unsafe { call!(driver, cuDeviceGetName(name.as_mut_ptr(), 255, device)) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let major = attribute(table::CAPABILITY_MAJOR)?;
        check_capability(&name, (major, attribute(table::CAPABILITY_MINOR)?))?;

        let on_card = attribute(table::MULTIPROCESSORS)? as u32;
        // SAFETY: the context is current.
        let multiprocessors = unsafe { driver.multiprocessors_of(handle) }.unwrap_or(on_card);
        // A green context may have been split off with no regard for clusters.
        let may_cluster = multiprocessors == on_card && driver.functions.cuLaunchKernelEx.is_some();
        let info = DeviceInfo {
            multiprocessors,
            threads_per_multiprocessor: attribute(table::THREADS_PER_MULTIPROCESSOR)? as u32,
            shared_bytes: attribute(table::SHARED_PER_BLOCK_OPT_IN)? as u32,
            cache_bytes: attribute(table::CACHE_BYTES)? as u32,
            cluster_blocks: if may_cluster { cluster_blocks(major, multiprocessors) } else { 1 },
            target: match (major, driver.version) {
                (9.., 12080..) => Target::RecentHopper,
                (9.., _) => Target::Hopper,
                _ => Target::Turing,
            },
            sample_seed: RandomState::new().hash_one(handle) as u32,
            overrides: Vec::new(),
        };
        let pool = Pool::new(driver, device, attribute(table::HAS_MEMORY_POOLS)? != 0)?;
        let slots = Slots::new(driver)?;
        let first_page = slots.first_page;
        // SAFETY: the first call only writes its result, and nothing uses the page yet.
        let id = unsafe {
            call!(driver, cuPointerGetAttribute(out, table::POINTER_BUFFER_ID, first_page))
                .inspect_err(|_| _ = call!(driver, cuMemFreeHost(first_page)))?
        };
        Ok(Self {
            driver,
            handle,
            device,
            name,
            modules: Modules::new(driver, handle, info.clone()),
            planner: Planner::new(info),
            pool,
            pinned: PinnedPool::new(driver),
            timelines: Timelines::default(),
            id,
            slots,
            unfreed: Mutex::default(),
        })
    }

    /// Makes the context current.
    pub fn enter(&self) -> Result<Entered> {
        // SAFETY: this is called only through a `Cuda` or a `LentStream`, during whose life the context is live.
        unsafe { self.driver.enter(self.handle) }
    }

    /// Whether it has this driver and this handle.
    pub fn is(&self, driver: &Driver, handle: Handle) -> bool {
        std::ptr::eq(self.driver, driver) && self.handle == handle
    }

    /// Frees the plain allocation `region`, if given, and any whose free was put off. It first waits for every call
    /// that uses the memory, since the driver's own free needn't wait. If the wait fails, as during a capture, the free
    /// is put off until the next call of this function.
    pub fn free(&self, region: Option<Region>) {
        let _entered = self.enter();
        let unfreed = std::mem::take(&mut *lock(&self.unfreed));
        for region in unfreed.into_iter().chain(region) {
            if self.timelines.wait_for_uses(region).is_ok() {
                // SAFETY: the memory is plain, and idle. Its address names its context, so this works even if entering
                // failed.
                _ = unsafe { self.pool.free(region.address) };
            } else {
                lock(&self.unfreed).push(region);
            }
        }
    }

    /// Whether kernels can use these bytes, as far as can be told. The context is current.
    pub fn holds(&self, address: u64, bytes: u64, is_capturing: impl Fn() -> Result<bool>) -> Result<bool> {
        let is_ours = |address| match self.pointer_attribute(table::POINTER_DEVICE, address)? {
            Some(device) if device == self.device as u64 => Ok(true),
            Some(_) => Ok(self.pointer_attribute(table::POINTER_IS_MANAGED, address)? == Some(1)),
            // Memory that a graph allocates is unknown to the driver until the graph runs.
            None => is_capturing(),
        };
        Ok(is_ours(address)? && is_ours(address + bytes - 1)?)
    }

    /// An attribute of the memory at `address`, unless the driver knows of none there.
    fn pointer_attribute(&self, attribute: i32, address: u64) -> Result<Option<u64>> {
        // SAFETY: for any address, the call only writes its result, which is at most as wide as ours.
        match unsafe { call!(self.driver, cuPointerGetAttribute(out, attribute, address)) } {
            Err(Error::Driver { code: table::INVALID_VALUE, .. }) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub fn is_alive(&self) -> Result<bool> {
        Ok(self.pointer_attribute(table::POINTER_BUFFER_ID, self.slots.first_page)? == Some(self.id))
    }
}

/// The most blocks in a cluster on a whole card.
fn cluster_blocks(major: i32, multiprocessors: u32) -> u32 {
    match (major, multiprocessors) {
        // A cluster runs within one of the card's eight GPCs, and with this many multiprocessors, some GPC has at least
        // 16.
        (9 | 10, 128..) => 16,
        (9.., 16..) => PORTABLE_CLUSTER_BLOCKS,
        _ => 1,
    }
}

fn check_capability(name: &str, (major, minor): (i32, i32)) -> Result<()> {
    if (major, minor) < (7, 5) {
        let found = format!("{name}, with {major}.{minor}");
        return Err(Error::Unsupported { needed: "compute capability 7.5 (Turing) or later", found });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_capability;

    #[test]
    fn an_old_card_is_named() {
        assert_eq!(
            check_capability("Tesla V100", (7, 0)).unwrap_err().to_string(),
            "warpsort needs compute capability 7.5 (Turing) or later, but found Tesla V100, with 7.0"
        );
        assert_eq!(check_capability("Tesla T4", (7, 5)), Ok(()));
    }
}
