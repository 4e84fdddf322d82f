//! Finds the range of each field's values, so that a code spends no bits on what doesn't vary.

use super::codes::batches;
use super::format::NumberFormat;
use super::spread::{Middle, Spread};
use super::strings::SURVEYED_BYTES;
use super::{Field, FieldEntry, Fields, Members, kind};
use crate::access::{Arguments, Uses};
use crate::block::block_reduce;
use crate::entry::KernelBody;
use crate::simt::thread::{sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared};

/// Widens each field's spread to cover these rows. A block has [`Self::SHARED_BYTES`].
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
    pub const SHARED_BYTES: u32 = WARP * size_of::<Spread>() as u32;
}

impl KernelBody<Fields, ()> for SurveyFields {
    const REGISTERS: u32 = 80;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        for index in 0..fields.count {
            let entry = fields.entries.near(index);
            // SAFETY: the whole block loops alike, and the barrier frees the room for the next field. Spreads are accessed
            // only with atomics.
            unsafe {
                let field = entry.field().load();
                let mine = match field.kind {
                    kind::STRING => self.spread_of_bytes(entry, &field),
                    _ => self.spread_of_codes(entry, &field),
                };
                let all = block_reduce(mine, Spread::default(), Shared::start(), Spread::join);
                if thread_idx() == 0 {
                    let words = entry.spread().cast::<u64>();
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
    /// This thread's rows. Some may repeat.
    #[inline(always)]
    unsafe fn batches<const N: usize>(&self) -> impl Iterator<Item = [u32; N]> {
        // SAFETY: no kernel of a table's sort writes the count.
        let len = unsafe { self.0.len.get() };
        // SAFETY: the members are below the length.
        batches(len).map(move |members| members.map(|member| unsafe { self.0.row(member.min(len - 1)) }))
    }

    /// It stops once the numbers need all of their type's bits, or all but one, as hashes do. With nulls they could then need one more.
    #[inline(always)]
    unsafe fn spread_of_codes(&self, entry: Global<FieldEntry>, field: &Field) -> Spread {
        let middle = Middle::of(field.bytes);
        let may_stop = field.kind == kind::NUMBER && field.valid.is_null();
        let mut spread = Spread::default();
        // SAFETY: the entry is written, and the rows are in the table.
        unsafe {
            let coding = entry.coding().load();
            for (turn, rows) in (1u32..).zip(self.batches::<{ Self::NUMBERS }>()) {
                let codes = field.codes(coding, rows);
                let are_valid = field.are_valid(rows);
                if field.valid.is_null() {
                    (0..Self::NUMBERS).for_each(|index| spread = spread.join(Spread::of(codes[index], middle)));
                } else {
                    for index in 0..Self::NUMBERS {
                        spread = if are_valid[index] { spread.join(Spread::of(codes[index], middle)) } else { spread };
                    }
                }
                if may_stop
                    && turn > 1
                    && turn.is_power_of_two()
                    && NumberFormat::new(field, spread).width + 1 >= 8 * field.bytes
                {
                    return Spread::of_all(field.bytes);
                }
            }
        }
        spread
    }

    #[inline(always)]
    unsafe fn spread_of_bytes(&self, entry: Global<FieldEntry>, field: &Field) -> Spread {
        let mut least = u32::from(u8::MAX);
        let mut greatest = 0;
        // SAFETY: the entry is written, and the rows are in the table.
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
        Spread { greatest: greatest.into(), not_least: !u64::from(least), ..Spread::default() }
    }
}
