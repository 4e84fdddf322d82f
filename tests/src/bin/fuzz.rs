//! The large random comparison: every call against its independent reference, under the card's own tuning.
//!
//! The references take nearly all of the time, so each core gets a worker. Those are processes: the driver then compiles
//! kernels side by side, and a case that ruins its CUDA context takes no other with it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use clap::Parser;
use warpsort_tests::random::{Case, Scale};
use warpsort_tests::rig::Rig;

/// About what a case takes for each item of its cost. A worker starts none that would end long after the time is up.
const TIME_PER_ITEM: Duration = Duration::from_nanos(600);

/// A worker that is still running this long after the time is up has hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// One in this many workers takes the cases in the last order of magnitude, each of which needs gigabytes.
const WORKERS_PER_LARGE_CASE: usize = 4;

/// Compares every call with an independent reference, on random inputs, until one differs or the time is up.
#[derive(Parser)]
struct Options {
    /// Picks the cases. By default it is random.
    #[arg(long, default_value_t = fastrand::u64(..1 << 32), hide_default_value = true)]
    seed: u64,
    /// How long to run.
    #[arg(long, default_value_t = 120)]
    seconds: u32,
    /// The most items in a case. The default needs about 35 GB on the card, and 21 GB on a host with 16 cores.
    #[arg(long, default_value_t = 100_000_000, value_parser = clap::value_parser!(u32).range(1..=1 << 30))]
    most: u32,
    /// Runs only this case.
    #[arg(long, conflicts_with_all = ["seed", "seconds"])]
    case: Option<u64>,
    /// Makes this process the worker with this number.
    #[arg(long, hide = true)]
    worker: Option<usize>,
}

impl Options {
    fn case(&self, seed: u64) -> Case {
        Case::new(seed, Scale::Large(self.most as usize))
    }

    fn time(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}

fn open() -> Rig {
    if cfg!(feature = "driver") { Rig::on_gpu("fuzz") } else { Rig::on_emulator("fuzz") }
}

fn main() -> io::Result<ExitCode> {
    let options = Options::parse();
    match (options.case, options.worker) {
        (Some(seed), _) => {
            options.case(seed).run(&mut open());
            println!("Case {seed} passed.");
        }
        (_, Some(worker)) => work(&options, worker),
        _ => return supervise(&options),
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs cases until the time is up. Each starts with the line `case SEED ITEMS NAME`.
fn work(options: &Options, worker: usize) {
    let end = Instant::now() + options.time();
    let mut first = open();
    let mut seeds = fastrand::Rng::with_seed(options.seed ^ (worker as u64).rotate_right(16));
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        let seed = seeds.u64(..);
        let case = options.case(seed);
        let is_large = case.cost > options.most as usize / 10;
        if (!is_large || worker.is_multiple_of(WORKERS_PER_LARGE_CASE)) && TIME_PER_ITEM * case.cost as u32 <= left {
            println!("case {seed} {} {}", case.items, case.name);
            // A rig keeps its arrays, and the pool its scratch, so each case gets a new one and ends by giving all back.
            case.run(&mut first.fork());
            first.gpu.release_scratch().unwrap();
        }
    }
}

struct Worker {
    process: Child,
    /// Its present case, and what that has printed.
    seed: String,
    lines: Vec<String>,
    is_done: bool,
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Starts a worker, and sends each line that it prints, and then `None`.
fn start(options: &Options, number: usize, lines: mpsc::Sender<(usize, Option<String>)>) -> io::Result<Worker> {
    let Options { seed, seconds, most, .. } = options;
    let arguments = format!("--seed={seed} --seconds={seconds} --most={most} --worker={number}");
    let mut process = Command::new(env::current_exe()?).args(arguments.split(' ')).stdout(Stdio::piped()).spawn()?;
    let output = BufReader::new(process.stdout.take().expect("the output is piped"));
    thread::spawn(move || {
        output.lines().map_while(Result::ok).map(Some).chain([None]).try_for_each(|line| lines.send((number, line)))
    });
    Ok(Worker { process, seed: String::new(), lines: Vec::new(), is_done: false })
}

fn supervise(options: &Options) -> io::Result<ExitCode> {
    println!("Comparing on {} for {} s, with --seed {}.", open().gpu.name(), options.seconds, options.seed);
    let started = Instant::now();
    let (sender, receiver) = mpsc::channel();
    let numbers = 0..thread::available_parallelism()?.get();
    let mut workers = numbers.map(|number| start(options, number, sender.clone())).collect::<io::Result<Vec<_>>>()?;
    // For each kind of case, their number and the most items.
    let mut totals = BTreeMap::<String, (u64, u64)>::new();

    while let Some(running) = workers.iter().position(|worker| !worker.is_done) {
        let Ok((number, line)) = receiver.recv_timeout((options.time() + PATIENCE).saturating_sub(started.elapsed()))
        else {
            return Ok(fail(options, &workers[running], "hung", started));
        };
        let worker = &mut workers[number];
        let Some(line) = line else {
            let status = worker.process.wait()?;
            if !status.success() {
                return Ok(fail(options, worker, &format!("failed ({status})"), started));
            }
            worker.is_done = true;
            continue;
        };
        if let ["case", seed, items, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            let (cases, most) = totals.entry(name.into()).or_default();
            *cases += 1;
            *most = items.parse().map_err(io::Error::other).map(|items: u64| items.max(*most))?;
            worker.seed = seed.into();
            worker.lines.clear();
        } else {
            worker.lines.push(line);
        }
    }

    for (name, (cases, most)) in &totals {
        println!("{name:<18} {cases:>7} cases, of up to {most} items");
    }
    let cases: u64 = totals.values().map(|(cases, _)| cases).sum();
    println!("{cases} cases passed in {} s.", started.elapsed().as_secs());
    Ok(if cases > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn fail(options: &Options, Worker { seed, lines, .. }: &Worker, how: &str, started: Instant) -> ExitCode {
    println!("After {} s, this case {how}:\n{}", started.elapsed().as_secs(), lines.join("\n"));
    println!("To run it again: fuzz --case {seed} --most {}", options.most);
    ExitCode::FAILURE
}
