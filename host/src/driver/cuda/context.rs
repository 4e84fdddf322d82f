//! What warpsort keeps for each CUDA context. It stays until the context is destroyed, whether or not a `Gpu` is left:
//! a caller's graph may still launch its kernels and report to its slots, and the next `Gpu` finds them loaded.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use warpsort_kernels::fault::Report;

use super::modules::Modules;
use super::pinned::PinnedPool;
use super::pool::Pool;
use super::table::{self, Driver, Entered, Handle, call};
use super::timeline::Timelines;
use crate::plan::Limits;
use crate::{Error, Result, lock};

/// Slots for reports of bad data are allocated this many at a time.
const SLOTS_PER_PAGE: usize = 128;

pub struct Context {
    pub driver: &'static Driver,
    pub handle: Handle,
    pub device: i32,
    pub name: String,
    pub limits: Limits,
    /// Whether a kernel can be set up while the last one ends.
    pub starts_kernels_early: bool,
    pub modules: Modules,
    pub pool: Pool,
    pub pinned: PinnedPool,
    pub timelines: Timelines,
    /// The driver's number for the first page of slots. No other allocation of the process ever has it, and the page
    /// goes when the context does, so it tells this context from a later one with the same handle.
    pub id: u64,
    first_page: u64,
    unused_slots: Mutex<Vec<u64>>,
}

impl Context {
    /// The entry for this context, which is current.
    pub fn of(driver: &'static Driver, handle: Handle, device: i32) -> Result<Arc<Self>> {
        let mut contexts = lock(&driver.contexts);
        if let Some(index) = contexts.iter().position(|context| context.handle == handle) {
            if contexts[index].is_alive()? {
                return Ok(contexts[index].clone());
            }
            contexts.swap_remove(index);
        }
        contexts.retain(|context| context.is_alive() != Ok(false));
        let context = Arc::new(Self::new(driver, handle, device)?);
        contexts.push(context.clone());
        Ok(context)
    }

    fn new(driver: &'static Driver, handle: Handle, device: i32) -> Result<Self> {
        // SAFETY: the call only writes its result.
        let attribute = |attribute| unsafe { call!(driver, cuDeviceGetAttribute(out, attribute, device)) };
        let mut name = [0; 256];
        // SAFETY: the call only writes the name, whose last byte stays zero.
        unsafe { call!(driver, cuDeviceGetName(name.as_mut_ptr(), 255, device)) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let major = attribute(table::CAPABILITY_MAJOR)?;
        check_capability(&name, (major, attribute(table::CAPABILITY_MINOR)?))?;

        // SAFETY: the context is current.
        let share = unsafe { driver.multiprocessors_of(handle) };
        let limits = Limits {
            multiprocessors: share.unwrap_or(attribute(table::MULTIPROCESSORS)? as u32),
            threads_per_multiprocessor: attribute(table::THREADS_PER_MULTIPROCESSOR)? as u32,
            shared_bytes: attribute(table::SHARED_PER_BLOCK_OPT_IN)? as u32,
            cache_bytes: attribute(table::CACHE_BYTES)? as u32,
            is_cooperative: attribute(table::HAS_COOPERATIVE_LAUNCH)? != 0,
        };
        let pool = Pool::new(driver, device, attribute(table::HAS_MEMORY_POOLS)? != 0)?;
        let slots = page_of_slots(driver)?;
        let first_page = slots[0];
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
            limits,
            starts_kernels_early: major >= 9,
            modules: Modules::default(),
            pool,
            pinned: PinnedPool::new(driver),
            timelines: Timelines::default(),
            id,
            first_page,
            unused_slots: Mutex::new(slots),
        })
    }

    /// Makes the context current. Only those who keep it alive have this entry.
    pub fn enter(&self) -> Result<Entered> {
        // SAFETY: as just stated.
        unsafe { self.driver.enter(self.handle) }
    }

    /// A slot for reports that no kernel can still write. The context is current.
    pub fn new_slot(&self) -> Result<u64> {
        let mut unused = lock(&self.unused_slots);
        if unused.is_empty() {
            *unused = page_of_slots(self.driver)?;
        }
        Ok(unused.swap_remove(0))
    }

    /// Takes back a slot from [`Self::new_slot`], once no work can report there.
    pub fn give_back_slot(&self, slot: u64) {
        lock(&self.unused_slots).push(slot);
    }

    /// An attribute of the memory at `address`, unless the driver knows of none there.
    pub fn pointer_attribute(&self, attribute: i32, address: u64) -> Result<Option<u64>> {
        // SAFETY: for any address, the call only writes its result, which is at most as wide as ours.
        match unsafe { call!(self.driver, cuPointerGetAttribute(out, attribute, address)) } {
            Err(Error::Driver { code: table::INVALID_VALUE, .. }) => Ok(None),
            answer => answer.map(Some),
        }
    }

    fn is_alive(&self) -> Result<bool> {
        Ok(self.pointer_attribute(table::POINTER_BUFFER_ID, self.first_page)? == Some(self.id))
    }
}

/// The addresses of zeroed slots, which are the same for the host and the device.
fn page_of_slots(driver: &Driver) -> Result<Vec<u64>> {
    let bytes = SLOTS_PER_PAGE * size_of::<Report>();
    // SAFETY: the call only writes its result, which is new host memory of this size.
    unsafe {
        let page: u64 = call!(driver, cuMemHostAlloc(out, bytes, table::HOST_PORTABLE_AND_MAPPED))?;
        (page as *mut u8).write_bytes(0, bytes);
        Ok((page..page + bytes as u64).step_by(size_of::<Report>()).collect())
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
