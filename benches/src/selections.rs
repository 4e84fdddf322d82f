//! The cases of top-k, top-p and quantiles. A top-k's variant is `k_K`, and then perhaps `_unsorted` and an input.

use anyhow::{Result, ensure};
use bytemuck::Pod;
use warpsort::{Buffer, Index, Key, Top, View, Weight};

use crate::cases::Case;
use crate::peers::Job;
use crate::tensors::Tensor;
use crate::timing::{Bench, Bytes, Row};

/// Unless its name says, a top-k keeps this many, or a quarter of a shorter axis.
const USUAL_K: usize = 50;

/// The inference kernels give a shorter row a whole block.
const SHORTEST_ROW: usize = 256;
/// FlashInfer sorts no more than this...
const MOST_FLASHINFER_K: usize = 2048;
/// ...and doesn't return on rows that are much longer than this.
const LONGEST_FLASHINFER_ROW: usize = 1 << 20;
/// For a sorted top-k, a kernel of ours follows these, and is timed with them.
const GIVE_ONLY_INDICES: [&str; 3] = ["SGLang", "SGLangRepeatable", "DeepSelect"];

/// A top-p takes this share, and writes up to this many weights.
const SHARE: f32 = 0.9;
const NUCLEUS_PLACES: usize = 1024;

const QUANTILES: [f64; 5] = [0.01, 0.25, 0.5, 0.75, 0.99];

/// The contents of an output that a timed call holds.
fn read<T: Pod>(bench: &Bench, Bytes(address, bytes): Bytes) -> Result<Vec<T>> {
    // SAFETY: the callers pass outputs of this type, which no call is writing.
    Ok(bench.gpu.download(&unsafe { View::<T>::from_raw(address, bytes / size_of::<T>()) })?)
}

/// Puts each row of `k` keys and indices in the order of a sorted top-k.
fn in_order<T: Copy + PartialOrd>(keys: Vec<T>, indices: Vec<i64>, k: usize) -> (Vec<T>, Vec<i64>) {
    let mut items: Vec<_> = keys.into_iter().zip(indices).collect();
    for row in items.chunks_mut(k) {
        row.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal).then(a.1.cmp(&b.1)));
    }
    items.into_iter().unzip()
}

pub fn top_k<T: Key + Pod + PartialOrd>(bench: &Bench, case: &Case, tensor: &Tensor) -> Result<Row> {
    match case.variant.strip_prefix("k_").and_then(|rest| rest.split('_').next()) {
        Some(k) => top_k_with::<T, i32>(bench, case, tensor, k.parse()?),
        None => top_k_with::<T, i64>(bench, case, tensor, USUAL_K.min(tensor.len() / 4)),
    }
}

fn top_k_with<T: Key + Pod + PartialOrd, I: Index + Into<i64>>(
    bench: &Bench,
    case: &Case,
    tensor: &Tensor,
    k: usize,
) -> Result<Row> {
    let gpu = &bench.gpu;
    let is_sorted = !case.variant.contains("unsorted");
    let answer = tensor.ask_pytorch(bench, case, Some(k), is_sorted)?;
    let keys = tensor.keys::<T>(bench)?;
    let places = keys.len() / tensor.len() * k;
    let mut best = gpu.zeros::<T>(places)?;
    let mut indices = gpu.zeros::<I>(places)?;
    let outputs = [Bytes::from(&best), Bytes::from(&indices)];

    let ours = || -> Result<_> {
        let wide = read::<I>(bench, outputs[1])?.into_iter().map(Into::into).collect();
        let best = read::<T>(bench, outputs[0])?;
        Ok(if is_sorted { (best, wide) } else { in_order(best, wide, k) })
    };
    let check = || {
        let (best, indices) = ours()?;
        answer.expect(bench, [Bytes::from(&gpu.upload(&best)?), Bytes::from(&gpu.upload(&indices)?)])
    };
    let mut call = |gpu: &_, scratch: &mut _| match tensor.sorter(gpu, scratch)? {
        rows if is_sorted => rows.top_k(&keys, k, Top::Largest, &mut best, &mut indices),
        rows => rows.unsorted().top_k(&keys, k, Top::Largest, &mut best, &mut indices),
    };
    let ms = bench.time_ours(outputs, None, &mut call, &check)?;

    let mut fastest = (if k == 1 { "torch.max" } else { "torch.topk" }, answer.ms);
    for (peer, flipped) in native_peers(tensor, k, is_sorted) {
        let theirs = (gpu.zeros::<T>(places)?, gpu.zeros::<i32>(places)?);
        let [keys_out, values_out] = [theirs.0.address(), theirs.1.address()];
        let job = Job {
            keys: keys.address(),
            keys_out,
            values_out,
            len: tensor.len(),
            count: places / k,
            k,
            flipped,
            is_unsorted: (!is_sorted).into(),
            ..Job::default()
        };
        let symbol = format!("{peer}_{}", case.types);
        if !bench.peers.takes(&symbol, job, gpu.raw_stream())? {
            continue;
        }
        let peer_ms = bench.run_peer(&symbol, job, true)?;
        if !is_sorted && GIVE_ONLY_INDICES.contains(&peer) {
            bench.run_peer(&format!("sort_picked_{}", case.types), job, false)?;
        }
        // Their ties may differ, so only the values are compared.
        ensure!(
            in_order(gpu.download(&theirs.0)?, vec![0; places], k).0 == ours()?.0,
            "the values differ from {peer}'s"
        );
        fastest = if peer_ms < fastest.1 { (peer, peer_ms) } else { fastest };
    }
    let copy_ms = bench.copy_ms(Bytes::from(&keys).1 + outputs[0].1 + outputs[1].1)?;
    Ok(Row { ms, peer: fastest.0, peer_ms: fastest.1, copy_ms })
}

/// The peers beside PyTorch that may take the job, each with its rule for ties.
fn native_peers(tensor: &Tensor, k: usize, is_sorted: bool) -> Vec<(&'static str, usize)> {
    let mut peers = Vec::new();
    if tensor.is_along_last_axis() && tensor.len() >= SHORTEST_ROW {
        peers.extend(GIVE_ONLY_INDICES.map(|peer| (peer, 0)));
        if is_sorted && k <= MOST_FLASHINFER_K && tensor.len() <= LONGEST_FLASHINFER_ROW {
            peers.extend([("FlashInfer", 0), ("FlashInfer", 1)]);
        }
    }
    if !is_sorted && tensor.items() == tensor.len() {
        peers.push(("DeviceTopK", 0));
    }
    peers
}

/// Against our own sort of the weights alone. The sums in `f64` must reach the share just at each count.
pub fn top_p<T: Weight + Pod + PartialOrd + Into<f64>>(bench: &Bench, tensor: &Tensor) -> Result<Row> {
    ensure!(tensor.is_along_last_axis(), "only the last axis is checked");
    let gpu = &bench.gpu;
    let weights = tensor.keys::<T>(bench)?;
    let (sort_ms, sorted) = tensor.time_sort(bench, &weights)?;
    let sorted = gpu.download(&sorted)?;
    let rows = weights.len() / tensor.len();
    let k = NUCLEUS_PLACES.min(tensor.len());
    let shares = gpu.upload(&vec![SHARE; rows])?;
    let mut nuclei = gpu.zeros::<T>(rows * k)?;
    let [mut indices, mut counts]: [Buffer<u32>; 2] = [gpu.zeros(rows * k)?, gpu.zeros(rows)?];
    let outputs = [Bytes::from(&nuclei), Bytes::from(&counts)];

    let check = || {
        let written = read::<T>(bench, outputs[0])?;
        for ((row, written), count) in
            sorted.chunks(tensor.len()).zip(written.chunks(k)).zip(read::<u32>(bench, outputs[1])?)
        {
            let largest = |count: u32| row.iter().rev().take(count as usize);
            let sum = |count: u32| largest(count).map(|&weight| weight.into()).sum::<f64>();
            let wanted = f64::from(SHARE) * sum(u32::MAX);
            ensure!(
                sum(count) >= wanted * (1.0 - 1e-7) && sum(count.saturating_sub(1)) < wanted * (1.0 + 1e-7),
                "a count is wrong"
            );
            ensure!(largest(count).zip(written).all(|(a, b)| a == b), "a weight is wrong");
        }
        Ok(())
    };
    let mut call = |gpu: &_, scratch: &mut _| {
        tensor.sorter(gpu, scratch)?.top_p(&weights, &shares, k, &mut nuclei, &mut indices, &mut counts)
    };
    let ms = bench.time_ours(outputs, None, &mut call, &check)?;
    Ok(Row { ms, peer: "warpsort sort", peer_ms: sort_ms, copy_ms: bench.copy_ms(Bytes::from(&weights).1)? })
}

/// Five quantiles, against our own sort.
pub fn quantiles<T: Key + Pod>(bench: &Bench, tensor: &Tensor) -> Result<Row> {
    ensure!(tensor.is_along_last_axis(), "only the last axis is checked");
    let gpu = &bench.gpu;
    let keys = tensor.keys::<T>(bench)?;
    let (sort_ms, sorted) = tensor.time_sort(bench, &keys)?;
    let ranks = QUANTILES.map(|share| (share * tensor.len() as f64) as isize);
    let positions = (0..keys.len()).step_by(tensor.len()).flat_map(|start| ranks.map(|rank| start + rank as usize));
    let expected = positions.map(|position| Ok(gpu.download(&sorted.slice(position..=position)?)?[0]));
    let expected = gpu.upload(&expected.collect::<Result<Vec<_>>>()?)?;

    let mut selected = gpu.zeros::<T>(expected.len())?;
    let output = Bytes::from(&selected);
    let ms = bench.time_ours(
        [output, Bytes::default()],
        None,
        &mut |gpu, scratch| tensor.sorter(gpu, scratch)?.select(&keys, &ranks, &mut selected),
        &|| bench.expect_same(output, Bytes::from(&expected)),
    )?;
    Ok(Row { ms, peer: "warpsort sort", peer_ms: sort_ms, copy_ms: bench.copy_ms(Bytes::from(&keys).1)? })
}
