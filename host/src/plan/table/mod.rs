//! Plans the sort of a table's rows. `warpsort_kernels::table` explains the method.

mod stages;
pub mod tuning;

use stages::Stages;
use warpsort_kernels::block::{Arrays, Integers, Length};
use warpsort_kernels::checks::ReportFirstBad;
use warpsort_kernels::fault::BAD_STRING;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::runs::FindRuns;
use warpsort_kernels::scan::Sum;
use warpsort_kernels::simt::Global;
use warpsort_kernels::table::{
    CheckStrings, Codes, Describe, FieldEntry, Fields, FindLeastRows, ListStretches, Members, PutRows,
};

use super::{Plan, SortData, radix, runs, scan};
use crate::plan::Binding;

/// A sort of a table.
pub struct TableJob {
    /// The fields of all columns, of which there is at least one.
    pub fields: Vec<FieldEntry>,
    /// The number of rows, or with a count, the most.
    pub rows: u64,
    /// The number of rows, with any count on the device.
    pub len: Length,
    /// How many of the sorted rows are wanted: at most all.
    pub kept: u64,
    /// Gets the indices of the wanted rows, in sorted order.
    pub order: Integers,
    /// The outputs for the runs of equal rows among them, if any are wanted.
    pub groups: Option<FindRuns>,
}

impl TableJob {
    pub fn plan(&self, plan: &mut Plan) {
        let kept = plan.add_counts([self.len, Length::default()], self.kept);
        let table = self.describe(plan);
        let mut ends = Global::NULL;
        if self.kept > 0 {
            let chunk_len = self.chunk_len(plan);
            let is_listed = chunk_len.is_some();
            let (order, len) = match chunk_len {
                Some(chunk_len) => self.list_candidates(plan, &table, chunk_len),
                None if self.kept < self.rows => (Integers { array: plan.scratch(4 * self.rows), bytes: 4 }, self.len),
                None => (self.order, self.len),
            };
            if self.groups.is_some() {
                ends = plan.scratch(len.most);
            }
            plan.phase(|plan| Stages { table: &table, job: self, order, len, is_listed, ends }.sort(plan));
            if is_listed {
                plan.copy(order.array, self.order.array, self.kept * u64::from(order.bytes));
            } else if self.kept < self.rows {
                let members = Members { order: self.order, positions: Global::NULL, len: kept };
                let put = PutRows { members, codes: Codes::default(), rows: order.array.cast(), ends: Global::NULL };
                plan.launch_over(&table, put, self.kept);
            }
        }
        if let Some(groups) = self.groups {
            self.list_groups(plan, ends, kept, groups);
        }
    }

    /// Copies the fields' descriptions to the device, checks the offsets of strings, and returns the binding of the
    /// table's kernels.
    fn describe(&self, plan: &mut Plan) -> Binding {
        let entries = plan.scratch::<FieldEntry>(self.fields.len().next_multiple_of(Describe::BATCH) as u64);
        // SAFETY: the next launches write the entries, whose columns all have this many rows.
        let table = Binding::table(unsafe { Fields::new(entries, self.fields.len() as u32, self.rows as u32) });
        for (batch, first) in self.fields.chunks(Describe::BATCH).zip((0..).step_by(Describe::BATCH)) {
            let padded = std::array::from_fn(|index| batch.get(index).copied().unwrap_or_default());
            plan.launch_over(&table, Describe { entries: padded, to: entries.at(first) }, 1);
        }

        let mut with_offsets = (0..).zip(&self.fields).filter(|(_, entry)| !entry.strings.begins.is_null()).peekable();
        if with_offsets.peek().is_some() {
            let first_bad = plan.filled(1, 0);
            for (index, _) in with_offsets {
                let check = CheckStrings { entry: entries.at(index), len: self.len, first_bad };
                plan.launch_over(&table, check, self.rows.div_ceil(CheckStrings::BATCH as u64));
            }
            let report = ReportFirstBad { first_bad, kind: BAD_STRING, limit: 0, fault: FaultSlot::default() };
            plan.launch_over(&Binding::plain(), report, 1);
        }
        table
    }

    /// Scratch for this many indices of rows, as wide as the result's.
    fn list(&self, plan: &mut Plan, len: u64) -> Integers {
        Integers { array: plan.scratch(len * u64::from(self.order.bytes)), ..self.order }
    }

    /// The length of a chunk, if the limit is small enough for narrowing the table to pay, and the host knows the
    /// number of rows. About √(rows / kept) makes the two sorts equally short.
    fn chunk_len(&self, plan: &Plan) -> Option<u64> {
        let ratio = self.rows / self.kept;
        let is_worthwhile = ratio >= plan.device.limit_from_ratio().into() && self.len.count.is_null();
        is_worthwhile.then(|| ratio.isqrt().next_multiple_of(32).min(ratio))
    }

    /// Lists the rows that can be among those kept, by ascending index, so that the sort stays stable. Returns the list
    /// and its length.
    fn list_candidates(&self, plan: &mut Plan, table: &Binding, chunk_len: u64) -> (Integers, Length) {
        let chunks = self.rows / chunk_len;
        let least = self.list(plan, chunks);
        let find = FindLeastRows { least, chunks: chunks as u32, chunk_len: chunk_len as u32 };
        plan.launch_over(table, find, 32 * chunks);
        let stages =
            Stages { table, job: self, order: least, len: Length::known(chunks), is_listed: true, ends: Global::NULL };
        plan.phase(|plan| stages.sort(plan));

        let chosen = Arrays { keys: least.array, ..Arrays::default() };
        plan.phase(|plan| radix::sort(plan, &SortData::in_place(Binding::unsigned(least.bytes), self.kept, chosen, 0)));
        let len = self.kept * chunk_len + self.rows % chunk_len;
        let list = self.list(plan, len);
        let count = self.kept as u32;
        plan.launch_over(
            table,
            ListStretches { chosen: least, list, len: len as u32, count, chunk_len: chunk_len as u32 },
            len,
        );
        (list, Length::known(len))
    }

    /// Writes the runs of equal rows. The exclusive sum of the tail flags in `ends` gives equal rows the same number,
    /// so their runs are the runs of those numbers.
    fn list_groups(&self, plan: &mut Plan, ends: Global<u32>, len: Length, groups: FindRuns) {
        let numbers = Integers { array: plan.scratch(4 * self.kept), bytes: 4 };
        let lengths = Integers { array: ends.cast(), bytes: 4 };
        let begins = Integers::default();
        let sum = Sum { lengths, begins, len, longest: 1, offsets: numbers, room: self.kept, most: self.kept };
        scan::exclusive_sum(plan, sum);
        runs::find(plan, &Binding::unsigned(4), FindRuns { keys: numbers.array, len, ..groups });
    }
}
