//! When and where the report of bad data on the device arrives.

use crate::prelude::*;

const BAD_OFFSETS: Result<()> = Err(Error::BadOffsets { segment: 1, len: 2 });

/// Two keys, and offsets whose second segment leaves them.
fn bad_job(gpu: &Gpu) -> (Buffer<u32>, Buffer<u32>) {
    (gpu.upload(&[2, 1]).unwrap(), gpu.upload(&[0, 2, 3]).unwrap())
}

fn sort_segments(gpu: &Gpu, (keys, offsets): &mut (Buffer<u32>, Buffer<u32>)) -> Result<()> {
    DeviceSegmentedSort::new(gpu).sort_keys(keys, Segments::offsets(&*offsets))
}

/// Waits for the calls that write `array`, as a program does that waits through another crate: it takes no report of theirs.
fn wait_elsewhere(gpu: &Gpu, array: &Buffer<u32>) -> Vec<u32> {
    gpu.new_stream().unwrap().download(array).unwrap()
}

tests!(
    fn each_stream_gets_its_own_report_once(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let other = gpu.new_stream().unwrap();
        let mut job = bad_job(gpu);
        sort_segments(gpu, &mut job).unwrap();
        assert_eq!([other.synchronize(), gpu.synchronize(), gpu.synchronize()], [Ok(()), BAD_OFFSETS, Ok(())]);
    }

    fn a_later_call_returns_a_report_and_does_nothing(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut job = bad_job(gpu);
        let mut keys = gpu.upload(&[9u32, 8]).unwrap();
        sort_segments(gpu, &mut job).unwrap();
        assert_eq!(wait_elsewhere(gpu, &job.0), [2, 1]);

        assert_eq!(sort(gpu, &mut keys), BAD_OFFSETS);
        assert_eq!(gpu.download(&keys), Ok(vec![9, 8]));
        assert_eq!(sort(gpu, &mut keys).and(gpu.download(&keys)), Ok(vec![8, 9]));
    }

    fn a_later_replay_returns_a_report(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut graph = gpu.capture(bad_job(gpu), sort_segments).unwrap();
        graph.replay().unwrap();
        wait_elsewhere(gpu, &graph.arrays().0);
        assert_eq!([graph.replay(), gpu.synchronize()], [BAD_OFFSETS, Ok(())]);
    }

    /// A graph outlives the closure, which could then not return its reports.
    fn a_checked_call_makes_no_graph(rig: &mut Rig) {
        let graph = rig.gpu.checked(|gpu| gpu.capture(bad_job(gpu), sort_segments));
        assert_eq!(graph.map(drop), Err(Error::BadOption { option: "checked", call: "capture" }));
    }

    fn a_sort_of_arrow_chunks_leaves_other_reports(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut job = bad_job(gpu);
        sort_segments(gpu, &mut job).unwrap();
        wait_elsewhere(gpu, &job.0);

        let chunks = vec![std::sync::Arc::new(arrow_array::Int32Array::from(vec![5, 3])) as _];
        let column = arrow::ChunkedColumn { chunks, options: Default::default(), floats: Default::default() };
        let order = arrow::lexsort_chunks::<u32>(gpu, &[column], None).unwrap();
        assert_eq!((gpu.synchronize(), gpu.download(&order)), (BAD_OFFSETS, Ok(vec![1, 0])));
    }

    fn a_short_output_stays_for_the_wait_and_hides_no_other_report(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut job = bad_job(gpu);
        let [mut firsts, mut count] = [(); 2].map(|()| gpu.zeros::<u32>(1).unwrap());
        DeviceRuns::new(gpu).keys(&job.0, &mut firsts, &mut count).unwrap();
        assert_eq!(wait_elsewhere(gpu, &count), [2]);

        sort_segments(gpu, &mut job).unwrap();
        let short = Err(Error::ShortOutput { needed: 2, capacity: 1 });
        assert_eq!([(); 3].map(|()| gpu.synchronize()), [BAD_OFFSETS, short, Ok(())]);
    }

    #[gpu]
    fn handles_of_one_stream_share_its_reports(rig: &mut Rig) {
        #[cfg(feature = "driver")]
        {
            let stream = warpsort_tests::cuda::in_context(&rig.gpu, warpsort_tests::cuda::new_stream);
            let [first, second] = [stream.clone(), stream].map(|stream| Gpu::from_stream(stream).unwrap());
            sort_segments(&first, &mut bad_job(&rig.gpu)).unwrap();
            assert_eq!([second.synchronize(), first.synchronize()], [BAD_OFFSETS, Ok(())]);
        }
        assert_eq!(rig.gpu.synchronize(), Ok(()));
    }

    #[gpu]
    fn reports_outlive_their_handle(rig: &mut Rig) {
        #[cfg(feature = "driver")]
        for waits_first in [false, true] {
            let stream = warpsort_tests::cuda::in_context(&rig.gpu, warpsort_tests::cuda::new_stream);
            let mut job = bad_job(&rig.gpu);
            let first = Gpu::from_stream(stream.clone()).unwrap();
            sort_segments(&first, &mut job).unwrap();
            if waits_first {
                wait_elsewhere(&rig.gpu, &job.0);
            }
            drop(first);
            let second = Gpu::from_stream(stream).unwrap();
            assert_eq!([second.synchronize(), second.synchronize()], [BAD_OFFSETS, Ok(())]);
        }
        assert_eq!(rig.gpu.synchronize(), Ok(()));
    }
);
