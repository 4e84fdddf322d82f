//! Tells `warpsort`, and through it `warpsort-build`, where the device source lies.

fn main() {
    println!("cargo::metadata=source={}/src", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
}
