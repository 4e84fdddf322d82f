//! Builds a graph's sorted adjacency lists from an edge list, and counts its triangles.
//!
//! Usage: `triangles [FILE]`. Without a file, a graph is generated.

mod edge_list;

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use warpsort::{DeviceFind, DeviceMergeSort, DeviceSegmentedSort, Gpu, Segments};

/// Pairs of neighbours to look up in one call.
const BATCH: usize = 1 << 24;

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let edges = match std::env::args_os().nth(1) {
        Some(path) => {
            let text = std::fs::read_to_string(&path).map_err(anyhow::Error::from);
            text.and_then(|text| edge_list::parse(&text)).with_context(|| format!("can't read {}", path.display()))?
        }
        None => generated(),
    };
    let gpu = Gpu::open()?;
    println!("running on {}", gpu.name());

    let lists = adjacency_lists(&gpu, &edges)?;
    println!("nodes: {}", lists.len());
    println!("edges: {}", lists.iter().map(Vec::len).sum::<usize>());
    println!("triangles: {}", count_triangles(&gpu, &lists)?);
    Ok(())
}

/// Each node links to eight of the forty after it on a ring, which makes many triangles.
fn generated() -> Vec<[u64; 2]> {
    const NODES: u64 = 5000;
    let mut rng = fastrand::Rng::with_seed(1);
    (0..8 * NODES).map(|edge| [edge / 8, (edge / 8 + rng.u64(1..=40)) % NODES]).collect()
}

/// For each node, its neighbours with a higher number, in order. Nodes are renumbered by rising degree, which keeps
/// every list short.
fn adjacency_lists(gpu: &Gpu, edges: &[[u64; 2]]) -> Result<Vec<Vec<u32>>> {
    let links = || edges.iter().filter(|[a, b]| a != b);
    let mut degrees = HashMap::<u64, u64>::new();
    links().flatten().for_each(|&node| *degrees.entry(node).or_default() += 1);
    let (names, degrees): (Vec<_>, Vec<_>) = degrees.into_iter().unzip();
    let mut names = gpu.upload(&names)?;
    DeviceMergeSort::new(gpu).sort_pairs(&mut gpu.upload(&degrees)?, &mut names)?;
    let numbers: HashMap<u64, u32> = gpu.download(&names)?.into_iter().zip(0..).collect();

    // Group the edges by their lower end, find where each group starts, and sort within the groups.
    let (lower, higher): (Vec<_>, Vec<_>) =
        links().map(|[a, b]| (numbers[a].min(numbers[b]), numbers[a].max(numbers[b]))).unzip();
    let (mut lower, mut higher) = (gpu.upload(&lower)?, gpu.upload(&higher)?);
    DeviceMergeSort::new(gpu).sort_pairs(&mut lower, &mut higher)?;
    let nodes = gpu.upload(&(0..=u32::try_from(numbers.len())?).collect::<Vec<_>>())?;
    let mut offsets = gpu.zeros::<usize>(nodes.len())?;
    DeviceFind::new(gpu).lower_bound_sorted_values(&lower, &nodes, &mut offsets)?;
    DeviceSegmentedSort::new(gpu).sort_keys(&mut higher, Segments::offsets(&offsets))?;

    let (higher, offsets) = (gpu.download(&higher)?, gpu.download(&offsets)?);
    let without_repeats = |list: &[u32]| list.chunk_by(u32::eq).map(|repeats| repeats[0]).collect();
    Ok(offsets.windows(2).map(|range| without_repeats(&higher[range[0]..range[1]])).collect())
}

/// Counts each triangle at its lowest node, as a pair of that node's neighbours which is itself an edge.
fn count_triangles(gpu: &Gpu, lists: &[Vec<u32>]) -> Result<usize> {
    let key = |a: u32, b: u32| u64::from(a) << 32 | u64::from(b);
    let edges: Vec<_> = lists.iter().zip(0..).flat_map(|(list, a)| list.iter().map(move |&b| key(a, b))).collect();
    let mut pairs = lists
        .iter()
        .flat_map(|list| (0..list.len()).flat_map(move |i| list[i + 1..].iter().map(move |&b| key(list[i], b))));

    let (haystack, mut triangles) = (gpu.upload(&edges)?, 0);
    loop {
        let batch: Vec<_> = pairs.by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(triangles);
        }
        let mut positions = gpu.zeros::<usize>(batch.len())?;
        DeviceFind::new(gpu).lower_bound(&haystack, &gpu.upload(&batch)?, &mut positions)?;
        triangles += gpu
            .download(&positions)?
            .iter()
            .zip(&batch)
            .filter(|&(&position, pair)| edges.get(position) == Some(pair))
            .count();
    }
}

#[test]
fn counts_match_brute_force() -> Result<()> {
    let (gpu, mut rng) = (Gpu::open()?, fastrand::Rng::with_seed(7));
    for count in [0, 3, 400] {
        let edges: Vec<_> = (0..count).map(|_| [rng.u64(..30), rng.u64(..30)]).collect();
        let linked = |a, b| edges.contains(&[a, b]) || edges.contains(&[b, a]);
        let triples = (0..30).flat_map(|a| (0..a).flat_map(move |b| (0..b).map(move |c| (a, b, c))));
        let expected = triples.filter(|&(a, b, c)| linked(a, b) && linked(b, c) && linked(a, c)).count();
        assert_eq!(count_triangles(&gpu, &adjacency_lists(&gpu, &edges)?)?, expected);
    }
    Ok(())
}
