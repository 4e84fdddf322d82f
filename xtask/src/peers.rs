//! Builds the benchmark's library of peers from `benches/peers/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::{shell, toolkit};

/// The sources that need no headers but CUB's.
const WITH_CUB: [&str; 10] =
    ["segmented", "find", "radix", "merge", "top_k", "runs", "table", "inputs", "checks", "busy"];

const USUAL: &str = "-std=c++17 -arch=sm_90";
/// With the instructions that only Hopper has.
const FOR_HOPPER: &str = "-std=c++20 -gencode=arch=compute_90a,code=sm_90a";
/// As SGLang builds its own kernels for an H100.
const FOR_SGLANG: &str = "-DSGL_CUDA_ARCH=900 -DSGL_TOPK_V2_MAX_C8_OCC2=30 -DSGL_TOPK_V2_MAX_C16_OCC1=7";
const FOR_DEEP_SELECT: &str = "--expt-extended-lambda --use_fast_math --ftz=false -Xptxas=--register-usage-level=10";

/// The folders of the peers' own code.
pub struct Headers {
    pub cccl: PathBuf,
    flashinfer: PathBuf,
    sglang: PathBuf,
}

impl Headers {
    pub fn find() -> Result<Self> {
        let folder = |variable: &str, what: &str| {
            let folder = env::var_os(variable).map(PathBuf::from);
            folder.with_context(|| format!("set {variable} to {what}; `.ci/install bench` fetches it"))
        };
        Ok(Self {
            cccl: folder("WARPSORT_CCCL", "the folder that has CUB's `cub/`")?,
            flashinfer: folder("WARPSORT_FLASHINFER", "the folder `flashinfer/data` of its wheel")?,
            sglang: folder("WARPSORT_SGLANG", "a folder with the unpacked wheels of SGLang and tvm-ffi")?,
        })
    }
}

/// One object file.
struct Unit {
    name: String,
    source: &'static str,
    flags: String,
    includes: Vec<PathBuf>,
}

fn units(Headers { cccl, flashinfer, sglang }: &Headers) -> Vec<Unit> {
    let unit = |source: &'static str, flags: &str, includes: &[PathBuf]| Unit {
        name: source.into(),
        source,
        flags: flags.into(),
        includes: includes.into(),
    };
    let mut units: Vec<_> = WITH_CUB.map(|source| unit(source, USUAL, std::slice::from_ref(cccl))).into();

    // FlashInfer brings its own CUB.
    let includes = ["include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust"].map(|part| flashinfer.join(part));
    units.push(unit("flashinfer", USUAL, &includes));

    let jit = sglang.join("sglang/kernels/jit");
    let vendor = jit.join("csrc/deep_select/vendor");
    let includes = [vendor.join("3rdparty/kerutils/include"), vendor, flashinfer.join("cutlass/include")];
    units.push(unit("deep_select", &format!("{FOR_HOPPER} {FOR_DEEP_SELECT}"), &includes));

    let includes = [jit.join("include"), jit.join("csrc"), sglang.join("tvm_ffi/include")];
    for (peer, mode) in [("SGLang", 1), ("SGLangRepeatable", 2)] {
        for (key, for_key) in [("f32", ""), ("bf16", "-DSGL_TOPK_SCORE_BF16")] {
            let name = format!("{peer}_{key}");
            let flags = format!("{FOR_HOPPER} {FOR_SGLANG} -DSGL_TOPK_MODE={mode} {for_key} -DENTRY={name}");
            units.push(Unit { name, ..unit("sglang", &flags, &includes) });
        }
    }
    units
}

fn nvcc() -> Result<Command> {
    let mut nvcc = toolkit::tool("nvcc")?;
    nvcc.args(["-O3", "-Xcompiler=-fPIC", "--expt-relaxed-constexpr"]);
    Ok(nvcc)
}

/// Compiles only the sources that changed, and returns the library's file.
pub fn build(headers: &Headers) -> Result<PathBuf> {
    let sources = shell::path("benches/peers");
    let built = shell::path("target/peers");
    fs::create_dir_all(&built)?;
    let changed = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let headers_changed = changed(&sources.join("peers.cuh")).max(changed(&sources.join("sort_picked.cuh")));

    let compile = |unit: Unit| -> Result<PathBuf> {
        let source = sources.join(format!("{}.cu", unit.source));
        let object = built.join(format!("{}.o", unit.name));
        if changed(&object) < changed(&source).max(headers_changed) {
            eprintln!("Compiling {}", unit.name);
            let mut nvcc = nvcc()?;
            nvcc.args(unit.flags.split_whitespace());
            nvcc.args(unit.includes.iter().map(|folder| format!("-I{}", folder.display())));
            shell::run(nvcc.arg("-c").arg(source).arg("-o").arg(&object))?;
        }
        Ok(object)
    };
    let objects = units(headers).into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    let library = built.join("libpeers.so");
    shell::run(nvcc()?.args(["-shared", "-Xlinker=-s,--no-undefined", "-o"]).arg(&library).args(objects))?;
    Ok(library)
}
