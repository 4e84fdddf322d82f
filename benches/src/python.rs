//! The Python package, in wall time: against PyTorch, against CuPy, and against the same call in Rust.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use warpsort::{DeviceAxisSort, DeviceFind, Top};

use crate::cases::Case;
use crate::timing::{Bench, Row, median};

/// As in `python_calls.py`.
const TOP: usize = 50;

/// The case's type is the name of the call, and its input that of the peer.
pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    let len = case.len()?;
    let answer = bench.pytorch.borrow_mut().ask(&serde_json::json!({
        "call": "python", "name": case.types, "library": case.input, "length": len,
        "seed": bench.seed, "calls": bench.peer_calls(len),
    }))?;
    let (peer, peer_ms) = match case.input {
        "torch" => ("PyTorch", answer.ms),
        "cupy" => ("CuPy", answer.ms),
        "rust" => ("warpsort in Rust", in_rust(bench, case.types, len)?),
        other => bail!("no peer is named {other}"),
    };
    let ms = vec![answer.our_ms.context("Python gave no time for warpsort")?];
    Ok(Row { ms, peer, peer_ms, copy_ms: bench.copy_ms(8 * len)? })
}

fn in_rust(bench: &Bench, name: &str, len: usize) -> Result<f32> {
    let gpu = &bench.gpu;
    let scores = bench.generate::<f32>(len, "normal", 0)?;
    let mut sorted = gpu.zeros::<f32>(len)?;
    let mut indices = gpu.zeros::<i64>(len)?;
    let row = DeviceAxisSort::new(gpu, &[len], 0)?;
    row.sort(&scores, &mut sorted)?;

    let mut times = Vec::new();
    for _ in 0..bench.peer_calls(len) {
        let start = Instant::now();
        match name {
            "sort" => row.sort(&scores, &mut sorted)?,
            "topk" => {
                row.top_k(&scores, TOP, Top::Largest, &mut sorted.slice_mut(..TOP)?, &mut indices.slice_mut(..TOP)?)?
            }
            "searchsorted" => DeviceFind::new(gpu).lower_bound(&sorted, &scores, &mut indices)?,
            other => bail!("{other} is not timed in Rust"),
        }
        gpu.synchronize()?;
        times.push(start.elapsed().as_secs_f32() * 1000.0);
    }
    Ok(median(&mut times))
}
