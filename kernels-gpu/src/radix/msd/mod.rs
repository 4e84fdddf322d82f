//! The MSD radix sort, which turns into a sample sort on skewed keys.
//!
//! A *round* splits each *bucket* by one digit. The first round's buckets are the whole array, or its rows or segments.
//! Unlike a usual MSD pass, a round has no global histogram and no global scatter. It cuts the bucket into tiles. A
//! block orders one tile by digit on chip, and writes it back whole, with *offsets* that say where each digit's *run*
//! of items starts. The runs of one digit, tile after tile, are a *child* of the bucket. A child is a bucket of the
//! next round, which gathers its runs. So every write is linear. With tiles of four keys, whose digit is their tens:
//!
//! ```text
//! input            21  3 15 20 | 17  8  4 26
//! after a round     3 15 21 20 |  8  4 17 26      offsets 0 1 2 4 | 0 2 3 4
//! its children      3  8  4 ; 15 17 ; 21 20 26    which start at 0 + 0, 1 + 2 and 2 + 3
//! ```
//!
//! Once buckets fit a block, the *finish* gathers each, sorts it on chip, and writes it to the output.
//!
//! Two numbers locate an item. Its *position* counts the items before it in its own bucket, as if the runs were end to
//! end. Its *offset* says where it is stored, from the *origin*: the start of the bucket's parent. Above, the key 4 has
//! position 2 and offset 5.
//!
//! A digit is not a fixed field of bits. It is fitted to a sample of its bucket, so that the children have about the
//! same length whatever the keys are. Every such digit rises with the keys, so an unlucky sample costs only time. The
//! sampled positions come from a random seed, so no input can be built against them.
//!
//! | Launch | Kernel | Uses |
//! | --- | --- | --- |
//! | Before each round | `choose`, or in a small sort `rank_sample` | `level`, `locator`, `splitting`, `fit` |
//! | Each round | `round` | `gather`, `splitting`, `digit` |
//! | At the end | `finish` | `gather`, `bucket_sort`, `bins`, `crowds`, `mark_order`, `overflow`, `output` |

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
