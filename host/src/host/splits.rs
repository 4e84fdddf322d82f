//! Cuts sorted runs on the host into pieces of the output. Only the device compares keys, since a comparator's tables
//! are there.
//!
//! Every `stride`-th key of a run is a sample. The samples are sorted stably, so like all items they rank by key, then
//! run, then position. Evenly spaced samples in that order are the *splitters*. If k samples of a run come before a
//! splitter, the run is cut between its samples k - 1 and k, so only this *window* of the run has to be searched:
//!
//! ```text
//! run 0    [1] 2 2 [5] 6 8 [9] 9      samples 1 3 4 5 7 9, and the splitter 4 of run 1
//! run 1    [3] 3 4 [4] 4 7 [7] 8      run 0 is cut in the window 1 2 2, and run 1 at the splitter
//! ```
//!
//! A piece then has at most `stride` × (its samples + the number of runs) items, however the keys are distributed.

use std::ops::Range;

use super::arena::{Arena, ArenaLayout, Place, Workspace};
use super::column::Joined;
use super::task::{HostTask, unsigned};
use crate::Result;
use crate::op::{Answer, Op, Search};

/// The limits on the number of samples per run in a piece's capacity. With more, pieces are fuller, and windows are
/// shorter.
const SAMPLES_PER_RUN: Range<usize> = 2..32;

/// The sizes of a split.
#[derive(Clone, Copy)]
pub struct Splitter {
    len: usize,
    runs: usize,
    /// The most items in a run or a piece.
    pub capacity: usize,
    stride: usize,
    /// The number of splitters whose windows are searched in one call.
    batch: usize,
    /// The samples, and their order.
    for_samples: ArenaLayout<2>,
    /// The windows, their splitters, and the lower and the upper bounds.
    for_windows: ArenaLayout<4>,
}

/// A piece's range of each run.
pub type RunRanges = Vec<Range<usize>>;

/// A sample that starts a piece.
struct Boundary {
    run: usize,
    position: usize,
    /// For each run, how many of its samples come before this one.
    samples_before: Vec<usize>,
}

impl Splitter {
    /// The sizes for this many runs, or `None` if the runs would be too short to sample.
    pub fn new(task: &HostTask, runs: usize) -> Option<Self> {
        let capacity = task.len.div_ceil(runs);
        // The samples should take less room than a piece.
        let per_run = (capacity / (4 * runs * runs)).clamp(SAMPLES_PER_RUN.start, SAMPLES_PER_RUN.end);
        let stride = capacity / (per_run * runs);
        if stride == 0 {
            return None;
        }
        let samples = runs * capacity.div_ceil(stride);
        let batch = (capacity / (runs * stride) / 2).max(1);
        let rows = batch * runs;
        let key_bytes = task.order.key_bytes();
        let sort = &|places| Op::Sort(task.argsort(samples, places, 8));
        let search = &|places| search_windows(task, rows, stride, places);
        let for_samples = ArenaLayout::new(task.gpu, [samples * key_bytes, 8 * samples], sort).ok()?;
        let for_windows =
            ArenaLayout::new(task.gpu, [rows * stride * key_bytes, rows * key_bytes, 8 * rows, 8 * rows], search)
                .ok()?;
        Some(Self { len: task.len, runs, capacity, stride, batch, for_samples, for_windows })
    }

    /// The device memory that splitting needs.
    pub fn bytes(&self) -> usize {
        self.for_samples.bytes.max(self.for_windows.bytes)
    }

    /// Each run's range of the input. The runs' lengths differ by at most one.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.runs).map(|run| self.run(run))
    }

    fn run(&self, run: usize) -> Range<usize> {
        let start = |run: usize| run * (self.len / self.runs) + run.min(self.len % self.runs);
        start(run)..start(run + 1)
    }

    /// The position of a run's sample. A short run may repeat its last key as one.
    fn sample(&self, run: usize, sample: usize) -> usize {
        (self.run(run).start + sample * self.stride).min(self.run(run).end - 1)
    }

    /// Cuts the sorted runs in `keys` into pieces, in output order. The pieces hold every item exactly once, whatever
    /// the comparator answers.
    pub fn split(&self, task: &HostTask, arena: &mut Arena, keys: &[u8]) -> Result<Vec<RunRanges>> {
        let cuts = self.choose_cuts(task, arena, keys)?;
        let mut workspace = Workspace::new(task.gpu, arena.whole(), self.for_windows, 1);
        let mut ends = Vec::new();
        for batch in cuts.chunks(self.batch) {
            ends.extend(self.place(task, &mut workspace, keys, batch)?);
        }
        ends.push(self.runs().map(|run| run.end).collect());

        let mut starts: Vec<_> = self.runs().map(|run| run.start).collect();
        let mut pieces = Vec::new();
        for ends in ends {
            // With a consistent comparator, this loop makes at most one piece.
            while starts.iter().zip(&ends).any(|(start, end)| start < end) {
                let mut room = self.capacity;
                let take = |(start, &end): (&mut usize, &usize)| {
                    let len = end.saturating_sub(*start).min(room);
                    room -= len;
                    *start += len;
                    *start - len..*start
                };
                pieces.push(starts.iter_mut().zip(&ends).map(take).collect());
            }
        }
        Ok(pieces)
    }

    fn choose_cuts(&self, task: &HostTask, arena: &mut Arena, keys: &[u8]) -> Result<Vec<Boundary>> {
        let key_bytes = task.order.key_bytes();
        let per_run = self.capacity.div_ceil(self.stride);
        let mut samples = Vec::with_capacity(self.runs * per_run * key_bytes);
        for index in 0..self.runs * per_run {
            samples.extend_from_slice(&keys[self.sample(index / per_run, index % per_run) * key_bytes..][..key_bytes]);
        }
        let mut order = vec![0u64; self.runs * per_run];
        let mut workspace = Workspace::new(task.gpu, arena.whole(), self.for_samples, 1);
        workspace.upload(0, &samples)?;
        workspace.run(&|places| Op::Sort(task.argsort(self.runs * per_run, places, 8)), &task.streams)?;
        workspace.download(1, bytemuck::cast_slice_mut(&mut order))?;

        let per_piece = self.capacity / self.stride - self.runs;
        let mut samples_before = vec![0; self.runs];
        let mut cuts = Vec::new();
        for (rank, index) in order.into_iter().enumerate() {
            let run = (index as usize / per_run).min(self.runs - 1);
            if rank > 0 && rank.is_multiple_of(per_piece) {
                cuts.push(Boundary {
                    run,
                    position: self.sample(run, samples_before[run]),
                    samples_before: samples_before.clone(),
                });
            }
            samples_before[run] += 1;
        }
        Ok(cuts)
    }

    /// For each cut, where it falls in each run.
    fn place(
        &self,
        task: &HostTask,
        workspace: &mut Workspace<4>,
        keys: &[u8],
        cuts: &[Boundary],
    ) -> Result<Vec<Vec<usize>>> {
        let key_bytes = task.order.key_bytes();
        let bytes_of = |start: usize, len: usize| &keys[start * key_bytes..][..len * key_bytes];
        let window = |cut: &Boundary, run: usize| {
            self.sample(run, cut.samples_before[run].saturating_sub(1)).min(self.run(run).end - self.stride)
        };
        let rows = || cuts.iter().flat_map(|cut| (0..self.runs).map(move |run| (cut, run)));
        let count = cuts.len() * self.runs;

        let windows: Joined = rows().map(|(cut, run)| bytes_of(window(cut, run), self.stride)).collect();
        workspace.upload_with(0, count * self.stride * key_bytes, &|offset, to| windows.read(offset, to))?;
        workspace.upload(1, &rows().map(|(cut, _)| bytes_of(cut.position, 1)).collect::<Vec<_>>().concat())?;
        workspace.run(&|places| search_windows(task, count, self.stride, places), &task.streams)?;
        let mut bounds = [vec![0u64; count], vec![0; count]];
        (0..2).try_for_each(|side| workspace.download(2 + side, bytemuck::cast_slice_mut(&mut bounds[side])))?;

        // Keys that tie with a splitter come before it in earlier runs, and after it in later ones.
        let position = |(row, (cut, run)): (usize, (&Boundary, usize))| {
            if run == cut.run {
                cut.position
            } else {
                window(cut, run) + (bounds[usize::from(run < cut.run)][row] as usize).min(self.stride)
            }
        };
        let positions: Vec<_> = rows().enumerate().map(position).collect();
        Ok(positions.chunks(self.runs).map(<[usize]>::to_vec).collect())
    }
}

/// Finds both bounds of one needle in each of these `rows`.
fn search_windows(task: &HostTask, rows: usize, stride: usize, [windows, needles, lower, upper]: [Place; 4]) -> Op {
    let key_bytes = task.order.key_bytes();
    Op::Search(Search {
        order: task.order.clone(),
        haystack: windows.of(rows * stride, key_bytes),
        haystack_count: None,
        needles: needles.of(rows, key_bytes),
        needle_count: None,
        rows,
        are_needles_sorted: false,
        may_use_scratch: true,
        answer: Answer::EqualRange { begins: unsigned(lower, rows, 8), ends: unsigned(upper, rows, 8) },
    })
}
