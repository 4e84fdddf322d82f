//! Loads each kernel on first use, as a module of its own, so that the driver compiles only what runs. A module stays
//! loaded until its context is destroyed.
//!
//! The driver compiles one module at a time, however many threads load PTX. Its linker has no such lock, and uses the
//! same cache. So from Hopper on, the kernels that a call lacks go through the linker in parallel, and the resulting
//! machine code is loaded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use warpsort_kernels::ptx::{self, Target};

use super::driver::{Driver, call};
use super::table::{self, Handle};
use crate::error::{Error, Result};
use crate::kernels::{Code, KernelId, KernelSet};
use crate::lock;
use crate::plan::DeviceInfo;
use crate::runtime::Planned;

/// The largest cluster that a kernel may have without opting in to non-portable sizes.
pub const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

/// The kernels of one context, which is live during every call.
pub struct Modules {
    driver: &'static Driver,
    context: Handle,
    info: DeviceInfo,
    /// By the address of their set, and their name.
    kernels: Mutex<BTreeMap<(usize, &'static str), Arc<Kernel>>>,
}

#[derive(Default)]
struct Kernel {
    function: OnceLock<Handle>,
    /// Held while the kernel is compiled, so that other threads wait instead of compiling it again.
    loading: Mutex<()>,
}

fn key((set, entry): KernelId) -> (usize, &'static str) {
    (std::ptr::from_ref(set).addr(), entry)
}

impl Modules {
    pub fn new(driver: &'static Driver, context: Handle, info: DeviceInfo) -> Self {
        Self { driver, context, info, kernels: Mutex::default() }
    }

    /// The function of each launch of a call that was planned for this context, in order.
    pub fn functions_of<'a>(&self, Planned { program, functions, .. }: &'a Planned) -> Result<&'a [Handle]> {
        loop {
            if let Some(functions) = functions.get() {
                return Ok(functions);
            }
            let kernels = lock(&self.kernels);
            let loaded = program.launches().map(|launch| kernels.get(&key(launch.kernel()))?.function.get().copied());
            let loaded: Option<_> = loaded.collect();
            drop(kernels);
            match loaded {
                Some(loaded) => _ = functions.set(loaded),
                None => self.load(&mut program.launches().map(|launch| launch.kernel()))?,
            }
        }
    }

    /// Loads, in parallel, each of these kernels that isn't loaded yet.
    pub fn load(&self, wanted: &mut dyn Iterator<Item = KernelId>) -> Result<()> {
        let mut kernels = lock(&self.kernels);
        let wanted = wanted.map(|id| (key(id), (id, kernels.entry(key(id)).or_default().clone())));
        let missing: BTreeMap<_, _> = wanted.filter(|(_, (_, kernel))| kernel.function.get().is_none()).collect();
        drop(kernels);

        let threads = missing.len().min(self.driver.compile_threads);
        let missing = Mutex::new(missing.into_values());
        let work = || {
            // SAFETY: only a handle that keeps the context alive can reach its modules, and the threads end before this
            // call does.
            let _entered = unsafe { self.driver.enter(self.context) }?;
            for (id, kernel) in std::iter::from_fn(|| lock(&missing).next()) {
                let _loading = lock(&kernel.loading);
                if kernel.function.get().is_none() {
                    _ = kernel.function.set(self.load_one(id)?);
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            // Threads take kernels from a shared queue, so the others cover for a thread that can't be started.
            let others: Vec<_> =
                (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
            let own = work();
            others.into_iter().map(|other| other.join().expect("loading doesn't panic")).fold(own, Result::and)
        })
    }

    fn load_one(&self, (set, entry): KernelId) -> Result<Handle> {
        let driver = self.driver;
        let as_c = |text: String| CString::new(text).map_err(|_| Error::WrongPtx { name: set.name });
        let symbol = as_c(set.symbol(entry))?;
        let text = as_c(module_text(set, entry, self.info.target)?)?;
        let module = match self.info.target {
            Target::Hopper | Target::RecentHopper => load_module(driver, &compile(driver, &symbol, &text)?),
            // Warp operations are calls on older cards, and in the linker's relocatable code any call makes a kernel
            // spill. So on those cards the linker runs only after a failure, to get the compiler's log.
            Target::Turing => load_module(driver, text.as_bytes_with_nul())
                .map_err(|error| compile(driver, &symbol, &text).err().unwrap_or(error)),
        }?;
        // SAFETY: the module is live until it is unloaded here, when nothing has used it.
        unsafe {
            let function = call!(driver, cuModuleGetFunction(out, module, symbol.as_ptr())).and_then(|function| {
                call!(
                    driver,
                    cuFuncSetAttribute(function, table::FUNCTION_DYNAMIC_SHARED, self.info.shared_bytes as i32)
                )?;
                if set.entry(entry).least_target == Target::Hopper && self.info.cluster_blocks > PORTABLE_CLUSTER_BLOCKS
                {
                    call!(driver, cuFuncSetAttribute(function, table::FUNCTION_LARGE_CLUSTERS, 1))?;
                }
                Ok(function)
            });
            function.inspect_err(|_| _ = call!(driver, cuModuleUnload(module)))
        }
    }
}

/// The machine code of a module, for the current context. An error has the driver's own code, and its compiler's log.
fn compile(driver: &Driver, name: &CStr, ptx: &CStr) -> Result<Vec<u8>> {
    let mut log = [0u8; 2048];
    let options = [table::JIT_ERROR_LOG, table::JIT_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
    let ptx = ptx.to_bytes_with_nul();
    // SAFETY: the options outlive the linker, which leaves the log's last byte zero. Its output is copied before it
    // goes.
    let mut code = unsafe {
        let mut linker = 0;
        call!(driver, cuLinkCreate_v2(2, options.as_ptr(), values.as_mut_ptr(), &raw mut linker))?;
        let mut start = std::ptr::null();
        let mut bytes = 0;
        let code =
            call!(driver, cuLinkAddData_v2(linker, table::INPUT_PTX, ptx.as_ptr(), ptx.len(), name.as_ptr(), 0, 0, 0))
                .and_then(|()| call!(driver, cuLinkComplete(linker, &raw mut start, &raw mut bytes)))
                .map(|()| std::slice::from_raw_parts(start, bytes).to_vec());
        _ = call!(driver, cuLinkDestroy(linker));
        code
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    if let Err(Error::Driver { message, .. }) = &mut code
        && !log.is_empty()
    {
        *message += &format!("\n{}", log.trim_end());
    }
    code
}

fn load_module(driver: &Driver, code: &[u8]) -> Result<Handle> {
    // `cust` drops some of the driver's codes, so a module that fails there is tried again below.
    #[cfg(feature = "cuda")]
    if driver.is_linked
        && let Ok(module) = cust::module::Module::from_cubin(code, &[])
    {
        // SAFETY: a `cust` module is its handle and nothing else, which `transmute` checks by their sizes.
        return Ok(unsafe { std::mem::transmute::<cust::module::Module, Handle>(module) });
    }
    // SAFETY: the code is a whole module, and outlives the call.
    unsafe { call!(driver, cuModuleLoadData(out, code.as_ptr())) }
}

/// The PTX of one kernel, if it was built for the types that the host has.
fn module_text(set: &KernelSet, entry: &str, target: Target) -> Result<String> {
    let file = match set.code {
        Code::Custom { ptx, .. } => Cow::Borrowed(ptx),
        Code::BuiltIn(modules) => {
            let mut file = String::new();
            if let Some((_, compressed)) =
                modules.iter().find(|(entries, _)| entries.iter().any(|listed| listed.name == entry))
            {
                _ = brotli_decompressor::Decompressor::new(*compressed, 1 << 16).read_to_string(&mut file);
            }
            Cow::Owned(file)
        }
    };
    let symbol = set.symbol(entry);
    let found = ptx::entries(&file).find(|entry| entry.name() == symbol);
    let signed = found.filter(|entry| entry.annotation("signature") == Some(set.signature));
    Ok(ptx::module(std::iter::once(signed.ok_or(Error::WrongPtx { name: set.name })?), target).to_string())
}

#[cfg(test)]
mod tests {
    use warpsort_kernels::entry::{EntryPoint, signature};

    use warpsort_kernels::ptx::ENTRY;

    use super::*;

    #[test]
    fn every_entry_of_a_built_in_set_is_shipped() {
        let set = &crate::kernels::bits16;
        let Code::BuiltIn(modules) = set.code else { panic!("the set is built in") };
        for EntryPoint { name, .. } in modules.iter().flat_map(|(entries, _)| *entries) {
            assert!(module_text(set, name, Target::Turing).unwrap().contains(&format!("{ENTRY}bits16__{name}(")));
        }
    }

    #[test]
    fn ptx_for_other_types_is_refused() {
        let built_for = signature::<u32, ()>("u32, Mine", Some("digest"));
        let entry = |name| format!("{ENTRY}mine__{name}()\n{{\n// warpsort signature={built_for} registers=64\n");
        let ptx = format!("preamble\n{}{}", entry("search_sorted"), entry("search")).leak();
        let load = |signature| {
            module_text(&KernelSet::custom("mine", signature, &[], ptx, |_| None), "search", Target::Turing)
        };

        assert_eq!(load(built_for), Ok(format!("preamble\n{}", entry("search"))));
        for other in [
            signature::<u32, ()>("i32, Mine", Some("digest")),
            signature::<u64, ()>("u32, Mine", Some("digest")),
            signature::<[u8; 4], ()>("u32, Mine", Some("digest")),
            signature::<u32, u8>("u32, Mine", Some("digest")),
            signature::<u32, ()>("u32, Mine", Some("edited")),
        ] {
            assert_eq!(load(other), Err(Error::WrongPtx { name: "mine" }));
        }
    }
}
