//! Makes the `Op` of each call. Its class in `_calls.py` says what it does, and lists its inputs and outputs.

use std::slice;

use warpsort::untyped::{
    self, Answer, AnyOrder, Axis, AxisTask, BuiltIn, Cells, Column, Form, Gather, Merge, Op, Reduce, Rows, Runs,
    RunsOutput, Scope, Search, Segments, Sort, Table, TopK, TopP,
};

use crate::arrays::Arrays;
use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::tensor::Tensor;

pub fn op_of<'a>(call: &'a Call, arrays: &mut Arrays<'_, 'a>) -> Result<Op> {
    let queue = |tensors: &'a [Tensor]| Queue { call, tensors: tensors.iter() };
    let mut maker = Maker { call, inputs: queue(&call.inputs), outputs: queue(&call.outputs), arrays };
    match call.name {
        "sort" => maker.sort_or_partition(AxisTask::Sort, call.flag("descending")?),
        "partition" => maker.sort_or_partition(AxisTask::Partition(call.integer("kth")?), false),
        "sort_pairs" => maker.sort_pairs(),
        "select" => maker.select(),
        "top_k" => maker.top_k(),
        "top_p" => maker.top_p(),
        "search" => maker.search(),
        "join" => maker.join(),
        "gather" => maker.gather(),
        "unique" => maker.runs(Maker::unique),
        "runs" => maker.runs(Maker::lengths),
        "run_numbers" => maker.runs(Maker::numbers),
        "reduce" => maker.runs(Maker::reduce),
        "lexsort" => maker.lexsort(),
        "segmented_sort" => maker.segmented_sort(),
        "merge" => maker.merge(),
        other => Err(Failure::Value(format!("there is no call named {other}"))),
    }
}

pub fn same_type(one: &Tensor, other: &Tensor) -> Result<()> {
    if one.key_type == other.key_type { Ok(()) } else { Err(Failure::Type("this call needs keys of one type".into())) }
}

/// The inputs or the outputs that are yet to be taken.
struct Queue<'a> {
    call: &'a Call<'a>,
    tensors: slice::Iter<'a, Tensor>,
}

impl<'a> Queue<'a> {
    fn next(&mut self) -> Result<&'a Tensor> {
        self.tensors.next().ok_or_else(|| self.call.lacks("an array"))
    }

    /// One that the call has only if this option is set.
    fn next_if(&mut self, flag: &str) -> Result<Option<&'a Tensor>> {
        self.call.flag(flag)?.then(|| self.next()).transpose()
    }
}

struct Maker<'m, 'g, 'a> {
    call: &'a Call<'a>,
    inputs: Queue<'a>,
    outputs: Queue<'a>,
    arrays: &'m mut Arrays<'g, 'a>,
}

impl<'a> Maker<'_, '_, 'a> {
    fn order_of(&self, keys: &Tensor, descending: bool) -> Result<BuiltIn> {
        Ok(BuiltIn { key_type: keys.key_type, order: self.call.order(descending)? })
    }

    fn rows_of(&self, keys: &Tensor) -> Result<untyped::Tensor> {
        Ok(untyped::Tensor::new(&keys.shape, self.call.integer("axis")?)?.with_strides(&keys.strides, keys.offset))
    }

    fn sort_or_partition(&mut self, task: AxisTask, descending: bool) -> Result<Op> {
        let keys_out = self.outputs.next_if("wants_keys")?;
        let indices = self.outputs.next_if("wants_indices")?;
        self.along_axis(task, descending, keys_out, indices)
    }

    fn sort_pairs(&mut self) -> Result<Op> {
        let [keys, values] = [self.inputs.next()?, self.inputs.next()?];
        let mut copied =
            |input| Ok::<_, Failure>([self.arrays.input(input)?, self.arrays.output(self.outputs.next()?)?]);
        let form = Form::Copied { keys: copied(keys)?, values: Some(copied(values)?) };
        let order = AnyOrder::BuiltIn(self.order_of(keys, self.call.flag("descending")?)?);
        Ok(Op::Sort(Sort { order, bits: None, form, scope: Scope::Whole { count: None } }))
    }

    fn select(&mut self) -> Result<Op> {
        let ranks = self.call.integers("ranks")?.iter().map(|&rank| rank as isize).collect();
        let keys_out = self.outputs.next()?;
        self.along_axis(AxisTask::Select(ranks), false, Some(keys_out), None)
    }

    fn along_axis(
        &mut self,
        task: AxisTask,
        descending: bool,
        keys_out: Option<&'a Tensor>,
        indices: Option<&'a Tensor>,
    ) -> Result<Op> {
        let keys = self.inputs.next()?;
        Ok(Op::Axis(Axis {
            order: self.order_of(keys, descending)?,
            tensor: self.rows_of(keys)?,
            task,
            keys: self.arrays.strided(keys)?,
            keys_out: keys_out.map(|keys_out| self.arrays.output(keys_out)).transpose()?,
            indices: self.arrays.optional_indices(indices)?,
        }))
    }

    fn top_k(&mut self) -> Result<Op> {
        let whole_rows = self.top(self.call.flag("largest")?)?;
        let mut numbers = |flag| self.inputs.next_if(flag)?.map(|each| self.arrays.input_indices(each)).transpose();
        Ok(Op::TopK(TopK {
            lengths: numbers("has_lengths")?,
            ks: numbers("has_ks")?,
            is_sorted: self.call.flag("is_sorted")?,
            ..whole_rows
        }))
    }

    fn top_p(&mut self) -> Result<Op> {
        let top_k = self.top(true)?;
        let shares = self.arrays.input(self.inputs.next()?)?;
        let counts = self.arrays.output_indices(self.outputs.next()?)?;
        Ok(Op::TopK(TopK { top_p: Some(TopP { shares, counts }), ..top_k }))
    }

    /// A sorted top-k of whole rows.
    fn top(&mut self, largest: bool) -> Result<TopK> {
        let keys = self.inputs.next()?;
        Ok(TopK {
            order: self.order_of(keys, largest)?,
            rows: Rows::Along(self.rows_of(keys)?),
            keys: self.arrays.strided(keys)?,
            k: self.call.integer("k")? as usize,
            keys_out: self.arrays.output(self.outputs.next()?)?,
            indices: self.arrays.output_indices(self.outputs.next()?)?,
            is_sorted: true,
            lengths: None,
            ks: None,
            top_p: None,
        })
    }

    fn search(&mut self) -> Result<Op> {
        let bound = if self.call.flag("is_upper")? { Answer::UpperBound } else { Answer::LowerBound };
        let answer = bound(self.arrays.output_indices(self.outputs.next()?)?);
        self.search_for(answer, self.call.flag("descending")?)
    }

    fn join(&mut self) -> Result<Op> {
        let answer = Answer::Join {
            haystack_positions: self.arrays.output_indices(self.outputs.next()?)?,
            needle_positions: self.arrays.output_indices(self.outputs.next()?)?,
            count: self.arrays.output_word(self.outputs.next()?)?,
        };
        self.search_for(answer, false)
    }

    fn search_for(&mut self, answer: Answer, descending: bool) -> Result<Op> {
        let [haystack, needles] = [self.inputs.next()?, self.inputs.next()?];
        same_type(haystack, needles)?;
        Ok(Op::Search(Search {
            order: AnyOrder::BuiltIn(self.order_of(haystack, descending)?),
            haystack: self.arrays.input(haystack)?,
            haystack_count: None,
            needles: self.arrays.input(needles)?,
            needle_count: None,
            rows: haystack.shape.iter().rev().skip(1).product(),
            are_needles_sorted: false,
            may_use_scratch: true,
            answer,
        }))
    }

    fn gather(&mut self) -> Result<Op> {
        Ok(Op::Gather(Gather {
            values: self.arrays.input(self.inputs.next()?)?,
            indices: self.arrays.input_indices(self.inputs.next()?)?,
            values_out: self.arrays.output(self.outputs.next()?)?,
            count: None,
        }))
    }

    /// A call whose first output is the number of runs, and whose `others` this makes.
    fn runs(&mut self, others: impl FnOnce(&mut Self) -> Result<RunsOutput>) -> Result<Op> {
        let keys = self.inputs.next()?;
        Ok(Op::Runs(Runs {
            order: AnyOrder::BuiltIn(self.order_of(keys, false)?),
            keys: self.arrays.input(keys)?,
            count: None,
            runs: self.arrays.output_indices(self.outputs.next()?)?,
            output: others(self)?,
        }))
    }

    fn unique(&mut self) -> Result<RunsOutput> {
        Ok(RunsOutput::Unique {
            unique: self.arrays.output(self.outputs.next()?)?,
            first_indices: self.arrays.optional_indices(self.outputs.next_if("wants_first_indices")?)?,
            inverse: self.arrays.optional_indices(self.outputs.next_if("wants_inverse")?)?,
            counts: self.arrays.optional_indices(self.outputs.next_if("wants_counts")?)?,
        })
    }

    fn lengths(&mut self) -> Result<RunsOutput> {
        let unique = self.arrays.output(self.outputs.next()?)?;
        let lengths = self.arrays.optional_indices(self.outputs.next_if("wants_lengths")?)?;
        Ok(lengths.map_or(RunsOutput::Keys { unique }, |lengths| RunsOutput::Lengths { unique, lengths }))
    }

    fn numbers(&mut self) -> Result<RunsOutput> {
        Ok(RunsOutput::Numbers { numbers: self.arrays.output_indices(self.outputs.next()?)? })
    }

    fn reduce(&mut self) -> Result<RunsOutput> {
        let reduce = match self.call.word("reduction")? {
            "sum" => Reduce::Sum,
            "min" => Reduce::Min,
            "max" => Reduce::Max,
            other => return Err(Failure::Value(format!("there is no reduction named {other}"))),
        };
        let values = self.inputs.next()?;
        if values.is_complex() {
            return Err(Failure::Type("can't reduce complex values".into()));
        }
        Ok(RunsOutput::Reduce {
            unique: self.arrays.output(self.outputs.next()?)?,
            value_type: values.key_type,
            values: self.arrays.input(values)?,
            reduce,
            results: self.arrays.output(self.outputs.next()?)?,
        })
    }

    fn lexsort(&mut self) -> Result<Op> {
        let mut columns = Vec::new();
        for &descending in self.call.integers("descending")? {
            let keys = self.inputs.next()?;
            let ascending = Column::new(self.arrays.input(keys)?, Cells::Keys(keys.key_type));
            columns.push(Column { order: self.call.order(descending != 0)?, ..ascending });
        }
        let rows = self.outputs.next()?;
        Ok(Op::Table(Table {
            columns,
            count: None,
            limit: rows.len,
            rows: self.arrays.output_indices(rows)?,
            groups: None,
        }))
    }

    /// It sorts its outputs in place, which start as a copy of the keys and as their positions.
    fn segmented_sort(&mut self) -> Result<Op> {
        let [keys, offsets] = [self.inputs.next()?, self.inputs.next()?];
        let form = Form::InPlace {
            keys: self.arrays.in_place(self.outputs.next()?)?,
            values: self.outputs.next_if("wants_indices")?.map(|indices| self.arrays.in_place(indices)).transpose()?,
        };
        Ok(Op::Sort(Sort {
            order: AnyOrder::BuiltIn(self.order_of(keys, self.call.flag("descending")?)?),
            bits: None,
            form,
            scope: Scope::Segments(Segments { begins: self.arrays.input_indices(offsets)?, ends: None, count: None }),
        }))
    }

    fn merge(&mut self) -> Result<Op> {
        let mut merged = || Ok::<_, Failure>([self.inputs.next()?, self.inputs.next()?, self.outputs.next()?]);
        let keys = merged()?;
        let values = self.call.flag("has_values")?.then(merged).transpose()?;
        same_type(keys[0], keys[1])?;
        Ok(Op::Merge(Merge {
            order: AnyOrder::BuiltIn(self.order_of(keys[0], self.call.flag("descending")?)?),
            keys: self.arrays.merged(keys)?,
            values: values.map(|values| self.arrays.merged(values)).transpose()?,
            counts: [None; 2],
        }))
    }
}
