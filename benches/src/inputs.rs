//! The inputs: keys made on the device, and segment lengths made on the host.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use warpsort::Buffer;

use crate::timing::Bench;

/// `Pattern` in `inputs.cu`, in its order.
const PATTERNS: [&str; 35] = [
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
    "prefixes",
    "kmers",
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
    /// The seed of one of a case's arrays.
    pub fn seed_of(&self, stream: u64) -> u64 {
        self.seed.wrapping_add(100 * stream)
    }

    /// `len` items of the named pattern. `stream` tells apart the arrays of one case.
    pub fn generate<T: Pod>(&self, len: usize, pattern: &str, stream: u64) -> Result<Buffer<T>> {
        self.generate_in(len, len, pattern, stream)
    }

    /// The same, followed by zeros up to this `capacity`.
    pub fn generate_in<T: Pod>(&self, capacity: usize, len: usize, pattern: &str, stream: u64) -> Result<Buffer<T>> {
        let buffer = self.gpu.zeros(capacity)?;
        self.peers.fill(buffer.address(), len, size_of::<T>(), pattern_index(pattern)?, self.seed_of(stream))?;
        Ok(buffer)
    }
}

/// Offsets that cut `len` items into segments of the named shape. The last segment is cut short.
pub fn offsets(shape: &str, len: usize, seed: u64) -> Result<Vec<i32>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (kind, parameter) = shape.split_once('_').unwrap_or((shape, "0"));
    let parameter: f64 = parameter.parse()?;
    let mut offsets = vec![0];
    let mut end = 0;
    let degrees = if kind == "degrees" { degrees(len.min(1 << 24), &mut rng) } else { Vec::new() };
    while end < len {
        let mut unit = || 1.0 - rng.f64();
        let length = match kind {
            "fixed" if parameter >= 1.0 => parameter,
            "uniform" if parameter >= 1.0 => (1.0 - unit()) * (parameter + 1.0),
            "half" if parameter >= 2.0 => parameter / 2.0 + (1.0 - unit()) * (parameter / 2.0 + 1.0),
            "degrees" => degrees[(offsets.len() - 1) % degrees.len()].into(),
            "pareto" if parameter > 0.0 => unit().powf(-1.0 / parameter).min((1 << 24).into()),
            "lognormal" => (5.0 + 1.2 * (-2.0 * unit().ln()).sqrt() * (TAU * unit()).cos()).exp(),
            _ => bail!("no shape of segments is named {shape}"),
        };
        end = len.min(end + length as usize);
        offsets.push(end.try_into()?);
    }
    Ok(offsets)
}

/// The out-degrees of an R-MAT graph with this many `edges` on 2^20 nodes. Each bit of a source is set in 24% of them.
fn degrees(edges: usize, rng: &mut fastrand::Rng) -> Vec<u32> {
    let mut degrees = vec![0; 1 << 20];
    for _ in 0..edges {
        degrees[(0..20).fold(0, |source, _| source << 1 | usize::from(rng.f32() >= 0.76))] += 1;
    }
    degrees
}
