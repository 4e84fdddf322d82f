//! The real host code against the recording driver: what is ordered, what is kept alive, and what a failure leaves.

use std::sync::Arc;

use super::recording::{self, INJECTED, PRIMARY, Recorder, Resource};
use super::table::STREAM_PER_THREAD;
use super::{Cuda, Driver};
use crate::memory::{Loan, Sealed};
use crate::{
    DeviceMergeSort, DeviceRead, DeviceSegmentedSort, DeviceWrite, Error, Gpu, Result, Segments, Stream, ViewMut, sort,
};

/// Sorts of this many `u32` use the stream's kept scratch, and of this many the pool's.
const SMALL: usize = 4096;
const LARGE: usize = 1 << 20;

struct Bench {
    driver: &'static Driver,
    recorder: Recorder,
}

impl Bench {
    /// A card whose primary context the test holds, as another library would.
    fn new() -> Self {
        let (driver, recorder) = recording::install();
        recorder.card().primary_references = 1;
        Self { driver, recorder }
    }

    fn open(&self) -> Result<Gpu> {
        Gpu::on(Arc::new(Cuda::primary(self.driver, 0)?), None).map(on_this_thread)
    }

    fn adopt(&self, stream: Stream) -> Result<Gpu> {
        Gpu::on(Arc::new(Cuda::of(self.driver, &stream)?), Some(stream)).map(on_this_thread)
    }

    fn stream(&self) -> Stream {
        stream_at(self.recorder.card().create(Resource::Stream) as usize)
    }

    /// An array that is allocated and freed in the order of its own stream, as `cudarc`'s are.
    fn foreign(&self, stream: &Stream, len: usize) -> Foreign<'_> {
        let address = self.recorder.card().allocate(Resource::PoolMemory, 4 * len as u64);
        // SAFETY: nothing runs.
        Foreign { view: unsafe { ViewMut::from_raw(address, len) }, stream: stream.clone(), recorder: &self.recorder }
    }

    /// The numbers of the first and the last work of a call.
    fn work_of(&self, call: impl FnOnce() -> Result<()>) -> (usize, usize) {
        let before = self.recorder.card().last_work();
        call().unwrap();
        (before + 1, self.recorder.card().last_work())
    }

    fn is_ordered(&self, (_, first): (usize, usize), (second, _): (usize, usize)) -> bool {
        self.recorder.card().is_ordered(first, second)
    }

    fn live(&self, resource: Resource) -> usize {
        self.recorder.card().live.values().filter(|live| **live == resource).count()
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let breaches = self.recorder.card().breaches.clone();
        assert!(breaches.is_empty() || std::thread::panicking(), "{breaches:#?}");
    }
}

/// The recording driver belongs to the test's thread, so it would miss the calls that other threads make for a copy.
fn on_this_thread(mut gpu: Gpu) -> Gpu {
    let tuning = Arc::make_mut(&mut gpu.tuning);
    tuning.copy_threads = 1;
    tuning.pieces_at_once = 1;
    gpu
}

fn stream_at(handle: usize) -> Stream {
    Stream { handle, context: Some(PRIMARY as usize), owner: Some(Arc::new(())) }
}

struct Foreign<'a> {
    view: ViewMut<'a, u32>,
    stream: Stream,
    recorder: &'a Recorder,
}

impl Sealed for Foreign<'_> {
    fn lend(&self) -> Loan<'_> {
        let mut loan = self.view.lend();
        loan.streams.push(self.stream.clone());
        loan
    }

    fn lend_mut(&mut self) -> Loan<'_> {
        let mut loan = self.view.lend_mut();
        loan.streams.push(self.stream.clone());
        loan
    }
}

impl DeviceRead<u32> for Foreign<'_> {}
impl DeviceWrite<u32> for Foreign<'_> {}

impl Foreign<'_> {
    /// Work of the array's own crate.
    fn touch(&self) -> Result<()> {
        self.recorder.card().enqueue(self.stream.handle as u64, &[self.view.address()]);
        Ok(())
    }
}

impl Drop for Foreign<'_> {
    fn drop(&mut self) {
        self.recorder.card().free_pool_memory(self.view.address(), Some(self.stream.handle as u64));
    }
}

#[test]
fn one_stream_needs_no_events() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let stream = bench.stream();
    let adopted = bench.adopt(stream.clone()).unwrap();
    let mut keys = gpu.zeros::<u32>(SMALL).unwrap();
    let mut own = bench.foreign(&stream, SMALL);
    for _ in 0..3 {
        sort(&gpu, &mut keys).and(sort(&adopted, &mut own)).unwrap();
    }
    let card = bench.recorder.card();
    assert_eq!(["cuEventRecord", "cuStreamWaitEvent"].map(|name| card.count(name)), [0, 0]);
}

#[test]
fn streams_wait_for_each_other_only_where_arrays_conflict() {
    let bench = Bench::new();
    let first = bench.open().unwrap();
    let second = bench.open().unwrap();
    let [mut keys, mut one, mut other] = [(); 3].map(|()| first.zeros::<u32>(LARGE).unwrap());
    let copy = |gpu, from: &_, to: &mut _| bench.work_of(|| DeviceMergeSort::new(gpu).sort_keys_copy(from, to));

    let read = copy(&first, &keys, &mut one);
    let other_read = copy(&second, &keys, &mut other);
    assert!(!bench.is_ordered(read, other_read));
    let write = bench.work_of(|| sort(&second, &mut keys));
    assert!(bench.is_ordered(read, write));
    assert!(bench.is_ordered(write, copy(&first, &keys, &mut one)));

    let (mut left, mut right) = other.split_at_mut(LARGE / 2).unwrap();
    let on_left = bench.work_of(|| sort(&first, &mut left));
    assert!(bench.is_ordered(other_read, on_left));
    assert!(!bench.is_ordered(on_left, bench.work_of(|| sort(&second, &mut right))));
    assert!(bench.is_ordered(on_left, bench.work_of(|| second.download(&other).map(drop))));
}

#[test]
fn scratch_and_offsets_are_ordered_too() {
    let bench = Bench::new();
    let first = bench.open().unwrap();
    let second = first.new_stream().unwrap();
    let [mut one, mut other] = [(); 2].map(|()| first.zeros::<u32>(SMALL).unwrap());
    let mut scratch = first.zeros::<u8>(1 << 20).unwrap();
    let mut offsets = first.zeros::<u32>(2).unwrap();

    let earlier = bench.work_of(|| DeviceMergeSort::new(&first).scratch(&mut scratch).sort_keys(&mut one));
    let later = bench.work_of(|| DeviceMergeSort::new(&second).scratch(&mut scratch).sort_keys(&mut other));
    assert!(bench.is_ordered(earlier, later));
    let read = bench.work_of(|| DeviceSegmentedSort::new(&first).sort_keys(&mut one, Segments::offsets(&offsets)));
    assert!(bench.is_ordered(read, bench.work_of(|| second.write(&[0, 9], &mut offsets))));
}

#[test]
fn old_uses_still_count_among_many() {
    let bench = Bench::new();
    let first = bench.open().unwrap();
    let second = first.new_stream().unwrap();
    let mut keys = first.zeros::<u32>(1000).unwrap();
    let oldest = bench.work_of(|| sort(&first, &mut keys.slice_mut(..2)?));
    (1..500).for_each(|pair| sort(&first, &mut keys.slice_mut(2 * pair..2 * pair + 2).unwrap()).unwrap());
    assert!(bench.is_ordered(oldest, bench.work_of(|| sort(&second, &mut keys.slice_mut(..1)?))));
}

#[test]
fn a_foreign_array_is_ordered_with_its_stream_and_freed_last() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    for stream in [bench.stream(), stream_at(0), stream_at(STREAM_PER_THREAD)] {
        let mut keys = bench.foreign(&stream, LARGE);
        keys.touch().unwrap();
        let filled = bench.work_of(|| keys.touch());
        let sorted = bench.work_of(|| sort(&gpu, &mut keys));
        assert!(bench.is_ordered(filled, sorted) && bench.is_ordered(sorted, bench.work_of(|| keys.touch())));
        sort(&gpu, &mut keys).unwrap();
    }
    let elsewhere = Stream { context: Some(7), ..stream_at(0) };
    assert_eq!(sort(&gpu, &mut bench.foreign(&elsewhere, SMALL)), Err(Error::ForeignStream));
}

#[test]
fn work_of_a_dropped_stream_is_still_awaited() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let mut keys = gpu.zeros::<u32>(SMALL).unwrap();
    let earlier = bench.work_of(|| sort(&gpu.new_stream()?, &mut keys));
    assert!(bench.is_ordered(earlier, bench.work_of(|| sort(&gpu.new_stream()?, &mut keys))));
    assert!(!bench.recorder.card().is_finished(earlier.0), "nothing should have waited on the host");
}

#[test]
fn a_per_thread_stream_is_one_queue_on_all_threads() {
    let bench = Bench::new();
    let gpu = bench.adopt(stream_at(STREAM_PER_THREAD)).unwrap();
    let [mut keys, mut other] = [(); 2].map(|()| gpu.zeros::<u32>(SMALL).unwrap());
    let here = bench.work_of(|| sort(&gpu, &mut keys));
    let there = std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            bench.recorder.join();
            bench.work_of(|| sort(&gpu, &mut other))
        });
        worker.join().unwrap()
    });
    assert!(bench.is_ordered(here, there));
    gpu.synchronize().unwrap();
    assert!(bench.recorder.card().is_finished(there.1));
}

#[test]
fn a_capture_survives_whatever_other_handles_do() {
    let bench = Bench::new();
    let stream = bench.stream();
    let captured = bench.adopt(stream.clone()).unwrap();
    let [mut in_graph, mut pending] = [(); 2].map(|()| captured.zeros::<u32>(LARGE).unwrap());
    sort(&captured, &mut pending).unwrap();

    bench.recorder.card().capturing.insert(stream.handle as u64);
    sort(&captured, &mut in_graph).unwrap();
    let other = bench.open().unwrap();
    sort(&other, &mut other.zeros::<u64>(LARGE).unwrap()).and(other.release_scratch()).unwrap();
    for refused in [sort(&other, &mut pending), captured.synchronize(), captured.zeros::<u8>(1).map(drop)] {
        assert!(matches!(refused, Err(Error::Capturing { .. })), "{refused:?}");
    }
    drop((other, captured));
    bench.recorder.card().capturing.clear();

    let gpu = bench.open().unwrap();
    let later = bench.work_of(|| sort(&gpu, &mut pending));
    assert!(bench.recorder.card().is_ordered(2, later.0), "the sort before the capture must come first");
}

#[test]
fn a_slot_is_reused_only_when_nothing_can_report_there() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let mut keys = gpu.zeros::<u32>(SMALL).unwrap();
    let slot = |gpu: &Gpu| gpu.queue.fault().report.get();

    let busy = gpu.new_stream().unwrap();
    sort(&busy, &mut keys).unwrap();
    let busy = slot(&{ busy });
    let next = gpu.new_stream().unwrap();
    assert_ne!(slot(&next), busy);
    gpu.download(&keys).unwrap();
    let reused = gpu.new_stream().unwrap();
    assert_eq!(slot(&reused), busy);

    bench.recorder.card().capturing.insert(reused.queue.handle() as u64);
    sort(&reused, &mut keys).unwrap();
    bench.recorder.card().capturing.clear();
    drop(reused);
    assert_ne!(slot(&gpu.new_stream().unwrap()), busy);
}

#[test]
fn kernels_load_once_for_each_context() {
    let bench = Bench::new();
    let stream = bench.stream();
    let loads = || bench.recorder.card().count("cuModuleLoadDataEx");
    let placeholder = |gpu: &Gpu| sort(gpu, &mut ViewMut::<u32>::placeholder(LARGE));
    bench.open().unwrap().load_kernels(placeholder).unwrap();
    let ahead = loads();
    let launches = bench.recorder.card().count("cuLaunch");
    assert!(ahead > 0 && launches == 0);

    let mut keys = bench.foreign(&stream, LARGE);
    for _ in 0..100 {
        sort(&bench.adopt(stream.clone()).unwrap(), &mut keys).unwrap();
    }
    assert_eq!((loads(), bench.live(Resource::Module), bench.live(Resource::Event)), (ahead, ahead, 1));
    assert_eq!(bench.recorder.card().release_threshold, 64 << 20, "an unused pool should shrink");
}

#[test]
fn a_new_context_with_an_old_handle_starts_afresh() {
    let bench = Bench::new();
    bench.recorder.card().primary_references = 0;
    for _ in 0..2 {
        let gpu = bench.open().unwrap();
        sort(&gpu, &mut gpu.zeros::<u32>(SMALL).unwrap()).unwrap();
        drop(gpu);
        assert_eq!(bench.recorder.card().live.len(), 0, "the last handle should take everything with it");
    }

    // A context of the caller's own, destroyed without our knowledge.
    let own = Stream { context: Some(7), ..stream_at(0) };
    for _ in 0..2 {
        let gpu = bench.adopt(own.clone()).unwrap();
        sort(&gpu, &mut gpu.zeros::<u32>(SMALL).unwrap()).unwrap();
        drop(gpu);
        bench.recorder.card().live.retain(|_, resource| *resource == Resource::Pool);
    }
    assert_eq!(bench.recorder.card().count("cuDevicePrimaryCtxRetain"), 2, "comparing must not create a context");
    assert_eq!(bench.live(Resource::Pool), 1);
}

#[test]
fn an_adopted_stream_goes_before_its_context() {
    struct Owner(Arc<Recorder>, u64);

    impl Drop for Owner {
        fn drop(&mut self) {
            assert!(self.0.card().live.remove(&self.1).is_some());
        }
    }

    let (driver, recorder) = recording::install();
    let recorder = Arc::new(recorder);
    recorder.card().primary_references = 1;
    let handle = recorder.card().create(Resource::Stream);
    let owner = Arc::new(Owner(recorder.clone(), handle));
    let stream = Stream { handle: handle as usize, context: None, owner: Some(owner) };
    let gpu = Gpu::on(Arc::new(Cuda::of(driver, &stream).unwrap()), Some(stream)).unwrap();
    recorder.card().primary_references -= 1;
    drop(gpu);
    assert_eq!(recorder.card().breaches, [""; 0]);
}

#[test]
fn a_buffer_of_another_context_is_refused() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let other = bench.adopt(Stream { context: Some(7), ..stream_at(0) }).unwrap();
    let refused = sort(&gpu, &mut other.zeros::<u32>(2).unwrap());
    assert!(matches!(refused, Err(Error::ForeignMemory { argument: "keys", .. })), "{refused:?}");
}

#[test]
fn a_card_without_pools_sorts_with_plain_memory() {
    let bench = Bench::new();
    bench.recorder.card().lacks_pools = true;
    let gpu = bench.open().unwrap();
    let mut keys = gpu.zeros::<u32>(LARGE).unwrap();
    sort(&gpu, &mut keys).and(sort(&gpu, &mut keys.slice_mut(..SMALL).unwrap())).unwrap();
    gpu.capture(&mut keys, |gpu, keys| sort(gpu, *keys)).unwrap().replay().unwrap();

    bench.recorder.card().capturing.insert(gpu.queue.handle() as u64);
    assert!(matches!(sort(&gpu, &mut keys), Err(Error::Unsupported { .. })));
    bench.recorder.card().capturing.clear();
    drop((gpu, keys));
    assert!(!bench.recorder.card().calls.iter().any(|call| call.contains("Pool")));
    assert_eq!(bench.live(Resource::Memory), 0);
}

#[test]
fn a_replay_is_ordered_like_a_call() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let other = gpu.new_stream().unwrap();
    let arrays = (gpu.zeros::<u32>(LARGE).unwrap(), &mut bench.foreign(&bench.stream(), SMALL));
    let mut graph = gpu.capture(arrays, |gpu, (ours, theirs)| sort(gpu, ours).and(sort(gpu, *theirs))).unwrap();

    let earlier =
        [bench.work_of(|| sort(&other, &mut graph.arrays_mut().0)), bench.work_of(|| graph.arrays().1.touch())];
    let replay = bench.work_of(|| graph.replay());
    assert!(earlier.iter().all(|&earlier| bench.is_ordered(earlier, replay)));
    assert!(bench.is_ordered(replay, bench.work_of(|| graph.arrays().1.touch())));
    assert!(bench.is_ordered(replay, bench.work_of(|| sort(&other, &mut graph.arrays_mut().0))));
}

/// Reaches every kind of driver call.
fn whole_program(bench: &Bench, stream: &Stream) -> Result<()> {
    let gpu = bench.open()?;
    let adopted = bench.adopt(stream.clone())?;
    let per_thread = gpu.with_stream(stream_at(STREAM_PER_THREAD))?;
    let mut ours = gpu.upload(&[0u32; SMALL])?;
    let mut theirs = bench.foreign(stream, LARGE);
    sort(&gpu.new_stream()?, &mut ours)?;
    sort(&per_thread, &mut ours)?;
    sort(&gpu.new_stream()?, &mut theirs)?;
    gpu.capture(&mut ours, |gpu, ours| sort(gpu, *ours))?.replay()?;
    DeviceMergeSort::new(&adopted).sort_pairs(&mut ours, &mut adopted.zeros::<u64>(SMALL)?)?;
    gpu.download(&ours)?;

    let mut staged = gpu.clone();
    let tuning = Arc::make_mut(&mut staged.tuning);
    tuning.direct_bytes = 4096;
    // Eight parts, so that each chunk is used at least twice.
    tuning.shortest_part_bytes = 2048;
    tuning.longest_part_bytes = 2048;
    staged.write(&staged.pinned(SMALL)?, &mut ours)?;
    staged.read(&ours, &mut [0; SMALL])?;
    crate::host::sort(&staged, &mut [0u32; 9])?;
    crate::host::sort(&staged, &mut [0u32; SMALL])?;
    crate::host::HostSort::new(&staged).budget(30_000).sort_keys(&mut [0u32; SMALL])?;
    gpu.release_scratch()
}

#[test]
fn each_driver_call_can_fail() {
    /// If one of these fails, what it should have given back stays.
    const RELEASES: [&str; 6] = ["Destroy", "Release", "cuMemFree_v2", "FreeHost", "cuCtxPop", "CaptureMode"];

    let outcome_with = |failing| {
        let bench = Bench::new();
        let stream = bench.stream();
        bench.recorder.card().failing = failing;
        (whole_program(&bench, &stream), bench)
    };
    let (outcome, flawless) = outcome_with(None);
    outcome.unwrap();
    let calls = flawless.recorder.card().calls.clone();

    for (failing, &name) in calls.iter().enumerate() {
        let (outcome, bench) = outcome_with(Some(failing));
        // A failure while something is dropped has no caller to go to, and a host sort tries a download again.
        let must_be_reported =
            ["Alloc", "Create", "Launch", "MemcpyHtoD", "MemcpyDtoD", "Module"].iter().any(|part| name.contains(part));
        if outcome.is_err() || must_be_reported {
            assert_eq!(outcome, Err(Error::Driver { call: name, code: INJECTED, message: "an error".into() }));
        }
        if !RELEASES.iter().any(|part| name.contains(part)) {
            let left = [Resource::Memory, Resource::PoolMemory, Resource::Graph, Resource::Stream];
            let what = format!("after call {failing}, {name}");
            assert_eq!(left.map(|resource| bench.live(resource)), [0, 0, 0, 1], "{what}");
            assert_eq!(bench.recorder.card().primary_references, 1, "{what}");
            assert!(recording::thread_is_as_before(), "{what}");
            assert!(bench.recorder.card().is_host_memory_idle(), "{what}");

            // All that stays belongs to the context, so a second run makes it whole and no more.
            whole_program(&bench, &bench.stream()).unwrap();
            for kept in [Resource::Module, Resource::Pool, Resource::HostMemory] {
                assert_eq!(bench.live(kept), flawless.live(kept), "{kept:?} {what}");
            }
            let timelines = bench.driver.contexts.lock().unwrap()[0].timelines.all().len();
            let chunks = 4;
            assert_eq!(bench.live(Resource::Event), timelines + chunks, "{what}");
        }
    }
}
