//! The cases along an axis. A name is `family/type/shape/axis`, and then any input but `normal`.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use half::bf16;
use num_complex::Complex;
use warpsort::{Buffer, DeviceAxisSort, Gpu, Key, View, Weight};

use crate::cases::Case;
use crate::pytorch::Answer;
use crate::timing::{Bench, Bytes, Row};
use crate::{inputs, selections};

pub struct Tensor {
    pub shape: Vec<usize>,
    pub axis: usize,
    /// The name of its input.
    pub pattern: String,
}

impl Tensor {
    pub fn items(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn len(&self) -> usize {
        self.shape[self.axis]
    }

    pub fn is_along_last_axis(&self) -> bool {
        self.axis + 1 == self.shape.len()
    }

    pub fn keys<T: Pod>(&self, bench: &Bench) -> Result<Buffer<T>> {
        bench.generate(self.items(), &self.pattern, 0)
    }

    /// PyTorch's time and its digests, for a top-k or else a sort.
    pub fn ask_pytorch(&self, bench: &Bench, case: &Case, k: Option<usize>, is_sorted: bool) -> Result<Answer> {
        bench.pytorch.borrow_mut().ask(&serde_json::json!({
            "call": "along_axis", "key_type": case.types, "shape": self.shape, "axis": self.axis, "k": k, "is_sorted": is_sorted,
            "pattern": inputs::pattern_index(&self.pattern)?, "seed": bench.seed, "calls": bench.peer_calls(self.items()),
        }))
    }

    /// Our time for a sort of the `keys` alone, and its output.
    pub fn time_sort<T: Key + Pod>(&self, bench: &Bench, keys: &Buffer<T>) -> Result<(f32, Buffer<T>)> {
        let mut sorted = bench.gpu.zeros::<T>(keys.len())?;
        let outputs = [Bytes::from(&sorted), Bytes::default()];
        let ms = bench.time_ours(
            outputs,
            None,
            &mut |gpu, scratch| self.sorter(gpu, scratch)?.sort(keys, &mut sorted),
            &|| Ok(()),
        )?;
        Ok((ms[0], sorted))
    }

    pub fn sorter<'a>(&self, gpu: &'a Gpu, scratch: &'a mut Buffer<u8>) -> warpsort::Result<DeviceAxisSort<'a>> {
        Ok(DeviceAxisSort::new(gpu, &self.shape, self.axis as isize)?.scratch(scratch))
    }
}

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    let shape = case.size.split('x').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    let axis = case.input.strip_prefix("axis").and_then(|axis| axis.parse().ok()).filter(|&axis| axis < shape.len());
    let axis = axis.with_context(|| format!("{} is no axis of {}", case.input, case.size))?;
    let pattern = case.variant.rsplit('_').next().filter(|last| inputs::is_pattern(last)).unwrap_or("normal").into();
    let tensor = Tensor { shape, axis, pattern };
    match case.types {
        "c64" => complex(bench, &tensor),
        "f32" => of_floats::<f32>(bench, case, &tensor),
        "bf16" => of_floats::<bf16>(bench, case, &tensor),
        other => bail!("no case has keys of type {other}"),
    }
}

fn of_floats<T: Weight + Pod + PartialOrd + Into<f64>>(bench: &Bench, case: &Case, tensor: &Tensor) -> Result<Row> {
    match case.family {
        "partition" => partition::<T>(bench, tensor),
        "top_k" => selections::top_k::<T>(bench, case, tensor),
        "top_p" => selections::top_p::<T>(bench, tensor),
        "select" => selections::quantiles::<T>(bench, tensor),
        _ => sort::<T>(bench, case, tensor),
    }
}

fn sort<T: Key + Pod>(bench: &Bench, case: &Case, tensor: &Tensor) -> Result<Row> {
    let answer = tensor.ask_pytorch(bench, case, None, true)?;
    let keys = tensor.keys::<T>(bench)?;
    let mut keys_out = bench.gpu.zeros::<T>(keys.len())?;
    let mut indices = bench.gpu.zeros::<i64>(keys.len())?;
    let outputs = [Bytes::from(&keys_out), Bytes::from(&indices)];
    let ms = bench.time_ours(
        outputs,
        None,
        &mut |gpu, scratch| tensor.sorter(gpu, scratch)?.sort_with_indices(&keys, &mut keys_out, &mut indices),
        &|| answer.expect(bench, outputs),
    )?;
    Ok(Row { ms, peer: "torch.sort", peer_ms: answer.ms, copy_ms: bench.copy_ms(2 * outputs[0].1 + outputs[1].1)? })
}

/// A partition at the median, against our own sort of the keys alone.
fn partition<T: Key + Pod + PartialOrd>(bench: &Bench, tensor: &Tensor) -> Result<Row> {
    ensure!(tensor.is_along_last_axis(), "only the last axis is checked");
    let gpu = &bench.gpu;
    let keys = tensor.keys::<T>(bench)?;
    let kth = tensor.len() / 2;
    let (sort_ms, sorted) = tensor.time_sort(bench, &keys)?;
    let mut parted = gpu.zeros::<T>(keys.len())?;
    let [expected, output] = [Bytes::from(&sorted), Bytes::from(&parted)];

    let check = || {
        // SAFETY: this is `parted`, which no call is writing.
        let ours = unsafe { View::<T>::from_raw(output.0, keys.len()) };
        let mut resorted = gpu.zeros::<T>(keys.len())?;
        DeviceAxisSort::new(gpu, &tensor.shape, -1)?.sort(&ours, &mut resorted)?;
        let is_parted =
            |row: &[T]| row[..kth].iter().all(|key| *key <= row[kth]) && row[kth..].iter().all(|key| *key >= row[kth]);
        ensure!(gpu.download(&ours)?.chunks(tensor.len()).all(is_parted), "a key is on the wrong side");
        bench.expect_same(Bytes::from(&resorted), expected)
    };
    let ms = bench.time_ours(
        [output, Bytes::default()],
        None,
        &mut |gpu, scratch| tensor.sorter(gpu, scratch)?.partition(&keys, kth as isize, &mut parted),
        &check,
    )?;
    Ok(Row { ms, peer: "warpsort sort", peer_ms: sort_ms, copy_ms: bench.copy_ms(2 * output.1)? })
}

/// `Complex<f32>` with standard normal parts, against our own sort of random `u64`. Both give keys and indices.
fn complex(bench: &Bench, tensor: &Tensor) -> Result<Row> {
    ensure!(tensor.is_along_last_axis(), "only the last axis is checked");
    let integers = bench.generate::<u64>(tensor.items(), "random", 0)?;
    let parts = bench.generate::<f32>(2 * tensor.items(), "normal", 0)?;
    // SAFETY: two parts make a number, and nothing writes them.
    let numbers = unsafe { View::<Complex<f32>>::from_raw(parts.address(), tensor.items()) };
    let peer_ms = sort_with_indices(bench, tensor, integers.slice(..)?)?[0];
    let ms = sort_with_indices(bench, tensor, numbers)?;
    Ok(Row { ms, peer: "warpsort u64", peer_ms, copy_ms: bench.copy_ms(24 * tensor.items())? })
}

/// No peer has complex keys, so the indices are followed on the host, and the rows must rise.
fn sort_with_indices<T: Key + Pod + Rising>(bench: &Bench, tensor: &Tensor, keys: View<T>) -> Result<Vec<f32>> {
    let gpu = &bench.gpu;
    let items = tensor.items();
    let len = tensor.len();
    let mut keys_out = gpu.zeros::<T>(items)?;
    let mut indices = gpu.zeros::<u64>(items)?;
    let outputs = [Bytes::from(&keys_out), Bytes::from(&indices)];
    let check = || {
        // SAFETY: these are the outputs, which no call is writing.
        let sorted = unsafe { View::<T>::from_raw(outputs[0].0, items) };
        // SAFETY: the same.
        let indices = unsafe { View::<usize>::from_raw(outputs[1].0, items) };
        let keys = gpu.download(&keys)?;
        let sorted = gpu.download(&sorted)?;
        let indices = gpu.download(&indices)?;
        for ((keys, sorted), indices) in keys.chunks(len).zip(sorted.chunks(len)).zip(indices.chunks(len)) {
            let pairs = || sorted.iter().map(Rising::rank).zip(indices);
            ensure!(pairs().all(|(key, &index)| keys.get(index).map(Rising::rank) == Some(key)), "an index is wrong");
            ensure!(pairs().is_sorted_by(|a, b| a < b), "a row doesn't rise");
        }
        Ok(())
    };
    bench.time_ours(
        outputs,
        None,
        &mut |gpu, scratch| tensor.sorter(gpu, scratch)?.sort_with_indices(&keys, &mut keys_out, &mut indices),
        &check,
    )
}

/// A key's order on the host, where there is no NaN.
trait Rising {
    fn rank(&self) -> (f64, f64);
}

impl Rising for u64 {
    fn rank(&self) -> (f64, f64) {
        ((self >> 32) as f64, f64::from(*self as u32))
    }
}

impl Rising for Complex<f32> {
    fn rank(&self) -> (f64, f64) {
        (self.re.into(), self.im.into())
    }
}
