//! `cargo xtask bench`: builds the harness and the peers, and runs them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::peers::{self, Headers};
use crate::{results, shell, toolkit};

#[derive(clap::Args)]
pub struct Options {
    /// Filters, and options such as `--tune 'merge_levels={3,4}'`, which times those candidates too and saves nothing.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = shell::fresh_folder(shell::path("target/bench"))?;
    assemble(&folder)?;
    let mut bench = Command::new(folder.join("bench"));
    if !options.arguments.iter().any(|argument| argument.starts_with('-')) {
        bench.arg("--out").arg(shell::path(if options.arguments == ["lengths"] {
            results::LENGTHS
        } else {
            results::RESULTS
        }));
    }
    shell::run(bench.args(&options.arguments))
}

/// Puts the harness in `folder`, beside all that it loads.
pub fn assemble(folder: &Path) -> Result<()> {
    let headers = Headers::find()?;
    fs::copy(peers::build(&headers)?, folder.join("libpeers.so"))?;
    for script in ["pytorch.py", "python_calls.py"] {
        fs::copy(shell::path("benches/peers").join(script), folder.join(script))?;
    }
    fs::copy(
        shell::build(&mut toolkit::cargo("build --release --package warpsort-benches --features cuda")?, "bench")?,
        folder.join("bench"),
    )?;

    let header = fs::read_to_string(headers.cccl.join("cub/version.cuh"))?;
    let version = header
        .lines()
        .find_map(|line| line.strip_prefix("#define CUB_VERSION ")?.split(' ').next()?.parse::<u32>().ok());
    let version = version.context("cub/version.cuh has no CUB_VERSION")?;
    let nvcc = shell::output(toolkit::tool("nvcc")?.arg("--version"))?;
    let nvcc = nvcc.split_whitespace().find(|word| word.starts_with('V')).unwrap_or("?");
    let commit = shell::output(Command::new("git").current_dir(folder).args(["describe", "--always", "--dirty"]))?;
    let major = version / 100_000;
    let minor = version / 100 % 1000;
    let patch = version % 100;
    Ok(fs::write(
        folder.join("versions.txt"),
        format!("# CUB: {major}.{minor}.{patch}, built with nvcc {nvcc}\n# commit: {commit}"),
    )?)
}
