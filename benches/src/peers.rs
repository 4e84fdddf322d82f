//! The shared library built from `benches/peers/`: the peers' calls, the input generator and the comparison of outputs.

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
    pub k: usize,
    pub is_unsorted: usize,
}

/// `cudaErrorNotSupported`.
const REFUSED: i32 = 801;

pub struct Peers(Library);

impl Peers {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: this is the library that `cargo xtask` built from `benches/peers/`.
        Ok(Self(unsafe { Library::new(path) }.with_context(|| format!("can't load {}", path.display()))?))
    }

    /// Runs the peer with this symbol, or only sizes its scratch if the job has none.
    pub fn run(&self, symbol: &str, job: &mut Job, stream: *mut c_void) -> Result<()> {
        check(symbol, self.call(symbol, job, stream)?)
    }

    /// Whether the peer takes a job that has no scratch yet.
    pub fn takes(&self, symbol: &str, mut job: Job, stream: *mut c_void) -> Result<bool> {
        Ok(self.call(symbol, &mut job, stream)? != REFUSED)
    }

    fn call(&self, symbol: &str, job: &mut Job, stream: *mut c_void) -> Result<i32> {
        job.stream = stream as usize;
        // SAFETY: every peer has this type, and the job describes live arrays.
        Ok(unsafe { self.0.get::<unsafe extern "C" fn(*mut Job) -> i32>(symbol)?(job) })
    }

    /// Starts the long kernel of `busy.cu`.
    pub fn occupy_another_stream(&self) -> Result<()> {
        let symbol = "occupy_another_stream";
        // SAFETY: the function has this type.
        check(symbol, unsafe { self.0.get::<unsafe extern "C" fn() -> i32>(symbol)?() })
    }

    pub fn fill(&self, address: u64, len: usize, item_bytes: usize, pattern: i32, seed: u64) -> Result<()> {
        type Fill = unsafe extern "C" fn(u64, usize, i32, i32, u64) -> i32;
        // SAFETY: the function has this type, and the caller passes a live array.
        check("fill_input", unsafe {
            self.0.get::<Fill>("fill_input")?(address, len, item_bytes as i32, pattern, seed)
        })
    }

    /// Runs a check of `checks.cu` over `len` items. `fields` are those of its struct: live arrays, and any length.
    pub fn sum(&self, symbol: &str, fields: &[u64], len: usize) -> Result<u64> {
        type Sum = unsafe extern "C" fn(*const u64, usize, *mut u64) -> i32;
        let mut sum = 0;
        // SAFETY: every check has this type, and reads only its own fields.
        check(symbol, unsafe { self.0.get::<Sum>(symbol)?(fields.as_ptr(), len, &mut sum) })?;
        Ok(sum)
    }

    /// The same, for a check whose sum is zero if all is well.
    pub fn expect_no(&self, symbol: &str, fields: &[u64], len: usize) -> Result<()> {
        let sum = self.sum(symbol, fields, len)?;
        ensure!(sum == 0, "the check for {symbol} gave {sum}");
        Ok(())
    }
}

fn check(symbol: &str, code: i32) -> Result<()> {
    ensure!(code == 0, "{symbol} failed with CUDA runtime error {code}");
    Ok(())
}
