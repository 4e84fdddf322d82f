//! `cargo xtask python`: builds the wheel, installs it outside the checkout, and runs its tests.

use std::fs;
use std::path::PathBuf;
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
        // What pip builds is another copy of the sources, whose files Cargo could take for the checkout's.
        python.env_remove("PYTHONPATH").env("CARGO_TARGET_DIR", shell::path("target/from-git"));
        python
    };
    let install = || python("-m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps");
    shell::run(python("-m pip install --quiet --disable-pip-version-check").args(PACKAGES))?;

    // This takes the last commit, and the rest of the checks the working tree.
    let url = format!("git+file://{}", shell::path(".").canonicalize()?.display());
    let from_git = wheel(python("-m pip wheel --quiet --disable-pip-version-check --no-deps").arg(url), "--wheel-dir")?;
    let bytes = from_git.metadata()?.len();
    println!("{} has {bytes} bytes", from_git.display());
    ensure!(bytes <= MOST_WHEEL_BYTES, "that is over the limit of {MOST_WHEEL_BYTES}");
    shell::run(install().arg(from_git))?;
    shell::run(&mut python("-c __import__('warpsort').topk"))?;

    let mut maturin = Command::new(environment.join("bin/maturin"));
    maturin.current_dir(shell::path(".")).args(["build", "--quiet", "--locked"]);
    let mut pytest = python("-B -m pytest -q -rs -p no:cacheprovider");
    if toolkit::has_gpu() {
        maturin.arg("--release");
    } else {
        let message = shell::output(python("-c").arg(FIRST_CALL))?;
        let names_the_cause = message.contains("NVIDIA's driver") || message.contains("no CUDA device");
        ensure!(names_the_cause, "with no GPU, the package said: {message}");
        maturin.args(["--no-default-features", "--features", "emulator"]);
        pytest.env("WARPSORT_EMULATED", "1");
    }
    shell::run(install().arg(wheel(&mut maturin, "--out")?))?;
    shell::run(pytest.arg(shell::path("python/tests")).args(&options.arguments))
}

/// Has a command `build` a wheel in the folder that follows its `option`, and returns the wheel's file.
fn wheel(build: &mut Command, option: &str) -> Result<PathBuf> {
    let folder = shell::fresh_folder(shell::path("target/wheel"))?;
    shell::run(build.arg(option).arg(&folder))?;
    Ok(fs::read_dir(folder)?.next().context("no wheel was made")??.path())
}
