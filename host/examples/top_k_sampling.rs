//! Top-k sampling, as an inference engine does it: the GPU picks the best few of each row of logits, and only those
//! go to the host.

use half::bf16;
use warpsort::{DeviceAxisSort, Gpu, Top};

const BATCH: usize = 64;
const VOCABULARY: usize = 151_936;
const K: usize = 50;
const TEMPERATURE: f32 = 0.8;

/// Draws a position in `logits`, which descend, with the probabilities of their softmax.
fn sample(logits: &[bf16], rng: &mut fastrand::Rng) -> usize {
    let weight = |logit: &bf16| ((logit.to_f32() - logits[0].to_f32()) / TEMPERATURE).exp();
    let mut left = rng.f32() * logits.iter().map(weight).sum::<f32>();
    let is_drawn = |logit: &bf16| {
        left -= weight(logit);
        left < 0.0
    };
    logits.iter().position(is_drawn).unwrap_or(logits.len() - 1)
}

fn main() -> warpsort::Result<()> {
    let gpu = Gpu::open()?;
    let mut rng = fastrand::Rng::with_seed(1);
    // These stand in for a model's output: most tokens are unlikely, and a few stand out.
    let on_host: Vec<_> = (0..BATCH * VOCABULARY).map(|_| bf16::from_f32(-2.0 * (1.0 - rng.f32()).ln())).collect();
    let logits = gpu.upload(&on_host)?;

    let mut best = gpu.zeros(BATCH * K)?;
    let mut tokens = gpu.zeros::<u32>(BATCH * K)?;
    DeviceAxisSort::new(&gpu, &[BATCH, VOCABULARY], -1)?.top_k(&logits, K, Top::Largest, &mut best, &mut tokens)?;

    let best = gpu.download(&best)?;
    let tokens = gpu.download(&tokens)?;
    let mut drawn = Vec::new();
    for ((best, tokens), row) in best.chunks(K).zip(tokens.chunks(K)).zip(on_host.chunks(VOCABULARY)) {
        assert!(tokens.iter().map(|&token| &row[token as usize]).eq(best));
        assert!(row.iter().filter(|&&logit| logit > best[K - 1]).count() < K);
        drawn.push(tokens[sample(best, &mut rng)]);
    }
    println!("next tokens, on {}: {drawn:?}", gpu.name());
    Ok(())
}
