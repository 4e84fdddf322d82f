//! What a block does together: move a tile between global and shared memory, and scan.

mod route;
mod scan;
mod transfer;

pub use route::{Arrays, Hop, Payload, Range, Route};
pub use scan::{block_range, exclusive_sum};
pub use transfer::{Place, Source, Span, load_tile, prefetch, store_any, store_items, store_tile};
