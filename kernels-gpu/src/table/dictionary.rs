//! Gives a field's frequent values short codes. Hashed ids, ratings and mostly-zero columns span their type's whole range, and would
//! each use up a code's bits though they tell few rows apart.
//!
//! A *dictionary* has the values that a sample of the field met more than once, in order. A value is written as its place among
//! them: an odd number for one that is there, and for any other an even one, followed by the value in full.
//!
//! ```text
//! dictionary        70      900
//! value        5    70  81  900  950
//! written as   0 5  1   2 81  3  4 950
//! ```
//!
//! That keeps the order whatever the dictionary has, so an unlucky sample costs only time.

use core::cmp::Ordering;

use super::format::NumberFormat;
use super::strings::Text;
use super::{Field, FieldEntry, Fields, Members, Strings, kind};
use crate::access::{Arguments, Uses};
use crate::block::{block_reduce, sample_place};
use crate::entry::KernelBody;
use crate::simt::thread::{block_dim, block_idx, for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared, opaque};
use crate::{global_fields, shared_array, shared_field};

/// The most values of a dictionary.
const MOST_NUMBERS: u32 = 255;
/// Strings take longer to compare.
const MOST_STRINGS: u32 = 63;
/// No longer string is looked for.
const LONGEST_STRING: u64 = 256;

/// The most samples, and the slots of the table in which they find their equals.
const MOST_SAMPLES: usize = 1024;
const SLOTS_LOG: u32 = 12;

/// The slots that a sample tries.
const ATTEMPTS: u32 = 2;

/// The length of a dictionary that would not pay.
const UNUSED: u64 = u64::MAX;

/// One field's dictionary.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dictionary {
    len: u64,
    /// The code of each number, or a row that has each string.
    values: [u64; MOST_NUMBERS as usize],
}

global_fields!(Dictionary: len values);

/// A dictionary that is in use.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    values: Global<u64>,
    len: u32,
}

/// What a dictionary writes for a value.
pub(super) struct Place {
    pub number: u32,
    pub width: u32,
    /// Whether the value must follow.
    pub is_missing: bool,
}

impl Lookup {
    /// # Safety
    /// An earlier launch has made the `dictionary`.
    #[inline(always)]
    pub unsafe fn of(dictionary: Global<Dictionary>) -> Option<Self> {
        // SAFETY: an earlier launch wrote the dictionary's length.
        let len = unsafe { Dictionary::len(dictionary).load() };
        (len != UNUSED).then_some(Self { values: Dictionary::values(dictionary), len: len as u32 })
    }

    /// The places of several values or nulls. `compare` compares the one with some index with a value of the
    /// dictionary. The searches go in step, so that their loads overlap.
    #[inline(always)]
    pub fn places<const N: usize>(
        self,
        field: &Field,
        are_valid: [bool; N],
        compare: impl Fn(usize, u64) -> Ordering,
    ) -> [Place; N] {
        let (mut lesser, mut are_found) = ([0; N], [false; N]);
        let mut step = self.len.checked_ilog2().map_or(0, |log| 1 << log);
        while step > 0 {
            for index in 0..N {
                // SAFETY: the index is below the length.
                let value = unsafe { self.values.near((lesser[index] + step).min(self.len) - 1).load() };
                let ordering = compare(index, value);
                lesser[index] += if ordering.is_gt() { step } else { 0 };
                are_found[index] |= ordering.is_eq();
            }
            step = opaque(step / 2);
        }
        let nulls = u32::from(!field.valid.is_null());
        let greatest = 2 * self.len + nulls;
        let null = if field.nulls_first != 0 { 0 } else { greatest };
        core::array::from_fn(|index| {
            let number = 2 * lesser[index].min(self.len) + u32::from(are_found[index]) + (nulls & field.nulls_first);
            Place {
                number: if are_valid[index] { number } else { null },
                width: u32::BITS - greatest.leading_zeros(),
                is_missing: are_valid[index] & !are_found[index],
            }
        })
    }
}

/// How a `text` compares with the string of a dictionary's `row`, in the field's direction.
///
/// # Safety
/// The strings are the field's, and the row is in the table.
#[inline(always)]
pub(super) unsafe fn compare_strings(field: &Field, strings: &Strings, text: Text, row: u64) -> Ordering {
    // SAFETY: both strings are the field's, and the row is in the table.
    match unsafe { strings.difference(field, [text, strings.get(field, row as u32)]) } {
        None => Ordering::Equal,
        Some((_, is_less)) if is_less != (field.descending != 0) => Ordering::Less,
        Some(_) => Ordering::Greater,
    }
}

#[repr(C)]
struct SharedLayout {
    /// What tells each sample from others: its code, or a hash of its string.
    prints: [u64; MOST_SAMPLES],
    /// The values that are kept, in any order, and their ranks.
    kept: [u64; MOST_NUMBERS as usize],
    ranks: [u32; MOST_NUMBERS as usize],
    listed: u32,
    /// For each sample that owns a slot, the samples that equal it.
    copies: [u32; MOST_SAMPLES],
    /// The complement of the first sample that hashes to each slot.
    owners: [u32; 1 << SLOTS_LOG],
    room_for_sum: [u32; WARP as usize],
}

/// Makes the dictionaries of the first fields, after the survey. Each has a block with [`Self::SHARED_BYTES`], whose threads take
/// one sample each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MakeDictionaries {
    /// The rows.
    pub members: Members,
    /// One for each block.
    pub dictionaries: Global<Dictionary>,
    /// The size of the first round's codes. If every row fits that, no dictionary is used.
    pub code_bits: u32,
    /// What the samples' places and slots are drawn from.
    pub seed: u32,
}

impl Arguments for MakeDictionaries {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members).writes(&mut self.dictionaries);
    }
}

/// A thread's sample.
struct Sample {
    /// What a dictionary would have of it.
    value: u64,
    print: u64,
    is_null: bool,
    /// Whether it can be in a dictionary.
    is_wanted: bool,
}

impl KernelBody<Fields, ()> for MakeDictionaries {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        let entry = fields.entries.near(block_idx());
        let dictionary = self.dictionaries.near(block_idx());
        // SAFETY: the whole block branches alike, and has its own dictionary. The sum's barrier follows the listing.
        unsafe {
            let field = entry.field().load();
            let mut len = UNUSED;
            if self.members.len.get() > 0 && !fields.fit(self.code_bits) {
                let sample = self.draw(entry, &field);
                let most = if field.kind == kind::STRING { MOST_STRINGS } else { MOST_NUMBERS };
                let covered = keep_if_frequent(&sample, most, self.seed) + u32::from(sample.is_null);
                let covered = block_reduce(covered, 0, shared_array!(SharedLayout, room_for_sum), |a, b| a + b);
                let kept = shared_field!(SharedLayout, listed).load().min(most);
                if pays(entry, &field, kept, block_dim() - covered) {
                    write_in_order(entry, &field, kept, Dictionary::values(dictionary));
                    len = kept.into();
                }
            }
            if thread_idx() == 0 {
                Dictionary::len(dictionary).store(len);
            }
        }
    }
}

impl MakeDictionaries {
    /// The most threads of a block.
    pub const MOST_THREADS: u32 = MOST_SAMPLES as u32;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;

    /// # Safety
    /// There are members.
    #[inline(always)]
    unsafe fn draw(&self, entry: Global<FieldEntry>, field: &Field) -> Sample {
        // SAFETY: the place is below the number of members, whose rows are in the table.
        unsafe {
            let row = self.members.row(sample_place(self.members.len.get(), block_dim(), thread_idx(), self.seed));
            let is_null = !field.are_valid([row])[0];
            if field.kind != kind::STRING {
                let [code] = field.codes(entry.coding().load(), [row]);
                return Sample { value: code, print: code, is_null, is_wanted: !is_null };
            }
            let strings = entry.strings().load();
            let text = strings.get(field, row);
            let is_wanted = !is_null && text.len <= LONGEST_STRING;
            let (mut print, mut depth) = (text.len, 0);
            while is_wanted && depth < text.len {
                let spare_bits = 8 * (8 - (text.len - depth).min(8));
                print = scramble(print) ^ strings.word(field, text.start + depth) << spare_bits;
                depth += 8;
            }
            Sample { value: row.into(), print, is_null, is_wanted }
        }
    }
}

/// Mixes all bits of a word into its top ones.
#[inline(always)]
fn scramble(word: u64) -> u64 {
    let once = (word ^ word >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (once ^ once >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

/// Lists up to `most` values that several samples have. Returns the number of those samples if this thread listed one, and
/// otherwise zero. A value whose slot another has taken tries again, and is passed over in the end.
///
/// # Safety
/// The whole block calls this, once.
#[inline(always)]
unsafe fn keep_if_frequent(sample: &Sample, most: u32, seed: u32) -> u32 {
    let (prints, copies) = (shared_array!(SharedLayout, prints), shared_array!(SharedLayout, copies));
    let (owners, listed): (Shared<u32>, _) = (shared_array!(SharedLayout, owners), shared_field!(SharedLayout, listed));
    // SAFETY: barriers part the phases, and words that threads share change only by atomics. A slot that a sample hashes to has an
    // owner.
    unsafe {
        prints.at(thread_idx()).store(sample.print);
        copies.at(thread_idx()).store(0);
        if thread_idx() == 0 {
            listed.store(0);
        }
        let (mut hash, mut is_looking) = (sample.print ^ u64::from(seed), sample.is_wanted);
        for _ in 0..opaque(ATTEMPTS) {
            hash = scramble(hash);
            let slot = owners.at((hash >> (u64::BITS - SLOTS_LOG)) as u32);
            for_each_in_block(1 << SLOTS_LOG, |slot| owners.at(slot).store(0));
            sync_threads();
            if is_looking {
                slot.atomic_max(!thread_idx());
            }
            sync_threads();
            if is_looking && prints.at(!slot.load()).load() == sample.print {
                copies.at(!slot.load()).increment();
                is_looking = false;
            }
            sync_threads();
        }

        let count = copies.at(thread_idx()).load();
        let index = if count > 1 { listed.atomic_add(1) } else { most };
        if index >= most {
            return 0;
        }
        shared_array!(SharedLayout, kept).at(index).store(sample.value);
        shared_array!(SharedLayout, ranks).at(index).store(0);
        count
    }
}

/// Whether a dictionary of so many values, which `missed` so many samples, would at least halve a number's bits on average. For
/// strings, it must have three quarters of the samples.
#[inline(always)]
unsafe fn pays(entry: Global<FieldEntry>, field: &Field, kept: u32, missed: u32) -> bool {
    if field.kind == kind::STRING {
        return 4 * missed <= block_dim();
    }
    // SAFETY: the caller's launch follows the survey.
    let width = NumberFormat::new(field, unsafe { entry.spread().load() }).width;
    let place_width = u32::BITS - (2 * kept + 1).leading_zeros();
    2 * (place_width * block_dim() + width * missed) <= width * block_dim()
}

/// Ranks the `kept` values, which all differ, and writes each `to` its place.
///
/// # Safety
/// The whole block calls this, after the barrier that follows their listing.
#[inline(always)]
unsafe fn write_in_order(entry: Global<FieldEntry>, field: &Field, kept: u32, to: Global<u64>) {
    let (values, ranks): (Shared<u64>, _) = (shared_array!(SharedLayout, kept), shared_array!(SharedLayout, ranks));
    // SAFETY: the caller's contract. The barrier follows the counting, which gives each value a rank of its own.
    unsafe {
        let strings = entry.strings().load();
        for_each_in_block(kept * kept, |pair| {
            let (ranked, other) = (values.at(pair / kept).load(), values.at(pair % kept).load());
            let is_before = match field.kind {
                kind::STRING => compare_strings(field, &strings, strings.get(field, other as u32), ranked).is_lt(),
                _ => other < ranked,
            };
            if is_before {
                ranks.at(pair / kept).increment();
            }
        });
        sync_threads();
        for_each_in_block(kept, |index| to.near(ranks.at(index).load()).store(values.at(index).load()));
    }
}
