//! `cargo xtask ptx`: one generator for the shipped PTX, with a write mode and a check mode.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use brotli::enc::BrotliEncoderParams;
use rayon::prelude::*;
use warpsort_build::Compiler;
use warpsort_kernels::builtin::MODULES;

use crate::{shell, toolkit};

const ENTRY: &str = ".visible .entry ";

/// The oldest card that warpsort supports, and the one it is tuned on.
const ARCHITECTURES: [&str; 2] = ["sm_75", "sm_90"];

#[derive(clap::Args)]
pub struct Options {
    /// Print this kernel from the shipped PTX, such as `int32__sort_tiles`.
    kernel: Option<String>,
    /// Print the kernel's sm_90 machine code instead.
    #[arg(long, requires = "kernel")]
    sass: bool,
    /// Write nothing. Fail on stale PTX, on local memory, and on anything that ptxas rejects.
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
        if let Some(entry) = ptx.split(ENTRY).find(|entry| entry.contains(".local")) {
            bail!("{} keeps an array in local memory. Index it only with constants.", entry_name(entry));
        }
        for architecture in ARCHITECTURES.iter().filter(|name| assemble && (options.check || **name == "sm_90")) {
            let (_, report) = ptxas(&name, &ptx, architecture)?;
            if *architecture == "sm_90" {
                print!("{}", resources(&report));
            }
        }
        Ok(())
    };
    let failures = MODULES.par_iter().with_max_len(1).filter_map(|module| make(module).err());
    let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn shipped_path(module: &str) -> PathBuf {
    shell::path(&format!("host/ptx/{module}.ptx.br"))
}

fn shipped(module: &str) -> Result<String> {
    let mut ptx = String::new();
    brotli::Decompressor::new(File::open(shipped_path(module))?, 1 << 16).read_to_string(&mut ptx)?;
    Ok(ptx)
}

fn entry_name(entry: &str) -> &str {
    entry.split('(').next().unwrap_or_default()
}

fn print(kernel: &str, sass: bool) -> Result<()> {
    let module_of = |ptx: String| {
        let mut parts = ptx.split(ENTRY);
        Some(format!("{}{ENTRY}{}", parts.next()?, parts.find(|entry| entry_name(entry) == kernel)?))
    };
    let ptx = MODULES.iter().find_map(|(family, set)| module_of(shipped(&format!("{family}_{set}")).ok()?));
    let ptx = ptx.with_context(|| format!("no kernel is named {kernel}. `cargo xtask ptx` lists them."))?;
    if sass {
        return shell::run(toolkit::tool("nvdisasm")?.arg("--print-code").arg(ptxas(kernel, &ptx, "sm_90")?.0));
    }
    Ok(std::io::stdout().write_all(ptx.as_bytes())?)
}

/// Returns the path of the machine code, and ptxas's report.
fn ptxas(name: &str, ptx: &str, architecture: &str) -> Result<(PathBuf, String)> {
    let source = shell::path(&format!("target/ptx/{name}.ptx"));
    let cubin = source.with_extension("cubin");
    fs::write(&source, ptx)?;
    let output =
        toolkit::tool("ptxas")?.args(["-v", "-arch", architecture]).arg(source).arg("-o").arg(&cubin).output()?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "ptxas rejects {name} for {architecture}:\n{report}");
    Ok((cubin, report))
}

/// A line for each kernel in ptxas's report.
fn resources(report: &str) -> String {
    let line = |kernel: &str| {
        let before =
            |label| kernel.split_once(label).and_then(|(text, _)| text.split_whitespace().last()).unwrap_or("0");
        let name = kernel.split('\'').next().unwrap_or_default();
        format!(
            "{name:<36} {:>9} {:>13} {:>11}\n",
            before(" registers"),
            before(" bytes smem"),
            before(" bytes spill stores")
        )
    };
    report.split("Compiling entry function '").skip(1).map(line).collect()
}
