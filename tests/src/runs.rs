//! Checks the calls on runs against `chunk_by`.

use std::ops::Range;

use bytemuck::Pod;
use fastrand::Rng;
use warpsort::{DeviceRuns, Number, Order, Reduce, UniqueExtras};

use crate::keys::{Direction, Pattern, TestKey};
use crate::rig::{Rig, assert_same, fits, written};
use crate::sorts::{Compare, Item, chained, random_values, stable_order};
use crate::{with_count, with_scratch};

/// The first `len` of some keys, and how many runs the outputs have room for.
pub struct Runs<'a, K, O> {
    pub order: O,
    pub compare: Compare<'a, K>,
    pub keys: &'a [K],
    pub len: usize,
    pub room: usize,
}

/// `len` keys, each of which is repeated up to `longest` times.
pub fn repeated<K: Copy>(rng: &mut Rng, keys: &[K], longest: usize, len: usize) -> Vec<K> {
    keys.iter().cycle().flat_map(|&key| std::iter::repeat_n(key, rng.usize(1..=longest))).take(len).collect()
}

impl<K: Item, O: Order<K> + Copy> Runs<'_, K, O> {
    fn ranges(&self) -> Vec<Range<usize>> {
        chained(0, self.keys[..self.len].chunk_by(|a, b| (self.compare)(a, b).is_eq()).map(<[K]>::len))
    }

    fn what(&self, call: &str) -> String {
        format!("{call} of {} in {} {}, room {}", self.len, self.keys.len(), std::any::type_name::<K>(), self.room)
    }

    /// Checks every call that takes only keys.
    pub fn check(&self, rig: &mut Rig) {
        self.check_ranges(rig);
        self.check_unique(rig);
    }

    /// Checks the keys, the offsets, the lengths and the numbers of the runs.
    pub fn check_ranges(&self, rig: &mut Rig) {
        let ranges = self.ranges();
        let room = self.room;
        let keys = rig.upload(self.keys);
        let count = rig.count(self.len, self.keys.len());
        let mut offsets = rig.blank::<u64>(room + 1);
        let mut lengths = rig.blank::<i32>(room);
        let mut numbers = rig.blank::<u32>(self.keys.len());
        for call in ["keys", "offsets", "lengths", "numbers"] {
            let mut unique = rig.blank::<K>(room);
            let mut runs = rig.blank::<u32>(1);
            let result = rig.try_run(&mut |gpu, scratch| {
                let finder = with_count!(with_scratch!(DeviceRuns::new(gpu), scratch), count, &count).by(self.order);
                let keys = &keys.view();
                let unique = &mut unique.view_mut();
                let runs = &mut runs.view_mut();
                match call {
                    "keys" => finder.keys(keys, unique, runs),
                    "offsets" => finder.offsets(keys, unique, &mut offsets.view_mut(), runs),
                    "lengths" => finder.lengths(keys, unique, &mut lengths.view_mut(), runs),
                    _ => finder.numbers(keys, &mut numbers.view_mut(), runs),
                }
            });
            assert_eq!(runs.read(rig), [ranges.len() as u32], "{}", self.what(call));
            if call == "numbers" {
                result.unwrap();
            } else {
                assert_eq!(result, fits(ranges.len(), room));
                assert_same(
                    &unique.read(rig),
                    &written(ranges.iter().map(|run| self.keys[run.start]), room),
                    &self.what(call),
                );
            }
        }
        let starts = ranges.iter().map(|run| run.start as u64).chain([self.len as u64]);
        assert_same(&offsets.read(rig), &written(starts, room + 1), &self.what("offsets"));
        assert_same(
            &lengths.read(rig),
            &written(ranges.iter().map(|run| run.len() as i32), room),
            &self.what("lengths"),
        );
        let of_items = ranges.iter().zip(0..).flat_map(|(run, number)| std::iter::repeat_n(number, run.len()));
        assert_same(&numbers.read(rig), &written(of_items, self.keys.len()), &self.what("numbers"));
    }

    /// Checks `unique` with random extras, and then with the others.
    pub fn check_unique(&self, rig: &mut Rig) {
        let room = self.room;
        let sorted = stable_order(&self.keys[..self.len], self.compare);
        let groups: Vec<_> = sorted.chunk_by(|&a, &b| (self.compare)(&self.keys[a], &self.keys[b]).is_eq()).collect();

        let keys = rig.upload(self.keys);
        let count = rig.count(self.len, self.keys.len());
        let mut firsts = rig.blank::<i64>(room);
        let mut counts = rig.blank::<u32>(room);
        let mut inverse = rig.blank::<i32>(self.keys.len());
        let at_first = rig.rng.u8(..);
        for wanted in [at_first, !at_first] {
            let mut unique = rig.blank::<K>(room);
            let mut runs = rig.blank::<usize>(1);
            let result = rig.try_run(&mut |gpu, scratch| {
                let mut firsts = firsts.view_mut();
                let mut inverse = inverse.view_mut();
                let mut counts = counts.view_mut();
                let extras = UniqueExtras::new();
                let extras = if wanted & 1 != 0 { extras.first_indices(&mut firsts) } else { extras };
                let extras = if wanted & 2 != 0 { extras.inverse(&mut inverse) } else { extras };
                let extras = if wanted & 4 != 0 { extras.counts(&mut counts) } else { extras };
                let finder = with_count!(with_scratch!(DeviceRuns::new(gpu), scratch), count, &count).by(self.order);
                finder.unique(&keys.view(), &mut unique.view_mut(), &mut runs.view_mut(), extras)
            });
            assert_eq!(
                (result, runs.read(rig)),
                (fits(groups.len(), room), vec![groups.len()]),
                "{}",
                self.what("unique")
            );
            assert_same(
                &unique.read(rig),
                &written(groups.iter().map(|group| self.keys[group[0]]), room),
                &self.what("unique"),
            );
        }
        assert_same(
            &firsts.read(rig),
            &written(groups.iter().map(|group| group[0] as i64), room),
            &self.what("first indices"),
        );
        assert_same(
            &counts.read(rig),
            &written(groups.iter().map(|group| group.len() as u32), room),
            &self.what("counts"),
        );
        let mut numbers = vec![0; self.len];
        groups.iter().zip(0..).for_each(|(group, number)| group.iter().for_each(|&index| numbers[index] = number));
        let inverse = inverse.read(rig);
        if groups.len() <= room {
            assert_same(&inverse, &written(numbers, self.keys.len()), &self.what("inverse"));
        }
    }

    /// Reduces the runs, checks all but the results, and returns each that fits with its run's values.
    pub fn reduce<'v, V: Number + Pod>(&self, rig: &mut Rig, values: &'v [V], reduce: Reduce) -> Vec<(V, &'v [V])> {
        let ranges = self.ranges();
        let room = self.room;
        let keys = rig.upload(self.keys);
        let on_device = rig.upload(values);
        let count = rig.count(self.len, self.keys.len());
        let mut unique = rig.blank::<K>(room);
        let mut results = rig.blank::<V>(room);
        let mut runs = rig.blank::<i64>(1);
        let result = rig.try_run(&mut |gpu, scratch| {
            let finder = with_count!(with_scratch!(DeviceRuns::new(gpu), scratch), count, &count).by(self.order);
            let unique = &mut unique.view_mut();
            let results = &mut results.view_mut();
            let runs = &mut runs.view_mut();
            finder.reduce(&keys.view(), &on_device.view(), reduce, unique, results, runs)
        });
        let what = self.what("reduce");
        assert_eq!((result, runs.read(rig)), (fits(ranges.len(), room), vec![ranges.len() as i64]), "{what}");
        assert_same(&unique.read(rig), &written(ranges.iter().map(|run| self.keys[run.start]), room), &what);
        let results = results.read(rig);
        assert_same(&results, &written(results.iter().copied().take(ranges.len()), room), &what);
        results.into_iter().zip(ranges).map(|(result, run)| (result, &values[run])).collect()
    }

    /// Checks a reduction whose result is exact. Any NaN stands for any other.
    pub fn check_reduce<V: Number + Pod + PartialOrd>(
        &self,
        rig: &mut Rig,
        values: &[V],
        reduce: Reduce,
        combine: fn(V, V) -> V,
    ) {
        let is_nan = |value: V| value.partial_cmp(&value).is_none();
        let (actual, expected): (Vec<_>, Vec<_>) = (self.reduce(rig, values, reduce).into_iter())
            .map(|(actual, values)| (actual, values.iter().copied().reduce(combine).unwrap()))
            .map(|(actual, expected)| (if is_nan(actual) && is_nan(expected) { expected } else { actual }, expected))
            .unzip();
        assert_same(&actual, &expected, &self.what(&format!("{reduce:?} of {}", std::any::type_name::<V>())));
    }

    /// Checks the wrapping sums of random values.
    pub fn check_sums(&self, rig: &mut Rig) {
        let values = random_values(rig, self.keys.len());
        self.check_reduce(rig, &values, Reduce::Sum, u32::wrapping_add);
    }
}

/// Checks every call on the first `len` of `capacity` keys in runs up to this long, with `room` for so many.
pub fn every_call<K: TestKey>(rig: &mut Rig, direction: Direction, longest: usize, [len, capacity, room]: [usize; 3]) {
    let keys = Pattern::Special.keys::<K>(&mut rig.rng, capacity);
    let keys = repeated(&mut rig.rng, &keys, longest, capacity);
    let runs = Runs { order: direction.order(), compare: &|a: &K, b| a.compare(b, direction), keys: &keys, len, room };
    runs.check(rig);
    runs.check_sums(rig);
}
