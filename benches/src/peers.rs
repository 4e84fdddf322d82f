//! The shared library built from `benches/peers/`: CUB's calls, the input generator and the comparison of outputs.

use std::ffi::c_void;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libloading::Library;

/// `Job` in `peers.cuh`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Job {
    pub scratch: u64,
    pub scratch_bytes: usize,
    pub keys: u64,
    pub values: u64,
    pub keys_out: u64,
    pub values_out: u64,
    pub begins: u64,
    pub ends: u64,
    pub len: usize,
    pub count: usize,
    pub flipped: usize,
    pub stream: usize,
}

pub struct Peers(Library);

impl Peers {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: this is the library that `cargo xtask` built from `benches/peers/`.
        Ok(Self(unsafe { Library::new(path) }.with_context(|| format!("can't load {}", path.display()))?))
    }

    /// Runs the peer with this symbol, or only sizes its scratch if the job has none.
    pub fn run(&self, symbol: &str, job: &mut Job, stream: *mut c_void) -> Result<()> {
        job.stream = stream as usize;
        // SAFETY: every peer has this type, and the job describes live arrays.
        check(symbol, unsafe { self.0.get::<unsafe extern "C" fn(*mut Job) -> i32>(symbol)?(job) })
    }

    pub fn fill(&self, address: u64, len: usize, item_bytes: usize, pattern: i32, seed: u64) -> Result<()> {
        type Fill = unsafe extern "C" fn(u64, usize, i32, i32, u64) -> i32;
        // SAFETY: the function has this type, and the caller passes a live array.
        check("fill_input", unsafe {
            self.0.get::<Fill>("fill_input")?(address, len, item_bytes as i32, pattern, seed)
        })
    }

    pub fn digest(&self, address: u64, bytes: usize) -> Result<u64> {
        type Digest = unsafe extern "C" fn(u64, usize, *mut u64) -> i32;
        let mut digest = 0;
        // SAFETY: the function has this type, and the caller passes a live array.
        check("digest", unsafe { self.0.get::<Digest>("digest")?(address, bytes, &mut digest) })?;
        Ok(digest)
    }

    pub fn differing_bytes(&self, a: u64, b: u64, bytes: usize) -> Result<u64> {
        type Compare = unsafe extern "C" fn(u64, u64, usize, *mut u64) -> i32;
        let mut count = 0;
        // SAFETY: the function has this type, and the caller passes live arrays.
        check("count_differing_bytes", unsafe {
            self.0.get::<Compare>("count_differing_bytes")?(a, b, bytes, &mut count)
        })?;
        Ok(count)
    }
}

fn check(symbol: &str, code: i32) -> Result<()> {
    ensure!(code == 0, "{symbol} failed with CUDA runtime error {code}");
    Ok(())
}
