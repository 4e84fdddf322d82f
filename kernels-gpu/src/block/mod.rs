//! What a block does together: move a tile between global and shared memory, and scan.

mod length;
mod route;
mod sample;
mod scan;
mod span;
mod transfer;

pub use length::Length;
pub use route::{Arrays, Hop, Payload, Range, Route};
pub use sample::sample_place;
pub use scan::{block_reduce, exclusive_sum, sums};
pub use span::Span;
pub use transfer::{Place, Source, load_tile, prefetch, store_any, store_items, store_tile};
