//! Times warpsort and its peers in one run. `cargo xtask bench` builds and starts this.

mod cases;
mod growth;
mod host;
mod inputs;
mod orders;
mod peers;
mod python;
mod pytorch;
mod results;
mod runs;
mod searches;
mod selections;
mod sorts;
mod table_inputs;
mod tables;
mod tensors;
mod timing;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cases::Case;
use clap::Parser;
use cust::stream::{Stream, StreamFlags};
use results::Results;
use timing::{Bench, Row};
use warpsort::Gpu;

/// Times warpsort and its peers in one run.
#[derive(Parser)]
struct Options {
    /// Only cases that start with one of these. `{a,b}` gives choices. A whole name need not be in the list.
    /// `lengths` is a sweep of segment lengths.
    filters: Vec<String>,
    /// Time these overrides of the tuning table too, such as `merge_threads={256,512},merge_levels={3,4}`.
    #[arg(long)]
    tune: Vec<String>,
    /// Write the results to this CSV file. Its rows for other cases stay.
    #[arg(long)]
    out: Option<PathBuf>,
    /// The seed of all inputs.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Make one call each, for a profiler.
    #[arg(long)]
    once: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let folder = std::env::current_exe()?.with_file_name("");
    cust::init(cust::CudaFlags::empty())?;
    let _context = cust::context::Context::new(cust::device::Device::get_device(0)?)?;
    let stream = Arc::new(Stream::new(StreamFlags::DEFAULT, None)?);
    let bench = Bench {
        gpu: Gpu::from_stream(stream.clone())?,
        stream,
        peers: peers::Peers::open(&folder.join("libpeers.so"))?,
        pytorch: pytorch::PyTorch::in_folder(&folder).into(),
        seed: options.seed,
        tunings: [String::new()].into_iter().chain(cases::candidates(&options.tune)).collect(),
        once: options.once,
        is_card_shared: false.into(),
    };

    let names = cases::select(&options.filters);
    let mut results = options.out.map(|path| Results::open(path, &bench, &folder)).transpose()?;
    let mut failures = 0;
    bench.tunings.iter().enumerate().skip(1).for_each(|(index, tuning)| println!("tuning {index}: {tuning}"));
    println!("{:7} {:48} {:>8} {:>8} {:>6}", "", "case", "ms", "peer ms", "ratio");
    for (index, name) in names.iter().enumerate() {
        print!("{:3}/{:<3} {name:48} ", index + 1, names.len());
        match run(&bench, name) {
            Ok(Row { ms, peer, peer_ms, copy_ms }) => {
                let tuned: String =
                    ms.iter().enumerate().skip(1).map(|(index, ms)| format!("  {index}:{ms:.4}")).collect();
                println!("{:8.4} {peer_ms:8.4} {:5.2}x{tuned}", ms[0], peer_ms / ms[0]);
                if let Some(results) = &mut results {
                    let [ms, peer_ms, copy_ms] = [ms[0], peer_ms, copy_ms].map(|ms| format!("{ms:.4}"));
                    results.save(&bench, [name, &ms, peer, &peer_ms, &copy_ms])?;
                }
            }
            Err(error) => {
                println!("{error:#}");
                results.iter_mut().try_for_each(|results| results.remove(&bench, name))?;
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} cases gave no figure");
    Ok(())
}

/// Times a case beside a long kernel of another stream, against the same call alone.
fn beside_a_busy_stream(bench: &Bench, name: &str) -> Result<Row> {
    let alone = run(bench, name)?;
    bench.is_card_shared.set(true);
    let beside = run(bench, name);
    bench.is_card_shared.set(false);
    Ok(Row { peer: "warpsort alone", peer_ms: alone.ms[0], ..beside? })
}

fn run(bench: &Bench, name: &str) -> Result<Row> {
    if let Some(name) = name.strip_prefix("busy/") {
        return beside_a_busy_stream(bench, name);
    }
    let case = &Case::parse(name)?;
    match case.family {
        "merge_sort" | "radix_sort" | "segmented" => sorts::run(bench, case),
        "merge" => sorts::merge(bench, case),
        "find" | "find_sorted" => searches::run(bench, case),
        "find_rows" => searches::in_rows(bench, case),
        "find_if" => searches::find_if(bench, case),
        "axis_sort" | "top_k" | "top_p" | "select" | "partition" => tensors::run(bench, case),
        "runs" | "reduce" => runs::run(bench, case),
        "unique" => runs::unique(bench, case),
        "join" => runs::join(bench, case),
        "table" => tables::run(bench, case),
        "python" => python::run(bench, case),
        "host" => host::run(bench, case),
        "growth" => growth::run(bench, case),
        other => bail!("no family is named {other}"),
    }
}
