//! What a block does together: move a tile between global and shared memory, and scan.

mod integers;
mod length;
mod route;
mod sample;
mod scan;
mod span;
mod strip;
mod transfer;

pub use integers::Integers;
pub use length::{CheckCounts, Length};
pub use route::{Arrays, Hop, Payload, Range, Route};
pub use sample::sample_place;
pub use scan::{block_reduce, block_scan, exclusive_sum, sums};
pub use span::Span;
pub use strip::{Strip, load_strip, strip_bytes};
pub use transfer::{Link, Source, load_tile, prefetch, store_any, store_items, store_tile};
