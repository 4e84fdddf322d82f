//! The Cargo project that wraps a source file for the GPU.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, InFile, Result};
use crate::ptx;
use crate::toolchain::{self, Toolchain};

const FLAGS: &[&str] = &[
    // There is no link step, so everything must inline.
    "-Cllvm-args=-inline-threshold=1000000",
    "-Cllvm-args=-inline-cold-callsite-threshold=1000000",
    // Loops of a constant length unroll, or their arrays would stay in local memory. The others stay rolled.
    "-Cllvm-args=-unroll-threshold=1500",
    "-Cllvm-args=-unroll-runtime=false",
    // rustc doesn't mark functions convergent, so before inlining LLVM would copy one that holds a barrier into both
    // arms of a branch, and the kernel would hang.
    "-Cllvm-args=-force-attribute=convergent",
    // The comments mark undefined registers.
    "-Zverbose-asm",
];

const CRATE_HEAD: &str = r#"#![no_std]
#![feature(abi_ptx, asm_experimental_arch)]
#![allow(dead_code, unused_imports)]
core::arch::global_asm!(".extern .shared .align 16 .b8 warpsort_shared[];");
"#;

pub struct Project {
    folder: PathBuf,
}

/// The item that makes `source` a module of the crate.
pub fn module(source: &Path) -> String {
    format!("#[path = {source:?}]\nmod source;\n")
}

impl Project {
    /// Writes a crate of `items`, in which the kernels go by the name `warpsort`.
    pub fn write(folder: &Path, kernels: &Path, items: &str, dependencies: &[String]) -> Result<Self> {
        let package = |name: &str, source: &Path| {
            let version = env!("CARGO_PKG_VERSION");
            format!("[package]\nname = {name:?}\nversion = {version:?}\nedition = \"2024\"\n[lib]\npath = {source:?}\n")
        };
        let root = package("device", Path::new("lib.rs"))
            + "[workspace]\n[profile.release]\ncodegen-units = 1\n[dependencies]\nwarpsort.path = \"warpsort\"\n"
            + &dependencies.join("\n");
        let kernels = package("warpsort", &kernels.join("lib.rs")) + "[features]\nemulator = []\n";

        fs::create_dir_all(folder.join("warpsort")).in_file(folder)?;
        for (name, text) in
            [("Cargo.toml", root), ("warpsort/Cargo.toml", kernels), ("lib.rs", CRATE_HEAD.to_owned() + items)]
        {
            fs::write(folder.join(name), text).in_file(folder.join(name))?;
        }
        Ok(Self { folder: std::path::absolute(folder).in_file(folder)? })
    }

    /// Returns the PTX, and the source files outside this project that it depends on.
    pub fn compile(&self, toolchain: &Toolchain, digest: &str) -> Result<(String, Vec<PathBuf>)> {
        let mut cargo = toolchain.cargo("rustc");
        cargo.current_dir(&self.folder).env("WARPSORT_SOURCE_DIGEST", digest);
        cargo.args(["--quiet", "--target-dir=target", "--", "--emit=asm=device.ptx"]).args(FLAGS);
        toolchain::run(&mut cargo, Error::Compile)?;

        let read = |path: PathBuf| fs::read_to_string(&path).in_file(path);
        let ptx = ptx::finish(&read(self.folder.join("device.ptx"))?)?;
        // Cargo's list has the form `output: input input ..`, with spaces in names escaped.
        let listed =
            read(self.folder.join("target").join(toolchain::TARGET).join("release/libdevice.d"))?.replace("\\ ", "\0");
        let inputs = listed.split_whitespace().skip(1).map(|input| PathBuf::from(input.replace('\0', " ")));
        Ok((ptx, inputs.filter(|input| !input.starts_with(&self.folder)).collect()))
    }
}
