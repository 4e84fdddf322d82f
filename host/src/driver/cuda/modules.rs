//! Loads each kernel on first use, as a module of its own, so that the driver compiles only what runs. A module is
//! never unloaded: it goes with its context.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::io::Read;
use std::sync::{Arc, Mutex};

use super::context::Context;
use super::launch;
use super::table::{self, Driver, Handle, call};
use crate::kernels::{Code, KernelSet};
use crate::plan::{Launch, Program, Step};
use crate::{Error, Result, lock};

const ENTRY: &str = ".visible .entry ";

/// The set's address and the entry's name.
type Id = (usize, &'static str);

/// The function of each kernel, once it is loaded. Each has a lock of its own, since compiling takes a while.
#[derive(Default)]
pub struct Modules(Mutex<HashMap<Id, Arc<Mutex<Option<Handle>>>>>);

impl Context {
    /// The function of each launch of the program, in order. The context is current.
    pub fn functions_of(&self, program: &Program) -> Result<Vec<Handle>> {
        let launches = program.steps.iter().filter_map(Step::as_launch);
        launches.map(|launch| self.function_of(launch)).collect()
    }

    fn function_of(&self, launch: &Launch) -> Result<Handle> {
        let id = (std::ptr::from_ref(launch.order.set).addr(), launch.entry);
        let slot = lock(&self.modules.0).entry(id).or_default().clone();
        let mut loaded = lock(&slot);
        match *loaded {
            Some(function) => Ok(function),
            None => Ok(*loaded.insert(self.load(launch.order.set, launch.entry)?)),
        }
    }

    fn load(&self, set: &KernelSet, entry: &str) -> Result<Handle> {
        let driver = self.driver;
        let as_c = |text: String| CString::new(text).map_err(|_| Error::WrongPtx { name: set.name });
        let symbol = as_c(set.symbol(entry))?;
        let text = module_text(set, entry)?;
        let text = if self.starts_kernels_early { launch::with_wait(&text) } else { text };
        let module = compile(driver, &as_c(text)?)?;
        // SAFETY: the module is live until it is unloaded here, when nothing has used it.
        unsafe {
            let shared_bytes = self.limits.shared_bytes as i32;
            let function = call!(driver, cuModuleGetFunction(out, module, symbol.as_ptr())).and_then(|function| {
                call!(driver, cuFuncSetAttribute(function, table::FUNCTION_DYNAMIC_SHARED, shared_bytes))?;
                Ok(function)
            });
            function.inspect_err(|_| _ = call!(driver, cuModuleUnload(module)))
        }
    }
}

/// Has the driver compile a module. An error has the driver's own code, and its compiler's log.
fn compile(driver: &Driver, ptx: &CStr) -> Result<Handle> {
    // `cust` drops the log and some codes, so a module that fails there is compiled again below.
    #[cfg(feature = "cuda")]
    if driver.is_linked
        && let Ok(module) = cust::module::Module::from_ptx_cstr(ptx, &[])
    {
        // SAFETY: a `cust` module is its handle and nothing else, which `transmute` checks by their sizes.
        return Ok(unsafe { std::mem::transmute::<cust::module::Module, Handle>(module) });
    }

    let mut log = [0u8; 2048];
    let options = [table::JIT_ERROR_LOG, table::JIT_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
    // SAFETY: the text and the options outlive the call, which leaves the log's last byte zero.
    let mut module =
        unsafe { call!(driver, cuModuleLoadDataEx(out, ptx.as_ptr(), 2, options.as_ptr(), values.as_mut_ptr())) };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    if let Err(Error::Driver { message, .. }) = &mut module
        && !log.is_empty()
    {
        *message += &format!("\n{}", log.trim_end());
    }
    module
}

/// The PTX of one kernel, if it was built for the types that the host has.
fn module_text(set: &KernelSet, entry: &str) -> Result<String> {
    let symbol = set.symbol(entry);
    let extract = |ptx: &str| {
        let mut parts = ptx.split(ENTRY);
        let preamble = parts.next()?;
        let body = parts.find(|body| body.split('(').next() == Some(&symbol))?;
        let is_signed = body.contains(&format!("// warpsort signature={} ", set.signature));
        is_signed.then(|| format!("{preamble}{ENTRY}{body}"))
    };
    let text = match set.code {
        Code::Custom { ptx, .. } => extract(ptx),
        Code::BuiltIn(modules) => {
            let module = modules.iter().find(|(entries, _)| entries.iter().any(|listed| listed.name == entry));
            module.and_then(|(_, compressed)| {
                let mut ptx = String::new();
                brotli_decompressor::Decompressor::new(*compressed, 1 << 16).read_to_string(&mut ptx).ok()?;
                extract(&ptx)
            })
        }
    };
    text.ok_or(Error::WrongPtx { name: set.name })
}

#[cfg(test)]
mod tests {
    use warpsort_kernels::entry::{EntryPoint, signature};

    use super::*;

    #[test]
    fn every_entry_of_a_built_in_set_is_shipped() {
        let set = &crate::kernels::bits16;
        let Code::BuiltIn(modules) = set.code else { panic!("the set is built in") };
        for EntryPoint { name, .. } in modules.iter().flat_map(|(entries, _)| *entries) {
            assert!(module_text(set, name).unwrap().contains(&format!("{ENTRY}bits16__{name}(")));
        }
    }

    #[test]
    fn ptx_for_other_types_is_refused() {
        let built_for = signature::<u32, ()>("u32, Mine", Some("digest"));
        let entry = |name| format!("{ENTRY}mine__{name}()\n// warpsort signature={built_for} registers=64\n");
        let ptx = format!("preamble\n{}{}", entry("search_sorted"), entry("search")).leak();
        let load = |signature| module_text(&KernelSet::custom("mine", signature, &[], ptx, |_| None), "search");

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
