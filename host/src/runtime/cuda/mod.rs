//! A GPU, through the CUDA driver.
//!
//! | Type | There is one for each | It holds |
//! | --- | --- | --- |
//! | [`Driver`] | process | the driver's functions |
//! | `Context` | CUDA context, for as long as that lives | kernels, the scratch pool, pinned chunks, slots, and every `Timeline` |
//! | [`Cuda`] | `Gpu::new` or `Gpu::from_stream` | what keeps the CUDA context alive |
//! | `OrderedStream` | stream of a `Gpu` | the stream, its slot, and its small scratch |
//! | `Timeline` | such stream, and later the next | the memory that the stream's unfinished work uses |
//! | `LentStream` | call from an array library | nothing: the library orders its streams and owns its memory |

mod context;
mod device;
mod driver;
mod graph;
mod launch;
#[cfg(feature = "unstable-op")]
mod lent;
mod modules;
mod open;
mod ordered;
mod pinned;
mod pool;
mod queue;
#[cfg(test)]
mod recording;
mod slots;
mod table;
#[cfg(test)]
mod tests;
mod timeline;

pub use driver::Driver;
#[cfg(feature = "cudarc")]
pub use driver::Entered;
#[cfg(feature = "unstable-op")]
pub use lent::LentStream;
pub use open::Cuda;
