//! Finds the CUDA toolkit and the GPU.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

/// The toolkit's folder: `CUDA_PATH`, or one of the usual places.
pub fn root() -> Result<PathBuf> {
    let roots = env::var_os("CUDA_PATH")
        .map(PathBuf::from)
        .into_iter()
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots
        .into_iter()
        .find(|root| root.join("bin").is_dir())
        .context("this needs a CUDA toolkit. Set CUDA_PATH to its folder; `.ci/install` can fetch one")
}

/// One of the toolkit's programs.
pub fn tool(name: &str) -> Result<Command> {
    Ok(Command::new(root()?.join("bin").join(name)))
}

/// Cargo, told where `cust` can find the toolkit.
pub fn cargo(arguments: &str) -> Result<Command> {
    let mut cargo = crate::shell::cargo(arguments);
    cargo.env("CUDA_LIBRARY_PATH", env::var_os("CUDA_LIBRARY_PATH").map_or_else(root, |path| Ok(path.into()))?);
    Ok(cargo)
}

/// Whether the driver lists a GPU. If not, says so.
pub fn has_gpu() -> bool {
    let is_listed =
        Command::new("nvidia-smi").arg("-L").output().is_ok_and(|output| output.stdout.starts_with(b"GPU "));
    if !is_listed {
        eprintln!("No GPU found.");
    }
    is_listed
}
