//! Sizes that gather where faults do: around the sizes at which a call changes its method.

use fastrand::Rng;
use warpsort::{Gpu, Result};

/// A number from `least`, which is at least 1, to `most`. Every order of magnitude is as likely.
pub fn log_uniform(rng: &mut Rng, least: usize, most: usize) -> usize {
    let ratio = (most + 1) as f64 / least as f64;
    ((least as f64 * ratio.powf(rng.f64())) as usize).clamp(least, most)
}

/// A size up to `most`, of any order of magnitude, and often an [`edge`].
pub fn any_up_to(rng: &mut Rng, most: usize) -> usize {
    let size = log_uniform(rng, 1, most + 1) - 1;
    if rng.bool() { edge(rng, size).min(most) } else { size }
}

/// Within one of a small number times a power of two, close to `size`. Tiles and tiers end at such lengths, and only the
/// device knows which segments reach them.
pub fn edge(rng: &mut Rng, size: usize) -> usize {
    let shift = size.max(1).ilog2().saturating_sub(rng.u32(..6));
    (size >> shift << shift).saturating_add_signed(rng.isize(-1..=1))
}

/// Makes a call of some size on placeholders.
pub type DryRun<'a> = &'a dyn Fn(&Gpu, usize) -> Result<()>;

/// A size up to `most` and not far below it. If the `call` changes its method there, it is mostly close to that threshold.
pub fn near_threshold(gpu: &Gpu, rng: &mut Rng, most: usize, call: DryRun) -> usize {
    // Most changes of a block's size are slight, so mostly only the kernels count.
    let minds_blocks = rng.u8(..4) == 0;
    let method = |size: usize| {
        let launches = gpu.launches(|gpu| call(gpu, size)).unwrap();
        launches.into_iter().map(|(kernel, threads)| (kernel, threads * u32::from(minds_blocks))).collect::<Vec<_>>()
    };
    let mut low = most / 3;
    let mut high = most;
    if rng.u8(..4) == 0 || method(low) == method(high) {
        return if rng.bool() { most } else { edge(rng, most).min(most) };
    }

    // The planner is pure, so a bisection finds its thresholds, wherever they come from. Random cuts find each of several.
    while high - low > 1 {
        let cut = rng.usize(low + 1..high);
        let here = method(cut);
        if here == method(low) || (here != method(high) && rng.bool()) { low = cut } else { high = cut }
    }
    // Just below a threshold, a method is at the end of its room.
    let distance = if rng.bool() { 0 } else { any_up_to(rng, high / 16) };
    if rng.u8(..3) == 0 { (high + distance).min(most) } else { low - distance.min(low) }
}
