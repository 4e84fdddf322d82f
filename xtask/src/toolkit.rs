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

/// Whether programs can be built for a GPU and run here. If not, says why.
pub fn gpu_is_usable() -> bool {
    let listed = Command::new("nvidia-smi").arg("-L").output().is_ok_and(|output| output.stdout.starts_with(b"GPU "));
    match (listed, root()) {
        (false, _) => eprintln!("No GPU found."),
        (true, Err(error)) => eprintln!("Not using the GPU: {error}."),
        (true, Ok(_)) => return true,
    }
    false
}
