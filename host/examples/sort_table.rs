//! Sorts a CSV file by named columns into a new file:
//!
//! ```sh
//! cargo run --example sort_table --no-default-features --features driver,arrow -- in.csv out.csv city price:desc
//! ```
//!
//! A column whose cells are all numbers or all dates sorts as those, and any other as bytes. Empty cells are nulls, and come
//! last. Every cell is written as it was read, so that `007` stays `007`.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_csv::reader::Format;
use arrow_csv::{ReaderBuilder, WriterBuilder};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use clap::Parser;
use warpsort::Gpu;
use warpsort::arrow::{SortColumn, SortOptions, lexsort_to_indices};

/// Sorts a CSV file by named columns into a new file.
#[derive(Parser)]
struct Options {
    /// A table in UTF-8, whose first line names its columns.
    input: PathBuf,
    /// This must not exist yet.
    output: PathBuf,
    /// The columns to sort by. Add `:desc` for great values first.
    #[arg(required = true)]
    columns: Vec<String>,
    /// Keep only this many rows.
    #[arg(long)]
    limit: Option<usize>,
    /// What lies between cells.
    #[arg(long, default_value_t = ',')]
    delimiter: char,
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Result<()> {
    let Options { input, output, .. } = options;
    ensure!(!output.exists(), "{} already exists", output.display());
    ensure!(options.delimiter.is_ascii(), "the delimiter must be an ASCII character");
    let format = Format::default().with_header(true).with_delimiter(options.delimiter as u8);
    let (text, columns) = read(options, &format).with_context(|| format!("can't read {}", input.display()))?;

    let gpu = Gpu::open()?;
    let sorted = take_record_batch(&text, &lexsort_to_indices(&gpu, &columns, options.limit)?)?;
    write(options, &sorted).with_context(|| format!("can't write {}", output.display()))?;
    println!("sorted {} rows on {}", text.num_rows(), gpu.name());
    Ok(())
}

/// Every cell as text, and the columns to sort by, with their own types.
fn read(options: &Options, format: &Format) -> Result<(RecordBatch, Vec<SortColumn>)> {
    let mut file = File::open(&options.input)?;
    let (schema, _) = format.infer_schema(&mut file, None)?;
    let mut read_as = |fields: Vec<Field>, columns: Vec<usize>| -> Result<RecordBatch> {
        file.rewind()?;
        let builder = ReaderBuilder::new(Arc::new(Schema::new(fields))).with_format(format.clone());
        let reader = builder.with_projection(columns).build(&mut file)?;
        let schema = reader.schema();
        Ok(concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?)
    };
    let fields_as = |data_type: &dyn Fn(&DataType) -> DataType| {
        schema.fields().iter().map(|field| Field::new(field.name(), data_type(field.data_type()), true)).collect()
    };

    let (indices, sort_options): (_, Vec<_>) =
        options.columns.iter().map(|wish| find(&schema, wish)).collect::<Result<_>>()?;
    let is_text = |data_type: &DataType| matches!(data_type, DataType::Utf8 | DataType::Null);
    let keys = read_as(fields_as(&|found| if is_text(found) { DataType::Utf8View } else { found.clone() }), indices)?;
    let text = read_as(fields_as(&|_| DataType::Utf8View), (0..schema.fields().len()).collect())?;
    let columns = keys.columns().iter().zip(sort_options);
    Ok((text, columns.map(|(values, options)| SortColumn { values: values.clone(), options: Some(options) }).collect()))
}

/// The column that a `wish` such as `price:desc` names, and its order.
fn find(schema: &Schema, wish: &str) -> Result<(usize, SortOptions)> {
    let name = wish.strip_suffix(":desc").unwrap_or(wish);
    let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
    let index = names.iter().position(|known| *known == name);
    let index = index.with_context(|| format!("it has no column {name:?}; its columns are {names:?}"))?;
    Ok((index, SortOptions { descending: name != wish, nulls_first: false }))
}

/// The output gets its name only once it is whole.
fn write(options: &Options, table: &RecordBatch) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(options.output.parent().unwrap_or(Path::new(".")))?;
    WriterBuilder::new().with_delimiter(options.delimiter as u8).build(&mut file).write(table)?;
    file.persist_noclobber(&options.output)?;
    Ok(())
}

#[cfg(test)]
fn sorted(content: &[u8], arguments: &str) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let [input, output] = ["in.csv", "out.csv"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&input, content)?;
    run(&Options::parse_from(["sort_table", &input, &output].into_iter().chain(arguments.split(' '))))?;
    Ok(std::fs::read_to_string(output)?)
}

#[test]
fn sorts_by_type_and_keeps_every_cell() -> Result<()> {
    let table = "city,price,code,note\nOslo,9.50,007,\n,1,1,\n\"Lima, PE\",2,2,\nOslo,10,3,\nOslo,,4,\n";
    let expected = "city,price,code,note\n\"Lima, PE\",2,2,\nOslo,10,3,\nOslo,9.50,007,\nOslo,,4,\n,1,1,\n";
    assert_eq!(sorted(table.as_bytes(), "note city price:desc")?, expected);
    let from_a_spreadsheet = format!("\u{FEFF}{}", table.replace('\n', "\r\n").trim_end());
    assert_eq!(sorted(from_a_spreadsheet.as_bytes(), "city price:desc")?, expected);
    assert_eq!(sorted(b"a;b\n10;x\n9;y\n", "a --limit 1 --delimiter ;")?, "a;b\n9;y\n");
    assert_eq!(sorted(b"a,b\n", "b")?, "a,b\n");
    Ok(())
}

#[test]
fn names_what_is_wrong() {
    for (content, cause) in [
        (&b"city,price\nOslo,1\n"[..], r#"no column "town"; its columns are ["city", "price"]"#),
        (b"town;price\nOslo;1\n", r#"its columns are ["town;price"]"#),
        (b"town,price\nOslo,1\nLima\n", "line 3"),
        (b"town\nK\xF6ln\n", "UTF-8"),
        (b"", "its columns are []"),
    ] {
        let message = format!("{:#}", sorted(content, "town").unwrap_err());
        assert!(message.contains(cause), "{message}");
    }
}
