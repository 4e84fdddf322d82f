//! The cases of the sorts and of the merge.

use anyhow::{Result, bail};
use bytemuck::Pod;
use num_complex::Complex;
use warpsort::{
    Ascending, Buffer, Descending, DeviceAxisSort, DeviceMerge, DeviceMergeSort, DeviceRadixSort, DeviceSegmentedSort,
    Gpu, Key, KeyOrder, Order, Segments, View,
};

use crate::cases::Case;
use crate::inputs;
use crate::orders::{ByGroupThenScore, Less, Record};
use crate::peers::Job;
use crate::timing::{Bench, Bytes, Rivals, Row};

/// With more segments `DeviceSegmentedRadixSort` takes seconds, and never wins.
const MOST_RADIX_SEGMENTS: usize = 300_000;

/// The input and output of a sort. Without values, those arrays are empty.
struct Data<K> {
    keys: Buffer<K>,
    values: Buffer<u32>,
    keys_out: Buffer<K>,
    values_out: Buffer<u32>,
    in_place: bool,
    /// The number of items, if it is left on the device. The arrays are then twice as long.
    count: Option<Buffer<u64>>,
}

/// Calls the form of the sort that the data asks for.
macro_rules! sort {
    ($sorter:expr, $data:ident $(, $segments:expr)?) => {
        match ($data.in_place, $data.values.is_empty()) {
            (false, true) => $sorter.sort_keys_copy(&$data.keys, &mut $data.keys_out $(, $segments)?),
            (false, false) => $sorter.sort_pairs_copy(&$data.keys, &$data.values, &mut $data.keys_out, &mut $data.values_out $(, $segments)?),
            (true, true) => $sorter.sort_keys(&mut $data.keys_out $(, $segments)?),
            (true, false) => $sorter.sort_pairs(&mut $data.keys_out, &mut $data.values_out $(, $segments)?),
        }
    };
}

impl<K: Pod> Data<K> {
    fn new(bench: &Bench, case: &Case, pattern: &str) -> Result<(Self, Rivals)> {
        let len = case.len()?;
        let values = if case.types.contains('+') { len } else { 0 };
        let is_counted = case.variant == "half_full";
        let room = 1 + usize::from(is_counted);
        let data = Self {
            keys: bench.generate_in(room * len, len, pattern, 0)?,
            values: bench.generate_in(room * values, values, "ascending", 1)?,
            keys_out: bench.gpu.zeros(room * len)?,
            values_out: bench.gpu.zeros(room * values)?,
            in_place: case.variant == "in_place",
            count: is_counted.then(|| bench.gpu.upload(&[len as u64])).transpose()?,
        };
        let filled = |Bytes(address, bytes)| Bytes(address, bytes / room);
        let inputs = [Bytes::from(&data.keys), Bytes::from(&data.values)].map(filled);
        let rivals = Rivals {
            types: case.types.into(),
            job: Job {
                keys: inputs[0].0,
                values: inputs[1].0,
                len,
                flipped: (case.variant == "descending").into(),
                ..Job::default()
            },
            outputs: [Bytes::from(&data.keys_out), Bytes::from(&data.values_out)].map(filled),
            restore: data.in_place.then_some(inputs),
            moved_bytes: 2 * (inputs[0].1 + inputs[1].1),
            ..Rivals::default()
        };
        Ok((data, rivals))
    }
}

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    match (case.types.split('+').next().unwrap_or_default(), case.variant) {
        (key, _) if case.family == "radix_sort" => match key {
            "u8" => radix::<u8>(bench, case),
            "u16" => radix::<u16>(bench, case),
            "u32" => radix::<u32>(bench, case),
            "u64" => radix::<u64>(bench, case),
            "i32" => radix::<i32>(bench, case),
            "i64" => radix::<i64>(bench, case),
            "f32" => radix::<f32>(bench, case),
            "f64" => radix::<f64>(bench, case),
            other => bail!("no case has keys of type {other}"),
        },
        ("u32", "descending") => by_comparison::<u32>(bench, case, Descending),
        ("u32", "custom") => by_comparison(bench, case, Less),
        ("u32", _) => by_comparison::<u32>(bench, case, Ascending),
        ("i32", _) => by_comparison::<i32>(bench, case, Ascending),
        ("c64", _) => complex_segments(bench, case),
        ("u64", _) => by_comparison::<u64>(bench, case, Ascending),
        ("f32", _) => by_comparison::<f32>(bench, case, Ascending),
        ("record", _) => by_comparison::<Record>(bench, &Case { input: "record", ..*case }, ByGroupThenScore),
        (other, _) => bail!("no case has keys of type {other}"),
    }
}

fn by_comparison<K: Pod>(bench: &Bench, case: &Case, order: impl Order<K> + Copy) -> Result<Row> {
    if case.family == "segmented" {
        return segmented(bench, case, order);
    }
    let (mut data, rivals) = Data::<K>::new(bench, case, case.input)?;
    let mut call = |gpu: &Gpu, scratch: &mut _| {
        let mut sorter = DeviceMergeSort::new(gpu).by(order).scratch(scratch);
        if let Some(count) = &data.count {
            sorter = sorter.count(count);
        }
        sort!(sorter, data)
    };
    bench.compare(Rivals { peers: vec!["DeviceMergeSort"], ..rivals }, &mut call)
}

fn radix<K: Key + Pod>(bench: &Bench, case: &Case) -> Result<Row> {
    let (mut data, mut rivals) = Data::<K>::new(bench, case, case.input)?;
    let order: KeyOrder = if case.variant == "descending" { Descending.into() } else { Ascending.into() };
    let bits: Option<u32> = case.variant.strip_prefix("bits_").map(str::parse).transpose()?;
    rivals.job.count = bits.map_or(8 * size_of::<K>(), |bits| bits as usize);
    let mut call = |gpu: &Gpu, scratch: &mut _| {
        let mut sorter = DeviceRadixSort::new(gpu).by(order).scratch(scratch);
        if let Some(bits) = bits {
            sorter = sorter.bits(0..bits);
        }
        if let Some(count) = &data.count {
            sorter = sorter.count(count);
        }
        sort!(sorter, data)
    };
    bench.compare(Rivals { peers: vec!["DeviceRadixSort"], ..rivals }, &mut call)
}

fn segmented<K: Pod>(bench: &Bench, case: &Case, order: impl Order<K> + Copy) -> Result<Row> {
    let (mut data, mut rivals) =
        Data::<K>::new(bench, case, if inputs::is_pattern(case.variant) { case.variant } else { "random" })?;
    let offsets = inputs::offsets(case.input, data.keys.len(), bench.seed)?;
    let count = offsets.len() - 1;
    // Separate ranges each leave out their last item.
    let is_separate = matches!(case.variant, "gaps" | "shuffled");
    let mut ranges: Vec<_> =
        offsets.windows(2).filter(|_| is_separate).map(|range| (range[0], range[0].max(range[1] - 1))).collect();
    if case.variant == "shuffled" {
        fastrand::Rng::with_seed(bench.seed).shuffle(&mut ranges);
    }
    let (begins, ends): (Vec<_>, Vec<_>) = ranges.into_iter().unzip();
    let begins = bench.gpu.upload(if is_separate { &begins } else { &offsets })?;
    let ends = bench.gpu.upload(&ends)?;
    let (segments, peer_ends) = if is_separate {
        (Segments::ranges(&begins, &ends), ends.address())
    } else {
        (Segments::offsets(&begins), begins.slice(1..)?.address())
    };

    rivals.job = Job { begins: begins.address(), ends: peer_ends, count, ..rivals.job };
    rivals.moved_bytes += 4 * (offsets.len() + ends.len());
    rivals.peers.push("DeviceSegmentedSort");
    rivals.peers.extend((count <= MOST_RADIX_SEGMENTS).then_some("DeviceSegmentedRadixSort"));
    bench.compare(rivals, &mut |gpu, scratch| {
        sort!(DeviceSegmentedSort::new(gpu).by(order).scratch(scratch), data, segments)
    })
}

/// Complex keys, against random `u64`. Their segments have one length, so the axis sort checks them.
fn complex_segments(bench: &Bench, case: &Case) -> Result<Row> {
    let gpu = &bench.gpu;
    let len = case.len()?;
    let offsets = inputs::offsets(case.input, len, bench.seed)?;
    let shape = [offsets.len() - 1, offsets[1] as usize];
    let offsets = gpu.upload(&offsets)?;
    let parts = bench.generate::<f32>(2 * len, "normal", 0)?;
    // SAFETY: the buffer has two floats for each key, and outlives the view.
    let keys = unsafe { View::<Complex<f32>>::from_raw(parts.address(), len) };
    let [mut sorted, mut expected] = [gpu.zeros(len)?, gpu.zeros(len)?];
    DeviceAxisSort::new(gpu, &shape, 1)?.sort(&keys, &mut expected)?;

    let output = Bytes::from(&sorted);
    let mut call = |gpu: &Gpu, scratch: &mut _| {
        DeviceSegmentedSort::new(gpu).scratch(scratch).sort_keys_copy(&keys, &mut sorted, Segments::offsets(&offsets))
    };
    let check = || bench.expect_same(output, Bytes::from(&expected));
    let ms = bench.time_ours([output, Bytes::default()], None, &mut call, &check)?;
    let integers = segmented::<u64>(bench, &Case { types: "u64", ..*case }, Ascending)?;
    Ok(Row { ms, peer: "warpsort u64", peer_ms: integers.ms[0], ..integers })
}

pub fn merge(bench: &Bench, case: &Case) -> Result<Row> {
    let (mut data, mut rivals) = Data::<u32>::new(bench, case, case.input)?;
    let sorted = bench.gpu.zeros::<u32>(data.keys.len())?;
    let middle = data.keys.len() / 2;
    for half in [0..middle, middle..sorted.len()] {
        let keys = data.keys.slice(half.clone())?.address();
        let keys_out = sorted.slice(half.clone())?.address();
        bench.run_peer(
            "DeviceRadixSort_u32",
            Job { keys, keys_out, len: half.len(), count: 32, ..Job::default() },
            false,
        )?;
    }
    let first = sorted.slice(..middle)?;
    let second = sorted.slice(middle..)?;
    rivals.job = Job {
        keys: first.address(),
        len: first.len(),
        values: second.address(),
        count: second.len(),
        ..Job::default()
    };
    rivals.peers.push("DeviceMerge");
    bench.compare(rivals, &mut |gpu, scratch| {
        DeviceMerge::new(gpu).scratch(scratch).merge_keys(&first, &second, &mut data.keys_out)
    })
}
