//! Runs rustc for the GPU target, on a private sysroot that holds only `core`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::error::{Error, InFile, Result};

pub const TARGET: &str = "nvptx64-nvidia-cuda";
pub const RUST_SRC: &str = "WARPSORT_RUST_SRC";

const FLAGS: &[&str] = &[
    // The oldest card that warpsort supports. The driver compiles the PTX for newer ones.
    "-Ctarget-cpu=sm_75",
    // A panic becomes `trap`, with no formatting code.
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    // MIR jump threading can duplicate a barrier (rust-lang/rust#137086).
    "-Zmir-enable-passes=-JumpThreading",
];

/// Every crate needs this one to exist. Nothing may call into it, since nothing is linked.
const COMPILER_BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

pub struct Toolchain {
    sysroot: PathBuf,
}

impl Toolchain {
    /// Builds the sysroot for this compiler, unless the cache has it.
    pub fn new(default_cache: &Path) -> Result<Self> {
        let cache = env::var_os("WARPSORT_CACHE_DIR").map_or(default_cache.into(), PathBuf::from);
        let mut key = DefaultHasher::new();
        (run(rustc().arg("-vV"), Error::Core)?, FLAGS).hash(&mut key);
        let name = format!("sysroot-{:016x}", key.finish());
        let sysroot = std::path::absolute(cache.join(&name)).in_file(&cache)?;

        fs::create_dir_all(&cache).in_file(&cache)?;
        let lock = fs::File::create(cache.join(name + ".lock")).in_file(&cache)?;
        lock.lock().in_file(&cache)?;
        let complete = sysroot.join("complete");
        if !complete.exists() {
            build_sysroot(&sysroot)?;
            fs::write(&complete, "").in_file(&complete)?;
        }
        Ok(Self { sysroot })
    }

    /// `cargo <subcommand>` for the GPU, free of the settings of any build that this one runs inside.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        let inherited =
            ["RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_TARGET_DIR", "CARGO_BUILD_", "CARGO_PROFILE_"];
        for (name, _) in env::vars_os() {
            if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        let flags = format!("{}\x1f--sysroot={}", FLAGS.join("\x1f"), self.sysroot.display());
        cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_ENCODED_RUSTFLAGS", flags);
        cargo.args([subcommand, "--release", "--target", TARGET]);
        cargo
    }
}

fn rustc() -> Command {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.env("RUSTC_BOOTSTRAP", "1");
    rustc
}

fn build_sysroot(sysroot: &Path) -> Result<()> {
    let library = match env::var_os(RUST_SRC) {
        Some(library) => PathBuf::from(library),
        None => {
            Path::new(run(rustc().arg("--print=sysroot"), Error::Core)?.trim()).join("lib/rustlib/src/rust/library")
        }
    };
    let core = library.join("core/src/lib.rs");
    if !core.exists() {
        return Err(Error::MissingRustSrc(library));
    }

    let libraries = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    let builtins = sysroot.join("compiler_builtins.rs");
    fs::create_dir_all(&libraries).and_then(|()| fs::write(&builtins, COMPILER_BUILTINS)).in_file(sysroot)?;
    for (name, source) in [("core", core), ("compiler_builtins", builtins)] {
        let mut rustc = rustc();
        rustc.args([
            "--crate-name",
            name,
            "--crate-type=rlib",
            "--edition=2024",
            "--target",
            TARGET,
            "--cap-lints=allow",
        ]);
        rustc.args(["-Copt-level=3", "-Zforce-unstable-if-unmarked"]).args(FLAGS).arg(source);
        run(rustc.arg("--sysroot").arg(sysroot).arg("--out-dir").arg(&libraries), Error::Core)?;
    }
    Ok(())
}

/// Returns the command's output, or `failure` of its diagnostics.
pub fn run(command: &mut Command, failure: fn(String) -> Error) -> Result<String> {
    let output = command.output().in_file(command.get_program())?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else {
        Err(failure(String::from_utf8_lossy(&output.stderr).into()))
    }
}
