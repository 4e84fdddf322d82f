//! Compiles your comparators and predicates for [warpsort](https://docs.rs/warpsort), from Rust to PTX.
//!
//! Put them in one file with a call to `warpsort::instantiate!`, and name that file in `build.rs`:
//!
//! ```no_run
//! # #[allow(clippy::needless_doctest_main)]
//! fn main() {
//!     warpsort_build::Builder::new("src/orders.rs").build().unwrap();
//! }
//! ```
//!
//! The file is compiled a second time, as a `no_std` crate for rustc's `nvptx64-nvidia-cuda` target. That needs the
//! `rust-src` component, but neither nvcc nor a nightly compiler. If `warpsort` is built with only its `emulator` feature,
//! nothing is compiled.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `WARPSORT_RUST_SRC` | The `library` folder of the compiler's source, if it is not in the sysroot |
//! | `WARPSORT_CACHE_DIR` | Where `core` is kept once it is built for the GPU; by default in Cargo's target folder |

mod division;
mod error;
mod project;
mod ptx;
mod toolchain;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub use error::Error;
use error::{InFile, Result};
use project::Project;
use toolchain::Toolchain;

/// Compiles one source file to PTX, where `warpsort::instantiate!` finds it.
#[derive(Clone, Debug)]
pub struct Builder {
    source: PathBuf,
    dependencies: Vec<String>,
    copy_to: Option<PathBuf>,
}

impl Builder {
    /// `source` is a Rust file, relative to your `Cargo.toml`. It can use `core`, `warpsort` and `bytemuck`, and it can
    /// declare modules of its own.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let bytemuck = r#"bytemuck = { version = "1", features = ["derive", "min_const_generics"] }"#;
        Self { source: source.as_ref().into(), dependencies: vec![bytemuck.into()], copy_to: None }
    }

    /// Lets the file use another `no_std` crate. `line` is as in `[dependencies]`, with any path absolute. It replaces
    /// an earlier line for the same crate.
    #[must_use]
    pub fn dependency(mut self, line: impl Into<String>) -> Self {
        let name = |line: &str| line.split('=').next().map(|name| name.trim().to_owned());
        let line = line.into();
        self.dependencies.retain(|other| name(other) != name(&line));
        self.dependencies.push(line);
        self
    }

    /// Also writes the PTX to `path`, for you to read.
    #[must_use]
    pub fn copy_to(mut self, path: impl AsRef<Path>) -> Self {
        self.copy_to = Some(path.as_ref().into());
        self
    }

    /// Compiles the file, and returns the path of the PTX. Call this once, from a build script.
    pub fn build(self) -> Result<PathBuf> {
        let variable = |name| env::var_os(name).map(PathBuf::from).ok_or(Error::NotInBuildScript(name));
        let out = variable("OUT_DIR")?;
        let kernels = variable("DEP_WARPSORT_KERNELS")?;
        let source = fs::canonicalize(&self.source).in_file(&self.source)?;
        let mut digest = DefaultHasher::new();
        fs::read(&source).in_file(&source)?.hash(&mut digest);
        let digest = digest.finish().to_string();

        let mut text = String::new();
        let mut inputs = vec![source.clone()];
        if env::var_os("DEP_WARPSORT_CUDA").is_some() {
            println!("cargo::rerun-if-env-changed={}", toolchain::RUST_SRC);
            // OUT_DIR is `<profile>/build/<package>/out`.
            let cache = out.ancestors().nth(3).unwrap_or(&out).join("warpsort");
            let compiler = Compiler::new(&cache, &kernels)?;
            let project =
                Project::write(&out.join("device"), &compiler.kernels, &project::module(&source), &self.dependencies)?;
            (text, inputs) = project.compile(&compiler.toolchain, &digest)?;
        }

        let ptx = out.join("warpsort.ptx");
        for path in [Some(&ptx), self.copy_to.as_ref()].into_iter().flatten() {
            fs::write(path, &text).in_file(path)?;
        }
        for input in inputs {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        println!("cargo::rustc-env=WARPSORT_PTX={}", ptx.display());
        println!("cargo::rustc-env=WARPSORT_SOURCE_DIGEST={digest}");
        Ok(ptx)
    }
}

/// The compiler path without a build script, for warpsort's own tools.
#[doc(hidden)]
pub struct Compiler {
    toolchain: Toolchain,
    kernels: PathBuf,
}

impl Compiler {
    /// Builds `core` in `cache` unless it is there. `kernels` is the `src` folder of `warpsort-kernels`.
    pub fn new(cache: &Path, kernels: &Path) -> Result<Self> {
        Ok(Self { toolchain: Toolchain::new(cache)?, kernels: kernels.into() })
    }

    /// Compiles `items` to PTX, working in `folder`.
    pub fn compile(&self, folder: &Path, items: &str) -> Result<String> {
        Ok(Project::write(folder, &self.kernels, items, &[])?.compile(&self.toolchain, "")?.0)
    }

    /// `cargo <subcommand>` for the device target.
    pub fn cargo(&self, subcommand: &str) -> Command {
        self.toolchain.cargo(subcommand)
    }
}
