//! Sorts host memory that doesn't fit the device, in two passes over it.
//!
//! 1. Equal *runs* of the input are sorted, into a copy on the host.
//! 2. The output is cut into *pieces*, each of which has a known range of every run: see `splits`. Those ranges are put end
//!    to end and sorted, which keeps ties in the order of their runs.
//!
//! The host's copy is complete before the output is touched, so if the second pass fails, a slice that is sorted in
//! place is restored from the copy. In each pass, a few workers have a stream and a workspace each, so that uploads,
//! sorts and downloads overlap.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use memmap2::MmapMut;

use super::arena::{Arena, ArenaLayout, Place, Workspace};
use super::column::{HostArray, Joined};
use super::splits::Splitter;
use super::task::{HostTask, Progress, unsigned};
use crate::op::Op;
use crate::runtime::staging::touch_pages;
use crate::{Error, Gpu, Result, lock};

/// The index of the workspace's array that holds the count, after the keys and the values. Pieces differ in length, but
/// with a count on the device they all use the same plan and scratch.
const COUNT: usize = 2;

/// How a sort is divided into runs and pieces, and the device memory that this needs.
#[derive(Clone, Copy)]
pub struct Division {
    splitter: Splitter,
    workspace: ArenaLayout<3>,
    /// The size of the arena.
    pub bytes: usize,
}

impl Division {
    /// Divisions with ever more runs, until they would be too short to split.
    pub fn all<'a>(task: &'a HostTask) -> impl Iterator<Item = Self> + 'a {
        let runs = std::iter::successors(Some(2usize), |runs| Some(runs + runs.div_ceil(32)));
        runs.map_while(|runs| {
            let splitter = Splitter::new(task, runs)?;
            let [keys, values] = task.sizes(splitter.capacity);
            let workspace =
                ArenaLayout::new(task.gpu, [keys, values, 8], &|places| task.piece(splitter.capacity, places)).ok()?;
            Some(Self {
                splitter,
                workspace,
                bytes: splitter.bytes().max(task.gpu.planner.info.pieces_at_once() as usize * workspace.bytes),
            })
        })
    }
}

/// A run or a piece, which is uploaded, sorted and downloaded.
struct Trip<'a> {
    len: usize,
    /// Where its keys and values go. Either is empty if it isn't wanted.
    outputs: [&'a mut [u8]; 2],
}

/// Uploads the keys or the values of a trip, given the trip's index and the array's.
type Upload<'a> = &'a (dyn Fn(&mut Workspace<3>, usize, usize) -> Result<()> + Sync);

/// When dropped, copies the sorted runs back over each output that was also the input, unless it is defused.
struct Undo<'a, 'b> {
    columns: &'a mut [HostArray<'b>; 2],
    runs: [&'a [u8]; 2],
    is_defused: bool,
}

impl Drop for Undo<'_, '_> {
    fn drop(&mut self) {
        for (column, runs) in self.columns.iter_mut().zip(self.runs) {
            if !self.is_defused && column.is_in_place() {
                column.output.copy_from_slice(runs);
            }
        }
    }
}

impl HostTask<'_> {
    fn piece(&self, capacity: usize, [keys, values, count]: [Place; 3]) -> Op {
        Op::Sort(self.pairs(capacity, [keys, values], Some(unsigned(count, 1, 8))))
    }

    pub(super) fn sort_in_pieces(&mut self, arena: &mut Arena, shape: Division, progress: Progress) -> Result<()> {
        let item_bytes = self.sizes(1);
        let [key_bytes, value_bytes] = self.sizes(self.len);
        let mut copy = allocate_copy(self.gpu, key_bytes + value_bytes)?;
        // The passes need the task's sizes and order while they write its columns.
        let sorter = self.without_arrays();
        let passes = Passes { sorter: &sorter, shape, done: AtomicUsize::new(0), progress };

        let runs: Vec<_> = shape.splitter.runs().collect();
        let lens: Vec<_> = runs.iter().map(Range::len).collect();
        let upload_run = |workspace: &mut Workspace<3>, run: usize, array: usize| {
            let start = runs[run].start * item_bytes[array];
            workspace.upload_with(array, lens[run] * item_bytes[array], &|offset, to| {
                self.columns[array].read(start + offset, to)
            })
        };
        passes.run(arena, trips(&lens, copy.split_at_mut(key_bytes).into(), item_bytes), &upload_run)?;

        let sorted: [&[u8]; 2] = copy.split_at(key_bytes).into();
        let pieces = shape.splitter.split(&sorter, arena, sorted[0])?;
        let lens: Vec<_> = pieces.iter().map(|ranges| ranges.iter().map(Range::len).sum()).collect();
        let upload_piece = |workspace: &mut Workspace<3>, piece: usize, array: usize| {
            let bytes_of =
                |range: &Range<usize>| &sorted[array][range.start * item_bytes[array]..range.end * item_bytes[array]];
            let joined: Joined = pieces[piece].iter().map(bytes_of).collect();
            workspace.upload_with(array, lens[piece] * item_bytes[array], &|offset, to| joined.read(offset, to))
        };
        let mut undo = Undo { columns: &mut self.columns, runs: sorted, is_defused: false };
        let outputs = undo.columns.each_mut().map(|column| &mut *column.output);
        passes.run(arena, trips(&lens, outputs, item_bytes), &upload_piece)?;
        undo.is_defused = true;
        Ok(())
    }
}

/// Allocates the host's copy of the data. Most of the cost is in page faults, so it asks for huge pages.
fn allocate_copy(gpu: &Gpu, bytes: usize) -> Result<MmapMut> {
    let mut copy = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfHostMemory { bytes })?;
    #[cfg(target_os = "linux")]
    let _ = copy.advise(memmap2::Advice::HugePage);
    touch_pages(gpu, &mut copy)?;
    Ok(copy)
}

/// Cuts the outputs into trips of these lengths.
fn trips<'a>(lens: &[usize], mut outputs: [&'a mut [u8]; 2], item_bytes: [usize; 2]) -> Vec<Trip<'a>> {
    let mut cut =
        |array: usize, len: usize| outputs[array].split_off_mut(..len * item_bytes[array]).unwrap_or_default();
    lens.iter().map(|&len| Trip { len, outputs: [cut(0, len), cut(1, len)] }).collect()
}

struct Passes<'a> {
    sorter: &'a HostTask<'a>,
    shape: Division,
    /// The items that have been through the device, in either pass.
    done: AtomicUsize,
    progress: Progress<'a>,
}

impl Passes<'_> {
    fn run(&self, arena: &mut Arena, trips: Vec<Trip>, upload: Upload) -> Result<()> {
        let Self { sorter, shape, done, progress } = self;
        let workers = sorter.gpu.planner.info.pieces_at_once() as usize;
        let rooms = Mutex::new(arena.parts(shape.workspace.bytes));
        let trips = Mutex::new(trips.into_iter().enumerate());
        let has_stopped = AtomicBool::new(false);

        let work = |after_each: &dyn Fn() -> Result<()>| {
            let gpu = sorter.gpu.new_stream()?;
            let room = lock(&rooms).pop().expect("the arena has a workspace for each worker");
            let mut workspace = Workspace::new(&gpu, room, shape.workspace, workers);
            let next = || lock(&trips).next().filter(|_| !has_stopped.load(Ordering::Relaxed));
            for (number, Trip { len, outputs }) in std::iter::from_fn(next) {
                workspace.upload(COUNT, &(len as u64).to_ne_bytes())?;
                (0..2).try_for_each(|array| upload(&mut workspace, number, array))?;
                workspace.run(&|places| sorter.piece(shape.splitter.capacity, places), &sorter.streams)?;
                outputs.into_iter().enumerate().try_for_each(|(array, output)| workspace.download(array, output))?;
                done.fetch_add(len, Ordering::Relaxed);
                after_each()?;
            }
            Ok(())
        };
        let until_any_fails = |after_each: &dyn Fn() -> Result<()>| {
            work(after_each).inspect_err(|_| has_stopped.store(true, Ordering::Relaxed))
        };
        // The fraction stays below 1 until the caller has its result.
        let report = || progress(done.load(Ordering::Relaxed) as f64 / (2 * sorter.len + 1) as f64);
        thread::scope(|scope| {
            // Workers take trips from a shared queue, so the others cover for a thread that can't be started.
            let start = |_| thread::Builder::new().spawn_scoped(scope, || until_any_fails(&|| Ok(()))).ok();
            let others: Vec<_> = (1..workers).filter_map(start).collect();
            let own = until_any_fails(&report);
            others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .fold(own, Result::and)
        })
    }
}
