//! Checks any sort, in any form, against the standard library's stable sort.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::{CheckedBitPattern, NoUninit, Pod};
use warpsort::{DeviceMerge, DeviceMergeSort, DeviceRadixSort, DeviceSegmentedSort, Index, Order, Segments};

pub use crate::forms::Form;
use crate::keys::{Direction, Pattern, TestKey};
use crate::rig::{Rig, assert_same, filler};
use crate::{with_count, with_scratch};

pub type Compare<'a, K> = &'a dyn Fn(&K, &K) -> Ordering;

/// The indices that sort the keys. Each is sorted beside its key, since looking keys up is slow in a long array.
pub fn stable_order<K: Copy>(keys: &[K], compare: Compare<K>) -> Vec<usize> {
    let mut items: Vec<_> = keys.iter().copied().zip(0..).collect();
    items.sort_by(|a, b| compare(&a.0, &b.0));
    items.into_iter().map(|(_, index)| index).collect()
}

/// The keys of a sort, and which ranges of them it should sort by `compare`.
pub struct Problem<'a, K> {
    pub keys: &'a [K],
    pub ranges: &'a [Range<usize>],
    pub compare: Compare<'a, K>,
    pub form: Form,
}

impl<K: Copy> Problem<'_, K> {
    /// For each position, where its key comes from, if a range covers it.
    pub fn sources(&self) -> Vec<Option<usize>> {
        let mut sources = vec![None; self.keys.len()];
        for range in self.ranges.iter().filter(|range| !range.is_empty()) {
            let indices = stable_order(&self.keys[range.clone()], self.compare);
            sources[range.clone()]
                .iter_mut()
                .zip(indices)
                .for_each(|(source, index)| *source = Some(range.start + index));
        }
        sources
    }
}

pub fn random_values<V: Pod>(rig: &mut Rig, len: usize) -> Vec<V> {
    let mut values = vec![V::zeroed(); len];
    if size_of::<V>() > 0 {
        rig.rng.fill(bytemuck::cast_slice_mut(&mut values));
    }
    values
}

/// Runs `$sorter`, a function of the `Gpu`, in the problem's form with values of type `$value`, and compares all of its
/// output.
#[macro_export]
macro_rules! check_forms {
    ($rig:ident, $problem:ident, $value:ty, $sorter:expr $(, $segments:expr)?) => {{
        let expected = $crate::forms::Expected::new($problem.keys, $problem.sources());
        expected.check($rig, $problem.form, std::alloc::Layout::new::<$value>(), &|gpu, scratch, arrays| {
            $crate::call_form!($crate::with_scratch!($sorter(gpu), scratch), arrays, ($value) $(, $segments)?)
        })
    }};
}

pub fn copied<T: CheckedBitPattern>(items: &[T], sources: &[Option<usize>]) -> Vec<T> {
    let blank = filler();
    sources.iter().map(|source| source.map_or(blank, |index| items[index])).collect()
}

pub trait Item: NoUninit + CheckedBitPattern {}

impl<T: NoUninit + CheckedBitPattern> Item for T {}

pub fn merge_sort_by<K: Item, V: Pod>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    keys: &[K],
    form: Form,
) {
    let whole = 0..keys.len();
    let problem = Problem { keys, ranges: &[whole], compare, form };
    check_forms!(rig, problem, V, |gpu| DeviceMergeSort::new(gpu).by(order));
}

pub fn merge_sort<K: TestKey>(rig: &mut Rig, direction: Direction, pattern: Pattern, len: usize, form: Form) {
    let keys = pattern.keys(&mut rig.rng, len);
    merge_sort_by::<K, u32>(rig, direction.order(), &|a, b| a.compare(b, direction), &keys, form);
}

pub fn radix_sort<K: TestKey, V: Pod>(rig: &mut Rig, direction: Direction, keys: &[K], form: Form) {
    let whole = 0..keys.len();
    let problem = Problem { keys, ranges: &[whole], compare: &|a, b| a.compare(b, direction), form };
    check_forms!(rig, problem, V, |gpu| DeviceRadixSort::new(gpu).by(direction.order()));
}

/// Segments of these lengths, one after another from `start`.
pub fn chained(start: usize, lengths: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    lengths.into_iter().scan(start, |end, len| Some(std::mem::replace(end, *end + len)..*end)).collect()
}

/// Passes the ranges as one array of offsets if they are chained, and as begins and ends otherwise.
pub fn segmented_by<K: Item, V: Pod, I: Index + TryFrom<usize>>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    problem: &Problem<K>,
) {
    let upload = |rig: &mut Rig, offsets: Vec<usize>| {
        rig.upload(&offsets.into_iter().filter_map(|offset| I::try_from(offset).ok()).collect::<Vec<_>>())
    };
    let (begins, ends): (Vec<_>, Vec<_>) = problem.ranges.iter().map(|range| (range.start, range.end)).unzip();
    let is_chained = begins.iter().skip(1).zip(&ends).all(|(begin, end)| begin == end)
        && begins.iter().zip(&ends).all(|(begin, end)| begin <= end);
    let offsets = upload(rig, begins.iter().take(1).chain(&ends).copied().collect());
    let begins = upload(rig, begins);
    let ends = upload(rig, ends);
    let offsets = offsets.view();
    let begins = begins.view();
    let ends = ends.view();
    let segments = if is_chained { Segments::offsets(&offsets) } else { Segments::ranges(&begins, &ends) };
    check_forms!(rig, problem, V, |gpu| DeviceSegmentedSort::new(gpu).by(order), segments);
}

pub fn segmented<K: TestKey>(
    rig: &mut Rig,
    direction: Direction,
    pattern: Pattern,
    ranges: &[Range<usize>],
    form: Form,
) {
    let len = ranges.iter().map(|range| range.end).max().unwrap_or(0) + rig.rng.usize(..3);
    let keys = pattern.keys::<K>(&mut rig.rng, len);
    let problem = Problem { keys: &keys, ranges, compare: &|a, b| a.compare(b, direction), form };
    segmented_by::<K, u32, u32>(rig, direction.order(), &problem);
}

/// Sorts the keys on each side of `middle`, and checks the merge of the two, with values and without.
pub fn merge_by<K: Item, V: Pod>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    keys: Vec<K>,
    middle: usize,
) {
    let lens = [middle, keys.len() - middle];
    merge_of_first::<K, V>(rig, order, compare, keys, middle, lens);
}

/// The same for only the first `lens` keys of each side, which counts on the device give.
pub fn merge_of_first<K: Item, V: Pod>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    mut keys: Vec<K>,
    middle: usize,
    lens: [usize; 2],
) {
    keys[..lens[0]].sort_by(compare);
    keys[middle..][..lens[1]].sort_by(compare);
    let values = random_values::<V>(rig, keys.len());
    let mut merged: Vec<_> = (0..lens[0]).chain(middle..middle + lens[1]).collect();
    merged.sort_by(|&a, &b| compare(&keys[a], &keys[b]));
    let mut sources: Vec<_> = merged.into_iter().map(Some).collect();
    sources.resize(keys.len(), None);

    let what = format!("merge of {lens:?} of {middle} and {} keys", keys.len() - middle);
    let count1 = rig.count(lens[0], middle);
    let count2 = rig.count(lens[1], keys.len() - middle);
    let keys1 = rig.upload(&keys[..middle]);
    let keys2 = rig.upload(&keys[middle..]);
    let values1 = rig.upload(&values[..middle]);
    let values2 = rig.upload(&values[middle..]);
    for with_values in [false, true] {
        let mut keys_out = rig.blank(keys.len());
        let mut values_out = rig.blank(keys.len());
        rig.run(&mut |gpu, scratch| {
            let merge = with_scratch!(DeviceMerge::new(gpu).by(order), scratch);
            let merge = with_count!(with_count!(merge, count1, &count1), count2, &count2);
            if with_values {
                merge.merge_pairs(
                    &keys1.view(),
                    &values1.view(),
                    &keys2.view(),
                    &values2.view(),
                    &mut keys_out.view_mut(),
                    &mut values_out.view_mut(),
                )
            } else {
                merge.merge_keys(&keys1.view(), &keys2.view(), &mut keys_out.view_mut())
            }
        });
        assert_same(&keys_out.read(rig), &copied(&keys, &sources), &what);
        assert_same(
            &values_out.read(rig),
            &if with_values { copied(&values, &sources) } else { vec![filler(); keys.len()] },
            &what,
        );
    }
}
