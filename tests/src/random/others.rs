//! Random searches, runs, joins, gathers, sums and tables.

use std::sync::Arc;

use arrow_array::{Float64Array, Int64Array};
use warpsort::arrow::{SortColumn, SortOptions, lexsort_to_indices};
use warpsort::{DeviceFind, ViewMut};

use super::sizes::{any_up_to, edge, log_uniform, near_threshold};
use super::skewed;
use super::sorts::any_count;
use crate::forms::Payload;
use crate::keys::{Direction, TestKey};
use crate::rig::{Rig, assert_same};
use crate::sorts::stable_order;
use crate::tables::{self, TestColumn, Text};
use crate::{for_each_key, joins, runs, searches, with_value};

pub fn search<K: TestKey>(rig: &mut Rig, most: usize) {
    let direction = Direction::random(&mut rig.rng);
    // One of the two arrays is near a threshold, and the other has any length.
    let other = any_up_to(&mut rig.rng, most);
    let varies_needles = rig.rng.bool();
    let lens = |size| if varies_needles { (other, size) } else { (size, other) };
    let (len, count) = lens(near_threshold(&rig.gpu, &mut rig.rng, most, &|gpu, size| {
        let (len, count) = lens(size);
        let [haystack, needles] = [len, count].map(ViewMut::<K>::placeholder);
        let positions = &mut ViewMut::<u32>::placeholder(count);
        DeviceFind::new(gpu).lower_bound(&haystack, &needles, positions)?;
        DeviceFind::new(gpu).lower_bound_sorted_values(&haystack, &needles, positions)
    }));
    let haystack = skewed::<K>(&mut rig.rng, len);
    let mut needles = skewed::<K>(&mut rig.rng, count);
    let every = log_uniform(&mut rig.rng, 1, 8);
    needles.iter_mut().step_by(every).filter(|_| len > 0).for_each(|needle| *needle = haystack[rig.rng.usize(..len)]);
    let rows = log_uniform(&mut rig.rng, 1, most);
    println!("  {direction:?}, and in {rows} rows");

    if let Some(&needle) = needles.first() {
        searches::find(rig, direction, &haystack, needle);
    }
    searches::bounds_by::<K, u32>(rig, direction.order(), &|a, b| a.compare(b, direction), haystack, needles);
    searches::in_rows::<K>(rig, direction, rows, len / rows, count.div_ceil(rows));
}

pub fn runs<K: TestKey>(rig: &mut Rig, most: usize) {
    let direction = Direction::random(&mut rig.rng);
    let capacity = near_threshold(&rig.gpu, &mut rig.rng, most, &|gpu, len| {
        let [keys, mut unique] = [len; 2].map(ViewMut::<K>::placeholder);
        warpsort::unique(gpu, &keys, &mut unique, &mut ViewMut::<u32>::placeholder(1), Default::default())
    });
    let keys = skewed::<K>(&mut rig.rng, capacity);
    let longest = if rig.rng.bool() { 1 } else { log_uniform(&mut rig.rng, 1, most) };
    let keys = runs::repeated(&mut rig.rng, &keys, longest, capacity);
    let len = any_count(&mut rig.rng, capacity).unwrap_or(capacity);
    let room = any_count(&mut rig.rng, len).unwrap_or(len);
    println!("  {direction:?}, the first {len}, repeated up to {longest} times, room for {room}");
    let runs =
        runs::Runs { order: direction.order(), compare: &|a: &K, b| a.compare(b, direction), keys: &keys, len, room };
    runs.check(rig);
    runs.check_sums(rig);
}

pub fn join(rig: &mut Rig, most: usize) {
    let mut lens = [edge(&mut rig.rng, most), any_up_to(&mut rig.rng, most)];
    rig.rng.shuffle(&mut lens);
    // There are at most about as many pairs as items.
    let distinct = log_uniform(&mut rig.rng, lens[0] * lens[1] / most + 1, 4 * most + 1) as u32;
    let slack = any_up_to(&mut rig.rng, most) * usize::from(rig.rng.bool());
    let spare = rig.rng.isize(-1..=2);
    println!("  {lens:?} keys below {distinct}, slack {slack}, spare {spare}");
    joins::join(rig, distinct, lens, slack, spare)
}

pub fn gather_and_sum(rig: &mut Rig, most: usize) {
    let capacity = edge(&mut rig.rng, most);
    let len = any_count(&mut rig.rng, capacity).unwrap_or(capacity);
    let values = log_uniform(&mut rig.rng, 1, most);
    let Payload(_, value) = Payload::random(&mut rig.rng, most);
    println!("  {len} of {capacity}, from {values} {value:?}");
    with_value!(value, V => joins::gather::<V>(rig, values, len, capacity));
    joins::exclusive_sum(rig, len, capacity)
}

fn skewed_column(rig: &mut Rig, rows: usize) -> TestColumn {
    type Maker = fn(&mut Rig, usize) -> TestColumn;
    fn add<K: TestKey>(makers: &mut Vec<Maker>) {
        makers.push(|rig, rows| {
            let keys = skewed::<K>(&mut rig.rng, rows);
            TestColumn::keys(rig, keys)
        });
    }
    let mut makers = Vec::new();
    for_each_key!(add(&mut makers));
    let column = if rows <= 1 << 22 && rig.rng.u8(..4) == 0 {
        let text = rig.rng.choice([Text::Words, Text::Binary, Text::Extremes, Text::Ids]).unwrap();
        println!("  {rows} strings: {text:?}");
        tables::strings(rig, text, rows)
    } else {
        rig.rng.choice(makers).unwrap()(rig, rows)
    };
    if rig.rng.u8(..3) == 0 { column.with_nulls(rig, 0.2) } else { column }
}

pub fn table(rig: &mut Rig, most: usize) {
    // Rows are sorted by codes of up to 16 bytes.
    let rows = near_threshold(&rig.gpu, &mut rig.rng, most, &|gpu, len| {
        warpsort::argsort(gpu, &ViewMut::<u64>::placeholder(len), &mut ViewMut::<u32>::placeholder(len))?;
        warpsort::argsort(gpu, &ViewMut::<u128>::placeholder(len), &mut ViewMut::<u32>::placeholder(len))
    });
    // Only short tables can afford the kinds of column whose strings are long.
    let column = |rig: &mut Rig| match rows <= 1 << 17 && rig.rng.bool() {
        true => tables::random_column(rig, rows),
        false => skewed_column(rig, rows),
    };
    let table: Vec<_> = (0..log_uniform(&mut rig.rng, 1, 5)).map(|_| column(rig)).collect();
    let limits = [usize::MAX, any_up_to(&mut rig.rng, rows), rows / rig.rng.usize(100..400)];
    let len = if rig.rng.u8(..4) == 0 { any_up_to(&mut rig.rng, rows) } else { rows };
    println!("  {len} of {rows} rows by {} columns, limits {limits:?}", table.len());
    tables::check_first(rig, &table, len, &limits)
}

/// A nullable integer, and then a float that descends.
pub fn arrow(rig: &mut Rig, most: usize) {
    let integers = skewed::<i64>(&mut rig.rng, most);
    let integers: Vec<_> = integers.into_iter().map(|integer| (rig.rng.u8(..10) > 0).then_some(integer)).collect();
    let floats = skewed::<f64>(&mut rig.rng, most);
    let rows: Vec<_> = integers.iter().copied().zip(floats.iter().copied()).collect();
    let limit = any_count(&mut rig.rng, most);
    let order = stable_order(&rows, &|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    let expected: Vec<_> = order.into_iter().take(limit.unwrap_or(most)).map(|row| row as u32).collect();

    let columns = [
        SortColumn { values: Arc::new(Int64Array::from(integers)), options: None },
        SortColumn { values: Arc::new(Float64Array::from(floats)), options: Some(SortOptions::default().desc()) },
    ];
    let actual = lexsort_to_indices(&rig.gpu, &columns, limit).unwrap();
    assert_same(actual.values(), &expected, &format!("{most} rows of Arrow's, limit {limit:?}"));
}
