//! `cargo xtask ptx`: one generator for the shipped PTX, with a write mode and a check mode.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use brotli::enc::BrotliEncoderParams;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use warpsort_build::Compiler;
use warpsort_kernels::builtin::MODULES;
use warpsort_kernels::ptx::{self, Entry, Target};

use crate::{sass, shell, toolkit};

/// Holds the [`digest`] of the last run that made and checked every module.
const DIGEST_FILE: &str = "host/ptx/checked.sha256";

/// All in the checkout that decides what such a run finds.
const INPUTS: [&str; 7] = [
    "kernels-gpu/src",
    "builder/src",
    "host/ptx",
    "xtask/src/ptx.rs",
    "xtask/src/sass.rs",
    "Cargo.toml",
    "rust-toolchain.toml",
];

#[derive(clap::Args)]
pub struct Options {
    /// Print this kernel from the shipped PTX, such as `int32__sort_tiles`.
    kernel: Option<String>,
    /// Print the kernel's sm_90 machine code instead.
    #[arg(long, requires = "kernel")]
    sass: bool,
    /// Write nothing. Fail on stale PTX, on local memory, and on anything that ptxas rejects or is known to miscompile. If the digest of the sources,
    /// the PTX and the compilers is that of the last full run, there is nothing to do.
    #[arg(long, conflicts_with = "kernel")]
    check: bool,
    /// Only the modules whose name has one of these parts, such as `merge_int32,find`.
    #[arg(long, value_delimiter = ',', conflicts_with = "kernel")]
    only: Vec<String>,
}

pub fn compiler() -> Result<Compiler> {
    Ok(Compiler::new(&shell::path("target/warpsort"), &shell::path("kernels-gpu/src"))?)
}

pub fn run(options: &Options) -> Result<()> {
    fs::create_dir_all(shell::path("target/ptx"))?;
    if let Some(kernel) = &options.kernel {
        return print(kernel, options.sass);
    }
    if options.check && fs::read_to_string(shell::path(DIGEST_FILE)).ok() == Some(digest()?) {
        println!("The PTX, its sources and the compilers are as {DIGEST_FILE} records them.");
        return Ok(());
    }
    let compiler = compiler()?;
    let wanted = |name: &str| options.only.is_empty() || options.only.iter().any(|part| name.contains(part));
    let assemble =
        options.check || toolkit::root().inspect_err(|error| eprintln!("No resource table: {error}.")).is_ok();
    println!("{:<36} {:>9} {:>13} {:>11}", "kernel, on sm_90", "registers", "static shared", "spill bytes");
    let make = |(family, set): &(&str, &str)| {
        let name = format!("{family}_{set}");
        if !wanted(&name) {
            return Ok(());
        }
        let folder = shell::path(&format!("target/ptx/worker{}", rayon::current_thread_index().unwrap_or(0)));
        let ptx = compiler.compile(&folder, &format!("warpsort::builtin_module!({family}, {set});"))?;
        if shipped(&name).ok().as_ref() != Some(&ptx) {
            ensure!(!options.check, "host/ptx/{name}.ptx.br is stale. Run `cargo xtask ptx`.");
            let parameters = BrotliEncoderParams { quality: 11, ..Default::default() };
            brotli::BrotliCompress(&mut ptx.as_bytes(), &mut File::create(shipped_path(&name))?, &parameters)?;
        }
        if let Some(entry) = ptx::entries(&ptx).find(|entry| entry.text.contains(".local")) {
            bail!("{} keeps an array in local memory. Index it only with constants.", entry.name());
        }
        if assemble {
            ptxas(&name, ptx::entries(&ptx).filter(|entry| entry.least_target() == Target::Turing), Target::Turing)?;
            let in_clusters = ptx::entries(&ptx).filter(|entry| entry.least_target() == Target::Hopper);
            if in_clusters.clone().next().is_some() {
                ptxas(&name, in_clusters, Target::Hopper)?;
            }
            let (cubin, report) = ptxas(&name, ptx::entries(&ptx), Target::RecentHopper)?;
            let calls = String::from_utf8_lossy(&fs::read(cubin)?).contains("__cuda_sm");
            ensure!(!calls, "{name} calls a routine of ptxas, and would spill. Look for a division of floats.");
            print!("{}", report.iter().map(Resources::line).collect::<String>());
        }
        Ok(())
    };
    let failures = MODULES.par_iter().with_max_len(1).filter_map(|module| make(module).err());
    let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    if assemble && !options.check && options.only.is_empty() {
        fs::write(shell::path(DIGEST_FILE), digest()?)?;
    }
    Ok(())
}

/// A digest of the [`INPUTS`], and of the versions of rustc and ptxas.
fn digest() -> Result<String> {
    let mut digest = Sha256::new();
    digest.update(shell::output(Command::new("rustc").arg("-vV"))?);
    digest.update(shell::output(toolkit::tool("ptxas")?.arg("--version"))?);
    for file in INPUTS.iter().flat_map(|input| WalkDir::new(shell::path(input)).sort_by_file_name()) {
        let path = file?.into_path();
        if path.is_file() && !path.ends_with(DIGEST_FILE) {
            digest.update(path.strip_prefix(shell::path(""))?.as_os_str().as_encoded_bytes());
            digest.update(Sha256::digest(fs::read(&path)?));
        }
    }
    Ok(format!("{:x}\n", digest.finalize()))
}

fn shipped_path(module: &str) -> PathBuf {
    shell::path(&format!("host/ptx/{module}.ptx.br"))
}

fn shipped(module: &str) -> Result<String> {
    let mut ptx = String::new();
    brotli::Decompressor::new(File::open(shipped_path(module))?, 1 << 16).read_to_string(&mut ptx)?;
    Ok(ptx)
}

fn print(kernel: &str, sass: bool) -> Result<()> {
    let is_wanted = |entry: &Entry| entry.name() == kernel;
    let mut files = MODULES.iter().filter_map(|(family, set)| shipped(&format!("{family}_{set}")).ok());
    let file = files.find(|file| ptx::entries(file).any(|entry| is_wanted(&entry)));
    let file = file.with_context(|| format!("no kernel is named {kernel}. `cargo xtask ptx` lists them."))?;
    let entry = ptx::entries(&file).filter(is_wanted);
    if sass {
        return shell::run(
            toolkit::tool("nvdisasm")?.arg("--print-code").arg(ptxas(kernel, entry, Target::RecentHopper)?.0),
        );
    }
    let target = entry.clone().map(Entry::least_target).max().unwrap_or(Target::Turing);
    Ok(write!(std::io::stdout(), "{}", ptx::module(entry, target))?)
}

/// Returns the path of the machine code, and ptxas's report. Hopper's is relocatable, as that of the driver's linker is.
fn ptxas<'a>(
    name: &str,
    entries: impl Iterator<Item = Entry<'a>> + Clone,
    target: Target,
) -> Result<(PathBuf, Vec<Resources>)> {
    let architecture = target.architecture();
    let source = shell::path(&format!("target/ptx/{name}.ptx"));
    let cubin = source.with_extension("cubin");
    fs::write(&source, ptx::module(entries, target).to_string())?;
    let output = toolkit::tool("ptxas")?
        .args(["-v", "-arch", architecture])
        .args((target >= Target::Hopper).then_some("--compile-only"))
        .arg(source)
        .arg("-o")
        .arg(&cubin)
        .output()?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "ptxas rejects {name} for {architecture}:\n{report}");
    let report: Vec<_> = report.split("Compiling entry function '").skip(1).map(Resources::of).collect();
    if report.iter().any(|kernel| kernel.spill_bytes > 0) {
        let code = shell::output(toolkit::tool("nvdisasm")?.arg("--print-code").arg(&cubin))?;
        if let Some(kernel) = sass::kernel_with_a_lost_spill(&code) {
            bail!("ptxas miscompiles {kernel} for {architecture}. See xtask/src/sass.rs.");
        }
    }
    Ok((cubin, report))
}

/// What ptxas reports of one kernel.
struct Resources {
    name: String,
    registers: u32,
    shared_bytes: u32,
    spill_bytes: u32,
}

impl Resources {
    fn of(report: &str) -> Self {
        let before = |label| report.split_once(label)?.0.split_whitespace().last()?.parse().ok();
        let [registers, shared_bytes, spill_bytes] =
            [" registers", " bytes smem", " bytes spill stores"].map(|label| before(label).unwrap_or(0));
        Self { name: report.split('\'').next().unwrap_or_default().into(), registers, shared_bytes, spill_bytes }
    }

    fn line(&self) -> String {
        format!("{:<36} {:>9} {:>13} {:>11}\n", self.name, self.registers, self.shared_bytes, self.spill_bytes)
    }
}
