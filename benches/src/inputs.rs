//! The inputs: keys made on the device, and segment lengths made on the host.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use warpsort::Buffer;

use crate::timing::Bench;

/// `Pattern` in `inputs.cu`, in its order.
const PATTERNS: [&str; 33] = [
    "random",
    "and5",
    "few",
    "ascending",
    "reversed",
    "equal",
    "small",
    "timestamps",
    "dominant",
    "normal",
    "record",
    "clustered",
    "half_range",
    "positive",
    "unit",
    "relu",
    "zipf_ids",
    "tokens",
    "experts",
    "tile_ids",
    "splats",
    "cells",
    "edges",
    "repeats",
    "lognormal",
    "clusters",
    "magnitudes",
    "sawtooth",
    "outliers",
    "rising",
    "falling",
    "wave",
    "masked",
];

pub fn is_pattern(name: &str) -> bool {
    PATTERNS.contains(&name)
}

pub fn pattern_index(name: &str) -> Result<i32> {
    (0..)
        .zip(PATTERNS)
        .find(|(_, pattern)| *pattern == name)
        .map(|(index, _)| index)
        .with_context(|| format!("no input is named {name}"))
}

impl Bench {
    /// `len` items of the named pattern. `stream` tells apart the arrays of one case.
    pub fn generate<T: Pod>(&self, len: usize, pattern: &str, stream: u64) -> Result<Buffer<T>> {
        self.generate_in(len, len, pattern, stream)
    }

    /// The same, followed by zeros up to this `capacity`.
    pub fn generate_in<T: Pod>(&self, capacity: usize, len: usize, pattern: &str, stream: u64) -> Result<Buffer<T>> {
        let buffer = self.gpu.zeros(capacity)?;
        self.peers.fill(
            buffer.address(),
            len,
            size_of::<T>(),
            pattern_index(pattern)?,
            self.seed.wrapping_add(100 * stream),
        )?;
        Ok(buffer)
    }
}

/// Offsets that cut `len` items into segments of the named shape. The last segment is cut short.
pub fn offsets(shape: &str, len: usize, seed: u64) -> Result<Vec<i32>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (kind, parameter) = shape.split_once('_').unwrap_or((shape, "0"));
    let parameter: f64 = parameter.parse()?;
    let (mut offsets, mut end) = (vec![0], 0);
    while end < len {
        let mut unit = || 1.0 - rng.f64();
        let length = match kind {
            "fixed" if parameter >= 1.0 => parameter,
            "uniform" if parameter >= 1.0 => (1.0 - unit()) * (parameter + 1.0),
            "pareto" if parameter > 0.0 => unit().powf(-1.0 / parameter).min((1 << 24).into()),
            "lognormal" => (5.0 + 1.2 * (-2.0 * unit().ln()).sqrt() * (TAU * unit()).cos()).exp(),
            _ => bail!("no shape of segments is named {shape}"),
        };
        end = len.min(end + length as usize);
        offsets.push(end.try_into()?);
    }
    Ok(offsets)
}
