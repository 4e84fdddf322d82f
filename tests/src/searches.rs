//! Checks the searches against `partition_point` and `position`.

use std::cmp::Ordering;

use warpsort::{DeviceFind, Index, Order};

use crate::keys::{Direction, Pattern, TestKey};
use crate::rig::{Rig, assert_same};
use crate::sorts::{Compare, Item};
use crate::with_scratch;

/// Sorts the haystack, and checks all four bound searches and `equal_range`.
pub fn bounds_by<K: Item, I: Index + TryFrom<usize>>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    mut haystack: Vec<K>,
    mut needles: Vec<K>,
) {
    haystack.sort_by(compare);
    let on_device = rig.upload(&haystack);
    equal_ranges::<K, I>(rig, order, compare, &haystack, &needles, 1);
    for (sorted, upper) in [(false, false), (false, true), (true, false), (true, true)] {
        if sorted {
            needles.sort_by(compare);
        }
        let sought = rig.upload(&needles);
        let mut positions = rig.blank::<I>(needles.len());
        let no_scratch = rig.rng.u8(..4) == 0;
        rig.run(&mut |gpu, scratch| {
            let find = with_scratch!(DeviceFind::new(gpu).by(order), scratch);
            let find = if no_scratch { find.without_scratch() } else { find };
            let haystack = &on_device.view();
            let needles = &sought.view();
            let positions = &mut positions.view_mut();
            match (sorted, upper) {
                (false, false) => find.lower_bound(haystack, needles, positions),
                (false, true) => find.upper_bound(haystack, needles, positions),
                (true, false) => find.lower_bound_sorted_values(haystack, needles, positions),
                (true, true) => find.upper_bound_sorted_values(haystack, needles, positions),
            }
        });
        let bound = |needle| {
            haystack
                .partition_point(|key| if upper { compare(key, needle).is_le() } else { compare(key, needle).is_lt() })
        };
        let expected: Vec<_> = needles.iter().filter_map(|needle| I::try_from(bound(needle)).ok()).collect();
        let what = format!(
            "{} in {} {}, sorted {sorted}, upper {upper}",
            needles.len(),
            haystack.len(),
            std::any::type_name::<K>()
        );
        assert_same(&positions.read(rig), &expected, &what);
    }
}

/// Checks `equal_range` in these `rows`, each of which is sorted. Returns the lower and the upper bounds.
fn equal_ranges<K: Item, I: Index + TryFrom<usize>>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    haystack: &[K],
    needles: &[K],
    rows: usize,
) -> [Vec<I>; 2] {
    let on_device = rig.upload(haystack);
    let sought = rig.upload(needles);
    let mut begins = rig.blank::<I>(needles.len());
    let mut ends = rig.blank::<I>(needles.len());
    rig.run(&mut |gpu, scratch| {
        let find = with_scratch!(DeviceFind::new(gpu).by(order).rows(rows), scratch);
        find.equal_range(&on_device.view(), &sought.view(), &mut begins.view_mut(), &mut ends.view_mut())
    });
    let len = haystack.len() / rows;
    [(begins, Ordering::Less), (ends, Ordering::Equal)].map(|(actual, last_before)| {
        let bound = |(index, needle): (usize, &K)| {
            let row = &haystack[index / (needles.len() / rows) * len..][..len];
            I::try_from(row.partition_point(|key| compare(key, needle) <= last_before)).ok()
        };
        let expected: Vec<_> = needles.iter().enumerate().filter_map(bound).collect();
        assert_same(
            &actual.read(rig),
            &expected,
            &format!("{} in {rows} rows of {len}, {last_before:?}", needles.len()),
        );
        expected
    })
}

/// Checks the searches for `count` needles in each of these `rows` of `len` keys.
pub fn in_rows<K: TestKey>(rig: &mut Rig, direction: Direction, rows: usize, len: usize, count: usize) {
    let compare = |a: &K, b: &K| a.compare(b, direction);
    let mut haystack = Pattern::Special.keys::<K>(&mut rig.rng, rows * len);
    haystack.chunks_mut(len.max(1)).for_each(|row| row.sort_by(compare));
    let needles = Pattern::Special.keys::<K>(&mut rig.rng, rows * count);
    let [lower, upper] = equal_ranges::<K, i64>(rig, direction.order(), &compare, &haystack, &needles, rows);

    let haystack = rig.upload(&haystack);
    let needles = rig.upload(&needles);
    let mut begins = rig.blank::<i64>(rows * count);
    let mut ends = rig.blank::<i64>(rows * count);
    rig.run(&mut |gpu, _| {
        let find = DeviceFind::new(gpu).rows(rows).by(direction.order());
        find.lower_bound(&haystack.view(), &needles.view(), &mut begins.view_mut())?;
        find.upper_bound(&haystack.view(), &needles.view(), &mut ends.view_mut())
    });
    assert_same(&begins.read(rig), &lower, &"lower bounds in rows");
    assert_same(&ends.read(rig), &upper, &"upper bounds in rows");
}

/// Half of the needles are keys of the haystack.
pub fn bounds<K: TestKey>(rig: &mut Rig, direction: Direction, pattern: Pattern, len: usize, count: usize) {
    let haystack = pattern.keys::<K>(&mut rig.rng, len);
    let mut needles = Pattern::Special.keys(&mut rig.rng, count);
    needles.iter_mut().step_by(2).filter(|_| len > 0).for_each(|needle| *needle = haystack[rig.rng.usize(..len)]);
    bounds_by::<K, u32>(rig, direction.order(), &|a, b| a.compare(b, direction), haystack, needles);
}

pub fn find<K: TestKey>(rig: &mut Rig, direction: Direction, items: &[K], value: K) {
    let on_device = rig.upload(items);
    let mut position = rig.blank::<u64>(1);
    rig.run(&mut |gpu, scratch| {
        with_scratch!(DeviceFind::new(gpu).by(direction.order()), scratch).find(
            &on_device.view(),
            value,
            &mut position.view_mut(),
        )
    });
    let expected = items.iter().position(|item| item.compare(&value, direction).is_eq()).unwrap_or(items.len());
    assert_eq!(position.read(rig), [expected as u64], "{} items of {}", items.len(), std::any::type_name::<K>());
}
