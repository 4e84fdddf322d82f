//! Builds a graph's sorted adjacency lists from an edge list, and counts its triangles.
//!
//! Usage: `triangles [FILE]`. Without a file, a graph is generated.

mod edge_list;

use std::process::ExitCode;

use anyhow::{Context, Result};
use warpsort::{DeviceFind, DeviceRadixSort, Gpu, UniqueExtras};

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
    // Number the nodes from 0, and count each one's ends of edges. `nodes` stays on the device, as the later calls' count.
    let ends: Vec<u64> = edges.iter().filter(|[a, b]| a != b).flatten().copied().collect();
    let room = ends.len();
    let mut numbers = gpu.zeros::<u32>(room)?;
    let mut degrees = gpu.zeros::<u32>(room)?;
    let mut nodes = gpu.zeros::<u32>(1)?;
    let extras = UniqueExtras::new().inverse(&mut numbers).counts(&mut degrees);
    warpsort::unique(gpu, &gpu.upload(&ends)?, &mut gpu.zeros(room)?, &mut nodes, extras)?;

    // The argsort of an argsort is each item's rank.
    let mut by_degree = gpu.zeros::<u32>(room)?;
    let mut ranks = gpu.zeros::<u32>(room)?;
    let mut ranked = gpu.zeros(room)?;
    let sorter = DeviceRadixSort::new(gpu).count(&nodes);
    sorter.argsort(&degrees, &mut by_degree)?;
    sorter.argsort(&by_degree, &mut ranks)?;
    warpsort::gather(gpu, &ranks, &numbers, &mut ranked)?;

    // Point each edge at its higher end, and drop the repeats. That also sorts them.
    let pointed: Vec<_> =
        gpu.download(&ranked)?.chunks(2).map(|ends| key(ends[0].min(ends[1]), ends[0].max(ends[1]))).collect();
    let mut distinct = gpu.zeros(pointed.len())?;
    let mut count = gpu.zeros::<usize>(1)?;
    warpsort::unique(gpu, &gpu.upload(&pointed)?, &mut distinct, &mut count, UniqueExtras::new())?;

    let mut lists = vec![Vec::new(); gpu.download(&nodes)?[0] as usize];
    for edge in gpu.download(&distinct.slice(..gpu.download(&count)?[0])?)? {
        lists[(edge >> 32) as usize].push(edge as u32);
    }
    Ok(lists)
}

/// An edge as one number, which sorts by its first node and then by its second.
fn key(a: u32, b: u32) -> u64 {
    u64::from(a) << 32 | u64::from(b)
}

/// Counts each triangle at its lowest node, as a pair of that node's neighbours which is itself an edge.
fn count_triangles(gpu: &Gpu, lists: &[Vec<u32>]) -> Result<usize> {
    let edges: Vec<_> = lists.iter().zip(0..).flat_map(|(list, a)| list.iter().map(move |&b| key(a, b))).collect();
    let mut pairs = lists
        .iter()
        .flat_map(|list| (0..list.len()).flat_map(move |i| list[i + 1..].iter().map(move |&b| key(list[i], b))));

    let haystack = gpu.upload(&edges)?;
    let mut triangles = 0;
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
    let gpu = Gpu::open()?;
    let mut rng = fastrand::Rng::with_seed(7);
    for count in [0, 3, 400] {
        let edges: Vec<_> = (0..count).map(|_| [rng.u64(..30), rng.u64(..30)]).collect();
        let linked = |a, b| edges.contains(&[a, b]) || edges.contains(&[b, a]);
        let triples = (0..30).flat_map(|a| (0..a).flat_map(move |b| (0..b).map(move |c| (a, b, c))));
        let expected = triples.filter(|&(a, b, c)| linked(a, b) && linked(b, c) && linked(a, c)).count();
        assert_eq!(count_triangles(&gpu, &adjacency_lists(&gpu, &edges)?)?, expected);
    }
    Ok(())
}
