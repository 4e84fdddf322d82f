//! Times one case: our call under each tuning, the peers, and a plain copy. Our output must equal the peer's.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cust::event::{Event, EventFlags};
use cust::stream::Stream;
use warpsort::{Buffer, Gpu};

use crate::peers::{Job, Peers};
use crate::pytorch::PyTorch;

const CALLS: usize = 11;
/// Calls this short vary more, and more of them cost nothing.
const SHORT_MS: f32 = 0.2;
const SHORT_ITEMS: usize = 1 << 24;
const SHORT_CALLS: usize = 101;
/// Calls this short are timed so often that they span the host's slow spells.
const TINY_MS: f32 = 0.04;
const TINY_CALLS: usize = 701;
/// A peer that takes this long is timed once.
const SLOW_PEER_MS: f32 = 30.0;

pub struct Bench {
    pub gpu: Gpu,
    pub stream: Arc<Stream>,
    pub peers: Peers,
    pub pytorch: RefCell<PyTorch>,
    pub seed: u64,
    /// Overrides of the tuning table. Each gets a time.
    pub tunings: Vec<String>,
    /// One call each and no warm-up, for a profiler.
    pub once: bool,
    /// Whether a long kernel runs on another stream during each of our calls.
    pub is_card_shared: Cell<bool>,
}

/// Some bytes on the device.
#[derive(Clone, Copy, Default)]
pub struct Bytes(pub u64, pub usize);

impl<T> From<&Buffer<T>> for Bytes {
    fn from(buffer: &Buffer<T>) -> Self {
        Self(buffer.address(), buffer.len() * size_of::<T>())
    }
}

/// What a case compares us with.
#[derive(Default)]
pub struct Rivals {
    /// The peers that can do the job. The fastest counts.
    pub peers: Vec<&'static str>,
    /// The types in their symbols.
    pub types: String,
    /// Their input.
    pub job: Job,
    /// Our output keys and values.
    pub outputs: [Bytes; 2],
    /// For an in-place call: what to copy to `outputs` before it.
    pub restore: Option<[Bytes; 2]>,
    /// The size of the input and the output together.
    pub moved_bytes: usize,
}

pub struct Row {
    /// For each tuning.
    pub ms: Vec<f32>,
    pub peer: &'static str,
    pub peer_ms: f32,
    pub copy_ms: f32,
}

pub type Call<'a> = &'a mut dyn FnMut(&Gpu, &mut Buffer<u8>) -> warpsort::Result<()>;

pub fn median(times: &mut [f32]) -> f32 {
    times.sort_by(f32::total_cmp);
    times[times.len() / 2]
}

impl Bench {
    /// The median time of `call` between two events, after a warm-up. `prepare` is not timed.
    fn time(
        &self,
        is_peer: bool,
        prepare: &dyn Fn() -> Result<()>,
        call: &mut dyn FnMut() -> Result<()>,
    ) -> Result<f32> {
        let start = Event::new(EventFlags::DEFAULT)?;
        let stop = Event::new(EventFlags::DEFAULT)?;
        let mut sample = || -> Result<f32> {
            prepare()?;
            self.gpu.synchronize()?;
            start.record(&self.stream)?;
            call()?;
            stop.record(&self.stream)?;
            stop.synchronize()?;
            Ok(stop.elapsed_time_f32(&start)?)
        };
        let warm_up = sample()?;
        if self.once {
            return Ok(warm_up);
        }
        let mut times = vec![sample()?];
        let calls = match times[0] {
            ms if is_peer && ms > SLOW_PEER_MS => 1,
            _ if self.is_card_shared.get() => CALLS,
            ms if ms < TINY_MS => TINY_CALLS,
            ms if ms < SHORT_MS => SHORT_CALLS,
            _ => CALLS,
        };
        while times.len() < calls {
            times.push(sample()?);
        }
        Ok(median(&mut times))
    }

    fn copy(&self, from: u64, Bytes(to, bytes): Bytes) -> Result<()> {
        // SAFETY: both are live arrays of this size.
        let code = unsafe { cust::sys::cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream.as_inner()) };
        ensure!(bytes == 0 || code == cust::sys::CUresult::CUDA_SUCCESS, "a copy failed with {code:?}");
        Ok(())
    }

    /// Runs a peer with scratch of its own, and returns its time if `timed`.
    pub fn run_peer(&self, symbol: &str, mut job: Job, timed: bool) -> Result<f32> {
        self.peers.run(symbol, &mut job, self.gpu.raw_stream())?;
        let scratch = self.gpu.zeros::<u8>(job.scratch_bytes)?;
        job.scratch = scratch.address();
        let mut call = || self.peers.run(symbol, &mut job, self.gpu.raw_stream());
        if timed {
            self.time(true, &|| Ok(()), &mut call)
        } else {
            call().and(self.gpu.synchronize().map(|()| 0.0).map_err(Into::into))
        }
    }

    pub fn compare(&self, rivals: Rivals, call: Call) -> Result<Row> {
        let expected = [self.gpu.zeros::<u8>(rivals.outputs[0].1)?, self.gpu.zeros(rivals.outputs[1].1)?];
        let job = Job { keys_out: expected[0].address(), values_out: expected[1].address(), ..rivals.job };
        let mut best = ("", f32::INFINITY);
        for peer in &rivals.peers {
            let ms = self.run_peer(&format!("{peer}_{}", rivals.types.replace('+', "_")), job, true)?;
            best = if ms < best.1 { (peer, ms) } else { best };
        }
        let check = || {
            rivals
                .outputs
                .into_iter()
                .zip(&expected)
                .try_for_each(|(ours, theirs)| self.expect_same(ours, theirs.into()))
        };
        let ms = self.time_ours(rivals.outputs, rivals.restore, call, &check)?;
        Ok(Row { ms, peer: best.0, peer_ms: best.1, copy_ms: self.copy_ms(rivals.moved_bytes)? })
    }

    pub fn expect_same(&self, ours: Bytes, expected: Bytes) -> Result<()> {
        self.peers.expect_no("differing_bytes", &[ours.0, expected.0], ours.1)
    }

    /// Times our call under each tuning, and has `check` judge its `outputs`. For a call in place, `restore` is what
    /// they hold before it.
    pub fn time_ours(
        &self,
        outputs: [Bytes; 2],
        restore: Option<[Bytes; 2]>,
        call: Call,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<f32>> {
        let copy_to_outputs =
            |from: [Bytes; 2]| from.iter().zip(outputs).try_for_each(|(from, to)| self.copy(from.0, to));
        let blank = self.gpu.zeros::<u8>(outputs[0].1.max(outputs[1].1))?;
        let mut ms = Vec::new();
        for tuning in &self.tunings {
            let gpu = self.gpu.tuned(tuning);
            copy_to_outputs([(&blank).into(); 2])?;
            let mut scratch = gpu.zeros(0)?;
            scratch = gpu.zeros(gpu.scratch_bytes(|gpu| call(gpu, &mut scratch))?)?;
            let prepare = || {
                restore.map_or(Ok(()), copy_to_outputs)?;
                if self.is_card_shared.get() { self.peers.occupy_another_stream() } else { Ok(()) }
            };
            ms.push(self.time(false, &prepare, &mut || Ok(call(&gpu, &mut scratch)?))?);
            // With some tiers switched off, the output is not meant to be complete.
            if !tuning.contains("tiers=") {
                check().with_context(|| format!("WRONG RESULT with tuning `{tuning}`"))?;
            }
        }
        Ok(ms)
    }

    /// The time of a copy that reads and writes this many bytes in all.
    pub fn copy_ms(&self, moved_bytes: usize) -> Result<f32> {
        let room = self.gpu.zeros::<u8>(moved_bytes + 512)?;
        let half = moved_bytes / 2;
        let second_half = Bytes(room.address() + half.next_multiple_of(256) as u64, half);
        self.time(false, &|| Ok(()), &mut || self.copy(room.address(), second_half))
    }

    /// How many calls a peer in another process should time on this many items.
    pub fn peer_calls(&self, items: usize) -> usize {
        if self.once {
            1
        } else if items < SHORT_ITEMS {
            SHORT_CALLS
        } else {
            CALLS
        }
    }
}
