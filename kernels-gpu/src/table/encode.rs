//! Makes each member's code, which is its normalised key.
//!
//! A number is written in its [format](super::format), and a frequent value as its id in a
//! [dictionary](super::dictionary). A string is written as a *symbol* for each byte, counting from 1, and then a 0. So
//! a string comes before any longer one that it is a prefix of, and the next field can follow at once.

use super::codes::batches;
use super::compare::Depth;
use super::dictionary::{Dictionary, Lookup, compare_strings};
use super::format::{NumberFormat, width};
use super::stats::FieldStats;
use super::strings::{SURVEYED_BYTES, Text};
use super::{Codes, Field, FieldEntry, Fields, Members, Strings, Ties, kind};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::simt::Global;

/// The bits of a symbol outside the surveyed bytes, where any of 256 bytes or the end may come.
const WIDEST_SYMBOL: u32 = 9;

/// The symbols that always fit 64 bits.
const SYMBOLS_AT_ONCE: u32 = 64 / WIDEST_SYMBOL;

/// A code that is being written, most significant bits first. New bits are shifted in at the bottom.
#[derive(Clone, Copy)]
struct Packer {
    /// The bits so far, with the lowest word first.
    words: [u32; 4],
    /// The bits that are still free. It is negative once some didn't fit.
    room: i32,
}

impl Packer {
    /// Appends as much as fits of the lowest `width` bits of a word.
    #[inline(always)]
    fn push_word(&mut self, word: u32, width: u32) {
        let kept = width.min(self.room.max(0) as u32);
        let mut below = (u64::from(word) << (u32::BITS - width)) as u32;
        for index in 0..self.words.len() {
            let pair = u64::from(self.words[index]) << u32::BITS | u64::from(below);
            below = core::mem::replace(&mut self.words[index], (pair << kept >> u32::BITS) as u32);
        }
        self.room -= width as i32;
    }

    /// Appends as much as fits of the lowest `width` bits of `value`, up to 96.
    #[inline(always)]
    fn push(&mut self, value: u128, width: u32) {
        if width > 64 {
            self.push_word((value >> 64) as u32, width - 64);
        }
        if width > 32 {
            self.push_word((value >> 32) as u32, width.min(64) - 32);
        }
        self.push_word(value as u32, width.min(32));
    }

    #[inline(always)]
    fn is_truncated(&self) -> bool {
        self.room < 0
    }

    /// The bits so far, moved to the top of a `u128`. `room` is the room that the packer started with.
    #[inline(always)]
    fn finish(&self, room: u32) -> u128 {
        let bits = (0..4).fold(0, |bits, index| bits | u128::from(self.words[index]) << (32 * index));
        bits.unbounded_shl(128 - room + self.room.max(0) as u32)
    }
}

/// Writes the code of each member. It follows the survey.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Encode {
    /// The rows.
    pub members: Members,
    /// Their groups. In the first stage, all of its addresses are null.
    pub ties: Ties,
    /// The codes.
    pub codes: Codes,
    /// Null, or gets each member's row.
    pub rows: Global<u32>,
    /// The dictionaries of the first fields...
    pub dictionaries: Global<Dictionary>,
    /// ...and their number.
    pub dictionary_count: u32,
    /// 1 if any field is a string, and otherwise 0.
    pub has_strings: u32,
}

impl Arguments for Encode {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members)
            .reads(&mut self.ties)
            .reads(&mut self.dictionaries)
            .writes(&mut self.codes)
            .writes(&mut self.rows);
    }
}

/// The rows that a thread takes at once, with strings and without. A string needs more registers.
const STRING_BATCH: usize = 2;
const NUMBER_BATCH: usize = 4;

/// A thread's rows, the depth in each from which it is encoded, and their codes so far.
struct RowBatch<const N: usize> {
    rows: [u32; N],
    starts: [Depth; N],
    packers: [Packer; N],
}

impl KernelBody<Fields, ()> for Encode {
    const REGISTERS: u32 = 80;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: earlier launches have finished the entries, the survey, and any dictionaries and ties. The planner
        // sets `has_strings` if any field is a string.
        unsafe {
            match self.has_strings {
                0 => self.encode::<NUMBER_BATCH>(fields, false),
                _ => self.encode::<STRING_BATCH>(fields, true),
            }
        }
    }
}

impl Encode {
    /// The rows that a thread takes at once.
    pub fn batch(&self) -> usize {
        if self.has_strings == 0 { NUMBER_BATCH } else { STRING_BATCH }
    }

    #[inline(always)]
    unsafe fn encode<const N: usize>(&self, fields: &Fields, has_strings: bool) {
        // SAFETY: members are clamped to the length, so their rows are in the table. Only those below it are stored,
        // each by one thread.
        unsafe {
            let len = self.members.len.get();
            let needs_no_flag = self.ties.groups.is_null() && fields.fit(self.codes.bits());
            let room = self.codes.bits() - u32::from(!needs_no_flag);
            for members in batches::<N>(len) {
                let mut batch = self.start(members.map(|member| member.min(len - 1)), room);
                batch.push_fields(self, fields, has_strings);
                for index in 0..N {
                    if members[index] < len {
                        self.store(members[index], batch.rows[index], &batch.packers[index], room);
                    }
                }
            }
        }
    }

    /// Starts the codes of these `members`. After the first stage, a code begins with its group's number, and goes on
    /// from the depth at which the group's rows first differ.
    #[inline(always)]
    unsafe fn start<const N: usize>(&self, members: [u64; N], room: u32) -> RowBatch<N> {
        // SAFETY: the members are below the length, and `ListTies` gave each a group below the count of groups.
        unsafe {
            let mut batch = RowBatch {
                rows: members.map(|member| self.members.row(member)),
                starts: [Depth::START; N],
                packers: [Packer { words: [0; 4], room: room as i32 }; N],
            };
            if !self.ties.groups.is_null() {
                let group_bits = width((self.ties.counts.at(1).load() - 1).into());
                for index in 0..N {
                    let group = self.ties.groups.at(members[index]).load();
                    batch.starts[index] = Depth(!self.ties.not_depths.near(group).load());
                    batch.packers[index].push_word(group, group_bits);
                }
            }
            batch
        }
    }

    #[inline(always)]
    unsafe fn store(&self, member: u64, row: u32, packer: &Packer, room: u32) {
        let flag = if packer.is_truncated() { self.codes.flag() } else { 0 };
        let own_row = if self.codes.row_bits > 0 { row } else { 0 };
        // SAFETY: the member is below the length, and only this thread writes its code and its row.
        unsafe {
            self.codes.store(member, packer.finish(room) | flag | u128::from(own_row));
            if !self.rows.is_null() {
                self.rows.at(member).store(row);
            }
        }
    }
}

impl<const N: usize> RowBatch<N> {
    /// Appends each row's fields from its starting depth on, until the fields end or all the batch's codes are
    /// truncated.
    #[inline(always)]
    unsafe fn push_fields(&mut self, encode: &Encode, fields: &Fields, has_strings: bool) {
        let mut next = self.starts.map(Depth::field).into_iter().fold(u32::MAX, u32::min);
        while next < fields.count && !self.packers.iter().all(Packer::is_truncated) {
            let entry = fields.entries.near(next);
            // SAFETY: `next` is below the count of entries, and is checked against that of dictionaries. Earlier
            // launches wrote both, and the rows are in the table.
            unsafe {
                let field = entry.field().load();
                let has_one = next < encode.dictionary_count;
                let lookup = if has_one { Lookup::of(encode.dictionaries.near(next)) } else { None };
                match field.kind {
                    kind::STRING if has_strings => self.push_strings(next, entry, &field, lookup),
                    _ => self.push_numbers(next, entry, &field, lookup),
                }
            }
            next += 1;
        }
    }

    #[inline(always)]
    unsafe fn push_numbers(&mut self, number: u32, entry: Global<FieldEntry>, field: &Field, lookup: Option<Lookup>) {
        // SAFETY: earlier launches wrote the entry, which describes `field`, and the rows are in the table.
        unsafe {
            let are_valid = field.are_valid(self.rows);
            let codes = field.codes(entry.coding().load(), self.rows);
            let mut are_wanted = self.starts.map(|start| number >= start.field());
            if let Some(lookup) = lookup {
                let ids = lookup.ids(field, are_valid, |index, code| codes[index].cmp(&code));
                for index in 0..N {
                    let id = &ids[index];
                    self.packers[index].push_word(id.number, if are_wanted[index] { id.width } else { 0 });
                    are_wanted[index] &= id.is_missing;
                }
            }
            if are_wanted.into_iter().fold(false, |any, is_wanted| any | is_wanted) {
                let format = NumberFormat::new(field, entry.stats().load());
                for index in 0..N {
                    if are_wanted[index] {
                        self.packers[index].push(format.value(codes[index], are_valid[index]), format.width);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn push_strings(&mut self, number: u32, entry: Global<FieldEntry>, field: &Field, lookup: Option<Lookup>) {
        // SAFETY: earlier launches wrote the entry, which describes `field`, and the rows are in the table.
        unsafe {
            let strings = entry.strings().load();
            let are_valid = field.are_valid(self.rows);
            let texts = self.rows.map(|row| strings.get(field, row));
            for index in 0..N {
                let (start, packer) = (self.starts[index], &mut self.packers[index]);
                if number < start.field() {
                    continue;
                }
                let depth = if number == start.field() { start.bytes() } else { 0 };
                let mut is_wanted = are_valid[index];
                let text = Text { len: if is_wanted { texts[index].len } else { 0 }, ..texts[index] };
                // A string starts with its id, or else with a bit that orders any nulls. A code that resumes inside the
                // string needs neither.
                if let Some(lookup) = lookup.filter(|_| depth == 0) {
                    let [id] = lookup.ids(field, [is_wanted], |_, row| compare_strings(field, &strings, text, row));
                    packer.push_word(id.number, id.width);
                    is_wanted = id.is_missing;
                } else if depth == 0 && !field.valid.is_null() {
                    packer.push_word((is_wanted == (field.nulls_first != 0)).into(), 1);
                }
                if is_wanted {
                    push_symbols(packer, field, &strings, entry.stats().load(), text, depth);
                }
            }
        }
    }
}

/// Appends the symbols of a string from byte `depth` on, and then its end. Within the surveyed bytes, symbols count
/// from the least byte that was seen, and so are narrower.
#[inline(always)]
unsafe fn push_symbols(
    packer: &mut Packer,
    field: &Field,
    strings: &Strings,
    stats: FieldStats,
    text: Text,
    mut depth: u64,
) {
    while depth <= text.len && !packer.is_truncated() {
        let is_surveyed = depth < SURVEYED_BYTES;
        let least = if is_surveyed { !stats.not_least as u32 } else { 0 };
        let symbol_bits = if is_surveyed { 32 - (stats.range() as u32 + 1).leading_zeros() } else { WIDEST_SYMBOL };
        // The symbols of one iteration have the same width, so it stops at the end of the surveyed bytes.
        let same_width =
            if is_surveyed { SYMBOLS_AT_ONCE.min((SURVEYED_BYTES - depth) as u32) } else { SYMBOLS_AT_ONCE };
        let bytes = (text.len - depth).min(same_width.into()) as u32;
        let count = same_width.min(bytes + 1);

        // SAFETY: the strings are the field's, and `word` reads only inside their data.
        let word = unsafe { strings.word(field, text.start + depth) };
        let mut symbols = 0;
        for position in 0..SYMBOLS_AT_ONCE {
            let symbol =
                if position < bytes { (u32::from((word >> (8 * position)) as u8) + 1).wrapping_sub(least) } else { 0 };
            symbols = symbols << symbol_bits | u64::from(symbol);
        }
        symbols >>= (SYMBOLS_AT_ONCE - count) * symbol_bits;
        let flip = if field.descending != 0 { (1 << (count * symbol_bits)) - 1 } else { 0 };
        packer.push((symbols ^ flip).into(), count * symbol_bits);
        depth += u64::from(count);
    }
}
