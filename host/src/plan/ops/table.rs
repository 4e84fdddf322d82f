//! A table's sort. Each column becomes the fields that kernels read.

use warpsort_kernels::order::{Coding, NumberKind, Ordering};
use warpsort_kernels::runs::FindRuns;
use warpsort_kernels::simt::Address;
use warpsort_kernels::table::{Field, FieldEntry, Strings, kind};

use super::arrays::{address, integers, length};
use crate::key::KeyType;
use crate::op::{Array, Cells, Column, KeyOrder, Table};
use crate::plan::Plan;
use crate::plan::table::TableJob;

pub fn sort(plan: &mut Plan, op: &Table) {
    let rows = op.len() as u64;
    let groups = op.groups.map(|groups| FindRuns {
        starts: integers(groups.offsets),
        closes: 1,
        room: groups.offsets.len() as u64 - 1,
        count: integers(groups.count),
        ..FindRuns::default()
    });
    let fields = op.columns.iter().zip(0..).flat_map(|(column, number)| fields(column, number, rows)).collect();
    let len = length(op.len(), op.count);
    TableJob { fields, rows, len, kept: op.kept() as u64, order: integers(op.rows), groups }.plan(plan)
}

/// The byte of a bitmap that has bit number `first`, and that bit.
fn bit_at(bitmap: Array, first: usize) -> (Address, u32) {
    (address(bitmap).at(first as u64 / 8), first as u32 % 8)
}

/// The fields of the column with this `number`, which has this many `rows`, from the most significant.
fn fields(column: &Column, number: u64, rows: u64) -> Vec<FieldEntry> {
    let (valid, first_valid) = column.valid.map(|(bitmap, first)| bit_at(bitmap, first)).unwrap_or_default();
    let data = address(column.data);
    let len = column.data.bytes() as u64;
    let field = Field {
        data,
        valid,
        first_valid,
        nulls_first: column.nulls_first.into(),
        descending: column.order.descending.into(),
        ..Field::default()
    };
    let string = |field, strings| {
        vec![FieldEntry { field: Field { kind: kind::STRING, ..field }, strings, ..FieldEntry::default() }]
    };
    match column.cells {
        Cells::Keys(key_type) => numbers(column.order, key_type, Field { stride: key_type.bytes() as u64, ..field }),
        Cells::Bits { first, .. } => {
            let (data, first_bit) = bit_at(column.data, first);
            let bit = Field { kind: kind::BIT, data, first_bit, bytes: 1, ..field };
            vec![coded(column.order, bit, NumberKind::Unsigned)]
        }
        Cells::Fixed { width } => {
            let stride = width as u64;
            string(Field { stride, ..field }, Strings { len: rows * stride, ..Strings::default() })
        }
        Cells::Strings { offsets } => {
            let limit = len.min(offsets.index_type.largest);
            let offsets = integers(offsets);
            let ends = offsets.array.at(offsets.bytes.into());
            string(
                Field { bytes: offsets.bytes, ..field },
                Strings { begins: offsets.array, ends, len, limit, column: number },
            )
        }
        Cells::Views { starts, .. } => string(
            Field { bytes: Strings::VIEW_BYTES, stride: starts.len as u64, ..field },
            Strings { begins: data, ends: address(starts), len, limit: len, column: number },
        ),
    }
}

fn numbers(order: KeyOrder, KeyType { layout, number, is_complex, .. }: KeyType, whole: Field) -> Vec<FieldEntry> {
    let bytes = layout.size() as u32;
    let half = |index: u32| Field { data: whole.data.at((index * bytes / 2).into()), bytes: bytes / 2, ..whole };
    if is_complex {
        let parts = [Field { kind: kind::NAN_PARTS, ..half(0) }, half(0), half(1)];
        parts.map(|part| coded(order, part, number)).into()
    } else if bytes == 16 {
        vec![coded(order, half(1), number), coded(order, half(0), NumberKind::Unsigned)]
    } else {
        vec![coded(order, Field { bytes, ..whole }, number)]
    }
}

fn coded(KeyOrder { descending, floats }: KeyOrder, field: Field, number: NumberKind) -> FieldEntry {
    // Kernels move a number to the top of 64 bits.
    let number = match number {
        NumberKind::Float(infinity) => NumberKind::Float(infinity << (64 - 8 * field.bytes)),
        integer => integer,
    };
    let ordering = Ordering { number, descending, floats, bits: (0, 64) };
    FieldEntry { field, coding: Coding::new(ordering).into(), ..FieldEntry::default() }
}
