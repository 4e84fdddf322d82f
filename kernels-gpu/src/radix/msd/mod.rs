//! The radix sort from the most significant digit, in rounds that gather.
//!
//! A *round* cuts each *bucket* into tiles. A block orders one tile by digit on chip, and writes it back whole, with a row of
//! offsets that say where each digit's *run* starts. The runs of one digit, tile after tile, are a bucket of the next round,
//! which gathers them. So every write is linear, and nothing has to be counted ahead. With tiles of four keys, whose digit is
//! their tens:
//!
//! ```text
//! input            21  3 15 20 | 17  8  4 26
//! after a round     3 15 21 20 |  8  4 17 26      offsets 0 1 2 4 | 0 2 3 4
//! its children      3  8  4 ; 15 17 ; 21 20 26    which start at 0 + 0, 1 + 2 and 2 + 3
//! ```
//!
//! Once buckets fit a block, the *finish* gathers each, sorts it on chip, and writes it to its place in the output.
//!
//! A digit is fitted to a sample of its bucket, so that the children have about one length whatever the keys are. Any digit
//! rises with the keys, so an unlucky sample costs only time. Its places come from a seed that no input can know.
//!
//! | Launch | Kernel | Uses |
//! | --- | --- | --- |
//! | Before each round | `choose`, or in a small sort `rank_sample` | `level`, `places`, `splitting`, `fit` |
//! | Each round | `round` | `gather`, `splitting`, `digit` |
//! | Last | `finish` | `gather`, `bucket_sort`, `bins`, `crowds`, `mark_order`, `overflow`, `output` |

mod bins;
mod bucket_sort;
mod choose;
mod crowds;
mod digit;
mod finish;
mod fit;
pub(crate) mod gather;
mod level;
mod locator;
mod mark;
mod mark_order;
mod output;
mod overflow;
mod rank_sample;
mod round;
mod scale;
mod splitting;

pub(crate) use bucket_sort::sort_range;
pub use choose::ChooseDigit;
pub(crate) use choose::Sample;
pub(crate) use digit::{Digit, NO_POSITION, SplitterRoom, TileInBucket, node_of, rank_of};
pub use finish::{Finish, FinishShort};
pub use level::{Children, FirstRound, Input, Level, Offsets, Zeros};
pub use rank_sample::RankSample;
pub use round::Round;
pub use splitting::{MOST_KEY_BYTES, Splitting};
