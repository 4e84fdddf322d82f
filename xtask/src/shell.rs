//! Paths in the checkout, and child processes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// `relative` in the checkout.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(relative)
}

/// Cargo in the checkout, with `arguments` split at spaces.
pub fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(path(".")).args(arguments.split_whitespace());
    cargo
}

/// Runs the command with its output shown.
pub fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs the command with its diagnostics shown, and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("can't start {:?}", command.get_program()))?;
    let arguments: Vec<_> = command.get_args().map(|argument| argument.to_string_lossy()).collect();
    ensure!(output.status.success(), "`{} {}` failed", command.get_program().display(), arguments.join(" "));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs a Cargo build, and returns the program that it made for the target of this name.
pub fn build(cargo: &mut Command, target: &str) -> Result<PathBuf> {
    let messages = output(cargo.arg("--message-format=json-render-diagnostics"))?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut programs = messages
        .filter(|message| message["target"]["name"] == target)
        .filter_map(|message| Some(message["executable"].as_str()?.into()));
    programs.next_back().with_context(|| format!("Cargo built no program named {target}"))
}

/// An empty folder at `path`.
pub fn fresh_folder(path: PathBuf) -> Result<PathBuf> {
    if path.exists() {
        std::fs::remove_dir_all(&path)?;
    }
    std::fs::create_dir_all(&path)?;
    Ok(path)
}
