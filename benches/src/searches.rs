//! The cases of the searches.

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use warpsort::{Buffer, DeviceAxisSort, DeviceFind, Key};

use crate::cases::{Case, parse_size};
use crate::inputs;
use crate::orders::Above;
use crate::peers::Job;
use crate::timing::{Bench, Bytes, Rivals, Row};

/// The needles in each row of the variant `sorted_rows`.
const SORTED_ROW_LEN: usize = 4096;

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    match case.types {
        "i8" => bounds::<i8>(bench, case),
        "i16" => bounds::<i16>(bench, case),
        "i32" => bounds::<i32>(bench, case),
        "i64" => bounds::<i64>(bench, case),
        "f32" => bounds::<f32>(bench, case),
        other => bail!("no case has keys of type {other}"),
    }
}

fn bounds<K: Key + Pod>(bench: &Bench, case: &Case) -> Result<Row> {
    let sorted = |keys: Buffer<K>| -> Result<_> {
        let out = bench.gpu.zeros::<K>(keys.len())?;
        let job = Job { keys: keys.address(), keys_out: out.address(), len: keys.len(), ..Job::default() };
        bench.run_peer(&format!("Prepare_{}", case.types), job, false).and(Ok(out))
    };
    let len = case.len()?;
    let upper = case.variant == "upper";
    let needles_sorted = case.family == "find_sorted";
    let count = match case.input.strip_suffix('%') {
        Some(percent) => len * percent.parse::<usize>()? / 100,
        None => parse_size(case.input)?,
    };
    let [of_haystack, of_needles] = match case.variant {
        // Where the haystack has no negative keys, half of the needles lie outside its range.
        "outside" => ["half_range", "random"],
        "clustered" => ["random", "clustered"],
        "normal" | "in_order" => ["normal"; 2],
        _ => ["random"; 2],
    };
    let haystack = sorted(bench.generate(len, of_haystack, 0)?)?;
    let mut needles = bench.generate(count, of_needles, 1)?;
    if case.variant == "sorted_rows" {
        let unsorted = std::mem::replace(&mut needles, bench.gpu.zeros(count)?);
        DeviceAxisSort::new(&bench.gpu, &[count / SORTED_ROW_LEN, SORTED_ROW_LEN], 1)?.sort(&unsorted, &mut needles)?;
    }
    let needles = if needles_sorted || case.variant == "in_order" { sorted(needles)? } else { needles };
    if case.variant == "equal_range" {
        return equal_range(bench, &haystack, &needles);
    }
    let mut positions = bench.gpu.zeros::<u32>(count)?;

    let rivals = Rivals {
        peers: if needles_sorted { vec!["LowerBound", "LowerBoundSortedValues"] } else { vec!["LowerBound"] },
        types: case.types.into(),
        job: Job {
            keys: haystack.address(),
            values: needles.address(),
            len,
            count,
            flipped: upper.into(),
            ..Job::default()
        },
        outputs: [(&positions).into(), Bytes::default()],
        restore: None,
        moved_bytes: (len + count) * size_of::<K>() + 4 * count,
    };
    bench.compare(rivals, &mut |gpu, scratch| {
        let find = DeviceFind::new(gpu).scratch(scratch);
        match (needles_sorted, upper) {
            (false, false) => find.lower_bound(&haystack, &needles, &mut positions),
            (false, true) => find.upper_bound(&haystack, &needles, &mut positions),
            (true, false) => find.lower_bound_sorted_values(&haystack, &needles, &mut positions),
            (true, true) => find.upper_bound_sorted_values(&haystack, &needles, &mut positions),
        }
    })
}

/// Against our own two searches.
fn equal_range<K: Key + Pod>(bench: &Bench, haystack: &Buffer<K>, needles: &Buffer<K>) -> Result<Row> {
    let positions = || bench.gpu.zeros::<u32>(needles.len());
    let [mut lower, mut upper, mut begins, mut ends] = [positions()?, positions()?, positions()?, positions()?];
    let [expected, outputs] = [[&lower, &upper], [&begins, &ends]].map(|pair| pair.map(Bytes::from));
    let mut both = |gpu: &_, scratch: &mut _| {
        let find = DeviceFind::new(gpu).scratch(scratch);
        find.lower_bound(haystack, needles, &mut lower).and(find.upper_bound(haystack, needles, &mut upper))
    };
    let peer_ms = bench.time_ours(expected, None, &mut both, &|| Ok(()))?[0];

    let mut call = |gpu: &_, scratch: &mut _| {
        DeviceFind::new(gpu).scratch(scratch).equal_range(haystack, needles, &mut begins, &mut ends)
    };
    let check = || bench.expect_same(outputs[0], expected[0]).and(bench.expect_same(outputs[1], expected[1]));
    let ms = bench.time_ours(outputs, None, &mut call, &check)?;
    let copy_ms = bench.copy_ms(Bytes::from(haystack).1 + Bytes::from(needles).1 + 2 * outputs[0].1)?;
    Ok(Row { ms, peer: "warpsort lower and upper", peer_ms, copy_ms })
}

/// Normal `f32` needles in each row of normal keys. The case's size is rows by keys, and its input the needles of a row.
pub fn in_rows(bench: &Bench, case: &Case) -> Result<Row> {
    let gpu = &bench.gpu;
    let (rows, len) = case.size.split_once('x').context("the size is not ROWSxKEYS")?;
    let [rows, len, count] = [parse_size(rows)?, parse_size(len)?, parse_size(case.input)?];
    let answer = bench.pytorch.borrow_mut().ask(&serde_json::json!({
        "call": "search", "rows": rows, "length": len, "count": count, "pattern": inputs::pattern_index("normal")?,
        "seeds": [bench.seed_of(0), bench.seed_of(1)], "calls": bench.peer_calls(rows * count),
    }))?;
    let mut haystack = gpu.zeros::<f32>(rows * len)?;
    DeviceAxisSort::new(gpu, &[rows, len], 1)?.sort(&bench.generate::<f32>(rows * len, "normal", 0)?, &mut haystack)?;
    let needles = bench.generate::<f32>(rows * count, "normal", 1)?;
    let mut positions = gpu.zeros::<i64>(rows * count)?;

    let output = Bytes::from(&positions);
    let mut call = |gpu: &_, scratch: &mut _| {
        DeviceFind::new(gpu).scratch(scratch).rows(rows).lower_bound(&haystack, &needles, &mut positions)
    };
    let ms = bench.time_ours([output, Bytes::default()], None, &mut call, &|| answer.expect(bench, [output]))?;
    let copy_ms = bench.copy_ms(4 * rows * (len + count) + output.1)?;
    Ok(Row { ms, peer: "torch.searchsorted", peer_ms: answer.ms, copy_ms })
}

pub fn find_if(bench: &Bench, case: &Case) -> Result<Row> {
    let items = bench.generate::<u32>(case.len()?, "half_range", 0)?;
    let limit = u32::MAX / 2;
    let mut position = bench.gpu.zeros::<u32>(1)?;
    let rivals = Rivals {
        peers: vec!["FindIf"],
        types: case.types.into(),
        job: Job { keys: items.address(), len: items.len(), count: limit as usize, ..Job::default() },
        outputs: [(&position).into(), Bytes::default()],
        restore: None,
        moved_bytes: 4 * items.len(),
    };
    bench.compare(rivals, &mut |gpu, scratch| {
        DeviceFind::new(gpu).scratch(scratch).find_if(&items, Above(limit), &mut position)
    })
}
