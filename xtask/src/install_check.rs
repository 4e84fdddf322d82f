//! `cargo xtask install-check`: installs warpsort as a user would, and runs the README's snippet.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{shell, toolkit};

const CRATES: [&str; 4] = ["warpsort", "warpsort-build", "warpsort-emulator", "warpsort-kernels"];
/// A tenth under the 10 MB that Cargo's registry accepts. Nearly all of it is PTX.
const MOST_PACKAGE_BYTES: u64 = 9_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// Build with `cuda` in place of `emulator`, and put the programs in this folder, to run on a GPU.
    #[arg(long, value_name = "FOLDER")]
    for_gpu: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let quickstart = fs::read_to_string(shell::path("host/examples/quickstart.rs"))?;
    let outside = tempfile::tempdir()?;
    let from_git = format!("git = \"file://{}\"", shell::path(".").canonicalize()?.display());
    let from_package = format!("version = \"{}\"", env!("CARGO_PKG_VERSION"));
    let patch = unpack(outside.path())?;
    // Each copy of the sources with `emulator` compiles all kernels, which takes minutes.
    let [for_git, for_package] = if options.for_gpu.is_some() { ["cuda"; 2] } else { ["driver", "emulator"] };

    for (name, source, feature, patch) in [
        ("from-git", &from_git, for_git, ""),
        ("from-package", &from_package, for_package, &patch),
        ("with-driver", &from_package, "driver", &patch),
    ] {
        let folder = shell::fresh_folder(outside.path().join(name))?;
        let dependency = format!("warpsort = {{ {source}, default-features = false, features = [{feature:?}] }}");
        fs::create_dir(folder.join("src"))?;
        fs::write(folder.join("src/main.rs"), &quickstart)?;
        fs::write(
            folder.join("Cargo.toml"),
            format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n{patch}"),
        )?;

        let mut cargo = if feature == "cuda" { toolkit::cargo("build")? } else { without_toolkit("build") };
        // Built-in types must not need the source of `core`.
        cargo
            .current_dir(&folder)
            .env("WARPSORT_RUST_SRC", folder.join("absent"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_TARGET_DIR", outside.path().join("target"));
        let program = shell::build(cargo.arg("--quiet"), name)?;
        match &options.for_gpu {
            Some(folder) => shell::run(Command::new("strip").arg("-o").arg(folder.join(name)).arg(program))?,
            None if feature == "driver" && !toolkit::has_gpu() => expect_a_named_cause(&program)?,
            None => shell::run(&mut Command::new(program))?,
        }
        println!("{name}: ok");
    }
    Ok(())
}

fn without_toolkit(arguments: &str) -> Command {
    let mut cargo = shell::cargo(arguments);
    cargo.env_remove("CUDA_PATH").env_remove("CUDA_LIBRARY_PATH");
    cargo
}

/// Checks that the program starts with no GPU, and says whether the driver or the card is missing.
fn expect_a_named_cause(program: &Path) -> Result<()> {
    let output = Command::new(program).output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    let names_the_cause = ["Error: NoDriver", "Error: NoDevice"].iter().any(|cause| message.starts_with(cause));
    ensure!(output.status.code() == Some(1) && names_the_cause, "with no GPU, the program said: {message}");
    print!("{message}");
    Ok(())
}

/// Packages the crates and unpacks them in `folder`. Returns the manifest section that uses them in the registry's
/// place.
fn unpack(folder: &Path) -> Result<String> {
    let mut cargo = shell::cargo("package --quiet --no-verify --allow-dirty --target-dir");
    shell::run(cargo.arg(folder).args(CRATES.iter().flat_map(|name| ["--package", name])))?;
    let mut patch = String::from("[patch.crates-io]\n");
    for name in CRATES {
        let stem = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = folder.join(format!("package/{stem}.crate"));
        let bytes = fs::metadata(&archive)?.len();
        println!("{stem}.crate has {bytes} bytes");
        ensure!(bytes <= MOST_PACKAGE_BYTES, "that is over the limit of {MOST_PACKAGE_BYTES}");
        shell::run(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(folder))?;
        patch += &format!("{name}.path = {:?}\n", folder.join(stem));
    }
    Ok(patch)
}
