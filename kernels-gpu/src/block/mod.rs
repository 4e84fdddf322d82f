//! What the kernel families share: block-level primitives, which move a tile between global and shared memory, scan and
//! reduce; and the kernel arguments that describe a call's arrays, lengths and segments.

mod bounds;
mod chain;
mod claims;
mod evenness;
mod integers;
mod length;
mod range_list;
mod route;
mod sample;
mod scan;
mod side;
mod span;
mod strip;
mod tile_list;
mod tiles;
mod transfer;

pub use bounds::Bounds;
pub use chain::Chain;
pub(crate) use chain::ScanRoom;
pub use claims::Claims;
pub use evenness::Evenness;
pub use integers::Integers;
pub use length::Length;
pub use range_list::RangeList;
pub(crate) use route::Moves;
pub use route::{Arrays, Hop, Payload, Range, Route};
pub use sample::sample_place;
pub use scan::{block_reduce, block_reduce_by, block_scan, exclusive_sum, sums};
pub use side::{Dimension, Side};
pub use span::Span;
pub use strip::{Strip, load_strip, strip_bytes};
pub use tile_list::TileList;
pub use tiles::{TileInfo, Tiles};
pub use transfer::{Link, Source, load_tile, prefetch, store_any, store_items, store_tile};
