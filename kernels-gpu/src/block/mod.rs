//! What a block does together: move a tile between global and shared memory, and scan.

mod route;
mod sample;
mod scan;
mod transfer;

pub use route::{Arrays, Hop, Payload, Range, Route};
pub use sample::sample_place;
pub use scan::{block_reduce, exclusive_sum, sums};
pub use transfer::{Place, Source, Span, load_tile, prefetch, store_any, store_items, store_tile};
