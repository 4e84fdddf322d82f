//! The cases of the searches.

use anyhow::{Result, bail};
use bytemuck::Pod;
use warpsort::{Buffer, DeviceFind, Key};

use crate::cases::Case;
use crate::orders::Above;
use crate::peers::Job;
use crate::timing::{Bench, Bytes, Rivals, Row};

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    match case.types {
        "i8" => bounds::<i8>(bench, case),
        "i16" => bounds::<i16>(bench, case),
        "i32" => bounds::<i32>(bench, case),
        "i64" => bounds::<i64>(bench, case),
        other => bail!("no case has keys of type {other}"),
    }
}

fn bounds<K: Key + Pod>(bench: &Bench, case: &Case) -> Result<Row> {
    let sorted = |keys: Buffer<K>| -> Result<_> {
        let out = bench.gpu.zeros::<K>(keys.len())?;
        let job = Job { keys: keys.address(), keys_out: out.address(), len: keys.len(), ..Job::default() };
        bench.run_peer(&format!("Prepare_{}", case.types), job, false).and(Ok(out))
    };
    let (len, upper, needles_sorted) = (case.len()?, case.variant == "upper", case.family == "find_sorted");
    let count = len * case.input.trim_end_matches('%').parse::<usize>()? / 100;
    // Where the haystack has no negative keys, half of the needles lie outside its range.
    let haystack = sorted(bench.generate(len, if case.variant == "outside" { "half_range" } else { "random" }, 0)?)?;
    let needles = bench.generate(count, if case.variant == "clustered" { "clustered" } else { "random" }, 1)?;
    let needles = if needles_sorted { sorted(needles)? } else { needles };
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

pub fn find_if(bench: &Bench, case: &Case) -> Result<Row> {
    let (items, limit) = (bench.generate::<u32>(case.len()?, "half_range", 0)?, u32::MAX / 2);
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
