//! `cargo xtask bench`: builds the harness and the peers, and runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::{results, shell, toolkit};

#[derive(clap::Args)]
pub struct Options {
    /// Filters, and options such as `--tune 'merge_levels={3,4}'`, which times those candidates too and saves nothing.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = shell::fresh_folder(shell::path("target/bench"))?;
    assemble(&folder)?;
    let mut bench = Command::new(folder.join("bench"));
    if !options.arguments.iter().any(|argument| argument.starts_with('-')) {
        bench.arg("--out").arg(shell::path(if options.arguments == ["lengths"] {
            results::LENGTHS
        } else {
            results::RESULTS
        }));
    }
    shell::run(bench.args(&options.arguments))
}

/// Puts the harness in `folder`, beside all that it loads.
pub fn assemble(folder: &Path) -> Result<()> {
    let cccl = env::var_os("WARPSORT_CCCL")
        .context("set WARPSORT_CCCL to the folder that has CUB's `cub/`; `.ci/install` fetches it")?;
    let flashinfer = env::var_os("WARPSORT_FLASHINFER")
        .context("set WARPSORT_FLASHINFER to the folder `flashinfer/data` of its wheel; `.ci/install` fetches it")?;
    fs::copy(peers(Path::new(&cccl), Path::new(&flashinfer))?, folder.join("libpeers.so"))?;
    for script in ["pytorch.py", "python_calls.py"] {
        fs::copy(shell::path("benches/peers").join(script), folder.join(script))?;
    }
    fs::copy(
        shell::build(&mut toolkit::cargo("build --release --package warpsort-benches --features cuda")?, "bench")?,
        folder.join("bench"),
    )?;

    let header = fs::read_to_string(Path::new(&cccl).join("cub/version.cuh"))?;
    let version = header
        .lines()
        .find_map(|line| line.strip_prefix("#define CUB_VERSION ")?.split(' ').next()?.parse::<u32>().ok());
    let version = version.context("cub/version.cuh has no CUB_VERSION")?;
    let nvcc = shell::output(toolkit::tool("nvcc")?.arg("--version"))?;
    let nvcc = nvcc.split_whitespace().find(|word| word.starts_with('V')).unwrap_or("?");
    let commit = shell::output(Command::new("git").current_dir(folder).args(["describe", "--always", "--dirty"]))?;
    let major = version / 100_000;
    let minor = version / 100 % 1000;
    let patch = version % 100;
    Ok(fs::write(
        folder.join("versions.txt"),
        format!("# CUB: {major}.{minor}.{patch}, built with nvcc {nvcc}\n# commit: {commit}"),
    )?)
}

/// Builds the library of peers, compiling only the sources that changed.
fn peers(cccl: &Path, flashinfer: &Path) -> Result<PathBuf> {
    let sources = shell::path("benches/peers");
    let built = shell::path("target/peers");
    fs::create_dir_all(&built)?;
    let changed = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let nvcc = || -> Result<Command> {
        let mut nvcc = toolkit::tool("nvcc")?;
        nvcc.args(["-O3", "-std=c++17", "-arch=sm_90", "-Xcompiler=-fPIC", "--expt-relaxed-constexpr"]);
        Ok(nvcc)
    };
    let compile = |name: &str| -> Result<PathBuf> {
        let source = sources.join(format!("{name}.cu"));
        let object = built.join(format!("{name}.o"));
        if changed(&object) < changed(&source).max(changed(&sources.join("peers.cuh"))) {
            eprintln!("Compiling {name}.cu");
            // FlashInfer brings its own CUB.
            let own =
                ["include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust"].map(|part| flashinfer.join(part));
            let includes = if name == "flashinfer" { &own[..] } else { &[cccl.into()] };
            shell::run(
                nvcc()?
                    .args(includes.iter().map(|folder| format!("-I{}", folder.display())))
                    .arg("-c")
                    .arg(source)
                    .arg("-o")
                    .arg(&object),
            )?;
        }
        Ok(object)
    };
    let objects = ["segmented", "find", "radix", "merge", "flashinfer", "top_k", "runs", "table", "inputs", "checks"]
        .into_par_iter()
        .map(compile)
        .collect::<Result<Vec<_>>>()?;
    let library = built.join("libpeers.so");
    shell::run(nvcc()?.args(["-shared", "-Xlinker=-s", "-o"]).arg(&library).args(objects))?;
    Ok(library)
}
