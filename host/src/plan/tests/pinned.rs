//! Whole plans, as text. `UPDATE_EXPECT=1` rewrites them, for a change that means to alter them.

use std::fmt::Write;

use super::*;

/// The plans of calls that reach every method, with a line for each step.
fn plans(device: &DeviceInfo) -> String {
    macro_rules! calls {
        ($($call:expr,)*) => { [$((stringify!($call), $call)),*] };
    }
    let calls = calls![
        sort::<u32, ()>(1000, WHOLE),
        sort::<u32, ()>(4096, WHOLE),
        sort::<u8, ()>(10_000_000, WHOLE),
        sort::<u16, u32>(10_000_000, WHOLE),
        sort::<f32, u32>(500_000, WHOLE),
        sort::<u64, u64>(2_150_000, WHOLE),
        sort::<u64, ()>(10_000_000, WHOLE),
        sort::<u32, u32>(1 << 28, WHOLE),
        sort::<i32, u32>(3_100_000, WHOLE),
        sort::<u32, ()>(2_000_000_000, WHOLE),
        sort::<u64, [u64; 4]>(100_000, WHOLE),
        by_comparator::<u32, u32>(20_000, WHOLE),
        by_comparator::<u32, u32>(300_000, WHOLE),
        by_comparator::<u64, ()>(1 << 26, WHOLE),
        by_comparator::<[u64; 4], ()>(1 << 24, WHOLE),
        sort::<u32, u32>(30_000, segments(100)),
        sort::<u32, ()>(1 << 27, segments(1 << 20)),
        sort::<f32, i64>(1 << 24, segments(8)),
        merge(1 << 24),
        along::<f32>([4096, 1000], 1, AxisTask::Sort),
        along::<f32>([1000, 4096], 0, AxisTask::Sort),
        along::<f32>([64, 151_936], 1, AxisTask::Sort),
        along::<f32>([1, 3_000_000], 1, AxisTask::Partition(-9)),
        top_k(8192, 2048, 1),
        top_k(1, 151_936, 50),
        top_k(64, 151_936, 50),
        top_k(1, 4_000_000, 20_000),
        top_k(5, 70_000, 600),
        top_k(20, 110_000, 2000),
        top_k(250, 250_000, 200),
        top_k(30_000, 25_000, 16),
        unsorted_top_k(5, 70_000, 600),
        unsorted_top_k(350, 18_000, 1000),
        unsorted_top_k(1500, 7000, 2500),
        unsorted_top_k(1, 20_000_000, 100_000),
        top_p(2, 130_000, 1000),
        top_p(1, 270_000, 100),
        along::<f32>([60, 150_000], 1, AxisTask::Partition(75_000)),
        search(1000, 1 << 20, false),
        search(1 << 28, 1 << 26, false),
        search(1 << 28, 1 << 26, true),
        unique(100_000),
        table(100_000, 100_000),
        table(10_000_000, 100),
    ];

    let mut text = String::new();
    for (name, op) in calls {
        let program = plan(&op.check().unwrap(), device);
        writeln!(text, "{name}: {} bytes of scratch", program.scratch_bytes).unwrap();
        for step in &program.steps {
            match step {
                Step::Launch(Launch {
                    order, entry, grid: Grid { blocks, threads, shared_bytes }, attributes, ..
                }) => {
                    let name = order.set.symbol(entry);
                    let early = if attributes.starts_early { " early" } else { "" };
                    let clusters = match attributes.cluster_blocks {
                        1 => String::new(),
                        blocks => format!(" in clusters of {blocks}"),
                    };
                    writeln!(text, "    {name} <<<{blocks}, {threads}, {shared_bytes}>>>{early}{clusters}")
                }
                Step::Fill { bytes, .. } => writeln!(text, "    fill {bytes}"),
                Step::Copy { bytes, .. } => writeln!(text, "    copy {bytes}"),
            }
            .unwrap();
        }
    }
    text
}

#[test]
fn the_plans_for_an_h100_are_as_pinned() {
    expect_test::expect_file!["h100.txt"].assert_eq(&plans(&H100));
}

#[test]
fn the_plans_for_a_small_card_are_as_pinned() {
    expect_test::expect_file!["t4.txt"].assert_eq(&plans(&T4));
}
