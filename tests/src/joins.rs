//! Checks the join, the gather and the exclusive sum against plain loops.

use bytemuck::Pod;
use warpsort::{DeviceFind, DeviceGather, DeviceScan, Order};

use crate::rig::{Rig, assert_same, fits, written};
use crate::sorts::{Compare, Item, random_values};
use crate::{with_count, with_scratch};

/// Joins the first `lens` of a haystack, which is sorted that far, and of some needles. There is room for all pairs and
/// this many `spare` ones. The other searches get the same counts.
pub fn join_by<K: Item>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    [haystack, needles]: [&[K]; 2],
    lens: [usize; 2],
    spare: isize,
) {
    let in_use = &haystack[..lens[0]];
    let ties = |needle| {
        in_use.partition_point(|key| compare(key, needle).is_lt())
            ..in_use.partition_point(|key| compare(key, needle).is_le())
    };
    let ranges: Vec<_> = needles[..lens[1]].iter().map(ties).collect();
    let pairs =
        || ranges.iter().zip(0..).flat_map(|(range, needle)| range.clone().map(move |key| (key as u32, needle)));
    let needed = ranges.iter().map(ExactSizeIterator::len).sum::<usize>();
    let room = needed.saturating_add_signed(spare);

    let keys = rig.upload(haystack);
    let sought = rig.upload(needles);
    let key_count = rig.count(lens[0], haystack.len());
    let needle_count = rig.count(lens[1], needles.len());
    let mut keys_at = rig.blank::<u32>(room);
    let mut needles_at = rig.blank::<u32>(room);
    let mut count = rig.blank::<u64>(1);
    let mut ends = rig.blank::<u64>(needles.len());
    let result = rig.try_run(&mut |gpu, scratch| {
        let find = with_count!(with_scratch!(DeviceFind::new(gpu), scratch), haystack_count, &key_count);
        let find = with_count!(find, needle_count, &needle_count).by(order);
        find.upper_bound(&keys.view(), &sought.view(), &mut ends.view_mut())?;
        find.join(
            &keys.view(),
            &sought.view(),
            &mut keys_at.view_mut(),
            &mut needles_at.view_mut(),
            &mut count.view_mut(),
        )
    });
    let what = format!("a join of {lens:?} {}, room {room}", std::any::type_name::<K>());
    assert_eq!((result, count.read(rig)), (fits(needed, room), vec![needed as u64]), "{what}");
    assert_same(&keys_at.read(rig), &written(pairs().map(|pair| pair.0), room), &what);
    assert_same(&needles_at.read(rig), &written(pairs().map(|pair| pair.1), room), &what);
    assert_same(&ends.read(rig), &written(ranges.iter().map(|range| range.end as u64), needles.len()), &what);
}

/// Joins `lens` random keys below `distinct`, in arrays with this `slack`.
pub fn join(rig: &mut Rig, distinct: u32, lens: [usize; 2], slack: usize, spare: isize) {
    let [mut haystack, needles] = lens.map(|len| (0..len + slack).map(|_| rig.rng.u32(..distinct)).collect::<Vec<_>>());
    haystack[..lens[0]].sort();
    join_by(rig, warpsort::Ascending, &u32::cmp, [&haystack, &needles], lens, spare);
}

/// Gathers from `values` random values, by the first `len` of `capacity` indices.
pub fn gather<V: Pod>(rig: &mut Rig, values: usize, len: usize, capacity: usize) {
    let values = random_values::<V>(rig, values);
    let index = |position| if position < len { rig.rng.i64(0..values.len() as i64) } else { -1 };
    let indices: Vec<_> = (0..capacity).map(index).collect();
    let from = rig.upload(&values);
    let by = rig.upload(&indices);
    let count = rig.count(len, capacity);
    let mut to = rig.blank::<V>(capacity);
    rig.run(&mut |gpu, scratch| {
        with_count!(with_scratch!(DeviceGather::new(gpu), scratch), count, &count).gather(
            &from.view(),
            &by.view(),
            &mut to.view_mut(),
        )
    });
    let expected = written(indices[..len].iter().map(|&index| values[index as usize]), capacity);
    assert_same(&to.read(rig), &expected, &format!("a gather of {len} {}", std::any::type_name::<V>()));
}

/// Sums the first `len` of `capacity` random lengths, with their total and without, in both widths.
pub fn exclusive_sum(rig: &mut Rig, len: usize, capacity: usize) {
    let longest = (i32::MAX as usize / len.max(1)) as i32;
    let lengths: Vec<_> = (0..capacity).map(|index| if index < len { rig.rng.i32(0..=longest) } else { -1 }).collect();
    let narrow = rig.upload(&lengths);
    let count = rig.count(len, capacity);
    let wide = rig.upload(&lengths.iter().map(|&length| i64::from(length) << 20).collect::<Vec<_>>());
    let mut starts = rig.blank::<i32>(capacity);
    let mut offsets = rig.blank::<u64>(capacity + 1);
    rig.run(&mut |gpu, scratch| {
        let scan = with_count!(with_scratch!(DeviceScan::new(gpu), scratch), count, &count);
        scan.exclusive_sum(&narrow.view(), &mut starts.view_mut())?;
        scan.exclusive_sum(&wide.view(), &mut offsets.view_mut())
    });
    let mut sums = vec![0];
    lengths[..len].iter().for_each(|length| sums.push(sums[sums.len() - 1] + length));
    let what = format!("the sums of {len} lengths in {capacity}");
    assert_same(&offsets.read(rig), &written(sums.iter().map(|&sum| (sum as u64) << 20), capacity + 1), &what);
    assert_same(&starts.read(rig), &written(sums, capacity), &what);
}
