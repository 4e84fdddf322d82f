//! What the builder says when its surroundings lack something. This test changes the environment, so it runs alone.

use std::path::Path;

use warpsort_build::{Builder, Compiler};

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    let folder = tempfile::tempdir().unwrap();
    // SAFETY: this is the process's only test.
    unsafe {
        std::env::set_var("WARPSORT_RUST_SRC", folder.path().join("absent"));
        std::env::remove_var("WARPSORT_CACHE_DIR");
    }
    let message = Compiler::new(folder.path(), Path::new(".")).err().unwrap().to_string();
    assert!(message.contains("absent") && message.contains("rustup component add rust-src"), "{message}");

    let message = format!("{:?}", Builder::new("src/lib.rs").build().unwrap_err());
    assert!(message.contains("from the build script of a crate that has `warpsort`"), "{message}");
}
