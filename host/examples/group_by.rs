//! `SELECT shop, SUM(cents) FROM sales GROUP BY shop ORDER BY 2 DESC`, with no wait until the answer is read.

use std::collections::BTreeMap;

use warpsort::{Descending, DeviceRadixSort, DeviceRuns, Gpu, Reduce};

const ROWS: usize = 200_000;
/// The outputs have room for this many groups. More would be an error, which says how many there are.
const MOST_SHOPS: usize = 1000;

fn main() -> warpsort::Result<()> {
    let gpu = Gpu::open()?;
    let (shops, cents): (Vec<_>, Vec<_>) = (0..ROWS).map(|_| (fastrand::u32(..900), fastrand::u64(1..10_000))).unzip();
    let mut keys = gpu.upload(&shops)?;
    let mut values = gpu.upload(&cents)?;
    let mut groups = gpu.zeros(MOST_SHOPS)?;
    let mut totals = gpu.zeros(MOST_SHOPS)?;
    let mut count = gpu.zeros::<usize>(1)?;

    warpsort::sort_pairs(&gpu, &mut keys, &mut values)?;
    DeviceRuns::new(&gpu).reduce(&keys, &values, Reduce::Sum, &mut groups, &mut totals, &mut count)?;
    DeviceRadixSort::new(&gpu).by(Descending).count(&count).sort_pairs(&mut totals, &mut groups)?;

    let count = gpu.download(&count)?[0];
    let ranking: Vec<_> = gpu.download(&groups)?.into_iter().zip(gpu.download(&totals)?).take(count).collect();
    println!("of {count} shops, number {} sold the most: {} cents", ranking[0].0, ranking[0].1);

    let mut on_host = BTreeMap::new();
    shops.into_iter().zip(cents).for_each(|(shop, cents)| *on_host.entry(shop).or_default() += cents);
    let mut expected: Vec<(u32, u64)> = on_host.into_iter().collect();
    expected.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
    assert_eq!(ranking, expected);
    Ok(())
}
