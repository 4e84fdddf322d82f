//! `cargo xtask test`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{numpy, shell, toolkit};

/// Builds the suite with its GPU tests, which `--ignored` selects.
pub fn gpu_suite() -> Result<PathBuf> {
    // The references sort millions of keys, so the suite itself is optimised.
    let profile = "--config profile.dev.package.warpsort-tests.opt-level=1";
    let build = format!("test --no-run --package warpsort-tests --test suite --features cuda {profile}");
    shell::build(&mut toolkit::cargo(&build)?, "suite")
}

pub fn run(filter: Option<String>) -> Result<()> {
    shell::run(shell::cargo("test --workspace --no-default-features").args(&filter))?;
    if toolkit::gpu_is_usable() {
        shell::run(toolkit::cargo("test --package warpsort --features half,complex")?.args(&filter))?;
        let cases = numpy::cases(&shell::path("target"))?;
        shell::run(Command::new(gpu_suite()?).env(numpy::VARIABLE, cases).arg("--ignored").args(&filter))?;
    } else {
        eprintln!("The GPU tests were not run.");
    }
    Ok(())
}
