//! What a failed driver call leaves.

use super::*;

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

    // Eight parts, so that each chunk is used at least twice.
    let staged = gpu.tuned("direct_bytes=4096,shortest_part_bytes=2048,longest_part_bytes=2048");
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
            ["Alloc", "Create", "Launch", "MemcpyHtoD", "MemcpyDtoD", "Module", "LinkAdd", "LinkComplete"]
                .iter()
                .any(|part| name.contains(part));
        if outcome.is_err() || must_be_reported {
            assert_eq!(outcome, Err(Error::Driver { call: name, code: INJECTED, message: "an error".into() }));
        }
        if !RELEASES.iter().any(|part| name.contains(part)) {
            let left = [Resource::Memory, Resource::PoolMemory, Resource::Graph, Resource::Linker, Resource::Stream];
            let what = format!("after call {failing}, {name}");
            assert_eq!(left.map(|resource| bench.live(resource)), [0, 0, 0, 0, 1], "{what}");
            assert_eq!(bench.recorder.card().primary_references, 1, "{what}");
            assert!(recording::thread_is_as_before(), "{what}");
            assert!(bench.recorder.card().is_host_memory_idle(), "{what}");

            // All that stays belongs to the context, so a second run makes it whole and no more.
            whole_program(&bench, &bench.stream()).unwrap();
            for kept in [Resource::Module, Resource::Pool, Resource::HostMemory] {
                assert_eq!(bench.live(kept), flawless.live(kept), "{kept:?} {what}");
            }
            let timelines = bench.context().timelines.all().len();
            let chunks = 4;
            assert_eq!(bench.live(Resource::Event), timelines + chunks, "{what}");
        }
    }
}

#[test]
fn a_forked_child_is_told_why() {
    let bench = Bench::new();
    let functions = crate::runtime::cuda::table::Functions::answered_by::<Recorder>();
    let of_parent = Box::leak(Box::new(Driver { functions, process: std::process::id() + 1, ..*bench.driver }));
    let gpu = Gpu::on(Arc::new(Cuda::primary(of_parent, 0).unwrap()), None).unwrap();
    bench.recorder.card().is_forked = true;
    assert_eq!(crate::host::sort(&gpu, &mut [2, 1]), Err(Error::Forked));
    // Here another library started the driver before the fork.
    let message = bench.open().unwrap_err().to_string();
    assert!(message.starts_with("cuInit failed") && message.contains("`spawn`"), "{message}");
}
