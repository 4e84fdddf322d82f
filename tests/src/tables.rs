//! Checks `DeviceTableSort` against a stable sort of row numbers.

use std::cmp::Ordering;

use bytemuck::{CheckedBitPattern, NoUninit};
use fastrand::Rng;
use warpsort::{Column, DeviceTableSort, View};

use crate::keys::{Direction, Pattern, TestKey};
use crate::rig::{Guarded, Rig, assert_same, written};
use crate::{for_each_key, with_count, with_scratch};

/// An array on the device, which a column can borrow for as long as this lives.
struct Array<T: 'static> {
    view: View<'static, T>,
    _memory: Guarded<T>,
}

impl<T: NoUninit + CheckedBitPattern> Array<T> {
    fn new(rig: &mut Rig, items: &[T]) -> Self {
        let memory = rig.upload(items);
        // SAFETY: the memory lives as long as the view, and the rig waits for every call.
        Self { view: unsafe { View::from_raw(memory.view().address(), items.len()) }, _memory: memory }
    }
}

/// Some bytes, and the place of the first bit that counts.
type Bitmap = (Array<u8>, usize);

/// These bits, among random ones.
fn bitmap(rig: &mut Rig, bits: &[bool]) -> Bitmap {
    let first = rig.rng.usize(..20);
    let mut bytes: Vec<_> = (0..(first + bits.len()).div_ceil(8)).map(|_| rig.rng.u8(..)).collect();
    for (place, &bit) in (first..).zip(bits) {
        bytes[place / 8] = bytes[place / 8] & !(1 << (place % 8)) | u8::from(bit) << (place % 8);
    }
    (Array::new(rig, &bytes), first)
}

trait Values: 'static {
    fn column(&self) -> Column<'_>;
}

impl<K: TestKey> Values for Array<K> {
    fn column(&self) -> Column<'_> {
        Column::new(&self.view)
    }
}

enum Packed {
    Bits(Bitmap, usize),
    Fixed(Array<u8>, usize),
    Strings(Array<i32>, Array<u8>),
    LargeStrings(Array<u64>, Array<u8>),
}

impl Values for Packed {
    fn column(&self) -> Column<'_> {
        match self {
            Self::Bits((bitmap, first), len) => Column::bits(&bitmap.view, *first, *len),
            Self::Fixed(data, width) => Column::fixed_bytes(&data.view, *width),
            Self::Strings(offsets, data) => Column::bytes(&offsets.view, &data.view),
            Self::LargeStrings(offsets, data) => Column::bytes(&offsets.view, &data.view),
        }
    }
}

type Compare = Box<dyn Fn(usize, usize, Direction) -> Ordering>;

/// A column on the device, and its order on the host.
pub struct TestColumn {
    values: Box<dyn Values>,
    compare: Compare,
    len: usize,
    valid: Option<(Vec<bool>, Bitmap)>,
    pub direction: Direction,
    pub nulls_first: bool,
}

impl TestColumn {
    fn new(rig: &mut Rig, len: usize, values: impl Values, compare: Compare) -> Self {
        let direction = Direction::random(&mut rig.rng);
        Self { values: Box::new(values), compare, len, valid: None, direction, nulls_first: rig.rng.bool() }
    }

    pub fn keys<K: TestKey>(rig: &mut Rig, keys: Vec<K>) -> Self {
        let array = Array::new(rig, &keys);
        Self::new(rig, keys.len(), array, Box::new(move |a, b, direction| keys[a].compare(&keys[b], direction)))
    }

    pub fn bits(rig: &mut Rig, bits: Vec<bool>) -> Self {
        let packed = Packed::Bits(bitmap(rig, &bits), bits.len());
        Self::new(rig, bits.len(), packed, Box::new(move |a, b, direction| bits[a].compare(&bits[b], direction)))
    }

    /// Strings of one length may get no offsets.
    pub fn strings(rig: &mut Rig, strings: Vec<Vec<u8>>) -> Self {
        let width = strings.first().map_or(0, Vec::len);
        let packed = if width > 0 && strings.iter().all(|string| string.len() == width) && rig.rng.bool() {
            Packed::Fixed(Array::new(rig, &strings.concat()), width)
        } else {
            let mut data = vec![0xFF; rig.rng.usize(..3)];
            let mut offsets = vec![data.len() as u64];
            for string in &strings {
                data.extend(string);
                offsets.push(data.len() as u64);
            }
            let narrow: Vec<_> = offsets.iter().map(|&offset| offset as i32).collect();
            if rig.rng.bool() {
                Packed::Strings(Array::new(rig, &narrow), Array::new(rig, &data))
            } else {
                Packed::LargeStrings(Array::new(rig, &offsets), Array::new(rig, &data))
            }
        };
        let len = strings.len();
        let compare = move |a: usize, b: usize, direction: Direction| {
            if direction.descending { strings[b].cmp(&strings[a]) } else { strings[a].cmp(&strings[b]) }
        };
        Self::new(rig, len, packed, Box::new(compare))
    }

    /// Makes this share of the rows null. Their values stay.
    pub fn with_nulls(self, rig: &mut Rig, share: f64) -> Self {
        let valid: Vec<_> = (0..self.len).map(|_| rig.rng.f64() >= share).collect();
        let on_device = bitmap(rig, &valid);
        Self { valid: Some((valid, on_device)), ..self }
    }

    fn column(&self) -> Column<'_> {
        let mut column = self.values.column().floats(self.direction.floats);
        if self.direction.descending {
            column = column.descending();
        }
        if let Some((_, (bitmap, first))) = &self.valid {
            column = column.valid(&bitmap.view, *first);
        }
        if self.nulls_first { column.nulls_first() } else { column }
    }

    fn order(&self, a: usize, b: usize) -> Ordering {
        match self.valid.as_ref().map_or([true; 2], |(valid, _)| [valid[a], valid[b]]) {
            [true, true] => (self.compare)(a, b, self.direction),
            [a, b] if self.nulls_first => a.cmp(&b),
            [a, b] => b.cmp(&a),
        }
    }
}

/// Sorts the table with each of these limits, alone and with its groups.
pub fn check(rig: &mut Rig, table: &[TestColumn], limits: &[usize]) {
    check_first(rig, table, table[0].len, limits);
}

/// The same for only its first `len` rows, which a count on the device gives.
pub fn check_first(rig: &mut Rig, table: &[TestColumn], len: usize, limits: &[usize]) {
    let capacity = table[0].len;
    let compare = |a: u32, b: u32| {
        let orders = table.iter().map(|column| column.order(a as usize, b as usize));
        orders.into_iter().find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    let mut all: Vec<_> = (0..len as u32).collect();
    all.sort_by(|&a, &b| compare(a, b));

    for &limit in limits {
        let expected = &all[..limit.min(all.len())];
        let mut starts = vec![0];
        for group in expected.chunk_by(|&a, &b| compare(a, b).is_eq()) {
            starts.push(starts[starts.len() - 1] + group.len() as i32);
        }
        let kept = limit.min(capacity);
        let count = rig.count(len, capacity);
        let wants_groups = rig.rng.bool();
        let room = starts.len() + rig.rng.usize(..3);
        let mut rows = rig.blank::<u32>(kept);
        let mut wide_rows = rig.blank::<u64>(kept);
        let mut offsets = rig.blank::<i32>(room);
        let mut groups = rig.blank::<usize>(1);
        let is_wide = rig.rng.bool();
        rig.run(&mut |gpu, scratch| {
            let sorter = with_scratch!(DeviceTableSort::new(gpu), scratch).limit(limit);
            let sorter = with_count!(sorter, count, &count);
            let sorter = table.iter().fold(sorter, |sorter, column| sorter.column(column.column()));
            let offsets = &mut offsets.view_mut();
            let groups = &mut groups.view_mut();
            match (wants_groups, is_wide) {
                (false, false) => sorter.argsort(&mut rows.view_mut()),
                (false, true) => sorter.argsort(&mut wide_rows.view_mut()),
                (true, false) => sorter.argsort_with_groups(&mut rows.view_mut(), offsets, groups),
                (true, true) => sorter.argsort_with_groups(&mut wide_rows.view_mut(), offsets, groups),
            }
        });

        let what = format!("the first {limit} of {len} of {capacity} rows by {} columns", table.len());
        if is_wide {
            assert_same(&wide_rows.read(rig), &written(expected.iter().map(|&row| row.into()), kept), &what)
        } else {
            assert_same(&rows.read(rig), &written(expected.iter().copied(), kept), &what)
        }
        if wants_groups {
            assert_eq!(groups.read(rig), [starts.len() - 1], "{what}");
            assert_same(&offsets.read(rig), &written(starts, room), &what);
        }
    }
}

/// What strings can be like.
#[derive(Clone, Copy, Debug)]
pub enum Text {
    /// Short words that repeat.
    Words,
    /// Any bytes, and any length up to 20.
    Binary,
    /// Only the bytes 0, 1 and 255.
    Extremes,
    /// Starts of one string, most of which is zeros.
    Prefixes,
    Equal,
    Empty,
    /// All have 16 bytes, of which the last few vary.
    Ids,
    /// They share their first 1,000 bytes.
    LongPrefix,
    /// They branch in two, again and again, with more bytes between than a code holds.
    Paths,
}

impl Text {
    pub const ALL: [Self; 9] = {
        use Text::*;
        [Words, Binary, Extremes, Prefixes, Equal, Empty, Ids, LongPrefix, Paths]
    };

    pub fn strings(self, rng: &mut Rng, len: usize) -> Vec<Vec<u8>> {
        let bytes = |rng: &mut Rng, most: usize, byte: fn(&mut Rng) -> u8| -> Vec<u8> {
            (0..rng.usize(..=most)).map(|_| byte(rng)).collect()
        };
        let long: Vec<_> = (0..1000).map(|_| if rng.u8(..8) == 0 { rng.u8(..) } else { 0 }).collect();
        let string = |_| match self {
            Self::Words => {
                bytes(&mut Rng::with_seed((len as f64).powf(rng.f64()) as u64), 40, |rng| rng.u8(b'a'..=b'z'))
            }
            Self::Binary => bytes(rng, 20, |rng| rng.u8(..)),
            Self::Extremes => bytes(rng, 6, |rng| [0, 1, 255][rng.usize(..3)]),
            Self::Prefixes => long[..rng.usize(..150)].to_vec(),
            Self::Equal => long[..50].to_vec(),
            Self::Empty => Vec::new(),
            Self::Ids => (u128::MAX / 3 + rng.u128(..1000)).to_be_bytes().to_vec(),
            Self::LongPrefix => [&long[..], &bytes(rng, 3, |rng| rng.u8(b'0'..=b'9'))].concat(),
            Self::Paths => (0..rng.usize(5..9)).flat_map(|_| [&long[..20], &[rng.u8(..2)]].concat()).collect(),
        };
        (0..len).map(string).collect()
    }
}

/// A table that has ties in every round.
pub fn every_round(rig: &mut Rig, len: usize) {
    let floors = (0..len).map(|_| rig.rng.i16(-1..2)).collect();
    let paths = Text::Paths.strings(&mut rig.rng, len);
    let table = [TestColumn::keys(rig, floors), TestColumn::strings(rig, paths).with_nulls(rig, 0.1)];
    check(rig, &table, &[usize::MAX, len / 200]);
}

/// Keys of this pattern, with no nulls.
pub fn column_of<K: TestKey>(rig: &mut Rig, pattern: Pattern, len: usize) -> TestColumn {
    let keys = pattern.keys::<K>(&mut rig.rng, len);
    TestColumn::keys(rig, keys)
}

/// Strings of this kind, with no nulls.
pub fn strings(rig: &mut Rig, text: Text, len: usize) -> TestColumn {
    let strings = text.strings(&mut rig.rng, len);
    TestColumn::strings(rig, strings)
}

/// A column of any type, with or without nulls.
pub fn random_column(rig: &mut Rig, len: usize) -> TestColumn {
    type Maker = fn(&mut Rig, Pattern, usize) -> TestColumn;
    fn add<K: TestKey>(makers: &mut Vec<Maker>) {
        makers.push(column_of::<K>);
    }
    let mut makers = Vec::new();
    for_each_key!(add(&mut makers));
    let any = Pattern::random(&mut rig.rng);
    let pattern = rig.rng.choice([Pattern::Few, Pattern::Few, Pattern::Dominant, any]).unwrap();
    let column = match rig.rng.u8(..8) {
        0 => {
            let bits = pattern.keys(&mut rig.rng, len);
            TestColumn::bits(rig, bits)
        }
        1..4 => {
            let text = rig.rng.choice(Text::ALL).unwrap();
            strings(rig, text, len)
        }
        _ => rig.rng.choice(makers).unwrap()(rig, pattern, len),
    };
    match rig.rng.choice([None, None, None, Some(0.0), Some(0.3), Some(0.3), Some(1.0)]).unwrap() {
        Some(share) => column.with_nulls(rig, share),
        None => column,
    }
}
