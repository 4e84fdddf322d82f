//! Random sorts of arrays, segments and host slices, and merges.

use std::cmp::Ordering;
use std::ops::Range;

use fastrand::Rng;
use warpsort::{DeviceMergeSort, DeviceRadixSort, DeviceSegmentedSort, Gpu, Result, Segments, View, ViewMut};

use super::sizes::{any_up_to, edge, log_uniform, near_threshold};
use super::skewed;
use crate::forms::{Arrays, Expected, Form, Payload, Value};
use crate::host::{self, Budget};
use crate::keys::{Direction, TestKey};
use crate::orders::{Above, ByHighBits, ByMiddle};
use crate::rig::Rig;
use crate::sorts::{self, Problem, chained};
use crate::{call_form, with_count, with_scratch, with_value};

/// Which sort, and which items it covers.
#[derive(Clone)]
pub enum Cover {
    /// All, or as many as a count on the device says.
    Radix(Option<usize>),
    Merge(Option<usize>),
    /// Segments that follow each other, as one array of offsets. There may be a count of them.
    Offsets(Vec<Range<usize>>, Option<usize>),
    /// Separate ranges, likewise.
    Ranges(Vec<Range<usize>>, Option<usize>),
}

impl Cover {
    fn count(&self) -> Option<usize> {
        let (Self::Radix(count) | Self::Merge(count) | Self::Offsets(_, count) | Self::Ranges(_, count)) = self;
        *count
    }

    fn segments(&self) -> &[Range<usize>] {
        if let Self::Offsets(ranges, _) | Self::Ranges(ranges, _) = self { ranges } else { &[] }
    }
}

/// A sort in a built-in order, in any form.
pub struct Sorter {
    pub cover: Cover,
    pub direction: Direction,
    pub bits: Option<Range<u32>>,
}

/// What a sorter reads on the device beside its items. Between them, the offsets and the ranges have both widths.
struct Extents<'a> {
    count: Option<View<'a, i32>>,
    offsets: View<'a, u32>,
    ranges: [View<'a, i64>; 2],
}

impl Sorter {
    pub fn new(rng: &mut Rng, cover: Cover) -> Self {
        Self { cover, direction: Direction::random(rng), bits: None }
    }

    /// Gives some sorts of integers a range of bits.
    fn with_any_bits<K: TestKey>(self, rng: &mut Rng) -> Self {
        let has_bits = K::INTEGER_BITS > 0 && !matches!(self.cover, Cover::Merge(_)) && rng.u8(..5) == 0;
        let end = rng.u32(..=K::INTEGER_BITS);
        let start = any_up_to(rng, end as usize) as u32;
        Self { bits: has_bits.then_some(start..end), ..self }
    }

    fn compare<K: TestKey>(&self) -> impl Fn(&K, &K) -> Ordering {
        let mask = self.bits.clone().map_or(!0, |bits| bits.map(|bit| 1u128 << bit).sum());
        move |a, b| a.masked(mask).compare(&b.masked(mask), self.direction)
    }

    fn call<K: TestKey>(
        &self,
        gpu: &Gpu,
        scratch: Option<&mut ViewMut<u8>>,
        arrays: &Arrays<K>,
        value: Value,
        Extents { count, offsets, ranges: [begins, ends] }: &Extents,
    ) -> Result<()> {
        let order = self.direction.order();
        let bits = self.bits.clone();
        match self.cover {
            Cover::Radix(_) => {
                let sorter = with_count!(with_scratch!(DeviceRadixSort::new(gpu), scratch), count, count);
                call_form!(with_count!(sorter, bits, bits).by(order), arrays, [value])
            }
            Cover::Merge(_) => {
                let sorter = with_count!(with_scratch!(DeviceMergeSort::new(gpu), scratch), count, count);
                call_form!(sorter.by(order), arrays, [value])
            }
            _ => {
                let sorter = with_count!(with_scratch!(DeviceSegmentedSort::new(gpu), scratch), bits, bits).by(order);
                if matches!(self.cover, Cover::Offsets(..)) {
                    let segments = with_count!(Segments::offsets(offsets), count, count);
                    call_form!(sorter, arrays, [value], segments)
                } else {
                    let segments = with_count!(Segments::ranges(begins, ends), count, count);
                    call_form!(sorter, arrays, [value], segments)
                }
            }
        }
    }

    /// A length up to `most`, mostly near one at which this sort changes its method. It has this many `segments`.
    fn length<K: TestKey>(&self, rig: &mut Rig, most: usize, segments: usize, Payload(form, value): Payload) -> usize {
        let [count, offsets, begins, ends] = [5, 6, 7, 8].map(|array| array << 48);
        // SAFETY: a dry run touches no array.
        let extents = unsafe {
            Extents {
                count: self.cover.count().map(|_| View::from_raw(count, 1)),
                offsets: View::from_raw(offsets, segments + 1),
                ranges: [begins, ends].map(|address| View::from_raw(address, segments)),
            }
        };
        near_threshold(&rig.gpu, &mut rig.rng, most, &|gpu, len| {
            self.call::<K>(gpu, None, &Arrays::placeholders(form, len), value, &extents)
        })
    }

    /// Sorts the keys with each of these payloads.
    pub fn check<K: TestKey>(&self, rig: &mut Rig, keys: &[K], payloads: &[Payload]) {
        let segments = self.cover.segments();
        let whole = [0..self.cover.count().unwrap_or(keys.len()); 1];
        let ranges = match self.cover {
            Cover::Radix(_) | Cover::Merge(_) => &whole[..],
            _ => &segments[..self.cover.count().unwrap_or(segments.len())],
        };
        let expected =
            Expected::new(keys, Problem { keys, ranges, compare: &self.compare(), form: Form::Keys }.sources());

        let begins: Vec<_> = segments.iter().map(|range| range.start as i64).collect();
        let ends: Vec<_> = segments.iter().map(|range| range.end as i64).collect();
        let offsets: Vec<_> = begins.iter().take(1).chain(&ends).map(|&offset| offset as u32).collect();
        let count = self.cover.count().map(|count| rig.upload(&[count as i32]));
        let offsets = rig.upload(&offsets);
        let ranges = [begins, ends].map(|offsets| rig.upload(&offsets));
        let extents = Extents {
            count: count.as_ref().map(|count| count.view()),
            offsets: offsets.view(),
            ranges: ranges.each_ref().map(|offsets| offsets.view()),
        };
        println!("  {:?}, bits {:?}, count {:?}, {payloads:?}", self.direction, self.bits, self.cover.count());
        for &Payload(form, value) in payloads {
            expected.check(rig, form, value.layout(), &|gpu, scratch, arrays| {
                self.call(gpu, scratch, arrays, value, &extents)
            });
        }
    }
}

/// A third of the calls have a count, which is mostly a good part of the `capacity`.
pub fn any_count(rng: &mut Rng, capacity: usize) -> Option<usize> {
    match rng.u8(..9) {
        0 => Some(any_up_to(rng, capacity)),
        1 | 2 => Some(capacity - any_up_to(rng, capacity / 2)),
        _ => None,
    }
}

/// On a GPU the reference takes most of the time, so one serves several payloads.
fn any_payloads(rig: &mut Rig, most: usize) -> Vec<Payload> {
    (0..rig.scale(1, 5)).map(|_| Payload::random(&mut rig.rng, most)).collect()
}

fn whole_array<K: TestKey>(rig: &mut Rig, most: usize, cover: fn(Option<usize>) -> Cover) {
    let payloads = any_payloads(rig, most);
    let count = any_count(&mut rig.rng, most);
    let mut sorter = Sorter::new(&mut rig.rng, cover(count)).with_any_bits::<K>(&mut rig.rng);
    let len = sorter.length::<K>(rig, most, 0, payloads[0]);
    sorter.cover = cover(count.map(|count| count * len / most));
    let keys = skewed::<K>(&mut rig.rng, len);
    sorter.check(rig, &keys, &payloads);
}

pub fn radix_sort<K: TestKey>(rig: &mut Rig, most: usize) {
    whole_array::<K>(rig, most, Cover::Radix)
}

pub fn merge_sort<K: TestKey>(rig: &mut Rig, most: usize) {
    whole_array::<K>(rig, most, Cover::Merge)
}

/// This many segments, which follow each other among `len` items.
pub fn any_segments(rng: &mut Rng, count: usize, len: usize) -> Vec<Range<usize>> {
    let start = any_up_to(rng, len.min(5));
    let usual = (len - start) / count;
    let kind = rng.u8(..5);
    println!(
        "  {count} segments of about {usual}: {}",
        ["equal", "uniform", "edges", "heavy tail", "one giant"][kind as usize]
    );
    let giant = rng.usize(..count);
    let mut left = len - start;
    let lengths = (0..count).map(|segment| {
        let length = match kind {
            0 => usual,
            1 => rng.usize(..=2 * usual),
            2 => {
                let rough = rng.usize(..=2 * usual);
                edge(rng, rough)
            }
            3 => (usual as f64 / 4.0 / rng.f64().powf(0.8)) as usize,
            _ if segment == giant => len / 4 * 3,
            _ => rng.usize(..=usual / 2),
        };
        let length = length.min(left);
        left -= length;
        length
    });
    chained(start, lengths)
}

/// Leaves gaps between the segments, turns some empty ones backwards, and may shuffle them.
fn as_separate_ranges(rng: &mut Rng, mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let is_shuffled = rng.bool();
    println!("  as separate ranges, shuffled: {is_shuffled}");
    for range in &mut ranges {
        range.end -= rng.usize(..3).min(if is_shuffled { range.end } else { range.len() });
    }
    if is_shuffled {
        rng.shuffle(&mut ranges);
    }
    ranges
}

pub fn segmented_sort<K: TestKey>(rig: &mut Rig, most: usize) {
    let payloads = any_payloads(rig, most);
    let most_segments = if rig.rng.u8(..3) == 0 { 16 } else { most.min(1 << 24) };
    let segments = log_uniform(&mut rig.rng, 1, most_segments);
    let count = any_count(&mut rig.rng, segments);
    let mut sorter = Sorter::new(&mut rig.rng, Cover::Offsets(Vec::new(), count)).with_any_bits::<K>(&mut rig.rng);
    let len = sorter.length::<K>(rig, most, segments, payloads[0]);

    let ranges = any_segments(&mut rig.rng, segments, len);
    sorter.cover = match rig.rng.bool() {
        true => Cover::Offsets(ranges, count),
        false => Cover::Ranges(as_separate_ranges(&mut rig.rng, ranges), count),
    };
    if !sorter.cover.segments().is_sorted_by_key(|range| range.start) {
        // The tiny tier then loads items that another warp is writing, and ignores them.
        rig.gpu.watch(false);
    }
    let keys = skewed::<K>(&mut rig.rng, len);
    sorter.check(rig, &keys, &payloads);
}

pub fn merge<K: TestKey>(rig: &mut Rig, most: usize) {
    let direction = Direction::random(&mut rig.rng);
    let payload @ Payload(_, value) = Payload::random(&mut rig.rng, most);
    let len = Sorter::new(&mut rig.rng, Cover::Merge(None)).length::<K>(rig, most, 0, payload);
    let keys = skewed::<K>(&mut rig.rng, len);
    let short = any_up_to(&mut rig.rng, len);
    let middle = rig.rng.choice([short, len / 2, len - short]).unwrap();
    println!("  {direction:?}, {value:?}, the first has {middle}");
    let compare = |a: &K, b: &K| a.compare(b, direction);
    let lens = [middle, keys.len() - middle].map(|len| if rig.rng.u8(..4) == 0 { rig.rng.usize(..=len) } else { len });
    with_value!(value, V => sorts::merge_of_first::<K, V>(rig, direction.order(), &compare, keys, middle, lens))
}

pub fn host_sort<K: TestKey>(rig: &mut Rig, most: usize) {
    let direction = Direction::random(&mut rig.rng);
    let payload @ Payload(form, value) = Payload::random(&mut rig.rng, most);
    let len = Sorter::new(&mut rig.rng, Cover::Radix(None)).length::<K>(rig, most, 0, payload).max(1);
    let keys = skewed::<K>(&mut rig.rng, len);
    let budget = if rig.rng.bool() { Budget::None } else { Budget::Times(log_uniform(&mut rig.rng, 1, 64)) };
    println!("  {direction:?}, {payload:?}, {budget:?}");
    let compare = |a: &K, b: &K| a.compare(b, direction);
    with_value!(value, V => host::check::<K, V>(rig, direction.order(), &compare, &keys, form, budget))
}

/// A user's comparator, on keys of an odd size and of one byte, and a user's predicate.
pub fn with_comparator(rig: &mut Rig, most: usize) {
    let len = edge(&mut rig.rng, most);
    let numbers = skewed::<u64>(&mut rig.rng, len);
    let keys: Vec<_> =
        numbers.iter().map(|number| [(number >> 56) as u8, *number as u8, (number >> 8) as u8]).collect();
    let Payload(form, value) = Payload::random(&mut rig.rng, most);
    let segments = log_uniform(&mut rig.rng, 1, most);
    let ranges = any_segments(&mut rig.rng, segments, len);
    println!("  {form:?}, {value:?}");
    let compare = |a: &[u8; 3], b: &[u8; 3]| a[1].cmp(&b[1]);
    with_value!(value, V => {
        sorts::merge_sort_by::<_, V>(rig, ByMiddle, &compare, &keys, form);
        sorts::segmented_by::<_, V, u32>(rig, ByMiddle, &Problem { keys: &keys, ranges: &ranges, compare: &compare, form });
    });
    let bytes: Vec<_> = keys.iter().map(|key| key[1].rotate_left(4)).collect();
    sorts::merge_sort_by::<_, u32>(rig, ByHighBits, &|a, b| (a >> 4).cmp(&(b >> 4)), &bytes, form);

    let floor = numbers[..any_up_to(&mut rig.rng, len)].iter().copied().max().unwrap_or(0);
    let items = rig.upload(&numbers);
    let mut position = rig.blank::<u64>(1);
    rig.run(&mut |gpu, scratch| {
        with_scratch!(warpsort::DeviceFind::new(gpu), scratch).find_if(
            &items.view(),
            Above(floor),
            &mut position.view_mut(),
        )
    });
    assert_eq!(position.read(rig), [numbers.iter().position(|&number| number > floor).unwrap_or(len) as u64]);
}
