//! The cases along an axis. A name is `family/type/shape/axis`.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use half::bf16;
use num_complex::Complex;
use warpsort::{Buffer, DeviceAxisSort, Gpu, Key, Top, View};

use crate::cases::Case;
use crate::inputs;
use crate::timing::{Bench, Bytes, Row};

/// A top-k keeps this many, or a quarter of a shorter axis.
const K: usize = 50;

struct Tensor {
    shape: Vec<usize>,
    axis: usize,
}

impl Tensor {
    fn items(&self) -> usize {
        self.shape.iter().product()
    }

    fn len(&self) -> usize {
        self.shape[self.axis]
    }

    fn sorter<'a>(&self, gpu: &'a Gpu, scratch: &'a mut Buffer<u8>) -> warpsort::Result<DeviceAxisSort<'a>> {
        Ok(DeviceAxisSort::new(gpu, &self.shape, self.axis as isize)?.scratch(scratch))
    }
}

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    let shape = case.size.split('x').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    let axis = case.input.strip_prefix("axis").and_then(|axis| axis.parse().ok()).filter(|&axis| axis < shape.len());
    let tensor = Tensor { axis: axis.with_context(|| format!("{} is no axis of {}", case.input, case.size))?, shape };
    match (case.family, case.types) {
        ("partition", "f32") => partition::<f32>(bench, &tensor),
        ("partition", "bf16") => partition::<bf16>(bench, &tensor),
        ("axis_sort", "c64") => complex(bench, &tensor),
        (_, "f32") => against_pytorch::<f32>(bench, case, &tensor),
        (_, "bf16") => against_pytorch::<bf16>(bench, case, &tensor),
        (_, other) => bail!("no case has keys of type {other}"),
    }
}

fn against_pytorch<T: Key + Pod>(bench: &Bench, case: &Case, tensor: &Tensor) -> Result<Row> {
    let k = (case.family == "top_k").then_some(K.min(tensor.len() / 4));
    let items_out = tensor.items() / tensor.len() * k.unwrap_or(tensor.len());
    let keys = bench.generate::<T>(tensor.items(), "normal", 0)?;
    let (mut keys_out, mut indices) = (bench.gpu.zeros::<T>(items_out)?, bench.gpu.zeros::<i64>(items_out)?);
    let outputs = [Bytes::from(&keys_out), Bytes::from(&indices)];

    let answer = bench.pytorch.borrow_mut().ask(&serde_json::json!({
        "key_type": case.types, "shape": tensor.shape, "axis": tensor.axis, "k": k,
        "pattern": inputs::pattern_index("normal")?, "seed": bench.seed, "calls": bench.peer_calls(tensor.items()),
    }))?;
    let ms = bench.time_ours(
        outputs,
        None,
        &mut |gpu, scratch| match k {
            Some(k) => tensor.sorter(gpu, scratch)?.top_k(&keys, k, Top::Largest, &mut keys_out, &mut indices),
            None => tensor.sorter(gpu, scratch)?.sort_with_indices(&keys, &mut keys_out, &mut indices),
        },
        &|| {
            for (Bytes(address, bytes), expected) in outputs.into_iter().zip(answer.digests) {
                ensure!(bench.peers.sum("digest", &[address], bytes)? == expected, "the output differs from PyTorch's");
            }
            Ok(())
        },
    )?;
    let copy_ms = bench.copy_ms(Bytes::from(&keys).1 + outputs[0].1 + outputs[1].1)?;
    Ok(Row { ms, peer: if k.is_some() { "torch.topk" } else { "torch.sort" }, peer_ms: answer.ms, copy_ms })
}

/// A partition at the median, against our own sort of the keys alone.
fn partition<T: Key + Pod + PartialOrd>(bench: &Bench, tensor: &Tensor) -> Result<Row> {
    ensure!(tensor.axis + 1 == tensor.shape.len(), "only the last axis is checked");
    let (gpu, keys, kth) = (&bench.gpu, bench.generate::<T>(tensor.items(), "normal", 0)?, tensor.len() / 2);
    let (mut sorted, mut parted) = (gpu.zeros::<T>(keys.len())?, gpu.zeros::<T>(keys.len())?);
    let (expected, output) = (Bytes::from(&sorted), Bytes::from(&parted));
    let sort_ms = bench.time_ours(
        [expected, Bytes::default()],
        None,
        &mut |gpu, scratch| tensor.sorter(gpu, scratch)?.sort(&keys, &mut sorted),
        &|| Ok(()),
    )?;

    let check = || {
        // SAFETY: this is `parted`, which no call is writing.
        let (ours, mut resorted) = (unsafe { View::<T>::from_raw(output.0, keys.len()) }, gpu.zeros::<T>(keys.len())?);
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
    Ok(Row { ms, peer: "warpsort sort", peer_ms: sort_ms[0], copy_ms: bench.copy_ms(2 * output.1)? })
}

/// `Complex<f32>` with standard normal parts, against our own sort of random `u64`. Both give keys and indices.
fn complex(bench: &Bench, tensor: &Tensor) -> Result<Row> {
    ensure!(tensor.axis + 1 == tensor.shape.len(), "only the last axis is checked");
    let (integers, parts) =
        (bench.generate::<u64>(tensor.items(), "random", 0)?, bench.generate::<f32>(2 * tensor.items(), "normal", 0)?);
    // SAFETY: two parts make a number, and nothing writes them.
    let numbers = unsafe { View::<Complex<f32>>::from_raw(parts.address(), tensor.items()) };
    let (peer_ms, ms) =
        (sort_with_indices(bench, tensor, integers.slice(..)?)?[0], sort_with_indices(bench, tensor, numbers)?);
    Ok(Row { ms, peer: "warpsort u64", peer_ms, copy_ms: bench.copy_ms(24 * tensor.items())? })
}

/// No peer has complex keys, so the indices are followed on the host, and the rows must rise.
fn sort_with_indices<T: Key + Pod + Rising>(bench: &Bench, tensor: &Tensor, keys: View<T>) -> Result<Vec<f32>> {
    let (gpu, items, len) = (&bench.gpu, tensor.items(), tensor.len());
    let (mut keys_out, mut indices) = (gpu.zeros::<T>(items)?, gpu.zeros::<u64>(items)?);
    let outputs = [Bytes::from(&keys_out), Bytes::from(&indices)];
    let check = || {
        // SAFETY: these are the outputs, which no call is writing.
        let (sorted, indices) =
            unsafe { (View::<T>::from_raw(outputs[0].0, items), View::<usize>::from_raw(outputs[1].0, items)) };
        let (keys, sorted, indices) = (gpu.download(&keys)?, gpu.download(&sorted)?, gpu.download(&indices)?);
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
