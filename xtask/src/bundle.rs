//! `cargo xtask bundle`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::{bench, fuzz, numpy, shell, test, toolkit};

/// One of the bundle's programs, with what it needs beside it.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The demo, with only `driver`.
    Demo,
    /// The GPU suite, with only `driver`.
    Test,
    /// The GPU suite, with `cuda` and `cudarc`.
    TestCuda,
    /// The large random comparison.
    Fuzz,
    Examples,
    Bench,
    HostTime,
}

#[derive(clap::Args)]
pub struct Options {
    /// The parts to make; by default all. Others that the folder has stay.
    parts: Vec<Part>,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = shell::path("target/bundle");
    fs::create_dir_all(&folder)?;
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    parts.iter().try_for_each(|part| make(*part, &folder))?;
    for script in ["run", "sanitize"] {
        fs::copy(shell::path("xtask/scripts").join(script), folder.join(script))?;
    }

    let bytes = fs::read_dir(&folder)?.map(|file| Ok(file?.metadata()?.len())).sum::<Result<u64>>()?;
    println!("{} has {} MB. Copy it to a GPU host, and start `./run` there.", folder.display(), bytes / 1_000_000);
    Ok(())
}

fn make(part: Part, folder: &Path) -> Result<()> {
    let add = |name: &str, program| shell::run(Command::new("strip").arg("-o").arg(folder.join(name)).arg(program));
    let example = |features: &str, name: &str| {
        let mut cargo = shell::cargo("build --release --package warpsort --no-default-features --features");
        add(name, shell::build(cargo.args([features, "--example", name]), name)?)
    };
    match part {
        Part::Demo => {
            let mut cargo = shell::cargo("build --release --package triangles --no-default-features --features driver");
            add("triangles", shell::build(&mut cargo, "triangles")?)
        }
        Part::Test => numpy::cases(folder).and_then(|_| add("suite", test::gpu_suite(shell::cargo(""), "driver")?)),
        Part::TestCuda => {
            numpy::cases(folder).and_then(|_| add("suite-cuda", test::gpu_suite(toolkit::cargo("")?, "cuda")?))
        }
        Part::Fuzz => add("fuzz", fuzz::program()?),
        Part::Examples => {
            ["quickstart", "cudarc_interop", "graph_capture", "group_by", "join", "splats", "top_k_sampling"]
                .into_iter()
                .try_for_each(|name| example("cudarc,half,nvtx", name))
        }
        Part::Bench => bench::assemble(folder),
        Part::HostTime => {
            let mut cargo = toolkit::cargo("bench --no-run --package warpsort-benches --features cuda")?;
            add("host_time", shell::build(&mut cargo, "host_time")?)
        }
    }
}
