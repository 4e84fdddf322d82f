//! Order-preserving dictionary encoding of a field's frequent values. Hashed identifiers, ratings and mostly-zero
//! columns span their type's whole range, and would each use up a code's bits though they tell few rows apart.
//!
//! A *dictionary* is the sorted list of the values that occur more than once in a sample of the field. A value is
//! written as its *id*. Entry `i` has the id `2i + 1`. A value that is missing gets the even id between those of its
//! neighbours, and then follows in full:
//!
//! ```text
//! dictionary          70           900
//! value        5      70   81      900   950
//! written as   0, 5   1    2, 81   3     4, 950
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

/// The most entries of a dictionary of numbers. Its ids then fit 9 bits.
const MOST_NUMBERS: u32 = 255;
/// The most entries of a dictionary of strings, which take longer to compare.
const MOST_STRINGS: u32 = 63;
/// Longer strings never enter a dictionary.
const LONGEST_STRING: u64 = 256;

/// The most samples of a field.
const MOST_SAMPLES: usize = 1024;
/// The base-2 logarithm of the slots in the hash table that finds equal samples.
const SLOTS_LOG: u32 = 12;

/// How many hash functions a sample tries.
const ATTEMPTS: u32 = 2;

/// The `len` that marks a dictionary as unused, because it would not pay.
const UNUSED: u64 = u64::MAX;

/// One field's dictionary.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dictionary {
    len: u64,
    /// The entries, in order: a number's code, or for a string, a row that has it.
    values: [u64; MOST_NUMBERS as usize],
}

global_fields!(Dictionary: len values);

/// A dictionary that is in use.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    values: Global<u64>,
    len: u32,
}

/// A value's id in a dictionary, and the bits that an id takes.
pub(super) struct DictionaryId {
    pub number: u32,
    pub width: u32,
    /// Whether the value isn't in the dictionary, and so must follow in full.
    pub is_missing: bool,
}

impl Lookup {
    /// The dictionary, unless it is marked as unused.
    ///
    /// # Safety
    /// An earlier launch has made the `dictionary`.
    #[inline(always)]
    pub unsafe fn of(dictionary: Global<Dictionary>) -> Option<Self> {
        // SAFETY: an earlier launch wrote the dictionary's length.
        let len = unsafe { Dictionary::len(dictionary).load() };
        (len != UNUSED).then_some(Self { values: Dictionary::values(dictionary), len: len as u32 })
    }

    /// The ids of `N` values, by binary search. `compare(i, entry)` compares value `i` with an entry of the dictionary.
    /// The searches advance together, so that their loads overlap. A null gets an id below or above all others.
    #[inline(always)]
    pub fn ids<const N: usize>(
        self,
        field: &Field,
        are_valid: [bool; N],
        compare: impl Fn(usize, u64) -> Ordering,
    ) -> [DictionaryId; N] {
        let (mut lesser, mut are_found) = ([0; N], [false; N]);
        let mut step = self.len.checked_ilog2().map_or(0, |log| 1 << log);
        while step > 0 {
            for index in 0..N {
                // SAFETY: the index is clamped to the dictionary's length, and an earlier launch wrote the entries.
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
            DictionaryId {
                number: if are_valid[index] { number } else { null },
                width: u32::BITS - greatest.leading_zeros(),
                is_missing: are_valid[index] & !are_found[index],
            }
        })
    }
}

/// How `text` compares, in the field's direction, with the string in `row`.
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
    /// Each sample's fingerprint: a number's code, or a hash of a string.
    fingerprints: [u64; MOST_SAMPLES],
    /// The values that enter the dictionary, in any order, and their ranks.
    kept: [u64; MOST_NUMBERS as usize],
    ranks: [u32; MOST_NUMBERS as usize],
    /// How many frequent values were found, which may be more than are kept.
    listed: u32,
    /// For each sample that owns a slot, how many samples equal it, itself included.
    copies: [u32; MOST_SAMPLES],
    /// The hash table. A slot's *owner* is the first sample that hashes to it, and is stored as a complement, so that
    /// an atomic maximum finds it.
    owners: [u32; 1 << SLOTS_LOG],
    room_for_sum: [u32; WARP as usize],
}

/// Makes the dictionaries of the first fields, after the survey. Each field has a block with [`Self::SHARED_BYTES`],
/// whose threads take one sample each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MakeDictionaries {
    /// The rows.
    pub members: Members,
    /// One for each block.
    pub dictionaries: Global<Dictionary>,
    /// The bits in a code of the first stage. If every row fits that, no dictionary is used.
    pub code_bits: u32,
    /// Seeds the choice of samples, and the hash table.
    pub seed: u32,
}

impl Arguments for MakeDictionaries {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members).writes(&mut self.dictionaries);
    }
}

/// A thread's sample.
struct Sample {
    /// The dictionary's entry for it: a number's code, or a string's row.
    value: u64,
    fingerprint: u64,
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
        // SAFETY: control flow is uniform across the block, which has its own dictionary. The barrier in `block_reduce`
        // separates the listing of the kept values from the reading of them and of their count.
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

    /// This thread's sample, from a random position in its equal share of the members.
    ///
    /// # Safety
    /// There are members.
    #[inline(always)]
    unsafe fn draw(&self, entry: Global<FieldEntry>, field: &Field) -> Sample {
        // SAFETY: `sample_place` is below the number of members, whose rows are in the table.
        unsafe {
            let row = self.members.row(sample_place(self.members.len.get(), block_dim(), thread_idx(), self.seed));
            let is_null = !field.are_valid([row])[0];
            if field.kind != kind::STRING {
                let [code] = field.codes(entry.coding().load(), [row]);
                return Sample { value: code, fingerprint: code, is_null, is_wanted: !is_null };
            }
            let strings = entry.strings().load();
            let text = strings.get(field, row);
            let is_wanted = !is_null && text.len <= LONGEST_STRING;
            let (mut fingerprint, mut depth) = (text.len, 0);
            while is_wanted && depth < text.len {
                // The shift drops the bytes past the string's end.
                let spare_bits = 8 * (8 - (text.len - depth).min(8));
                fingerprint = scramble(fingerprint) ^ strings.word(field, text.start + depth) << spare_bits;
                depth += 8;
            }
            Sample { value: row.into(), fingerprint, is_null, is_wanted }
        }
    }
}

/// A multiplicative hash: mixes all bits of a word into its top ones.
#[inline(always)]
fn scramble(word: u64) -> u64 {
    let once = (word ^ word >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (once ^ once >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

/// Lists up to `most` values that occur in more than one sample. If this thread listed one, it returns how many samples
/// have that value, and otherwise zero. A sample whose slot is owned by a different value tries again with another
/// hash, and is left out after [`ATTEMPTS`]. It contains three barriers for each attempt.
///
/// # Safety
/// All threads of the block call this, once.
#[inline(always)]
unsafe fn keep_if_frequent(sample: &Sample, most: u32, seed: u32) -> u32 {
    let (fingerprints, copies) = (shared_array!(SharedLayout, fingerprints), shared_array!(SharedLayout, copies));
    let (owners, listed): (Shared<u32>, _) = (shared_array!(SharedLayout, owners), shared_field!(SharedLayout, listed));
    // SAFETY: barriers separate clearing the slots, claiming them, counting, and reading the counts. Within a phase,
    // shared words change only by atomics. A slot that a sample has claimed has an owner, which is a thread's index.
    unsafe {
        fingerprints.at(thread_idx()).store(sample.fingerprint);
        copies.at(thread_idx()).store(0);
        if thread_idx() == 0 {
            listed.store(0);
        }
        let (mut hash, mut is_looking) = (sample.fingerprint ^ u64::from(seed), sample.is_wanted);
        for _ in 0..opaque(ATTEMPTS) {
            hash = scramble(hash);
            let slot = owners.at((hash >> (u64::BITS - SLOTS_LOG)) as u32);
            for_each_in_block(1 << SLOTS_LOG, |slot| owners.at(slot).store(0));
            sync_threads();
            if is_looking {
                slot.atomic_max(!thread_idx());
            }
            sync_threads();
            if is_looking && fingerprints.at(!slot.load()).load() == sample.fingerprint {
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

/// Whether a dictionary of `kept` entries, which lacks `missed` of the samples, is worth using. For numbers it must at
/// least halve the average bits. For strings it must cover three quarters of the samples.
#[inline(always)]
unsafe fn pays(entry: Global<FieldEntry>, field: &Field, kept: u32, missed: u32) -> bool {
    if field.kind == kind::STRING {
        return 4 * missed <= block_dim();
    }
    // SAFETY: the survey, an earlier launch, has finished writing the statistics.
    let width = NumberFormat::new(field, unsafe { entry.stats().load() }).width;
    let id_width = u32::BITS - (2 * kept + 1).leading_zeros();
    2 * (id_width * block_dim() + width * missed) <= width * block_dim()
}

/// Sorts the `kept` values, which are distinct, into `to`. It ranks them by comparing all pairs, and contains one
/// barrier.
///
/// # Safety
/// All threads of the block call this, after a barrier that follows the listing of the values.
#[inline(always)]
unsafe fn write_in_order(entry: Global<FieldEntry>, field: &Field, kept: u32, to: Global<u64>) {
    let (values, ranks): (Shared<u64>, _) = (shared_array!(SharedLayout, kept), shared_array!(SharedLayout, ranks));
    // SAFETY: indices are below `kept`, and the barrier separates the atomic counting of the ranks from their reading.
    // The values are distinct, so the ranks are a permutation of `0..kept`.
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
