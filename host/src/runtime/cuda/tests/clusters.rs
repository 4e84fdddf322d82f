//! What the driver is told of a launch in clusters.

use super::*;
use crate::{DeviceAxisSort, Top};

#[test]
fn a_long_row_is_launched_as_one_cluster_in_a_graph_too() {
    const LEN: usize = 200_000;
    const K: usize = 500;
    let bench = Bench::new();
    let gpu = bench.open().unwrap();
    let keys = gpu.zeros::<f32>(LEN).unwrap();
    let mut outputs = (gpu.zeros::<f32>(K).unwrap(), gpu.zeros::<u32>(K).unwrap());
    let top_k = |gpu: &Gpu, (best, indices): &mut (_, _)| {
        DeviceAxisSort::new(gpu, &[1, LEN], -1)?.top_k(&keys, K, Top::Largest, best, indices)
    };

    top_k(&gpu, &mut outputs).unwrap();
    assert_eq!(bench.recorder.card().cluster_sizes, [16]);
    gpu.capture((&keys, outputs), |gpu, (_, outputs)| top_k(gpu, outputs)).unwrap();
    assert_eq!(bench.recorder.card().cluster_sizes, [16, 16]);
}
