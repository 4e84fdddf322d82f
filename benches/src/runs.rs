//! The cases on runs: their lengths and their sums against CUB, `unique` against PyTorch, and the join.

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use warpsort::{DeviceFind, DeviceRuns, Key, Reduce, UniqueExtras};

use crate::cases::{Case, parse_size};
use crate::inputs;
use crate::peers::Job;
use crate::timing::{Bench, Bytes, Rivals, Row};

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    match case.types {
        "u32" => of_sorted::<u32>(bench, case),
        "u64" => of_sorted::<u64>(bench, case),
        other => bail!("no case has keys of type {other}"),
    }
}

/// With the input `runs_L`, each key starts a run with a chance of one in L.
fn of_sorted<K: Key + Pod + From<u32>>(bench: &Bench, case: &Case) -> Result<Row> {
    let gpu = &bench.gpu;
    let len = case.len()?;
    let mean = parse_size(case.input.strip_prefix("runs_").context("the input is not runs_LENGTH")?)?;
    let mut rng = fastrand::Rng::with_seed(bench.seed);
    let mut last = 0;
    let next_key = |_| {
        last += u32::from(rng.usize(..mean) == 0);
        K::from(last)
    };
    let keys = gpu.upload(&(0..len).map(next_key).collect::<Vec<_>>())?;
    let is_reduce = case.family == "reduce";
    // These sum to zero, in any order, with no rounding.
    let values: Vec<_> = (0..if is_reduce { len } else { 0 }).map(|index| (index % 7) as f32 - 3.0).collect();
    let values = gpu.upload(&values)?;

    let room = last as usize + 1;
    let mut unique = gpu.zeros::<K>(room)?;
    let mut count = gpu.zeros::<u32>(1)?;
    let mut lengths = gpu.zeros::<u32>(room)?;
    let mut sums = gpu.zeros::<f32>(room)?;
    let rivals = Rivals {
        peers: vec![if is_reduce { "ReduceByKey" } else { "DeviceRunLengthEncode" }],
        types: case.types.into(),
        job: Job { keys: keys.address(), values: values.address(), len, ..Job::default() },
        outputs: [(&unique).into(), if is_reduce { (&sums).into() } else { (&lengths).into() }],
        restore: None,
        moved_bytes: (len + room) * size_of::<K>() + 4 * (values.len() + room),
    };
    bench.compare(rivals, &mut |gpu, scratch| match DeviceRuns::new(gpu).scratch(scratch) {
        runs if is_reduce => runs.reduce(&keys, &values, Reduce::Sum, &mut unique, &mut sums, &mut count),
        runs => runs.lengths(&keys, &mut unique, &mut lengths, &mut count),
    })
}

/// Keys, inverse and counts are all `i64`, as PyTorch has them.
pub fn unique(bench: &Bench, case: &Case) -> Result<Row> {
    let gpu = &bench.gpu;
    let len = case.len()?;
    let answer = bench.pytorch.borrow_mut().ask(&serde_json::json!({
        "call": "unique", "length": len, "pattern": inputs::pattern_index(case.input)?,
        "seed": bench.seed_of(0), "calls": bench.peer_calls(len),
    }))?;
    let keys = bench.generate::<i64>(len, case.input, 0)?;
    let [mut unique, mut inverse, mut counts] = [gpu.zeros::<i64>(len)?, gpu.zeros(len)?, gpu.zeros(len)?];
    let mut count = gpu.zeros::<usize>(1)?;
    warpsort::unique(gpu, &keys, &mut unique, &mut count, UniqueExtras::new())?;

    let in_use = 8 * gpu.download(&count)?[0];
    let outputs = [Bytes(unique.address(), in_use), (&inverse).into(), Bytes(counts.address(), in_use)];
    let mut call = |gpu: &_, scratch: &mut _| {
        let extras = UniqueExtras::new().inverse(&mut inverse).counts(&mut counts);
        DeviceRuns::new(gpu).scratch(scratch).unique(&keys, &mut unique, &mut count, extras)
    };
    let ms = bench.time_ours([outputs[0], outputs[1]], None, &mut call, &|| answer.expect(bench, outputs))?;
    Ok(Row { ms, peer: "torch.unique", peer_ms: answer.ms, copy_ms: bench.copy_ms(16 * len + 2 * in_use)? })
}

/// The size is the haystack's, and the input the number of needles. Both are below the variant, which sets how many
/// pairs there are. It is timed against our `equal_range`, which is its first step.
pub fn join(bench: &Bench, case: &Case) -> Result<Row> {
    let gpu = &bench.gpu;
    let mut rng = fastrand::Rng::with_seed(bench.seed);
    let distinct = parse_size(case.variant)? as u32;
    let [mut keys, sought] =
        [case.len()?, parse_size(case.input)?].map(|len| (0..len).map(|_| rng.u32(..distinct)).collect::<Vec<_>>());
    keys.sort_unstable();
    let haystack = gpu.upload(&keys)?;
    let needles = gpu.upload(&sought)?;
    let [mut begins, mut ends] = [gpu.zeros::<u32>(needles.len())?, gpu.zeros(needles.len())?];
    let mut ranges = |gpu: &_, scratch: &mut _| {
        DeviceFind::new(gpu).scratch(scratch).equal_range(&haystack, &needles, &mut begins, &mut ends)
    };
    let peer_ms = bench.time_ours([Bytes::default(); 2], None, &mut ranges, &|| Ok(()))?[0];

    let ranges = gpu.download(&begins)?.into_iter().zip(gpu.download(&ends)?).zip(0u32..);
    let expected: (Vec<_>, Vec<_>) =
        ranges.flat_map(|((begin, end), needle)| (begin..end).map(move |key| (key, needle))).unzip();
    let expected = [gpu.upload(&expected.0)?, gpu.upload(&expected.1)?];
    let [mut keys_at, mut needles_at] = [gpu.zeros::<u32>(expected[0].len())?, gpu.zeros(expected[0].len())?];
    let outputs = [&keys_at, &needles_at].map(Bytes::from);
    let mut count = gpu.zeros(1)?;
    let mut call = |gpu: &_, scratch: &mut _| {
        DeviceFind::new(gpu).scratch(scratch).join(&haystack, &needles, &mut keys_at, &mut needles_at, &mut count)
    };
    let check = || (0..2).try_for_each(|side| bench.expect_same(outputs[side], (&expected[side]).into()));
    let ms = bench.time_ours(outputs, None, &mut call, &check)?;
    let copy_ms = bench.copy_ms(4 * (keys.len() + sought.len()) + 2 * outputs[0].1)?;
    Ok(Row { ms, peer: "warpsort equal_range", peer_ms, copy_ms })
}
