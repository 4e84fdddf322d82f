//! `SELECT visit.page, purchase.cents FROM visits JOIN purchases USING (user)`, where a user may have many of both.

use std::collections::HashMap;

use warpsort::{DeviceFind, Error, Gpu};

fn main() -> warpsort::Result<()> {
    let gpu = Gpu::open()?;
    let (buyers, cents): (Vec<_>, Vec<_>) =
        (0..30_000).map(|_| (fastrand::u64(..20_000), fastrand::u32(..9999))).unzip();
    let (visitors, pages): (Vec<_>, Vec<_>) = (0..50_000).map(|_| (fastrand::u64(..40_000), fastrand::u16(..))).unzip();

    // One side is sorted. The other may be in any order.
    let mut haystack = gpu.upload(&buyers)?;
    let mut sorted_cents = gpu.upload(&cents)?;
    let needles = gpu.upload(&visitors)?;
    warpsort::sort_pairs(&gpu, &mut haystack, &mut sorted_cents)?;

    // A join with no room only counts. With a known limit on the pairs, one call is enough, and needs no wait.
    let find = DeviceFind::new(&gpu);
    let mut count = gpu.zeros(1)?;
    find.join(&haystack, &needles, &mut gpu.zeros::<u32>(0)?, &mut gpu.zeros(0)?, &mut count)?;
    let pairs = match gpu.synchronize() {
        Err(Error::ShortOutput { needed, .. }) => needed as usize,
        other => other.map(|()| 0)?,
    };
    let mut purchases = gpu.zeros::<u32>(pairs)?;
    let mut visits = gpu.zeros::<u32>(pairs)?;
    find.join(&haystack, &needles, &mut purchases, &mut visits, &mut count)?;

    let mut pages_out = gpu.zeros(pairs)?;
    let mut cents_out = gpu.zeros(pairs)?;
    warpsort::gather(&gpu, &gpu.upload(&pages)?, &visits, &mut pages_out)?;
    warpsort::gather(&gpu, &sorted_cents, &purchases, &mut cents_out)?;
    let rows: Vec<_> = gpu.download(&pages_out)?.into_iter().zip(gpu.download(&cents_out)?).collect();
    println!("{} visits and {} purchases make {pairs} rows", visitors.len(), buyers.len());

    let mut bought = HashMap::<_, Vec<_>>::new();
    buyers.into_iter().zip(cents).for_each(|(user, cents)| bought.entry(user).or_default().push(cents));
    let rows_of = |(user, page)| bought.get(&user).into_iter().flatten().map(move |&cents| (page, cents));
    assert_eq!(rows, visitors.into_iter().zip(pages).flat_map(rows_of).collect::<Vec<_>>());
    Ok(())
}
