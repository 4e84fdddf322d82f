//! Runs programs: on a GPU through the CUDA driver, or on the emulator. This layer gives each program its scratch and
//! its *slot*, the host memory to which kernels report invalid data. It also loads the program's kernels, and orders it
//! with the work of other streams.

pub mod backend;
#[cfg(feature = "driver")]
pub mod cuda;
mod dry_run;
#[cfg(feature = "emulator")]
pub mod emulator;
mod gpu;
mod job;
mod planner;
mod reports;
pub mod staging;
mod stream;

pub(crate) use dry_run::Purpose;
pub use gpu::Gpu;
#[cfg(feature = "unstable-op")]
pub use job::Job;
#[cfg(any(test, feature = "driver"))]
pub use job::Planned;
#[cfg(any(test, feature = "driver", feature = "unstable-tuning"))]
pub use planner::Planner;
pub use stream::Stream;
