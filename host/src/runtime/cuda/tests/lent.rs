//! Calls on the stream of an array library.

use super::*;
use crate::runtime::Job;
use crate::runtime::cuda::LentStream;
use crate::untyped::{AnyOrder, Array, BuiltIn, Form, KeyType, Op, Scope, Sort};

/// Plans a sort of new memory on this stream, with scratch as a library would allocate it, and passes it to `run`.
fn sort_on(bench: &Bench, stream: &Stream, run: unsafe fn(&LentStream, Job) -> Result<()>) -> Result<()> {
    let key_type = KeyType::of::<u32>();
    let allocate = |len: usize, item: std::alloc::Layout| {
        Array::new(bench.recorder.card().allocate(Resource::Memory, (len * item.size()) as u64), len, item)
    };
    let order = AnyOrder::BuiltIn(BuiltIn { key_type, order: Default::default() });
    let form = Form::InPlace { keys: allocate(SMALL, key_type.layout), values: None };
    let op = Op::Sort(Sort { order, bits: None, form, scope: Scope::Whole { count: None } });
    // SAFETY: nothing runs.
    unsafe {
        let lent = LentStream::with_driver(bench.driver, 0, stream.handle)?;
        let job = lent.plan(&op)?;
        let scratch = allocate(job.scratch_bytes(), std::alloc::Layout::new::<u8>());
        run(&lent, job.with_scratch(Some(scratch)))
    }
}

#[test]
fn a_destroyed_stream_is_never_used() {
    let bench = Bench::new();
    for _ in 0..200 {
        let stream = bench.stream();
        sort_on(&bench, &stream, LentStream::enqueue).unwrap();
        bench.recorder.card().live.remove(&(stream.handle as u64));
    }
    sort_on(&bench, &stream_at(0), LentStream::enqueue).unwrap();
    let card = bench.recorder.card();
    let unwanted = ["cuEvent", "cuStreamWait", "cuStreamSynchronize", "cuStreamCreate", "cuMemAlloc"];
    assert_eq!(unwanted.map(|name| card.count(name)), [0; 5]);
    assert_eq!((card.count("cuLaunch"), card.primary_references), (2 * 201, 1));
}

#[test]
fn a_report_goes_to_a_later_call_that_does_not_wait() {
    let bench = Bench::new();
    let [stream, other] = [(); 2].map(|()| bench.stream());
    sort_on(&bench, &stream, LentStream::enqueue).unwrap();
    report_bad_offsets(bench.context().slots.shared_by(stream.handle).unwrap());
    assert_eq!(sort_on(&bench, &other, LentStream::enqueue), Ok(()));
    assert_eq!(sort_on(&bench, &stream, LentStream::run), Ok(()));
    assert_eq!(sort_on(&bench, &stream, LentStream::enqueue), Err(BAD_OFFSETS));
    assert_eq!(sort_on(&bench, &stream, LentStream::enqueue), Ok(()));
}
