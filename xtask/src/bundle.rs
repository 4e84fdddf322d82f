//! `cargo xtask bundle`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{bench, numpy, shell, test, toolkit};

const MOST_BYTES: u64 = 50_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// Only rebuild the benchmark.
    #[arg(long)]
    bench_only: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = shell::path("target/bundle");
    fs::create_dir_all(&folder)?;
    if !options.bench_only {
        programs(&shell::fresh_folder(folder.clone())?)?;
    }
    bench::assemble(&folder)?;
    for script in ["run", "sanitize"] {
        fs::copy(shell::path("xtask/scripts").join(script), folder.join(script))?;
    }

    let bytes = fs::read_dir(&folder)?.map(|file| Ok(file?.metadata()?.len())).sum::<Result<u64>>()?;
    ensure!(bytes <= MOST_BYTES, "the bundle has {bytes} bytes, over its limit of {MOST_BYTES}");
    println!("{} has {} MB. Copy it to a GPU host, and start `./run` there.", folder.display(), bytes / 1_000_000);
    Ok(())
}

fn programs(folder: &Path) -> Result<()> {
    let add = |name: &str, program| shell::run(Command::new("strip").arg("-o").arg(folder.join(name)).arg(program));
    numpy::cases(folder)?;
    add("suite", test::gpu_suite()?)?;
    for example in ["triangles", "quickstart", "cudarc_interop", "graph_capture", "top_k_sampling"] {
        let mut cargo = toolkit::cargo("build --release --package warpsort --features cudarc,half,nvtx --example")?;
        add(example, shell::build(cargo.arg(example), example)?)?;
    }
    add(
        "host_time",
        shell::build(&mut toolkit::cargo("bench --no-run --package warpsort-benches --features cuda")?, "host_time")?,
    )
}
