//! `cargo xtask test`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{numpy, shell, toolkit};

/// Builds the suite with its GPU tests, which `--ignored` selects. `cargo` knows where any toolkit is, and `feature` is
/// `driver` or `cuda`.
pub fn gpu_suite(mut cargo: Command, feature: &str) -> Result<PathBuf> {
    let build = "test --no-run --package warpsort-tests --test suite --profile gpu-suite --features";
    shell::build(cargo.args(build.split(' ')).arg(feature), "suite")
}

pub fn run(filter: Option<String>) -> Result<()> {
    let with_driver = "test --package warpsort --no-default-features --features cudarc,arrow,half,complex,unstable-op";
    shell::run(shell::cargo("test --workspace --no-default-features").args(&filter))?;
    if !toolkit::has_gpu() {
        // These run against a recording driver.
        shell::run(shell::cargo(with_driver).arg("--lib").args(&filter))?;
        eprintln!("The GPU tests were not run.");
        return Ok(());
    }

    shell::run(shell::cargo(with_driver).args(&filter))?;
    let mut suites = vec![gpu_suite(shell::cargo(""), "driver")?];
    match toolkit::cargo("") {
        Ok(cargo) => suites.push(gpu_suite(cargo, "cuda")?),
        Err(error) => eprintln!("Not testing `cust` and `cudarc`: {error}."),
    }
    let cases = numpy::cases(&shell::path("target"));
    for suite in suites {
        let mut suite = Command::new(suite);
        match &cases {
            Ok(cases) => suite.env(numpy::VARIABLE, cases),
            Err(error) => {
                eprintln!("Not comparing with NumPy: {error}.");
                suite.args(["--skip", "numpy::"])
            }
        };
        shell::run(suite.arg("--ignored").args(&filter))?;
    }
    Ok(())
}
