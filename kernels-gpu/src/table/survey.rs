//! The survey: finds the range of each field's values, so that a code spends no bits on what doesn't vary.

use super::codes::batches;
use super::format::NumberFormat;
use super::stats::{FieldStats, Middle};
use super::strings::SURVEYED_BYTES;
use super::{Field, FieldEntry, Fields, Members, kind};
use crate::access::{Arguments, Uses};
use crate::block::block_reduce;
use crate::entry::KernelBody;
use crate::simt::thread::{sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared};

/// Extends each field's statistics to cover these rows. A block has [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SurveyFields(pub Members);

impl Arguments for SurveyFields {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.0);
    }
}

impl SurveyFields {
    /// The strings that a thread takes at once...
    pub const BATCH: usize = 4;
    /// ...and the numbers.
    const NUMBERS: usize = 6;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = WARP * size_of::<FieldStats>() as u32;
}

impl KernelBody<Fields, ()> for SurveyFields {
    const REGISTERS: u32 = 80;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        for index in 0..fields.count {
            let entry = fields.entries.near(index);
            // SAFETY: the loop is uniform across the block. The final barrier separates this field's reduction from the
            // next one's use of shared memory. The statistics are accessed only with atomics.
            unsafe {
                let field = entry.field().load();
                let mine = match field.kind {
                    kind::STRING => self.stats_of_bytes(entry, &field),
                    _ => self.stats_of_codes(entry, &field),
                };
                let all = block_reduce(mine, FieldStats::default(), Shared::start(), FieldStats::join);
                if thread_idx() == 0 {
                    let words = entry.stats().cast::<u64>();
                    words.atomic_max(all.greatest);
                    words.at(1).atomic_max(all.not_least);
                    words.at(2).atomic_or(all.ones);
                    words.at(3).atomic_or(all.zeros);
                    words.at(4).atomic_max(all.minus_nearest);
                }
                sync_threads();
            }
        }
    }
}

impl SurveyFields {
    /// This thread's rows, in batches. Those past the end repeat the final row, which changes no statistic.
    #[inline(always)]
    unsafe fn batches<const N: usize>(&self) -> impl Iterator<Item = [u32; N]> {
        // SAFETY: no kernel of a table's sort writes the count.
        let len = unsafe { self.0.len.get() };
        // SAFETY: the members are below the length.
        batches(len).map(move |members| members.map(|member| unsafe { self.0.row(member.min(len - 1)) }))
    }

    /// The statistics of this thread's numbers. Once they need all of their type's bits, or all but one, as hashes do,
    /// it stops and assumes the whole range. A field with nulls doesn't stop, since the whole range and a null would
    /// take one more bit than the type has.
    #[inline(always)]
    unsafe fn stats_of_codes(&self, entry: Global<FieldEntry>, field: &Field) -> FieldStats {
        let middle = Middle::of(field.bytes);
        let may_stop = field.kind == kind::NUMBER && field.valid.is_null();
        let mut stats = FieldStats::default();
        // SAFETY: `Describe` wrote the entry, and `batches` gives only rows of the table.
        unsafe {
            let coding = entry.coding().load();
            for (turn, rows) in (1u32..).zip(self.batches::<{ Self::NUMBERS }>()) {
                let codes = field.codes(coding, rows);
                let are_valid = field.are_valid(rows);
                if field.valid.is_null() {
                    (0..Self::NUMBERS).for_each(|index| stats = stats.join(FieldStats::of(codes[index], middle)));
                } else {
                    for index in 0..Self::NUMBERS {
                        stats = if are_valid[index] { stats.join(FieldStats::of(codes[index], middle)) } else { stats };
                    }
                }
                // The test is expensive, so it runs only after 2, 4, 8, ... batches.
                if may_stop
                    && turn > 1
                    && turn.is_power_of_two()
                    && NumberFormat::new(field, stats).width + 1 >= 8 * field.bytes
                {
                    return FieldStats::of_all(field.bytes);
                }
            }
        }
        stats
    }

    /// The least and the greatest of the first [`SURVEYED_BYTES`] bytes of this thread's strings.
    #[inline(always)]
    unsafe fn stats_of_bytes(&self, entry: Global<FieldEntry>, field: &Field) -> FieldStats {
        let mut least = u32::from(u8::MAX);
        let mut greatest = 0;
        // SAFETY: `Describe` wrote the entry, and `batches` gives only rows of the table.
        unsafe {
            let strings = entry.strings().load();
            for rows in self.batches::<{ Self::BATCH }>() {
                let are_valid = field.are_valid(rows);
                let texts = rows.map(|row| strings.get(field, row));
                for index in 0..Self::BATCH {
                    let len = if are_valid[index] { texts[index].len.min(SURVEYED_BYTES) as u32 } else { 0 };
                    let mut depth = 0;
                    while depth < len {
                        let word = strings.word(field, texts[index].start + u64::from(depth));
                        for position in 0..8 {
                            // Past the string's end, the word's first byte is taken again.
                            let byte =
                                u32::from(if depth + position < len { word >> (8 * position) } else { word } as u8);
                            least = least.min(byte);
                            greatest = greatest.max(byte);
                        }
                        depth += 8;
                    }
                }
            }
        }
        FieldStats { greatest: greatest.into(), not_least: !u64::from(least), ..FieldStats::default() }
    }
}
