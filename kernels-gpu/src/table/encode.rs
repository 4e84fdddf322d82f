//! Makes each row's code.
//!
//! A number is written as its distance from the least, without the gap around zero and the low bits that never vary. A
//! null is one more value, below or above the others. A string is written as a *symbol* for each byte, counting from 1, and
//! then a 0. So a string comes before those that it starts, and the next field can follow at once.

use super::codes::for_each_batch;
use super::compare::Depth;
use super::spread::{Middle, Spread};
use super::strings::{SURVEYED_BYTES, Text};
use super::{Codes, Field, FieldEntry, Fields, Members, Strings, Ties, kind};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::simt::Global;

/// A symbol for any byte has this many bits.
const WIDEST_SYMBOL: u32 = 9;

/// So this many fit a word.
const SYMBOLS_AT_ONCE: u32 = 64 / WIDEST_SYMBOL;

/// The bits that a number up to `greatest` takes.
#[inline(always)]
fn width(greatest: u128) -> u32 {
    128 - greatest.leading_zeros()
}

/// A code that is being written, from its top.
#[derive(Clone, Copy)]
struct Packer {
    bits: u128,
    /// The bits that are still free. It is negative once some didn't fit.
    room: i32,
}

impl Packer {
    /// Appends as much as fits of a `value` with this `width`, which is below 128.
    #[inline(always)]
    fn push(&mut self, value: u128, width: u32) {
        if !self.is_cut() {
            let kept = width.min(self.room as u32);
            self.bits = self.bits << kept | value >> (width - kept);
            self.room -= width as i32;
        }
    }

    #[inline(always)]
    fn is_cut(&self) -> bool {
        self.room < 0
    }

    /// The code at the top of its bits, if it started with this much `room`.
    #[inline(always)]
    fn finish(&self, room: u32) -> u128 {
        self.bits.unbounded_shl(128 - room + self.room.max(0) as u32)
    }
}

/// How the numbers of one field are written.
struct NumberFormat {
    middle: Middle,
    gap: u64,
    least: u64,
    shift: u32,
    /// What is added to each value, and what a null gets.
    first: u32,
    null: u128,
    width: u32,
}

impl NumberFormat {
    #[inline(always)]
    fn new(field: &Field, spread: Spread) -> Self {
        let shift = (spread.ones & spread.zeros).trailing_zeros() % 64;
        let middle = Middle::of(field.bytes);
        // Closing the gap must leave the low bits as they are.
        let gap = spread.gap() >> shift << shift;
        let least = middle.close(gap, !spread.not_least);
        let range = middle.close(gap, spread.greatest).saturating_sub(least);
        let nulls = u32::from(!field.valid.is_null());
        let greatest = u128::from(range >> shift) + u128::from(nulls);
        let null = if field.nulls_first != 0 { 0 } else { greatest };
        Self { middle, gap, least, shift, first: nulls & field.nulls_first, null, width: width(greatest) }
    }

    #[inline(always)]
    fn value(&self, code: u64, is_valid: bool) -> u128 {
        if is_valid {
            u128::from(self.middle.close(self.gap, code).wrapping_sub(self.least) >> self.shift)
                + u128::from(self.first)
        } else {
            self.null
        }
    }
}

impl Fields {
    /// Whether every row fits these `bits` whole.
    ///
    /// # Safety
    /// The survey is done.
    #[inline(always)]
    pub(super) unsafe fn fit(&self, bits: u32) -> bool {
        let mut needed = 0;
        for index in 0..self.count {
            let entry = self.entries.near(index);
            // SAFETY: the caller's contract.
            let (field, spread) = unsafe { (entry.field().load(), entry.spread().load()) };
            needed += NumberFormat::new(&field, spread).width;
            if field.kind == kind::STRING || needed > bits {
                return false;
            }
        }
        true
    }
}

/// Writes the code of each member. It follows the survey.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Encode {
    /// The rows.
    pub members: Members,
    /// Their groups. In the first round, all of it is null.
    pub ties: Ties,
    /// The codes.
    pub codes: Codes,
    /// Null, or gets each member's row.
    pub rows: Global<u32>,
}

impl Arguments for Encode {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.members).reads(&mut self.ties).writes(&mut self.codes).writes(&mut self.rows);
    }
}

impl Encode {
    /// The rows that a thread takes at once.
    pub const BATCH: usize = 2;
}

/// The rows of a batch, where their codes start, and those codes so far.
struct RowBatch {
    rows: [u32; Encode::BATCH],
    starts: [Depth; Encode::BATCH],
    packers: [Packer; Encode::BATCH],
}

impl KernelBody<Fields, ()> for Encode {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: members below the length have rows of the table, and one writer each.
        unsafe {
            let len = self.members.len.get();
            let needs_no_flag = self.ties.groups.is_null() && fields.fit(self.codes.bits());
            let room = self.codes.bits() - u32::from(!needs_no_flag);
            for_each_batch::<{ Self::BATCH }>(len, |members| {
                let mut batch = self.start(members.map(|member| member.min(len - 1)), room);
                batch.push_fields(fields);
                for index in 0..Self::BATCH {
                    if members[index] < len {
                        self.store(members[index], batch.rows[index], &batch.packers[index], room);
                    }
                }
            });
        }
    }
}

impl Encode {
    /// A tie's code starts with its group's number, and goes on from where the group first differs.
    #[inline(always)]
    unsafe fn start(&self, members: [u64; Self::BATCH], room: u32) -> RowBatch {
        // SAFETY: the members are below the length, and their groups below the number of those.
        unsafe {
            let mut batch = RowBatch {
                rows: members.map(|member| self.members.row(member)),
                starts: [Depth::START; Self::BATCH],
                packers: [Packer { bits: 0, room: room as i32 }; Self::BATCH],
            };
            if !self.ties.groups.is_null() {
                let group_bits = width((self.ties.counts.at(1).load() - 1).into());
                for index in 0..Self::BATCH {
                    let group = self.ties.groups.at(members[index]).load();
                    batch.starts[index] = Depth(!self.ties.not_depths.near(group).load());
                    batch.packers[index].push(group.into(), group_bits);
                }
            }
            batch
        }
    }

    #[inline(always)]
    unsafe fn store(&self, member: u64, row: u32, packer: &Packer, room: u32) {
        let flag = if packer.is_cut() { self.codes.flag() } else { 0 };
        let own_row = if self.codes.row_bits > 0 { row } else { 0 };
        // SAFETY: the member is this thread's.
        unsafe {
            self.codes.store(member, packer.finish(room) | flag | u128::from(own_row));
            if !self.rows.is_null() {
                self.rows.at(member).store(row);
            }
        }
    }
}

impl RowBatch {
    #[inline(always)]
    unsafe fn push_fields(&mut self, fields: &Fields) {
        let mut next = self.starts.map(Depth::field).into_iter().fold(u32::MAX, u32::min);
        while next < fields.count && !self.packers.iter().all(Packer::is_cut) {
            let entry = fields.entries.near(next);
            // SAFETY: the entry is written, and the rows are in the table.
            unsafe {
                let field = entry.field().load();
                match field.kind {
                    kind::STRING => self.push_strings(next, entry, &field),
                    _ => self.push_numbers(next, entry, &field),
                }
            }
            next += 1;
        }
    }

    #[inline(always)]
    unsafe fn push_numbers(&mut self, number: u32, entry: Global<FieldEntry>, field: &Field) {
        // SAFETY: as in `push_fields`.
        unsafe {
            let are_valid = field.are_valid(self.rows);
            let codes = field.codes(entry.coding().load(), self.rows);
            let scale = NumberFormat::new(field, entry.spread().load());
            for index in 0..Encode::BATCH {
                if number >= self.starts[index].field() {
                    self.packers[index].push(scale.value(codes[index], are_valid[index]), scale.width);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn push_strings(&mut self, number: u32, entry: Global<FieldEntry>, field: &Field) {
        // SAFETY: as in `push_fields`.
        unsafe {
            let strings = entry.strings().load();
            let are_valid = field.are_valid(self.rows);
            let texts = self.rows.map(|row| strings.get(field, row));
            let spread = entry.spread().load();
            for index in 0..Encode::BATCH {
                let start = self.starts[index];
                if number < start.field() {
                    continue;
                }
                let depth = if number == start.field() { start.bytes() } else { 0 };
                if depth == 0 && !field.valid.is_null() {
                    self.packers[index].push((are_valid[index] == (field.nulls_first != 0)).into(), 1);
                }
                if are_valid[index] {
                    push_symbols(&mut self.packers[index], field, &strings, spread, texts[index], depth);
                }
            }
        }
    }
}

/// Appends the string from this `depth` on, and its end.
#[inline(always)]
unsafe fn push_symbols(
    packer: &mut Packer,
    field: &Field,
    strings: &Strings,
    spread: Spread,
    text: Text,
    mut depth: u64,
) {
    while depth <= text.len && !packer.is_cut() {
        let is_surveyed = depth < SURVEYED_BYTES;
        let least = if is_surveyed { !spread.not_least as u32 } else { 0 };
        let symbol_bits = if is_surveyed { 32 - (spread.range() as u32 + 1).leading_zeros() } else { WIDEST_SYMBOL };
        let alike = if is_surveyed { SYMBOLS_AT_ONCE.min((SURVEYED_BYTES - depth) as u32) } else { SYMBOLS_AT_ONCE };
        let bytes = (text.len - depth).min(alike.into()) as u32;
        let count = alike.min(bytes + 1);

        // SAFETY: the strings are the field's.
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
