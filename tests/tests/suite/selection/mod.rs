//! Top-k, top-p, partition and `select` in long and ragged rows.

mod arguments;
mod cheap_codes;
mod choice;
mod radix_select;
mod radix_top;
mod top_k;
mod top_p;

use crate::prelude::*;

const LARGEST: Direction = Direction { descending: true, floats: FloatOrder::NanLast };

/// Rows that a sample, a threshold or a cut could be bad at.
fn awkward_rows(len: usize) -> [Vec<f32>; 6] {
    let row = |key: &dyn Fn(usize) -> f32| (0..len).map(key).collect();
    [
        row(&|index| index as f32),
        row(&|index| -(index as f32)),
        row(&|index| (index % 744) as f32),
        row(&|index| (index as f32 * std::f32::consts::TAU / 1488.0).sin()),
        row(&|_| 0.5),
        row(&|index| if index % 3001 == 77 { index as f32 } else { f32::NEG_INFINITY }),
    ]
}
