//! `cargo xtask demo`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{shell, toolkit};

pub fn run(file: Option<PathBuf>) -> Result<()> {
    let build = "build --package warpsort --example triangles";
    let mut cargo = match toolkit::gpu_is_usable() {
        true => toolkit::cargo(build)?,
        false => shell::cargo(&format!("{build} --no-default-features --features emulator")),
    };
    let status = Command::new(shell::build(&mut cargo, "triangles")?).args(file).status()?;
    // The demo has already said what went wrong.
    std::process::exit(status.code().unwrap_or(1))
}
