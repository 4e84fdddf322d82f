//! `cargo xtask fuzz`: the large random comparison.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{shell, toolkit};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// Options such as `--seconds 300`, `--seed 7` or `--case 123`. `--help` lists them.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

/// Builds the program, as the GPU suite is built.
pub fn program() -> Result<PathBuf> {
    shell::build(
        &mut shell::cargo("build --package warpsort-tests --bin fuzz --profile gpu-suite --features driver"),
        "fuzz",
    )
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(toolkit::has_gpu(), "this needs a GPU. `cargo xtask test random_cases` runs small cases on the emulator");
    shell::run(Command::new(program()?).args(&options.arguments))
}
