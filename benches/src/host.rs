//! Sorts of ordinary slices, in wall time: long ones against rayon, and short ones against the standard sort.

use std::cmp::Ordering;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use rayon::prelude::*;
use warpsort::Key;
use warpsort::host::HostSort;

use crate::cases::Case;
use crate::timing::{Bench, Row, median};

/// Below this length the peer is the standard sort, and there are more calls.
const SHORT_LEN: usize = 100_000;

/// Between calls, each thread puts this many keys back. A slice that is no longer stays in the caller's cache.
const RESTORED_AT_ONCE: usize = 1 << 22;

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    match case.types {
        "u64" => sort(bench, case, u64::cmp),
        "f32" => sort(bench, case, f32::total_cmp),
        other => bail!("no case has keys of type {other}"),
    }
}

fn sort<K: Key + Pod + Send + Sync>(
    bench: &Bench,
    case: &Case,
    compare: impl Fn(&K, &K) -> Ordering + Sync,
) -> Result<Row> {
    let mut on_device = bench.generate::<K>(case.len()?, case.input, 0)?;
    let unsorted = bench.gpu.download(&on_device)?;
    let is_short = unsorted.len() < SHORT_LEN;
    // The median of some calls after a warm-up, and the last one's result.
    let time = |calls: usize, call: &mut dyn FnMut(&mut [K]) -> warpsort::Result<()>| -> Result<(f32, Vec<K>)> {
        let mut keys = bytemuck::zeroed_vec(unsorted.len());
        let mut times = Vec::new();
        for _ in 0..=if is_short { 101 } else { calls } {
            keys.par_chunks_mut(RESTORED_AT_ONCE)
                .zip(unsorted.par_chunks(RESTORED_AT_ONCE))
                .for_each(|(to, from)| to.copy_from_slice(from));
            let start = Instant::now();
            call(&mut keys)?;
            times.push(start.elapsed().as_secs_f32() * 1000.0);
        }
        Ok((median(&mut times[1..]), keys))
    };

    let peer = if is_short { "sort_unstable" } else { "rayon" };
    let calls = if unsorted.len() > 20_000_000 { 7 } else { 11 };
    let (peer_ms, expected) = time(calls / 2, &mut |keys| {
        if is_short {
            keys.sort_unstable_by(&compare)
        } else {
            keys.par_sort_unstable_by(&compare)
        }
        Ok(())
    })?;
    let mut ms = Vec::new();
    for tuning in &bench.tunings {
        let gpu = bench.gpu.tuned(tuning);
        let sorter = match case.variant {
            "eighth" => HostSort::new(&gpu).budget(size_of_val(&*unsorted) / 8),
            _ => HostSort::new(&gpu),
        };
        let (ours, sorted) = time(calls, &mut |keys| sorter.sort_keys(keys))?;
        ensure!(
            bytemuck::cast_slice::<K, u8>(&sorted) == bytemuck::cast_slice::<K, u8>(&expected),
            "WRONG RESULT with tuning `{tuning}`"
        );
        ms.push(ours);
    }
    let copy_ms =
        time(calls, &mut |keys| bench.gpu.write(keys, &mut on_device).and(bench.gpu.read(&on_device, keys)))?.0;
    Ok(Row { ms, peer, peer_ms, copy_ms })
}
