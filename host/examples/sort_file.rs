//! Sorts a binary file of little-endian numbers into a new file. It may be larger than the card's memory.

use std::fs::File;
use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use indicatif::ProgressBar;
use warpsort::host::HostSort;
use warpsort::{Gpu, Key};

/// The starts of files that hold more than bare numbers, and would be ruined by a sort.
const FORMATS: [(&[u8], &str); 4] =
    [(b"\x93NUMPY", "NumPy"), (b"PAR1", "Parquet"), (b"ARROW1", "Arrow"), (b"\x1F\x8B\x08", "gzip")];

/// Sorts a binary file of little-endian numbers into a new file.
#[derive(Parser)]
struct Options {
    /// The type of the numbers.
    r#type: Type,
    /// Numbers end to end, with no header.
    input: PathBuf,
    /// This must not exist yet.
    output: PathBuf,
    /// The most memory to use on the GPU, in MiB.
    #[arg(long)]
    budget: Option<usize>,
    /// Sort the file even if it starts like one of another format.
    #[arg(long)]
    raw: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Type {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Result<()> {
    ensure!(!options.output.exists(), "{} already exists", options.output.display());
    match options.r#type {
        Type::U32 => sort::<u32>(options),
        Type::I32 => sort::<i32>(options),
        Type::F32 => sort::<f32>(options),
        Type::U64 => sort::<u64>(options),
        Type::I64 => sort::<i64>(options),
        Type::F64 => sort::<f64>(options),
    }
}

fn sort<K: Key + bytemuck::Pod>(options: &Options) -> Result<()> {
    let Options { input, output, budget, .. } = options;
    // The output gets its name only once it is whole.
    let can_not_write = || format!("can't write {}", output.display());
    let mut file =
        tempfile::NamedTempFile::new_in(output.parent().unwrap_or(Path::new("."))).with_context(can_not_write)?;
    let mut keys = read::<K>(options).with_context(|| format!("can't read {}", input.display()))?;

    let gpu = Gpu::open()?;
    let bar = ProgressBar::new(100);
    let sorter = HostSort::new(&gpu).progress(|done| {
        bar.set_position((100.0 * done) as u64);
        ControlFlow::Continue(())
    });
    sorter.budget(budget.map_or(usize::MAX, |mib| mib.saturating_mul(1 << 20))).sort_keys(&mut keys)?;
    bar.finish();

    file.write_all(bytemuck::cast_slice(&keys)).with_context(can_not_write)?;
    file.persist_noclobber(output).with_context(can_not_write)?;
    println!("sorted {} numbers on {}", keys.len(), gpu.name());
    Ok(())
}

fn read<K: bytemuck::Pod>(options: &Options) -> Result<Vec<K>> {
    let mut file = File::open(&options.input)?;
    ensure!(file.metadata()?.is_file(), "it is not a plain file");
    let bytes = usize::try_from(file.metadata()?.len())?;
    let mut keys =
        bytemuck::try_zeroed_vec(bytes.div_ceil(size_of::<K>())).ok().context("it doesn't fit the host's memory")?;
    let content = &mut bytemuck::cast_slice_mut(&mut keys)[..bytes];
    file.read_exact(content)?;

    let is_text =
        bytes >= 16 && content.iter().take(4096).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let format = FORMATS
        .iter()
        .find(|(start, _)| content.starts_with(start))
        .map(|format| format.1)
        .or(is_text.then_some("text"));
    if let Some(format) = format {
        ensure!(options.raw, "it looks like a {format} file, not bare numbers; if it is those, add --raw");
    }
    ensure!(
        bytes.is_multiple_of(size_of::<K>()),
        "its {bytes} bytes are no whole number of {}-byte keys",
        size_of::<K>()
    );
    Ok(keys)
}

#[test]
fn sorts_in_pieces_and_names_bad_files() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    let options =
        Options { r#type: Type::I64, input: input.clone(), output: output.clone(), budget: Some(1), raw: false };
    for (content, cause) in
        [(&[0; 12][..], "12 bytes"), (b"\x93NUMPY\x01\0", "NumPy"), (b"300\n20\n1000\n4000\n", "text")]
    {
        std::fs::write(&input, content)?;
        assert!(format!("{:#}", run(&options).unwrap_err()).contains(cause));
        assert_eq!(folder.path().read_dir()?.count(), 1);
    }

    let mut rng = fastrand::Rng::with_seed(1);
    let mut keys: Vec<_> = (0..70_000).map(|_| rng.i64(..)).collect();
    std::fs::write(&input, bytemuck::cast_slice(&keys))?;
    run(&options)?;
    keys.sort();
    assert!(std::fs::read(&output)? == bytemuck::cast_slice::<_, u8>(&keys));
    assert!(run(&options).unwrap_err().to_string().ends_with("already exists"));
    Ok(())
}
