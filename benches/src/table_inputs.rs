//! The tables that are timed, as Arrow's arrays. Nulls come last.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{ArrayRef, BinaryArray, Float32Array, Float64Array, Int32Array, Int64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use fastrand::Rng;
use rayon::prelude::*;
use warpsort::arrow::{SortColumn, SortOptions};

/// The rows that one thread makes at a time.
const PART: usize = 1 << 16;

/// The name of the peer's comparator for the table with this `name`, and its columns.
pub fn table(name: &str, len: usize, seed: u64) -> Result<(&'static str, Vec<SortColumn>)> {
    let mut maker = Maker { len, rng: Rng::with_seed(seed) };
    let stamp = |rng: &mut Rng| 1_700_000_000_000_000 + rng.i64(0..31_536_000_000_000);
    let frequent_word = |rng: &mut Rng, to: &mut Vec<u8>| word(zipf(rng, 1e6), to);
    let (schema, columns): (_, Vec<ArrayRef>) = match name {
        "nullable" => ("nullable", vec![maker.nullable(|rng| rng.i64(..))]),
        "ids" => ("nullable", vec![maker.nullable(|rng| zipf(rng, 1e7) as i64)]),
        "numbers" => {
            let kinds = Int32Array::from(maker.numbers(|rng| rng.i32(0..50)));
            let prices = Float64Array::from(maker.numbers(|rng| f64::from(rng.u32(..100_000)) / 100.0));
            ("numbers", vec![Arc::new(kinds), Arc::new(prices), Arc::new(Int64Array::from(maker.numbers(stamp)))])
        }
        "words" => ("strings", vec![maker.strings(frequent_word)]),
        "urls" => ("strings", vec![maker.strings(url)]),
        "paths" => ("strings", vec![maker.strings(path)]),
        "equal" => ("strings", vec![maker.strings(|_, to| to.extend([b'x'; 50]))]),
        "prefix" => {
            ("strings", vec![maker.strings(|rng, to| to.extend([b'x'; 1000].into_iter().chain([rng.u8(..); 4])))])
        }
        "mixed" => {
            let shops = maker.nullable(|rng| rng.i64(0..1000));
            ("mixed", vec![shops, maker.strings(frequent_word), Arc::new(Int64Array::from(maker.numbers(stamp)))])
        }
        "hashed_ids" => {
            let column = |_| {
                let ids = [(); 5].map(|()| maker.rng.i64(..));
                Arc::new(Int64Array::from(maker.numbers(|rng| ids[rng.usize(..ids.len())]))) as ArrayRef
            };
            ("8_i64", (0..8).map(column).collect())
        }
        "extremes" => {
            let extreme = |rng: &mut Rng| [0, 1, -1, i64::MIN, i64::MAX][rng.usize(..5)];
            ("8_i64", (0..8).map(|_| Arc::new(Int64Array::from(maker.numbers(extreme))) as ArrayRef).collect())
        }
        "sparse" => {
            let sparse = |rng: &mut Rng| if rng.u8(..10) == 0 { normal(rng) as f32 } else { 0.0 };
            ("8_f32", (0..8).map(|_| Arc::new(Float32Array::from(maker.numbers(sparse))) as ArrayRef).collect())
        }
        "rounded" => {
            let rounded = |rng: &mut Rng| (10.0 * normal(rng)).round() / 10.0;
            ("4_f64", (0..4).map(|_| Arc::new(Float64Array::from(maker.numbers(rounded))) as ArrayRef).collect())
        }
        other => bail!("no table is named {other}"),
    };
    let column = |values: ArrayRef| {
        let descending = schema == "numbers" && values.data_type().is_floating();
        SortColumn { values, options: Some(SortOptions { descending, nulls_first: false }) }
    };
    Ok((schema, columns.into_iter().map(column).collect()))
}

/// By the method of Box and Muller.
fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

fn zipf(rng: &mut Rng, items: f64) -> u64 {
    items.powf(rng.f64()) as u64 - 1
}

/// Appends the 4 to 20 letters of the word with this number.
fn word(number: u64, to: &mut Vec<u8>) {
    let mut rng = Rng::with_seed(number);
    to.extend((0..rng.usize(4..=20)).map(|_| rng.u8(b'a'..=b'z')));
}

fn url(rng: &mut Rng, to: &mut Vec<u8>) {
    to.extend(b"https://www.");
    word(zipf(rng, 1e4), to);
    to.extend(b".example/");
    word(rng.u64(..), to);
}

/// Two to eight folders, each of which has 30 others.
fn path(rng: &mut Rng, to: &mut Vec<u8>) {
    let mut folder = 0;
    for _ in 0..rng.usize(2..=8) {
        folder = 32 * folder + 1 + zipf(rng, 30.0);
        to.push(b'/');
        word(folder, to);
    }
}

struct Maker {
    len: usize,
    rng: Rng,
}

impl Maker {
    /// A generator and a length for each part of a column.
    fn parts(&mut self) -> impl IndexedParallelIterator<Item = (Rng, usize)> + use<> {
        let parts = (0..self.len).step_by(PART).map(|start| (self.rng.fork(), PART.min(self.len - start)));
        parts.collect::<Vec<_>>().into_par_iter()
    }

    fn numbers<T: Send>(&mut self, number: impl Fn(&mut Rng) -> T + Sync) -> Vec<T> {
        let number = &number;
        self.parts().flat_map_iter(|(mut rng, len)| (0..len).map(move |_| number(&mut rng))).collect()
    }

    /// A tenth of them are null.
    fn nullable(&mut self, number: fn(&mut Rng) -> i64) -> ArrayRef {
        let nulls = NullBuffer::from(self.numbers(|rng| rng.u8(..10) > 0));
        Arc::new(Int64Array::new(self.numbers(number).into(), Some(nulls)))
    }

    fn strings(&mut self, append: fn(&mut Rng, &mut Vec<u8>)) -> ArrayRef {
        let part = |(mut rng, len): (Rng, usize)| {
            let mut data = Vec::new();
            let next_len = |_| {
                let start = data.len();
                append(&mut rng, &mut data);
                data.len() - start
            };
            let lens: Vec<_> = (0..len).map(next_len).collect();
            (lens, data)
        };
        let (lens, data): (Vec<_>, Vec<_>) = self.parts().map(part).unzip();
        Arc::new(BinaryArray::new(OffsetBuffer::from_lengths(lens.into_iter().flatten()), data.concat().into(), None))
    }
}
