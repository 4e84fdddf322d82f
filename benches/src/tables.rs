//! The cases on tables: against cuDF's method, with a limit against the whole sort, and on the host against arrow-rs.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use arrow_ord::sort::LexicographicalComparator;
use arrow_schema::DataType;
use warpsort::arrow::SortColumn;
use warpsort::{Buffer, Column, DeviceTableSort, Gpu};

use crate::cases::Case;
use crate::peers::Job;
use crate::table_inputs;
use crate::timing::{Bench, Bytes, Rivals, Row, median};

/// One column's arrays.
struct OnDevice<'a> {
    source: &'a SortColumn,
    offsets: Option<Buffer<i32>>,
    data: Buffer<u8>,
    valid: Option<Buffer<u8>>,
}

impl<'a> OnDevice<'a> {
    fn new(gpu: &Gpu, source: &'a SortColumn) -> Result<Self> {
        let array = source.values.to_data();
        let (data, offsets) = array.buffers().split_last().context("the column has no data")?;
        Ok(Self {
            source,
            offsets: offsets.first().map(|offsets| gpu.upload(offsets.typed_data())).transpose()?,
            data: gpu.upload(data)?,
            valid: array.nulls().map(|nulls| gpu.upload(nulls.validity())).transpose()?,
        })
    }

    fn column(&self) -> Column<'_> {
        let column = match (&self.offsets, self.source.values.data_type()) {
            (Some(offsets), _) => Column::bytes(offsets, &self.data),
            (_, DataType::Int32) => Column::cast::<i32>(&self.data),
            (_, DataType::Float32) => Column::cast::<f32>(&self.data),
            (_, DataType::Float64) => Column::cast::<f64>(&self.data),
            _ => Column::cast::<i64>(&self.data),
        };
        let column = if self.source.options.unwrap_or_default().descending { column.descending() } else { column };
        if let Some(valid) = &self.valid { column.valid(valid, 0) } else { column }
    }

    /// In the order that `table.cu` has them.
    fn arrays(&self) -> impl Iterator<Item = Bytes> {
        self.offsets.iter().map(Bytes::from).chain([(&self.data).into()]).chain(self.valid.iter().map(Bytes::from))
    }
}

pub fn run(bench: &Bench, case: &Case) -> Result<Row> {
    let gpu = &bench.gpu;
    let len = case.len()?;
    let (schema, sources) = table_inputs::table(case.types, len, bench.seed)?;
    if case.variant == "arrow" {
        return on_host(gpu, &sources);
    }
    let columns = sources.iter().map(|source| OnDevice::new(gpu, source)).collect::<Result<Vec<_>>>()?;
    let sort = |gpu: &Gpu, scratch: &mut Buffer<u8>, rows: &mut Buffer<u32>| {
        let sorter = DeviceTableSort::new(gpu).scratch(scratch).limit(rows.len());
        columns.iter().fold(sorter, |sorter, column| sorter.column(column.column())).argsort(rows)
    };
    let arrays: Vec<_> = columns.iter().flat_map(OnDevice::arrays).collect();
    let moved_bytes = arrays.iter().map(|array| array.1).sum::<usize>() + 4 * len;
    let mut rows = gpu.zeros::<u32>(len)?;
    let outputs = [(&rows).into(), Bytes::default()];

    let Some(limit) = case.variant.strip_prefix("limit_") else {
        let addresses: Vec<_> = arrays.iter().map(|array| array.0).collect();
        let job = Job { keys: addresses.as_ptr() as u64, len, ..Job::default() };
        // Only columns of one type of number have the second peer.
        let is_uniform = schema.starts_with(char::is_numeric);
        let peers = if is_uniform { vec!["DeviceMergeSort", "ColumnByColumn"] } else { vec!["DeviceMergeSort"] };
        let rivals = Rivals { peers, types: schema.into(), job, outputs, restore: None, moved_bytes };
        return bench.compare(rivals, &mut |gpu, scratch| sort(gpu, scratch, &mut rows));
    };
    let peer_ms = bench.time_ours(outputs, None, &mut |gpu, scratch| sort(gpu, scratch, &mut rows), &|| Ok(()))?[0];
    let mut first = gpu.zeros::<u32>(limit.parse()?)?;
    let kept = Bytes::from(&first);
    let check = || bench.expect_same(kept, outputs[0]);
    let ms =
        bench.time_ours([kept, Bytes::default()], None, &mut |gpu, scratch| sort(gpu, scratch, &mut first), &check)?;
    Ok(Row { ms, peer: "warpsort with no limit", peer_ms, copy_ms: bench.copy_ms(moved_bytes)? })
}

/// Wall time, from host memory to host memory. arrow-rs is timed once, and its ties may be in any order.
fn on_host(gpu: &Gpu, columns: &[SortColumn]) -> Result<Row> {
    let start = Instant::now();
    let theirs = arrow_ord::sort::lexsort_to_indices(columns, None)?;
    let peer_ms = start.elapsed().as_secs_f32() * 1000.0;

    let ours = warpsort::arrow::lexsort_to_indices(gpu, columns, None)?;
    let comparator = LexicographicalComparator::try_new(columns)?;
    let ties = |(&a, &b): (&u32, &u32)| a == b || comparator.compare(a as usize, b as usize).is_eq();
    ensure!(ours.len() == theirs.len() && ours.values().iter().zip(theirs.values()).all(ties), "WRONG RESULT");

    let mut times = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        warpsort::arrow::lexsort_to_indices(gpu, columns, None)?;
        times.push(start.elapsed().as_secs_f32() * 1000.0);
    }
    let start = Instant::now();
    columns.iter().try_for_each(|column| OnDevice::new(gpu, column).map(drop))?;
    Ok(Row { ms: vec![median(&mut times)], peer: "arrow-rs", peer_ms, copy_ms: start.elapsed().as_secs_f32() * 1000.0 })
}
