//! `cargo xtask demo`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{shell, toolkit};

pub fn run(file: Option<PathBuf>) -> Result<()> {
    let feature = if toolkit::has_gpu() { "driver" } else { "emulator" };
    let mut cargo = shell::cargo("build --package triangles --no-default-features --features");
    cargo.arg(feature);
    let status = Command::new(shell::build(&mut cargo, "triangles")?).args(file).status()?;
    // The demo has already said what went wrong.
    std::process::exit(status.code().unwrap_or(1))
}
