//! What can go wrong in a build, each with its remedy.

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a build failed. `Debug` prints the same text as `Display`, so that `unwrap` in a build script reads well.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Cargo did not set this variable.
    #[error(
        "{0} is not set. Call `Builder::build` from the build script of a crate that has `warpsort` in its [dependencies]."
    )]
    NotInBuildScript(&'static str),
    /// The source of `core` is not in this folder.
    #[error(
        "compiling for the GPU needs the source of `core`, which is not in {0}. Run `rustup component add rust-src`, \
         or set WARPSORT_RUST_SRC to the `library` folder of this compiler's source."
    )]
    MissingRustSrc(PathBuf),
    /// `core` did not compile, with this output.
    #[error("{0}\n`core` did not compile for the GPU. Check that its source is that of this compiler's version.")]
    Core(String),
    /// Your source did not compile, with this output.
    #[error(
        "{0}\nThe file did not compile for the GPU. Fix the errors above. It is built as a `no_std` crate of its own: \
         use `core` instead of `std`, don't reach the rest of your crate through `crate::`, and add other crates with \
         `Builder::dependency`."
    )]
    Compile(String),
    /// A kernel calls this function.
    #[error(
        "`{0}` could not be inlined, and GPU code has no link step. Remove `#[inline(never)]`, turn recursion into a \
         loop, and mark functions of other crates `#[inline]`."
    )]
    NotInlined(String),
    /// This line of `instantiate!` names a type that holds a reference, and its kernels read through one.
    #[error(
        "`{0}` reads through a reference in its state. That points to host memory, which a GPU can't reach. Upload the \
         data, and hold a `warpsort::Table` from `Gpu::table` instead."
    )]
    HostReference(String),
    /// The source has no kernels.
    #[error("the file has no kernels. Name your comparators there with `warpsort::instantiate!`.")]
    NoKernels,
    /// A file or program could not be used.
    #[error("{0}: {1}")]
    Io(PathBuf, #[source] io::Error),
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub(crate) trait InFile<T> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> InFile<T> for io::Result<T> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::Io(path.as_ref().into(), error))
    }
}
