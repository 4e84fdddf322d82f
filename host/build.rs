//! Tells `warpsort-build`, in the build script of a crate that depends on this one, what to compile against.

use std::env;

fn main() {
    let kernels = env::var("DEP_WARPSORT_KERNELS_SOURCE").expect("the build script of warpsort-kernels sets this");
    println!("cargo::metadata=kernels={kernels}");
    if env::var_os("CARGO_FEATURE_DRIVER").is_some() {
        println!("cargo::metadata=cuda=1");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
