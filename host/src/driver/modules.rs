//! Loads each kernel on first use, as a module of its own, so that the driver compiles only what runs.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cust::error::CudaError;
use cust::module::Module;

use super::sys::{self, Handle, call};
use crate::kernels::{Code, KernelSet};
use crate::plan::Launch;
use crate::{Error, Result};

const ENTRY: &str = ".visible .entry ";

/// The set's address, the kernel's name, and whether it carries tags.
type Id = (usize, &'static str, bool);

/// A kernel's module and function, once it is loaded.
type Loaded = Arc<OnceLock<(Module, Handle)>>;

/// A context's kernels. Use and drop this while the context is current.
#[derive(Default)]
pub struct Modules(Mutex<HashMap<Id, Loaded>>);

impl Modules {
    /// The kernel's function, allowed up to `shared_bytes` of shared memory.
    pub fn function(&self, launch: &Launch, shared_bytes: u32) -> Result<Handle> {
        let set = launch.order.set;
        let id = (std::ptr::from_ref(set).addr(), launch.kernel, launch.tagged);
        let loaded = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(id).or_default().clone();
        if let Some((_, function)) = loaded.get() {
            return Ok(*function);
        }

        // Compiling takes a while, so it happens outside the lock. If two threads race, one module is dropped.
        let name = launch.entry();
        let module =
            Module::from_ptx(module_text(set, &name)?, &[]).map_err(|error| failed("cuModuleLoadDataEx", error))?;
        let function =
            module.get_function(symbol(set, &name)).map_err(|error| failed("cuModuleGetFunction", error))?.to_raw()
                as Handle;
        // SAFETY: the function lives as long as its module.
        unsafe { call!(cuFuncSetAttribute(function, sys::FUNCTION_DYNAMIC_SHARED, shared_bytes as i32)) }?;
        Ok(loaded.get_or_init(|| (module, function)).1)
    }
}

fn symbol(set: &KernelSet, name: &str) -> String {
    format!("{}__{name}", set.name)
}

fn failed(call: &'static str, error: CudaError) -> Error {
    Error::Driver { call, code: error as i32, message: error.to_string() }
}

/// The PTX of one kernel, if it was built for the types that the host has.
fn module_text(set: &KernelSet, name: &str) -> Result<String> {
    let symbol = symbol(set, name);
    let extract = |ptx: &str| {
        let mut parts = ptx.split(ENTRY);
        let (preamble, entry) = (parts.next()?, parts.find(|entry| entry.split('(').next() == Some(&symbol))?);
        entry
            .contains(&format!("// warpsort signature={} ", set.signature))
            .then(|| format!("{preamble}{ENTRY}{entry}"))
    };
    let text = match set.code {
        Code::Custom(ptx, _) => extract(ptx),
        Code::BuiltIn(modules) => {
            modules.iter().find(|(names, _)| names.contains(&name)).and_then(|(_, compressed)| {
                let mut ptx = String::new();
                brotli_decompressor::Decompressor::new(*compressed, 1 << 16)
                    .read_to_string(&mut ptx)
                    .ok()
                    .and_then(|_| extract(&ptx))
            })
        }
    };
    text.ok_or(Error::WrongPtx { name: set.name })
}

#[cfg(test)]
mod tests {
    use warpsort_kernels::entry::signature;

    use super::*;

    #[test]
    fn every_entry_of_a_built_in_set_is_shipped() {
        let set = &crate::kernels::bits16;
        let Code::BuiltIn(modules) = set.code else { panic!("the set is built in") };
        for name in modules.iter().flat_map(|(names, _)| *names) {
            assert!(module_text(set, name).unwrap().contains(&format!("{ENTRY}bits16__{name}(")));
        }
    }

    #[test]
    fn ptx_for_other_types_is_refused() {
        let built_for = signature::<u32, ()>("u32, Mine", Some("digest"));
        let entry = |name| format!("{ENTRY}mine__{name}()\n// warpsort signature={built_for} registers=64\n");
        let ptx = format!("preamble\n{}{}", entry("search_sorted"), entry("search")).leak();
        let load = |signature| module_text(&KernelSet::custom("mine", signature, ptx, &[]), "search");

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
