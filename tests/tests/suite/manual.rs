//! The manual's snippets, each with data around it. One test checks that none is missing from a program that CI runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::Int32Array;
use warpsort::arrow::SortColumn;
use warpsort::host::HostSort;

use crate::prelude::*;

/// The programs that hold the snippets.
const PROGRAMS: [&str; 7] = [
    "tests/tests/suite/manual.rs",
    "host/examples/quickstart.rs",
    "examples/custom-order/build.rs",
    "examples/custom-order/src/main.rs",
    "examples/custom-order/src/orders.rs",
    "python/tests/test_manual.py",
    "python/tests/test_distributed.py",
];

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Code without comments, and without what a formatter may change.
fn squeezed(code: &str) -> String {
    let lines = code.lines().map(|line| line.split("//").next().unwrap_or_default());
    lines.flat_map(str::chars).filter(|letter| !letter.is_whitespace() && *letter != ',').collect()
}

#[test]
fn every_snippet_is_in_a_program() {
    let programs = PROGRAMS.map(|path| squeezed(&fs::read_to_string(in_project(path)).unwrap())).concat();
    let pages = fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paragraphs = 0;
    for page in pages.chain([in_project("README.md")]).filter(|page| page.extension() == Some("md".as_ref())) {
        let text = fs::read_to_string(&page).unwrap();
        let snippets = text.split("```").filter_map(|part| part.strip_prefix("rust").or(part.strip_prefix("python")));
        for paragraph in snippets.flat_map(|snippet| snippet.split("\n\n")) {
            assert!(programs.contains(&squeezed(paragraph)), "no test runs this, from {page:?}:\n{paragraph}");
            paragraphs += 1;
        }
    }
    assert!(paragraphs > 20, "the pages were not found");
}

fn orders(gpu: Gpu) -> Result<()> {
    let mut keys = gpu.upload(&[1.0, f32::NAN, 2.0])?;
    DeviceMergeSort::new(&gpu).by(Descending.with(FloatOrder::NanGreatest)).sort_keys(&mut keys)?;
    assert_same(&gpu.download(&keys)?, &[f32::NAN, 2.0, 1.0], &"keys");
    Ok(())
}

fn on_host(gpu: Gpu) -> Result<()> {
    let mut keys = vec![2, 0, 1];
    let mut scores = vec![0.5, 2.0, 1.0];
    let mut ids = vec![0, 1, 2];
    warpsort::host::sort(&gpu, &mut keys)?;
    HostSort::new(&gpu).by(Descending).budget(1 << 30).sort_pairs(&mut scores, &mut ids)?;
    assert_eq!((keys, scores, ids), (vec![0, 1, 2], vec![2.0, 1.0, 0.5], vec![1, 2, 0]));
    Ok(())
}

fn after_the_sort(gpu: Gpu) -> Result<()> {
    let mut shops = gpu.upload(&[9u32, 4, 9])?;
    let mut cents = gpu.upload(&[1u64, 5, 2])?;
    let mut groups = gpu.zeros(2)?;
    let mut totals = gpu.zeros(2)?;
    let mut count = gpu.zeros::<u32>(1)?;
    warpsort::sort_pairs(&gpu, &mut shops, &mut cents)?;
    DeviceRuns::new(&gpu).reduce(&shops, &cents, Reduce::Sum, &mut groups, &mut totals, &mut count)?;
    DeviceRadixSort::new(&gpu).count(&count).sort_pairs(&mut totals, &mut groups)?;
    assert_eq!((gpu.download(&groups)?, gpu.download(&totals)?), (vec![9, 4], vec![3, 5]));

    let tokens = gpu.upload(&[9u32, 4, 9])?;
    let mut distinct = gpu.zeros(2)?;
    let mut inverse = gpu.zeros::<u32>(3)?;
    let mut counts = gpu.zeros::<u32>(2)?;
    let extras = UniqueExtras::new().inverse(&mut inverse).counts(&mut counts);
    warpsort::unique(&gpu, &tokens, &mut distinct, &mut count, extras)?;
    assert_eq!(gpu.download(&distinct)?, [4, 9]);
    assert_eq!((gpu.download(&inverse)?, gpu.download(&counts)?), (vec![1, 0, 1], vec![1, 2]));
    Ok(())
}

fn of_tables(gpu: Gpu) -> Result<()> {
    let offsets = gpu.upload(&[0, 4, 8, 12, 16])?;
    let cities = gpu.upload(b"OsloLimaOsloOslo")?;
    let prices = gpu.upload(&[9.0, 1.0, 2.0, 3.0])?;
    let bitmap = gpu.upload(&[0b1110u8])?;
    let mut rows = gpu.zeros::<u32>(4)?;
    DeviceTableSort::new(&gpu)
        .column(Column::bytes(&offsets, &cities))
        .column(Column::new(&prices).descending().valid(&bitmap, 0))
        .limit(100)
        .argsort(&mut rows)?;
    assert_eq!(gpu.download(&rows)?, [1, 3, 2, 0]);

    let columns = [SortColumn { values: Arc::new(Int32Array::from(vec![Some(2), None, Some(1)])), options: None }];
    let rows = warpsort::arrow::lexsort_to_indices(&gpu, &columns, Some(100))?;
    assert_eq!(rows.values(), &[1, 2, 0]);
    Ok(())
}

/// Every row rises, so its last items are its largest.
fn along_an_axis(gpu: Gpu) -> Result<()> {
    const WIDTH: u32 = 151_936;
    let last = |len: u32, k: usize| (0..len).rev().take(k).collect::<Vec<_>>().repeat(64);
    let logits = gpu.upload(&(0..WIDTH).map(|index| index as f32).collect::<Vec<_>>().repeat(64))?;
    let mut best = gpu.zeros(64 * 50)?;
    let mut tokens = gpu.zeros::<u32>(64 * 50)?;
    let rows = DeviceAxisSort::new(&gpu, &[64, 151_936], -1)?;
    rows.top_k(&logits, 50, Top::Largest, &mut best, &mut tokens)?;
    assert_eq!(gpu.download(&tokens)?, last(WIDTH, 50));

    let probabilities = logits;
    let shares = gpu.upload(&[0.75f32; 64])?;
    let mut nuclei = gpu.zeros(64 * 1024)?;
    let mut tokens = gpu.zeros::<u32>(64 * 1024)?;
    let mut counts = gpu.zeros::<u32>(64)?;
    rows.top_p(&probabilities, &shares, 1024, &mut nuclei, &mut tokens, &mut counts)?;
    assert_eq!((gpu.download(&tokens)?, gpu.download(&counts)?), (last(WIDTH, 1024), vec![WIDTH / 2; 64]));

    let scores = probabilities;
    let lengths = gpu.upload(&[3000u32; 64])?;
    let mut best = gpu.zeros(64 * 2048)?;
    let mut indices = gpu.zeros::<u32>(64 * 2048)?;
    rows.lengths(&lengths).unsorted().top_k(&scores, 2048, Top::Largest, &mut best, &mut indices)?;
    let mut indices = gpu.download(&indices)?;
    indices.chunks_mut(2048).for_each(|row| row.sort_by(|a, b| b.cmp(a)));
    assert_eq!(indices, last(3000, 2048));
    Ok(())
}

fn graphs_counts_and_scratch(gpu: Gpu) -> Result<()> {
    let len = 3;
    gpu.load_kernels(|gpu| warpsort::sort(gpu, &mut ViewMut::<f32>::placeholder(len)))?;

    let new_keys = [7u64, 5, 6];
    let mut keys = gpu.zeros(len)?;
    let mut values = gpu.upload(&[0u32, 1, 2])?;
    let mut graph =
        gpu.capture((&mut keys, &mut values), |gpu, (keys, values)| warpsort::sort_pairs(gpu, *keys, *values))?;
    gpu.write(&new_keys, graph.arrays_mut().0)?;
    graph.replay()?;
    drop(graph);
    assert_eq!(gpu.download(&values)?, [1, 2, 0]);

    let visible = gpu.upload(&[2u32])?;
    let mut keys = gpu.upload(&[2u64, 1 << 50, 0])?;
    let mut ids = gpu.upload(&[0u32, 1, 2])?;
    DeviceRadixSort::new(&gpu).count(&visible).bits(0..45).sort_pairs(&mut keys, &mut ids)?;
    assert_eq!(gpu.download(&ids)?, [1, 0, 2]);

    let mut keys = ids;
    let bytes = gpu.scratch_bytes(|gpu| DeviceMergeSort::new(gpu).sort_keys(&mut ViewMut::<u32>::placeholder(len)))?;
    let mut scratch = gpu.zeros::<u8>(bytes)?;
    DeviceMergeSort::new(&gpu).scratch(&mut scratch).sort_keys(&mut keys)?;
    assert_eq!(gpu.download(&keys)?, [0, 1, 2]);

    let offsets = gpu.upload(&[0u32, 3, 2])?;
    let result = gpu.checked(|gpu| DeviceSegmentedSort::new(gpu).sort_keys(&mut keys, Segments::offsets(&offsets)));
    assert_eq!(result, Err(Error::BadOffsets { segment: 1, len: 3 }));
    Ok(())
}

tests!(
    fn snippets(rig: &mut Rig) {
        for page in [orders, on_host, after_the_sort, of_tables, graphs_counts_and_scratch] {
            page(rig.gpu.clone()).unwrap();
        }
    }

    /// Ten million keys take the emulator too long.
    #[gpu]
    fn snippets_on_tensors(rig: &mut Rig) {
        along_an_axis(rig.gpu.clone()).unwrap();
    }
);
