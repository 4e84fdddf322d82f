//! Sorts a Parquet file by named columns into a new file:
//!
//! ```sh
//! cargo run --example sort_table --no-default-features --features driver,arrow -- in.parquet out.parquet city price:desc
//! ```
//!
//! Each column sorts as the type that the file states, and nulls come last. It reads files that are compressed with Snappy,
//! with Zstandard, or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use clap::Parser;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use warpsort::Gpu;
use warpsort::arrow::{SortColumn, SortOptions, lexsort_to_indices};

/// Sorts a Parquet file by named columns into a new file.
#[derive(Parser)]
struct Options {
    /// A Parquet file.
    input: PathBuf,
    /// This must not exist yet.
    output: PathBuf,
    /// The columns to sort by. Add `:desc` for great values first.
    #[arg(required = true)]
    columns: Vec<String>,
    /// Keep only this many rows.
    #[arg(long)]
    limit: Option<usize>,
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Result<()> {
    let Options { input, output, .. } = options;
    ensure!(!output.exists(), "{} already exists", output.display());
    let table = read(input).with_context(|| format!("can't read {} as a Parquet file", input.display()))?;
    let columns = options.columns.iter().map(|wish| find(&table, wish)).collect::<Result<Vec<_>>>()?;

    let gpu = Gpu::open()?;
    let sorted = take_record_batch(&table, &lexsort_to_indices(&gpu, &columns, options.limit)?)?;
    write(output, &sorted).with_context(|| format!("can't write {}", output.display()))?;
    println!("sorted {} rows on {}", table.num_rows(), gpu.name());
    Ok(())
}

fn read(path: &Path) -> Result<RecordBatch> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    // The reader's own schema lacks the file's metadata, in which pandas keeps its index.
    let metadata = builder.schema().metadata().clone();
    let reader = builder.with_batch_size(1 << 20).build()?;
    let schema = reader.schema().as_ref().clone().with_metadata(metadata).into();
    Ok(concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?)
}

/// The column that a `wish` such as `price:desc` names, and its order.
fn find(table: &RecordBatch, wish: &str) -> Result<SortColumn> {
    let name = wish.strip_suffix(":desc").unwrap_or(wish);
    let names: Vec<_> = table.schema_ref().fields().iter().map(|field| field.name()).collect();
    let values = table.column_by_name(name);
    let values = values.with_context(|| format!("the table has no column {name:?}; its columns are {names:?}"))?;
    Ok(SortColumn {
        values: values.clone(),
        options: Some(SortOptions { descending: name != wish, nulls_first: false }),
    })
}

/// The output gets its name only once it is whole.
fn write(path: &Path, table: &RecordBatch) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(&mut file, table.schema(), Some(properties))?;
    writer.write(table)?;
    writer.close()?;
    file.persist_noclobber(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float64Array, StringArray};

    use super::*;

    fn table(rows: &[(Option<&str>, Option<f64>)]) -> RecordBatch {
        let cities: ArrayRef = Arc::new(StringArray::from_iter(rows.iter().map(|row| row.0)));
        let prices: ArrayRef = Arc::new(Float64Array::from_iter(rows.iter().map(|row| row.1)));
        RecordBatch::try_from_iter_with_nullable([("city", cities, true), ("price", prices, true)]).unwrap()
    }

    /// Runs the program in a folder where `prepare` has made its input.
    fn sorted(prepare: impl FnOnce(&Path) -> Result<()>, arguments: &str) -> Result<RecordBatch> {
        let folder = tempfile::tempdir()?;
        let [input, output] = ["in", "out"].map(|name| folder.path().join(name).display().to_string());
        prepare(input.as_ref())?;
        run(&Options::parse_from(["sort_table", &input, &output].into_iter().chain(arguments.split(' '))))?;
        read(output.as_ref())
    }

    #[test]
    fn sorts_by_the_stated_types() -> Result<()> {
        let (oslo, lima) = (Some("Oslo"), Some("Lima"));
        let rows = [(oslo, Some(9.5)), (None, Some(1.0)), (oslo, None), (lima, Some(2.0)), (oslo, Some(10.0))];
        let expected = table(&[3, 4, 0, 2, 1].map(|row| rows[row]));
        assert_eq!(sorted(|path| write(path, &table(&rows)), "city price:desc")?, expected);
        assert_eq!(sorted(|path| write(path, &table(&rows)), "city price:desc --limit 2")?, expected.slice(0, 2));
        assert_eq!(sorted(|path| write(path, &table(&[])), "price")?, table(&[]));
        Ok(())
    }

    #[test]
    fn names_what_is_wrong() {
        let with_an_output = |path: &Path| Ok(std::fs::write(path.with_file_name("out"), "")?);
        for (result, cause) in [
            (sorted(|path| write(path, &table(&[])), "town"), r#"no column "town"; its columns are ["city", "price"]"#),
            (sorted(|path| Ok(std::fs::write(path, "city,price\nOslo,1\n")?), "city"), "as a Parquet file"),
            (sorted(with_an_output, "city"), "already exists"),
        ] {
            let message = format!("{:#}", result.unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
