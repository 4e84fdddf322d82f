//! `cargo xtask python`: builds the wheel, installs it outside the checkout, and runs its tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{shell, toolkit};

const MOST_WHEEL_BYTES: u64 = 15_000_000;

/// What the tests need. Any PyTorch, CuPy and JAX come from the interpreter's own packages.
const PACKAGES: [&str; 7] = [
    "maturin==1.17.0",
    "pytest==9.2.0",
    "hypothesis==6.178.0",
    "numpy>=2.1",
    "pyarrow==27.0.0",
    "pandas==3.1.2",
    "polars==2.2.0",
];

/// Prints the error of a call where there is no GPU.
const FIRST_CALL: &str =
    "import numpy, warpsort\ntry: warpsort.sort(numpy.ones(2))\nexcept RuntimeError as error: print(error)";

#[derive(clap::Args)]
pub struct Options {
    /// The interpreter, whose packages the tests can use.
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Arguments for pytest.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let environment = outside.path().join("environment");
    shell::run(Command::new(&options.python).args(["-m", "venv", "--system-site-packages"]).arg(&environment))?;
    let python = |arguments: &str| {
        let mut python = Command::new(environment.join("bin/python"));
        python.current_dir(outside.path()).args(arguments.split_whitespace());
        python.env_remove("PYTHONPATH").env("CARGO_TARGET_DIR", shell::path("target/python"));
        python
    };
    let install = || python("-m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps");
    shell::run(python("-m pip install --quiet --disable-pip-version-check").args(PACKAGES))?;
    let maturin = environment.join("bin/maturin");

    // This takes the last commit, and the rest of the checks the working tree.
    shell::run(install().arg(format!("git+file://{}", shell::path(".").canonicalize()?.display())))?;
    shell::run(&mut python("-c __import__('warpsort').topk"))?;

    shell::run(install().arg(wheel(&maturin, "--release")?))?;
    let mut pytest = python("-B -m pytest -q -rs -p no:cacheprovider");
    if !toolkit::has_gpu() {
        let message = shell::output(python("-c").arg(FIRST_CALL))?;
        let names_the_cause = message.contains("NVIDIA's driver") || message.contains("no CUDA device");
        ensure!(names_the_cause, "with no GPU, the package said: {message}");
        shell::run(install().arg(wheel(&maturin, "--no-default-features --features emulator")?))?;
        pytest.env("WARPSORT_EMULATED", "1");
    }
    shell::run(pytest.arg(shell::path("python/tests")).args(&options.arguments))
}

/// Builds a wheel with these `arguments` for `maturin`, and returns its file.
fn wheel(maturin: &Path, arguments: &str) -> Result<PathBuf> {
    let folder = shell::fresh_folder(shell::path("target/wheel"))?;
    let mut build = Command::new(maturin);
    build.current_dir(shell::path(".")).env("CARGO_TARGET_DIR", shell::path("target/python"));
    shell::run(build.args(["build", "--quiet", "--locked", "--out"]).arg(&folder).args(arguments.split_whitespace()))?;

    let wheel = fs::read_dir(folder)?.next().context("maturin made no wheel")??;
    let bytes = wheel.metadata()?.len();
    println!("{} has {bytes} bytes", wheel.file_name().display());
    ensure!(
        bytes <= MOST_WHEEL_BYTES || arguments.contains("emulator"),
        "that is over the limit of {MOST_WHEEL_BYTES}"
    );
    Ok(wheel.path())
}
