//! Moves items between global memory and a tile in shared memory.

mod route;
mod transfer;

pub use route::{Arrays, Hop, Payload, Route};
pub use transfer::{Place, Source, Span, load_tile, store_tile};
