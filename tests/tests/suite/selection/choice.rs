//! Which kernel a top-k gets.

use super::LARGEST;
use crate::prelude::*;

/// The kernels that stored anything for a top-k of random keys.
fn kernels_of<K: TestKey>(rig: &mut Rig, shape: [usize; 2], wish: Wish) -> Vec<&'static str> {
    let tensor = Tensor::<K>::dense(&mut rig.rng, Pattern::Random, &shape, 1);
    selections::top_k(rig, &tensor, LARGEST, &wish, &tensor.orders(LARGEST));
    let mut kernels: Vec<_> =
        rig.take_bytes_stored().into_iter().filter(|&(_, bytes)| bytes > 0).map(|(kernel, _)| kernel).collect();
    kernels.sort_unstable();
    kernels
}

#[test]
fn many_rows_get_their_kernel_by_k() {
    let rig = &mut Rig::on_emulator("many_rows_get_their_kernel_by_k");
    rig.tune("multiprocessors=2");
    for (len, k, kernel) in
        [(4000, 1, "find_least"), (4000, 50, "top_rows"), (4000, 1000, "radix_top"), (20_000, 200, "top_rows")]
    {
        assert_eq!(kernels_of::<u32>(rig, [3, len], Wish { k, ..Wish::default() }), [kernel]);
    }
    assert_eq!(kernels_of::<u64>(rig, [3, 4000], Wish { k: 1000, ..Wish::default() }), ["select_in_block"]);
}

#[test]
fn a_few_rows_take_one_launch() {
    let rig = &mut Rig::on_emulator("a_few_rows_take_one_launch");
    rig.tune("multiprocessors=8,select_threads=256,most_select_threads=256,partition_threads=256,top_clusters_from=0");
    for (k, is_unsorted, for_wide_keys) in [
        (50, false, "top_rows_in_cluster"),
        (1000, false, "top_rows_in_cluster"),
        (1000, true, "select_in_cluster"),
        (15_000, true, "select_in_cluster"),
    ] {
        let wish = Wish { k, is_unsorted, ..Wish::default() };
        assert_eq!(kernels_of::<u32>(rig, [1, 20_000], wish.clone()), ["radix_top_in_cluster"]);
        assert_eq!(kernels_of::<u64>(rig, [1, 20_000], wish), [for_wide_keys]);
    }
}

#[test]
fn a_top_p_of_a_few_rows_takes_two_launches() {
    let gpu = Gpu::emulated().tuned("multiprocessors=132");
    let launches = |rows: usize| {
        let top_p = |gpu: &Gpu| {
            let [weights, shares] = [rows * 100_000, rows].map(ViewMut::<f32>::placeholder);
            let [mut indices, mut counts] = [rows * 64, rows].map(ViewMut::<i32>::placeholder);
            let nuclei = &mut ViewMut::placeholder(rows * 64);
            DeviceAxisSort::new(gpu, &[rows, 100_000], 1)?.top_p(
                &weights,
                &shares,
                64,
                nuclei,
                &mut indices,
                &mut counts,
            )
        };
        Vec::from_iter(gpu.launches(top_p).unwrap().into_iter().map(|(kernel, _)| kernel))
    };
    assert_eq!(launches(2), ["nuclei_in_cluster", "radix_top_in_cluster"]);
    assert_eq!(launches(500), ["nuclei_in_block", "top_rows", "check_rows"]);
}

#[test]
fn a_large_unsorted_top_k() {
    let rig = &mut Rig::on_emulator("a_large_unsorted_top_k");
    for k in [513, 1024, 4095] {
        for lengths in [None, Some(vec![4096, 700, 0])] {
            let wish = Wish { k, is_unsorted: true, lengths, ks: None };
            assert_eq!(kernels_of::<u32>(rig, [3, 4096], wish.clone()), ["radix_top"]);
            assert_eq!(kernels_of::<u64>(rig, [3, 4096], wish), ["select_in_block"]);
        }
    }
}

#[test]
fn the_top_k_of_very_short_rows_has_no_step() {
    let rig = &mut Rig::on_emulator("the_top_k_of_very_short_rows_has_no_step");
    let [shorter, longer] = [128, 129].map(|len| kernels_of::<u32>(rig, [9, len], Wish { k: 8, ..Wish::default() }));
    assert_eq!(shorter, longer);
}
