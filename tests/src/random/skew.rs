//! Keys that are spread as real ones are. They mislead samples and overfill buckets, which uniform keys never do.

use fastrand::Rng;

use super::sizes::log_uniform;
use crate::keys::{Pattern, TestKey, bell_shaped};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skew {
    Plain(Pattern),
    Normal,
    /// Each key occurs about this often.
    Ties(usize),
    /// This many ids, whose frequencies follow Zipf's law. They are in order of frequency, or else hashed.
    Zipf(usize, bool),
    /// This many clusters, in each of which this many low bits vary.
    Clusters(usize, u32),
    /// A sine, with this many keys to a radian.
    Waves(usize),
    /// max(z, 0) of normal z.
    HalfZeros,
    /// Normal keys, of which one in this many is a NaN, an infinity, a zero or an extreme.
    Nans(usize),
    /// Only this many neighbouring bytes vary.
    Bytes(u32),
}

impl Skew {
    pub fn random(rng: &mut Rng, len: usize) -> Self {
        let some = log_uniform(rng, 1, len.max(1));
        match rng.u8(..14) {
            0..3 => Self::Plain(Pattern::random(rng)),
            3 => Self::Normal,
            4 => Self::Ties(some),
            5 | 6 => Self::Zipf(some + 1, rng.bool()),
            7 | 8 => Self::Clusters(some, rng.u32(1..24)),
            9 | 10 => Self::Waves(some),
            11 => Self::HalfZeros,
            12 => Self::Nans(log_uniform(rng, 1, 1000)),
            _ => Self::Bytes(rng.u32(1..8)),
        }
    }

    pub fn keys<K: TestKey>(self, rng: &mut Rng, len: usize) -> Vec<K> {
        let salt = rng.u64(..);
        let hash = |id: usize| Rng::with_seed(salt ^ id as u64).u128(..);
        // Integers mostly leave their top bits unused.
        let scale = 0.5f64.powi(rng.i32(1..=3 * size_of::<K>() as i32));
        let real = |real: f64| K::from_real(real * scale);
        match self {
            Self::Plain(pattern) => pattern.keys(rng, len),
            Self::Normal => bell_shaped(rng, len).into_iter().map(real).collect(),
            Self::HalfZeros => bell_shaped(rng, len).into_iter().map(|z| real(z.max(0.0))).collect(),
            Self::Nans(every) => {
                let normal = bell_shaped(rng, len).into_iter();
                normal.map(|z| if rng.usize(..every) == 0 { K::special(rng) } else { real(z) }).collect()
            }
            Self::Waves(period) => (0..len).map(|index| real((index as f64 / period as f64).sin())).collect(),
            Self::Ties(copies) => of_bits(len, || hash(rng.usize(..=len / copies))),
            Self::Zipf(ids, is_hashed) => of_bits(len, || {
                let id = log_uniform(rng, 1, ids) - 1;
                if is_hashed { hash(id) } else { id as u128 }
            }),
            Self::Clusters(clusters, bits) => of_bits(len, || hash(rng.usize(..clusters)) ^ rng.u128(..1 << bits)),
            Self::Bytes(bytes) => {
                let lowest = 8 * rng.u32(..=(size_of::<K>() as u32).saturating_sub(bytes));
                let constant = hash(0);
                of_bits(len, || constant ^ rng.u128(..1 << (8 * bytes)) << lowest)
            }
        }
    }
}

fn of_bits<K: TestKey>(len: usize, bits: impl FnMut() -> u128) -> Vec<K> {
    std::iter::repeat_with(bits).take(len).map(K::from_random).collect()
}
