//! `cargo xtask numpy`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell;

/// Where the suite finds NumPy's answers.
pub const VARIABLE: &str = "WARPSORT_NUMPY_CASES";

/// Has NumPy write its inputs and answers into `folder`, and returns the file.
pub fn cases(folder: &Path) -> Result<PathBuf> {
    let file = folder.join("numpy-cases.json");
    std::fs::create_dir_all(folder)?;
    shell::run(Command::new("python3").arg(shell::path("tests/scripts/numpy_cases.py")).arg(&file))?;
    Ok(file)
}

pub fn run() -> Result<()> {
    let mut test = shell::cargo("test --workspace --no-default-features --test suite -- --ignored numpy::emulator");
    shell::run(test.env(VARIABLE, cases(&shell::path("target"))?))
}
