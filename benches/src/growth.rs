//! How time grows with length: each call against ten times the same call on a tenth as many items.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use warpsort::{DeviceAxisSort, DeviceFind, DeviceMergeSort, DeviceRadixSort, DeviceSegmentedSort, Segments};

use crate::cases::Case;
use crate::timing::{Bench, Bytes, Row};

/// The length of a segment, and of a row along an axis.
const ROW_LEN: usize = 1 << 16;

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    let len = case.len()?;
    let time = match case.input {
        "find" | "find_sorted" => search,
        "merge_sort" | "radix_sort" | "segmented" | "axis_sort" => sort,
        "host" => on_host,
        _ => as_usual,
    };
    // A slow tenth would flatter the long call, so the better of two counts.
    let tenth = || time(bench, case.input, len / 10).map(|ms| ms[0]);
    let before = tenth()?;
    let ms = time(bench, case.input, len)?;
    let after = tenth()?;
    let peer_ms = 10.0 * before.min(after);
    Ok(Row { ms, peer: "ten tenths", peer_ms, copy_ms: bench.copy_ms(8 * len)? })
}

fn sort(bench: &Bench, call: &str, len: usize) -> Result<Vec<f32>> {
    let keys = bench.generate::<u32>(len, "random", 0)?;
    let mut sorted = bench.gpu.zeros::<u32>(len)?;
    let offsets = bench.gpu.upload(&(0..=len).step_by(ROW_LEN).collect::<Vec<_>>())?;
    let output = Bytes::from(&sorted);
    let row_len = if matches!(call, "segmented" | "axis_sort") { ROW_LEN } else { len };
    let check = || bench.peers.expect_no("unsorted_keys", &[keys.address(), output.0, row_len as u64], len);
    bench.time_ours(
        [output, Bytes::default()],
        None,
        &mut |gpu, scratch| match call {
            "merge_sort" => DeviceMergeSort::new(gpu).scratch(scratch).sort_keys_copy(&keys, &mut sorted),
            "radix_sort" => DeviceRadixSort::new(gpu).scratch(scratch).sort_keys_copy(&keys, &mut sorted),
            "segmented" => DeviceSegmentedSort::new(gpu).scratch(scratch).sort_keys_copy(
                &keys,
                &mut sorted,
                Segments::offsets(&offsets),
            ),
            _ => DeviceAxisSort::new(gpu, &[len / ROW_LEN, ROW_LEN], 1)?.scratch(scratch).sort(&keys, &mut sorted),
        },
        &check,
    )
}

/// There is a needle for every four keys.
fn search(bench: &Bench, call: &str, len: usize) -> Result<Vec<f32>> {
    let mut haystack = bench.generate::<u32>(len, "random", 0)?;
    let mut needles = bench.generate::<u32>(len / 4, "random", 1)?;
    warpsort::sort(&bench.gpu, &mut haystack)?;
    if call == "find_sorted" {
        warpsort::sort(&bench.gpu, &mut needles)?;
    }
    bench.gpu.release_scratch()?;
    let mut bounds = bench.gpu.zeros::<u32>(needles.len())?;
    let output = Bytes::from(&bounds);
    let check = || {
        bench.peers.expect_no(
            "misplaced_bounds",
            &[haystack.address(), needles.address(), output.0, len as u64],
            needles.len(),
        )
    };
    bench.time_ours(
        [output, Bytes::default()],
        None,
        &mut |gpu, scratch| match DeviceFind::new(gpu).scratch(scratch) {
            find if call == "find_sorted" => find.lower_bound_sorted_values(&haystack, &needles, &mut bounds),
            find => find.lower_bound(&haystack, &needles, &mut bounds),
        },
        &check,
    )
}

/// Our time in one of the family's own cases, whose peer checks the result.
fn as_usual(bench: &Bench, family: &str, len: usize) -> Result<Vec<f32>> {
    let name = match family {
        "top_k" | "partition" => format!("{family}/f32/{}x{ROW_LEN}/axis1", len / ROW_LEN),
        "runs" | "reduce" => format!("{family}/u32/{len}/runs_1000"),
        "table" => format!("table/numbers/{len}/random"),
        other => bail!("no call is named {other}"),
    };
    Ok(crate::run(bench, &name)?.ms)
}

/// The wall time of the second of two sorts of a slice.
fn on_host(bench: &Bench, _call: &str, len: usize) -> Result<Vec<f32>> {
    let unsorted = bench.generate::<u32>(len, "random", 0)?;
    let mut keys = bench.gpu.download(&unsorted)?;
    let sum_of = |keys: &[u32]| keys.par_iter().map(|&key| u64::from(key)).sum::<u64>();
    let sum = sum_of(&keys);
    warpsort::host::sort(&bench.gpu, &mut keys)?;
    bench.gpu.read(&unsorted, &mut keys)?;

    let start = Instant::now();
    warpsort::host::sort(&bench.gpu, &mut keys)?;
    let ms = start.elapsed().as_secs_f32() * 1000.0;
    ensure!(keys.is_sorted() && sum_of(&keys) == sum, "WRONG RESULT");
    Ok(vec![ms])
}
