//! The calls. Each fills the outputs that it is given, as the Rust call of the same name does.
#![allow(clippy::too_many_arguments, reason = "Python passes them by name")]

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use warpsort::KeyOrder;
use warpsort::untyped::{
    self, Answer, AnyOrder, Axis, AxisTask, BuiltIn, Cells, Column, Form, Merge, Op, Rows, Runs, RunsOutput, Scope,
    Search, Segments, Sort, Table, TopK,
};

use crate::dlpack::Tensor;
use crate::host;
use crate::runner::{Call, Runner};
use crate::stream::Stream;
use crate::values::Floats;

type Array<'a, 'py> = &'a Bound<'py, PyAny>;

#[pymethods]
impl Runner {
    /// For host arrays, whose capsules `lend` gives.
    #[staticmethod]
    fn on_host(lend: Py<PyAny>) -> Self {
        Self { lend, stream: None }
    }

    /// For arrays on a device, and a stream there. See [`Stream`]. It allocates `kept_bytes` now, and serves small calls from
    /// those.
    #[staticmethod]
    #[pyo3(signature = (device, stream, lend, allocate, *, waits = false, kept_bytes = 0))]
    fn on_stream(
        py: Python,
        device: usize,
        stream: usize,
        lend: Py<PyAny>,
        allocate: Py<PyAny>,
        waits: bool,
        kept_bytes: usize,
    ) -> PyResult<Self> {
        let (address, owner) = if kept_bytes > 0 { allocate.call1(py, (kept_bytes,))?.extract(py)? } else { (0, None) };
        let kept = (kept_bytes, address.into());
        Ok(Self { lend, stream: Some(Stream { device, handle: stream, allocate, waits, kept, _owner_of_kept: owner }) })
    }

    fn sort<'py>(
        &self,
        keys: Array<'_, 'py>,
        keys_out: Option<Array<'_, 'py>>,
        indices: Option<Array<'_, 'py>>,
        axis: isize,
        descending: bool,
        float_order: Floats,
    ) -> PyResult<()> {
        self.along_axis(keys, keys_out, indices, axis, AxisTask::Sort, float_order.going(descending))
    }

    fn partition<'py>(
        &self,
        keys: Array<'_, 'py>,
        keys_out: Option<Array<'_, 'py>>,
        indices: Option<Array<'_, 'py>>,
        axis: isize,
        kth: isize,
        float_order: Floats,
    ) -> PyResult<()> {
        self.along_axis(keys, keys_out, indices, axis, AxisTask::Partition(kth), float_order.going(false))
    }

    fn top_k<'py>(
        &self,
        keys: Array<'_, 'py>,
        keys_out: Array<'_, 'py>,
        indices: Array<'_, 'py>,
        axis: isize,
        k: usize,
        largest: bool,
        is_sorted: bool,
        float_order: Floats,
    ) -> PyResult<()> {
        let mut call = Call::new(self, keys.py());
        let [keys, keys_out, indices] = [call.strided(keys)?, call.packed(keys_out)?, call.packed(indices)?];
        call.run(|arrays| {
            Ok(Op::TopK(TopK {
                order: order_of(&keys, float_order.going(largest)),
                rows: Rows::Along(rows_of(&keys, axis)?),
                keys: arrays.input(&keys)?,
                k,
                keys_out: arrays.output(&keys_out)?,
                indices: arrays.output_indices(&indices)?,
                is_sorted,
                lengths: None,
                ks: None,
                top_p: None,
            }))
        })
    }

    fn search<'py>(
        &self,
        haystack: Array<'_, 'py>,
        needles: Array<'_, 'py>,
        positions: Array<'_, 'py>,
        rows: usize,
        is_upper: bool,
        descending: bool,
        float_order: Floats,
    ) -> PyResult<()> {
        let mut call = Call::new(self, haystack.py());
        let [haystack, needles, positions] = [call.packed(haystack)?, call.packed(needles)?, call.packed(positions)?];
        same_type(&haystack, &needles)?;
        let answer = if is_upper { Answer::UpperBound } else { Answer::LowerBound };
        call.run(|arrays| {
            Ok(Op::Search(Search {
                order: AnyOrder::BuiltIn(order_of(&haystack, float_order.going(descending))),
                haystack: arrays.input(&haystack)?,
                haystack_count: None,
                needles: arrays.input(&needles)?,
                needle_count: None,
                rows,
                are_needles_sorted: false,
                may_use_scratch: true,
                answer: answer(arrays.output_indices(&positions)?),
            }))
        })
    }

    fn unique<'py>(
        &self,
        keys: Array<'_, 'py>,
        unique: Array<'_, 'py>,
        count: Array<'_, 'py>,
        first_indices: Option<Array<'_, 'py>>,
        inverse: Option<Array<'_, 'py>>,
        counts: Option<Array<'_, 'py>>,
        float_order: Floats,
    ) -> PyResult<()> {
        let mut call = Call::new(self, keys.py());
        let [keys, unique, count] = [call.packed(keys)?, call.packed(unique)?, call.packed(count)?];
        let [first_indices, inverse, counts] =
            [call.optional(first_indices)?, call.optional(inverse)?, call.optional(counts)?];
        call.run(|arrays| {
            let output = RunsOutput::Unique {
                unique: arrays.output(&unique)?,
                first_indices: arrays.optional_indices(&first_indices)?,
                inverse: arrays.optional_indices(&inverse)?,
                counts: arrays.optional_indices(&counts)?,
            };
            let order = AnyOrder::BuiltIn(order_of(&keys, float_order.going(false)));
            Ok(Op::Runs(Runs {
                order,
                keys: arrays.input(&keys)?,
                count: None,
                runs: arrays.output_indices(&count)?,
                output,
            }))
        })
    }

    /// The first column is the most significant. `rows` gets as many as it has room for.
    fn lexsort<'py>(
        &self,
        columns: Vec<Bound<'py, PyAny>>,
        rows: Array<'_, 'py>,
        descending: Vec<bool>,
        float_order: Floats,
    ) -> PyResult<()> {
        if descending.len() != columns.len() {
            return Err(PyValueError::new_err("this call needs a direction for each column"));
        }
        let mut call = Call::new(self, rows.py());
        let tensors = columns.iter().map(|column| call.packed(column)).collect::<PyResult<Vec<_>>>()?;
        let rows = call.packed(rows)?;
        call.run(|arrays| {
            let mut columns = Vec::new();
            for (keys, descending) in tensors.iter().zip(descending) {
                let ascending = Column::new(arrays.input(keys)?, Cells::Keys(keys.key_type));
                columns.push(Column { order: float_order.going(descending), ..ascending });
            }
            Ok(Op::Table(Table {
                columns,
                count: None,
                limit: rows.len,
                rows: arrays.output_indices(&rows)?,
                groups: None,
            }))
        })
    }

    /// Sorts `keys` and any `values` in place. With `check`, it waits, and raises for bad offsets.
    fn segmented_sort<'py>(
        &self,
        keys: Array<'_, 'py>,
        values: Option<Array<'_, 'py>>,
        offsets: Array<'_, 'py>,
        check: bool,
        descending: bool,
        float_order: Floats,
    ) -> PyResult<()> {
        let mut call = Call::new(self, keys.py());
        let [keys, offsets] = [call.packed(keys)?, call.packed(offsets)?];
        let values = call.optional(values)?;
        call.waits = check;
        call.run(|arrays| {
            let values = values.as_ref().map(|values| arrays.in_place(values)).transpose()?;
            Ok(Op::Sort(Sort {
                order: AnyOrder::BuiltIn(order_of(&keys, float_order.going(descending))),
                bits: None,
                form: Form::InPlace { keys: arrays.in_place(&keys)?, values },
                scope: Scope::Segments(Segments { begins: arrays.input_indices(&offsets)?, ends: None, count: None }),
            }))
        })
    }

    fn merge<'py>(
        &self,
        keys1: Array<'_, 'py>,
        keys2: Array<'_, 'py>,
        keys_out: Array<'_, 'py>,
        values1: Option<Array<'_, 'py>>,
        values2: Option<Array<'_, 'py>>,
        values_out: Option<Array<'_, 'py>>,
        descending: bool,
        float_order: Floats,
    ) -> PyResult<()> {
        let mut call = Call::new(self, keys1.py());
        let keys = [call.packed(keys1)?, call.packed(keys2)?, call.packed(keys_out)?];
        let values = match [call.optional(values1)?, call.optional(values2)?, call.optional(values_out)?] {
            [Some(first), Some(second), Some(output)] => Some([first, second, output]),
            [None, None, None] => None,
            _ => return Err(PyValueError::new_err("this call needs all three arrays of values, or none")),
        };
        same_type(&keys[0], &keys[1])?;
        call.run(|arrays| {
            let order = AnyOrder::BuiltIn(order_of(&keys[0], float_order.going(descending)));
            Ok(Op::Merge(Merge {
                order,
                keys: arrays.merged(&keys)?,
                values: values.as_ref().map(|values| arrays.merged(values)).transpose()?,
                counts: [None; 2],
            }))
        })
    }
}

impl Runner {
    fn along_axis<'py>(
        &self,
        keys: Array<'_, 'py>,
        keys_out: Option<Array<'_, 'py>>,
        indices: Option<Array<'_, 'py>>,
        axis: isize,
        task: AxisTask,
        order: KeyOrder,
    ) -> PyResult<()> {
        let py = keys.py();
        let mut call = Call::new(self, py);
        let keys = call.strided(keys)?;
        let [keys_out, indices] = [call.optional(keys_out)?, call.optional(indices)?];
        if let (AxisTask::Sort, Some(output), None) | (AxisTask::Sort, None, Some(output)) =
            (&task, &keys_out, &indices)
            && keys.is_on_host
            && keys.is_slice()
            && output.is_slice()
        {
            if indices.is_none() {
                same_type(&keys, output)?;
            }
            return host::run(py, |gpu| host::sort_row(gpu, order, &keys, output, indices.is_some()));
        }
        call.run(|arrays| {
            Ok(Op::Axis(Axis {
                order: order_of(&keys, order),
                tensor: rows_of(&keys, axis)?,
                task,
                keys: arrays.input(&keys)?,
                keys_out: keys_out.as_ref().map(|keys_out| arrays.output(keys_out)).transpose()?,
                indices: arrays.optional_indices(&indices)?,
            }))
        })
    }
}

fn order_of(keys: &Tensor, order: KeyOrder) -> BuiltIn {
    BuiltIn { key_type: keys.key_type, order }
}

fn rows_of(keys: &Tensor, axis: isize) -> warpsort::Result<untyped::Tensor> {
    Ok(untyped::Tensor::new(&keys.shape, axis)?.with_strides(&keys.strides, keys.offset))
}

fn same_type(one: &Tensor, other: &Tensor) -> PyResult<()> {
    if one.key_type == other.key_type { Ok(()) } else { Err(PyTypeError::new_err("this call needs keys of one type")) }
}
