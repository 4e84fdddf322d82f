//! Development commands for warpsort. Run `cargo xtask help`.

mod bench;
mod bundle;
mod charts;
mod demo;
mod fuzz;
mod install_check;
mod numpy;
mod peers;
mod ptx;
mod python;
mod report;
mod results;
mod sanitize;
mod sass;
mod shell;
mod test;
mod toolkit;

use std::path::PathBuf;

use clap::Parser;

/// Development commands for warpsort.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds a graph's sorted adjacency lists and counts its triangles, on the GPU or else on the emulator.
    Demo {
        /// An edge list. By default a graph is generated.
        file: Option<PathBuf>,
    },
    /// Runs all tests on the emulator, and on the GPU too if there is one.
    Test {
        /// Only tests whose name contains this.
        filter: Option<String>,
    },
    /// Compares every call with an independent reference, on large random inputs, on the GPU.
    Fuzz(fuzz::Options),
    /// Compares the axis sort with NumPy's answers, on the emulator. It needs `python3` with NumPy.
    Numpy,
    /// Builds the Python wheel and runs its tests, on the GPU or else on the emulator.
    Python(python::Options),
    /// Regenerates the PTX and lists each kernel's resources, or prints one kernel.
    Ptx(ptx::Options),
    /// Times warpsort and its peers, and writes the results file.
    Bench(bench::Options),
    /// Writes the manual's tables and charts from the results files.
    Report,
    /// Makes `target/bundle`, which runs the demo, the GPU tests and the benchmark on a host without Rust.
    Bundle(bundle::Options),
    /// Runs the four tools of compute-sanitizer over every kernel family and tier.
    Sanitize,
    /// Runs the quickstart in new crates outside the checkout, from a git URL and from `cargo package`.
    InstallCheck(install_check::Options),
    /// Runs clippy on the kernels for the GPU target.
    ClippyDevice,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo { file } => demo::run(file),
        Task::Test { filter } => test::run(filter),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Numpy => numpy::run(),
        Task::Python(options) => python::run(&options),
        Task::Ptx(options) => ptx::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Report => report::run(),
        Task::Bundle(options) => bundle::run(&options),
        Task::Sanitize => sanitize::run(),
        Task::InstallCheck(options) => install_check::run(&options),
        Task::ClippyDevice => {
            let mut clippy = ptx::compiler()?.cargo("clippy");
            shell::run(clippy.current_dir(shell::path("kernels-gpu")).args(["--", "--deny=warnings"]))
        }
    }
}
