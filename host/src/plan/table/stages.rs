//! Plans the stages that sort a list of rows. The host doesn't wait to learn how many rows still tie, so the number of
//! stages follows from the columns' types and sizes alone, and a stage with no ties does nothing.

use warpsort_kernels::block::{Arrays, Integers, Length};
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::simt::Global;
use warpsort_kernels::table::{
    Codes, Encode, FieldEntry, FindDifferences, ListTies, MakeDictionaries, Members, PutRows, SurveyFields, Ties, kind,
};

use super::TableJob;
use crate::plan::Binding;
use crate::plan::{Grid, Plan, SMALL_THREADS, SortData, merge_sort, radix, scan};

/// The bytes of a code in every stage after the first.
const WIDE_CODE: u32 = 16;

/// A code holds about this many bytes of a string outside its surveyed bytes, at 9 bits each.
const STRING_BYTES_PER_STAGE: u64 = 11;

/// The dictionaries of so many fields take half a MiB.
const MOST_DICTIONARIES: u64 = 256;

/// The sort of one list of rows: a whole table, or candidates for its first rows.
pub struct Stages<'a> {
    pub table: &'a Binding,
    pub job: &'a TableJob,
    /// The result.
    pub order: Integers,
    /// Its length, whose `most` isn't zero.
    pub len: Length,
    /// Whether `order` starts with the rows to sort, by ascending index. Otherwise all rows of the table are sorted.
    pub is_listed: bool,
    /// See [`PutRows::ends`].
    pub ends: Global<u32>,
}

/// Estimates of a row's bits, from the columns' types and sizes.
#[derive(Default)]
struct Widths {
    /// The most bits that its numbers can take.
    most: u32,
    /// The most that they take, unless one of 4 or 8 bytes needs an extra bit for nulls, or a complex one has a NaN.
    likely: u32,
    /// The stages that its strings are likely to need, from their average length.
    strings: u32,
}

impl Widths {
    fn of(fields: &[FieldEntry], rows: u64) -> Self {
        let mut widths = Self::default();
        for FieldEntry { field, strings, .. } in fields {
            let null = u32::from(!field.valid.is_null());
            let (most, likely) = match field.kind {
                kind::STRING => (0, 0),
                kind::BIT => (1 + null, 1 + null),
                kind::NAN_PARTS => (2 + null, null),
                _ => (8 * field.bytes + null, 8 * field.bytes + if field.bytes <= 2 { null } else { 0 }),
            };
            widths.most += most;
            widths.likely += likely;
            if field.kind == kind::STRING {
                widths.strings += (strings.len / rows / STRING_BYTES_PER_STAGE).clamp(1, 1000) as u32;
            }
        }
        widths
    }

    fn first_code_bytes(&self) -> u32 {
        if self.strings > 0 { WIDE_CODE } else { self.likely.div_ceil(8).next_power_of_two().clamp(4, WIDE_CODE) }
    }

    /// The number of stages after the first, up to `most`. Values mostly need far fewer bits than their types, so it
    /// allows one stage for every two codes' worth of numbers.
    fn further_stages(&self, most: u32) -> u32 {
        if self.strings == 0 && self.most <= 8 * self.first_code_bytes() {
            return 0;
        }
        (1 + self.strings + self.likely.saturating_sub(1) / (16 * WIDE_CODE)).min(most)
    }
}

impl Stages<'_> {
    pub fn sort(&self, plan: &mut Plan) {
        let widths = Widths::of(&self.job.fields, self.job.rows);
        let further = widths.further_stages(plan.device.most_table_rounds());
        let bytes = widths.first_code_bytes();
        let array = plan.scratch(self.len.most * u64::from(if further > 0 { WIDE_CODE } else { bytes }));
        let mut codes = Codes { array, bytes, row_bits: 0 };
        let sorted = Members { order: self.order, positions: Global::NULL, len: self.len };
        let first = self.survey(plan, sorted, codes, further > 0);
        self.first_stage(plan, first, sorted);
        let mut members = sorted;
        if further == 0 {
            return;
        }

        let positions = [plan.scratch(self.len.most), plan.scratch(self.len.most)];
        let groups = plan.scratch(self.len.most);
        let not_depths = plan.scratch(self.len.most / 2);
        let rows = if further > 1 { plan.scratch(self.len.most) } else { Global::NULL };
        for stage in 1..=further {
            let ties = Ties { counts: plan.scratch(2), groups, not_depths };
            members = self.list_ties(plan, members, codes, positions[stage as usize % 2], ties);
            let (row_bits, rows) = if stage == further { (Codes::ROW_BITS, Global::NULL) } else { (0, rows) };
            codes = Codes { array, bytes: WIDE_CODE, row_bits };
            self.further_stage(plan, Encode { members, ties, codes, rows, ..first });
        }
    }

    /// Plans the survey and any dictionaries, and returns the first stage's encoding kernel. Dictionaries help only if
    /// codes `may_be_truncated`.
    fn survey(&self, plan: &mut Plan, sorted: Members, codes: Codes, may_be_truncated: bool) -> Encode {
        let members = if self.is_listed { sorted } else { Members { order: Integers::default(), ..sorted } };
        let blocks = self.len.most.div_ceil(u64::from(SMALL_THREADS) * SurveyFields::BATCH as u64);
        let grid = Grid::new(blocks, SMALL_THREADS, SurveyFields::SHARED_BYTES);
        plan.launch_in_waves(1, self.table, false, SurveyFields(members), grid);

        let device = plan.device;
        let is_worthwhile = may_be_truncated && self.len.most >= device.dictionaries_from().into();
        let count = if is_worthwhile { MOST_DICTIONARIES.min(self.job.fields.len() as u64) } else { 0 };
        let dictionaries = if is_worthwhile { plan.scratch(count) } else { Global::NULL };
        let make = MakeDictionaries { members, dictionaries, code_bits: 8 * codes.bytes, seed: device.sample_seed };
        let threads = device.dictionary_samples().min(MakeDictionaries::MOST_THREADS);
        plan.launch(self.table, false, make, Grid::new(count, threads, MakeDictionaries::SHARED_BYTES));
        let has_strings = self.job.fields.iter().any(|entry| entry.field.kind == kind::STRING);
        Encode {
            members,
            ties: Ties::default(),
            codes,
            rows: Global::NULL,
            dictionaries,
            dictionary_count: count as u32,
            has_strings: has_strings.into(),
        }
    }

    fn first_stage(&self, plan: &mut Plan, encode: Encode, sorted: Members) {
        let codes = encode.codes;
        self.encode(plan, encode);
        let arrays = Arrays { keys: codes.array, values: self.order.array };
        let mut data =
            SortData::in_place(Binding::unsigned(codes.bytes), self.len.most, arrays, self.order.bytes.into())
                .with_length(self.len);
        if !self.is_listed {
            data.input.values = Global::NULL;
            data.value_bytes = 0;
            data.index_bytes = self.order.bytes;
        }
        plan.phase(|plan| radix::sort(plan, &data));
        if !self.ends.is_null() {
            plan.launch_over(
                self.table,
                PutRows { members: sorted, codes, rows: Global::NULL, ends: self.ends },
                self.len.most,
            );
        }
    }

    /// Lists the `members` that still tie, and returns them as the next stage's members.
    fn list_ties(
        &self,
        plan: &mut Plan,
        members: Members,
        codes: Codes,
        positions: Global<u32>,
        ties: Ties,
    ) -> Members {
        plan.phase(|plan| {
            let tiles = self.len.most.div_ceil((SMALL_THREADS * ListTies::STEPS).into());
            let (tickets, [chain]) = scan::chains(plan, tiles);
            let grid = Grid::new(tiles, SMALL_THREADS, ListTies::SHARED_BYTES);
            plan.launch(self.table, false, ListTies { members, codes, positions, ties, tickets, chain }, grid);
        });
        Members { positions, len: Length::known(self.len.most).left_in(ties.counts), ..members }
    }

    fn further_stage(&self, plan: &mut Plan, encode: Encode) {
        let Encode { members, ties, codes, rows, .. } = encode;
        self.launch_over(plan, FindDifferences { members, ties }, self.len.most);
        self.encode(plan, encode);

        let is_last = codes.row_bits > 0;
        let (order, value_bytes) = if is_last { (self.table.clone(), 0) } else { (Binding::unsigned(WIDE_CODE), 4) };
        let arrays = Arrays { keys: codes.array, values: rows.cast() };
        let data =
            SortData { count: Some(members.len), ..SortData::in_place(order, self.len.most, arrays, value_bytes) };
        plan.phase(|plan| if is_last { merge_sort::sort_mostly_empty(plan, &data) } else { radix::sort(plan, &data) });
        self.launch_over(plan, PutRows { members, codes, rows, ends: self.ends }, self.len.most);
    }

    fn encode(&self, plan: &mut Plan, encode: Encode) {
        self.launch_over(plan, encode, self.len.most.div_ceil(encode.batch() as u64));
    }

    /// Launches a small grid that loops. Each thread starts by reading the fields, and in later stages mostly finds no
    /// work, so more blocks would only add cost.
    fn launch_over(&self, plan: &mut Plan, kernel: impl Kernel, threads: u64) {
        let grid = Grid::new(threads.div_ceil(SMALL_THREADS.into()), SMALL_THREADS, 0);
        plan.launch_in_waves(2, self.table, false, kernel, grid);
    }
}
