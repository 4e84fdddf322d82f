//! A GPU, through the CUDA driver.
//!
//! | Type | There is one for each | It holds |
//! | --- | --- | --- |
//! | [`Driver`] | process | the driver's functions, and the list of contexts |
//! | `Context` | CUDA context, for as long as that lives | kernels, the scratch pool, pinned chunks, and every `Timeline` |
//! | [`Cuda`] | `Gpu::new` or `Gpu::from_stream` | what keeps the CUDA context alive |
//! | `CudaQueue` | stream of a `Gpu` | the stream, and its small scratch |
//! | `Timeline` | queue, and later the next queue | the memory that the stream's unfinished work uses |

mod context;
mod device;
mod graph;
mod launch;
mod modules;
mod pinned;
mod pool;
mod queue;
#[cfg(test)]
mod recording;
mod table;
#[cfg(test)]
mod tests;
mod timeline;

pub use device::Cuda;
pub use table::Driver;
#[cfg(feature = "cudarc")]
pub use table::Entered;
