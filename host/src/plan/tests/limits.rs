//! What must hold for plans of every size, including sizes that no test can run.

use super::*;

/// Sizes a fifth apart, up to 2^33.
fn sizes() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(1), |len| Some(len + len / 5 + 1)).take_while(|&len| len < 1 << 33)
}

#[test]
fn no_sort_of_any_size_reads_what_it_overwrites() {
    for device in [&H100, &T4] {
        for len in sizes() {
            let counted = Scope::Whole { count: Some(indices::<u64>(1)) };
            for scope in [WHOLE, counted, segments(8), segments(len / 9 + 1)] {
                let sorts =
                    [sort::<u8, u16>, sort::<u32, u32>, sort::<f32, u64>, sort::<u64, u16>, sort::<u64, [u8; 24]>];
                let by_comparators = [by_comparator::<u32, u64>, by_comparator::<[u64; 4], u16>];
                for op in sorts.into_iter().chain(by_comparators).map(|sort| sort(len, scope)) {
                    assert_eq!(plan(&op.check().unwrap(), device).check(), Ok(()), "{len} items");
                }
            }
        }
    }
}

/// Rounds and sweeps keep a table for each tile, which is largest beside the narrowest items.
#[test]
fn sorts_of_narrow_items_keep_within_their_scratch() {
    type Sort = fn(usize, Scope) -> Op;
    let sorts: [(Sort, usize); _] = [
        (sort::<u8, ()>, 1),
        (sort::<u16, ()>, 2),
        (sort::<u8, u8>, 2),
        (sort::<u16, u8>, 3),
        (sort::<u16, u16>, 4),
        (sort::<f32, ()>, 4),
        (sort::<u8, u32>, 5),
        (sort::<u32, u8>, 5),
        (by_comparator::<u8, ()>, 1),
        (by_comparator::<u16, ()>, 2),
        (by_comparator::<u8, u8>, 2),
        (by_comparator::<[u8; 3], ()>, 3),
        (by_comparator::<u16, u16>, 4),
        (by_comparator::<u32, ()>, 4),
    ];
    for (len, device) in sizes().skip_while(|&len| len < 1 << 22).flat_map(|len| [(len, &H100), (len, &T4)]) {
        for (index, (sort, item_bytes)) in sorts.into_iter().enumerate() {
            for count in [0, 8, 1000, len / 20_000] {
                let op = sort(len, if count == 0 { WHOLE } else { segments(count) });
                let bytes = plan(&op.check().unwrap(), device).scratch_bytes;
                let limit = len * item_bytes * 11 / 10 + 8 * count + (4 << 20);
                assert!(bytes <= limit, "sort {index} of {len} items in {count} segments takes {bytes} bytes");
            }
        }
    }
}

/// A cluster waits until one group of multiprocessors has room for all its blocks.
#[test]
fn no_cluster_needs_more_than_half_a_group_of_multiprocessors() {
    const REGISTERS: u32 = 64;
    let mut clusters = 0;
    for len in sizes().take_while(|&len| len < 1 << 24) {
        for (rows, k) in [(1, 40), (3, 4000), (20, 900), (500, 9000)].map(|(rows, k)| (rows, len.min(k))) {
            let partition = along::<f32>([rows, len], 1, AxisTask::Partition(0));
            for op in [top_k(rows, len, k), unsorted_top_k(rows, len, k), top_p(rows, len, k), partition] {
                for step in plan(&op.check().unwrap(), &H100).steps {
                    let Step::Launch(Launch { grid, attributes, .. }) = step else { continue };
                    let fit =
                        ((1 << 16) / (REGISTERS * grid.threads)).min(H100.shared_bytes / grid.shared_bytes.max(1));
                    assert!(attributes.cluster_blocks <= 8 * fit, "{rows} rows of {len}, k = {k}");
                    clusters += usize::from(attributes.cluster_blocks > 8);
                }
            }
        }
    }
    assert!(clusters > 0);
}

#[test]
fn sorted_needles_get_both_ends_of_their_ranges() {
    let entries = |are_needles_sorted| {
        let Op::Search(search) = search(1 << 20, 1 << 20, are_needles_sorted) else { unreachable!() };
        let answer = Answer::EqualRange { begins: indices::<u32>(1 << 20), ends: indices::<u32>(1 << 20) };
        let op = Op::Search(op::Search { answer, ..search });
        plan(&op.check().unwrap(), &H100).launches().map(|launch| launch.entry).collect::<Vec<_>>()
    };
    assert_eq!(entries(true), entries(false));
}

/// Plans the call, unless its check refuses it. A debug build also catches any overflow in the planner.
fn assert_launches_fit(device: &DeviceInfo, op: &Op, name: &str) {
    let Ok(call) = op.check() else { return };
    for Launch { entry, order, grid, .. } in plan(&call, device).launches() {
        let registers = order.set.entry(entry).registers.next_multiple_of(8) * grid.threads.next_multiple_of(128);
        let has_warps = (32..=1024).contains(&grid.threads) && grid.threads.is_multiple_of(32);
        let fits = grid.blocks < 1 << 31 && grid.shared_bytes <= device.shared_bytes && registers <= 1 << 16;
        assert!(has_warps && fits, "{name}: `{entry}` has {grid:?}");
    }
}

/// The least numbers, and those around the ends of signed and unsigned words.
const EXTREMES: [usize; 15] = [
    1,
    2,
    3,
    200,
    5000,
    70_000,
    1 << 24,
    1 << 30,
    (1 << 31) - 1,
    1 << 31,
    3 << 30,
    (1 << 32) - (1 << 16),
    (1 << 32) - 1,
    1 << 32,
    5 << 30,
];

#[test]
fn every_launch_fits_the_card_for_extreme_shapes() {
    let shapes = EXTREMES.into_iter().flat_map(|rows| EXTREMES.map(|len| [rows, len]));
    for [rows, len] in shapes.filter(|[rows, len]| rows.saturating_mul(*len) <= 1 << 35) {
        let items = rows * len;
        let mut ops = vec![
            sort::<u8, ()>(items, segments(rows)),
            sort::<f32, u64>(items, segments(rows)),
            by_comparator::<u8, ()>(items, segments(rows)),
            along::<u8>([rows, len], 1, AxisTask::Sort),
            along::<f64>([len, rows], 0, AxisTask::Sort),
            along::<u8>([rows, len], 1, AxisTask::Partition(-1)),
            search(len, rows, false),
            search(len, rows, true),
        ];
        for k in [1, len.min(100), len.div_ceil(3), len] {
            let whole = sorted_top_k(rows, len, k);
            let in_segments = op::Rows::Segments(offsets(rows));
            ops.extend([top_k(rows, len, k), unsorted_top_k(rows, len, k), top_p(rows, len, k)]);
            ops.push(Op::TopK(op::TopK { ks: Some(indices::<u64>(rows)), ..whole.clone() }));
            ops.push(Op::TopK(op::TopK { rows: in_segments, ..whole }));
        }
        if rows == 1 {
            ops.extend([sort::<u8, ()>, sort::<u64, u32>, by_comparator::<u8, ()>].map(|sort| sort(len, WHOLE)));
            ops.extend([merge(len), unique(len), table(len, len), table(len, 1)]);
        }
        for (index, op) in ops.iter().enumerate() {
            for device in [&H100, &T4] {
                assert_launches_fit(device, op, &format!("call {index} on {rows} rows of {len}"));
            }
        }
    }
}
