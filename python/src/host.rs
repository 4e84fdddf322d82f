//! Runs calls on host arrays. They use a stream of our own, and wait.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use warpsort::host::HostSort;
use warpsort::untyped::KeyType;
use warpsort::{Gpu, Key, KeyOrder};

use crate::arrays::Arrays;
use crate::call::Call;
use crate::failure::Result;
use crate::ops;
use crate::tensor::Tensor;

/// After a call, the pool keeps about this much scratch. Other libraries can't reclaim it.
const KEPT_SCRATCH_BYTES: usize = 32 << 20;

/// How often a long call lets Python handle its signals. Each time, it may have to wait for the GIL.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(25);

/// Our handle on this device.
pub fn gpu(device: usize) -> Result<Gpu> {
    static OPENED: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(gpu) = opened.get(&device) {
        if gpu.is_alive()? {
            return Ok(gpu.clone());
        }
        // Some library has reset the device, which destroyed all that the handle would give back.
        std::mem::forget(opened.remove(&device));
    }
    let gpu = cfg_select! {
        feature = "driver" => Gpu::new(device)?,
        _ => Gpu::emulated(),
    };
    opened.insert(device, gpu.clone());
    Ok(gpu)
}

/// Makes `calls`, which get their own reports, and gives most of their scratch back.
pub fn run_on<T>(gpu: &Gpu, calls: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
    let result = gpu.checked(|gpu| Ok(calls(gpu)));
    let trimmed = gpu.trim_scratch(KEPT_SCRATCH_BYTES);
    let result = result??;
    trimmed?;
    Ok(result)
}

/// The same on the first GPU, without the GIL. A signal such as Ctrl-C stops them.
pub fn run<T: Send>(py: Python, calls: impl FnOnce(&Gpu) -> Result<T> + Send) -> PyResult<T> {
    let raised = Arc::new(OnceLock::new());
    let is_interrupted = {
        let raised = raised.clone();
        let caller = thread::current().id();
        let last_look = Mutex::new(Instant::now());
        move || {
            if thread::current().id() == caller
                && let Ok(mut last_look) = last_look.lock()
                && last_look.elapsed() >= BETWEEN_SIGNALS
            {
                _ = Python::attach(|py| py.check_signals()).map_err(|error| raised.set(error));
                *last_look = Instant::now();
            }
            raised.get().is_some()
        }
    };
    let result = py.detach(|| run_on(&gpu(0)?.interruptible(is_interrupted), calls));
    raised.get().map_or_else(|| Ok(result?), |error| Err(error.clone_ref(py)))
}

/// Makes a call whose arrays are on the host.
pub fn make(gpu: &Gpu, call: &Call) -> Result<()> {
    if let ("sort", [keys], [output]) = (call.name, &call.inputs[..], &call.outputs[..])
        && keys.is_slice()
        && output.is_slice()
    {
        let is_argsort = call.flag("wants_indices")?;
        if !is_argsort {
            ops::same_type(keys, output)?;
        }
        return sort_row(gpu, call.order(call.flag("descending")?)?, keys, output, is_argsort);
    }
    let mut arrays = Arrays::new(Some(gpu));
    let op = ops::op_of(call, &mut arrays)?;
    // SAFETY: the op has only the copies, which nothing else uses, and whose drop waits for its work.
    unsafe { gpu.enqueue(&op) }?;
    arrays.copy_back(gpu)
}

/// Sorts one packed row into its sorted `keys` or its indices, even if it is larger than the device. Both are aligned.
fn sort_row(gpu: &Gpu, order: KeyOrder, keys: &Tensor, output: &Tensor, is_argsort: bool) -> Result<()> {
    fn sort<K: Key>(sorter: HostSort<KeyOrder>, keys: &Tensor, output: &Tensor, is_argsort: bool) -> Result<()> {
        // SAFETY: both arrays are on the host and aligned, and the output is new. These types are valid for any bits.
        Ok(unsafe {
            let keys = &*keys.places::<K>();
            match (is_argsort, output.item_bytes()) {
                (false, _) => sorter.sort_keys_copy(keys, &mut *output.places()),
                (true, 4) => sorter.argsort(keys, &mut *output.places::<i32>()),
                (true, _) => sorter.argsort(keys, &mut *output.places::<i64>()),
            }
        }?)
    }
    macro_rules! by_type {
        ($($key:ty),*) => { [$((KeyType::of::<$key>(), sort::<$key> as fn(_, _, _, _) -> _)),*] };
    }
    use num_complex::{Complex32, Complex64};
    let sorts = by_type!(i8, i16, i32, i64, u8, u16, u32, u64, half::f16, half::bf16, f32, f64, Complex32, Complex64);
    let (_, sort) =
        sorts.iter().find(|(key_type, _)| *key_type == keys.key_type).expect("a tensor has one of these types");
    sort(HostSort::new(gpu).by(order), keys, output, is_argsort)
}
