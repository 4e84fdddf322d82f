//! Which streams wait for which.

use super::*;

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

#[test]
fn unrelated_streams_stay_apart() {
    let bench = Bench::new();
    let first = bench.open().unwrap();
    let second = first.new_stream().unwrap();
    let mut keys = first.zeros::<u32>(4000).unwrap();
    // The items between these are never touched on the first stream.
    let mut last = (0, 0);
    for start in (0..4000).step_by(4) {
        last = bench.work_of(|| sort(&first, &mut keys.slice_mut(start..start + 2)?));
    }
    assert!(!bench.is_ordered(last, bench.work_of(|| sort(&second, &mut keys.slice_mut(2..4)?))));
    // Work of the default stream holds up no stream of ours.
    let default = bench.foreign(&stream_at(0), SMALL);
    let busy = bench.work_of(|| default.touch());
    assert!(!bench.is_ordered(busy, bench.work_of(|| sort(&second, &mut keys.slice_mut(2..4)?))));
}

#[test]
fn notes_of_finished_work_are_forgotten_without_a_wait() {
    let bench = Bench::new();
    let first = bench.open().unwrap();
    let second = first.new_stream().unwrap();
    let mut keys = first.zeros::<u32>(1000).unwrap();
    let mut last = (0, 0);
    for pair in 0..500 {
        bench.recorder.card().finish_all();
        last = bench.work_of(|| sort(&first, &mut keys.slice_mut(2 * pair..2 * pair + 2)?));
    }
    assert!(!bench.is_ordered(last, bench.work_of(|| sort(&second, &mut keys.slice_mut(..600)?))));
    assert!(bench.is_ordered(last, bench.work_of(|| sort(&second, &mut keys.slice_mut(998..)?))));
}

#[test]
fn an_array_of_the_default_stream_keeps_its_order_with_that() {
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    // This is how `cust` lends its arrays.
    let mut keys = bench.foreign(&Stream { context: None, ..stream_at(Stream::BLOCKING) }, SMALL);
    let copy = |keys: &Foreign| {
        bench.recorder.card().enqueue(0, &[keys.view.address()]);
        Ok(())
    };
    gpu.zeros::<u8>(1).unwrap();
    let filled = bench.work_of(|| copy(&keys));
    let sorted = bench.work_of(|| sort(&gpu, &mut keys));
    assert!(bench.is_ordered(filled, sorted) && bench.is_ordered(sorted, bench.work_of(|| copy(&keys))));
    keys.stream = stream_at(0);
    drop((keys, gpu));
    assert_eq!(bench.live(Resource::Stream), 0);
}
