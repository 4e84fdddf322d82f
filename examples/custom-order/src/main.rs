//! Sorts records by two fields, and strings through a comparator with state.
//!
//! Without a GPU: `cargo run --no-default-features --features emulator`.

#![forbid(unsafe_code)]

mod orders;

use orders::{ByBytes, ByGroupThenScore, Record, Text};
use warpsort::{DeviceFind, DeviceMergeSort, Gpu, Result};

fn main() -> Result<()> {
    let gpu = Gpu::open()?;
    records(gpu.clone())?;
    strings(&gpu)?;
    println!("sorted records and strings on {}", gpu.name());
    Ok(())
}

fn records(gpu: Gpu) -> Result<()> {
    let mut expected: Vec<_> =
        (0..5000).map(|id| Record { score: fastrand::f32(), group: fastrand::u32(..20), id }).collect();
    let mut records = gpu.upload(&expected)?;
    DeviceMergeSort::new(&gpu).by(ByGroupThenScore).sort_keys(&mut records)?;

    expected.sort_by(|a, b| a.group.cmp(&b.group).then(b.score.total_cmp(&a.score)));
    assert_eq!(gpu.download(&records)?, expected);
    Ok(())
}

fn strings(gpu: &Gpu) -> Result<()> {
    let mut words: Vec<String> =
        (0..3000).map(|_| (0..fastrand::u8(..12)).map(|_| fastrand::char('a'..='d')).collect()).collect();
    let text = words.concat();
    let mut end = 0;
    let place = |word: &String| {
        end += word.len() as u32;
        Text { start: end - word.len() as u32, len: word.len() as u32 }
    };
    let bytes = gpu.upload(text.as_bytes())?;
    let unsorted = gpu.upload(&words.iter().map(place).collect::<Vec<_>>())?;

    let order = ByBytes { bytes: gpu.table(&bytes)? };
    let mut sorted = gpu.zeros::<Text>(words.len())?;
    let mut rank = gpu.zeros::<usize>(1)?;
    DeviceMergeSort::new(gpu).by(order).sort_keys_copy(&unsorted, &mut sorted)?;
    DeviceFind::new(gpu).by(order).lower_bound(&sorted, &unsorted.slice(..1)?, &mut rank)?;

    assert_eq!(gpu.download(&rank)?, [words.iter().filter(|word| **word < words[0]).count()]);
    words.sort();
    let actual: Vec<_> =
        gpu.download(&sorted)?.iter().map(|word| &text[word.start as usize..][..word.len as usize]).collect();
    assert_eq!(actual, words);
    Ok(())
}
