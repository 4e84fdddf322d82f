//! `cargo xtask sanitize`. The bundle runs the same script.

use std::process::Command;

use anyhow::Result;

use crate::{shell, test, toolkit};

pub fn run() -> Result<()> {
    let mut script = Command::new(shell::path("xtask/scripts/sanitize"));
    shell::run(
        script.arg(test::gpu_suite(shell::cargo(""), "driver")?).arg(toolkit::tool("compute-sanitizer")?.get_program()),
    )
}
