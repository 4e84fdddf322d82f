//! The calls. Each one's options start with the float order and whether it descends, and then go on as below. Outputs in
//! brackets are there only if the option `wanted` has their bit, from bit 0 on. Indices have 32 or 64 bits.
//!
//! | Name | Inputs | Outputs | Options |
//! | --- | --- | --- | --- |
//! | `sort` | keys | (keys), (indices) | wanted, axis |
//! | `partition` | keys | (keys), (indices) | wanted, axis, kth |
//! | `top_k` | keys | (keys), (indices) | wanted, axis, k, is sorted |
//! | `search` | haystack, needles | indices | rows, is upper |
//! | `unique` | keys | (keys), (first indices), (inverse), (counts), (count) | wanted |
//! | `lexsort` | columns | indices | whether each descends |
//! | `segmented_sort` | offsets | (keys), (indices), both in place | wanted |
//! | `merge` | keys, keys, and maybe indices, indices | (keys), (indices) | wanted |

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpsort::host::HostSort;
use warpsort::{
    Ascending, Column, Descending, DeviceAxisSort, DeviceFind, DeviceMerge, DeviceRuns, DeviceSegmentedSort,
    DeviceTableSort, Gpu, Index, Key, KeyOrder, Result, Segments, Top, UniqueExtras, ViewMut,
};

use crate::dlpack::Tensor;
use crate::float_order;
use crate::operand::with_key_type;

/// After a call on more host memory than this, the device gets its scratch back, since other libraries can't reclaim it.
const KEEP_SCRATCH_UP_TO: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Name {
    Sort,
    Partition,
    TopK,
    Search,
    Unique,
    Lexsort,
    SegmentedSort,
    Merge,
}

#[derive(Clone)]
pub struct Call {
    name: Name,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
    options: Vec<isize>,
}

/// Gives a `Device*` value the scratch, if there is any.
macro_rules! with_scratch {
    ($caller:expr, $scratch:expr) => {
        match $scratch {
            Some(scratch) => $caller.scratch(scratch),
            None => $caller,
        }
    };
}

impl Call {
    pub fn new(
        name: &str,
        inputs: &[Bound<PyCapsule>],
        outputs: &[Bound<PyCapsule>],
        options: Vec<isize>,
    ) -> PyResult<Self> {
        let name = match name {
            "sort" => Name::Sort,
            "partition" => Name::Partition,
            "top_k" => Name::TopK,
            "search" => Name::Search,
            "unique" => Name::Unique,
            "lexsort" => Name::Lexsort,
            "segmented_sort" => Name::SegmentedSort,
            "merge" => Name::Merge,
            other => return Err(PyValueError::new_err(format!("there is no call named {other}"))),
        };
        let read = |capsules: &[Bound<PyCapsule>]| capsules.iter().map(Tensor::of).collect::<PyResult<Vec<_>>>();
        let call = Self { name, inputs: read(inputs)?, outputs: read(outputs)?, options };
        let takes_strides = matches!(name, Name::Sort | Name::Partition | Name::TopK);
        if !call.tensors().skip(takes_strides.into()).all(Tensor::is_packed) {
            return Err(PyValueError::new_err("this call needs contiguous arrays"));
        }
        if matches!(name, Name::Search | Name::Merge) && !call.inputs[0].has_type_of(&call.inputs[1]) {
            return Err(PyTypeError::new_err("this call needs keys of one type"));
        }
        Ok(call)
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub fn check_device(&self) -> PyResult<()> {
        let is_mixed = self.tensors().any(|tensor| tensor.is_on_host);
        if is_mixed { Err(PyValueError::new_err("some arrays are on a GPU, and others on the host")) } else { Ok(()) }
    }

    pub fn check_host(&self) -> PyResult<()> {
        let is_mixed = self.tensors().any(|tensor| !tensor.is_on_host);
        if is_mixed { Err(PyValueError::new_err("some arrays are on the host, and others on a GPU")) } else { Ok(()) }
    }

    fn keys(&self) -> &Tensor {
        if self.name == Name::SegmentedSort { &self.outputs[0] } else { &self.inputs[0] }
    }

    fn order(&self) -> KeyOrder {
        let floats = float_order(self.options[0]);
        if self.options[1] != 0 { Descending.with(floats) } else { Ascending.with(floats) }
    }

    /// The output with this bit of `wanted`.
    fn output(&self, bit: u32) -> Option<&Tensor> {
        let wanted = self.options[2];
        (wanted >> bit & 1 == 1).then(|| &self.outputs[(wanted % (1 << bit)).count_ones() as usize])
    }

    /// Whether any indices have 32 bits. If there are none, either answer will do.
    fn has_narrow_indices(&self) -> bool {
        let indices = if self.name == Name::SegmentedSort { self.inputs.first() } else { self.outputs.last() };
        indices.is_some_and(|indices| indices.item_bytes == 4)
    }

    /// Enqueues the call, whose arrays are on the device. Without `scratch` it takes any from the pool.
    pub fn enqueue(&self, gpu: &Gpu, scratch: Option<ViewMut<u8>>) -> Result<()> {
        if self.has_narrow_indices() {
            with_key_type!(self.keys(), K => self.enqueue_as::<K, i32>(gpu, scratch))
        } else {
            with_key_type!(self.keys(), K => self.enqueue_as::<K, i64>(gpu, scratch))
        }
    }

    fn enqueue_as<K: Key, I: Index>(&self, gpu: &Gpu, mut scratch: Option<ViewMut<u8>>) -> Result<()> {
        let scratch = scratch.as_mut();
        let Self { inputs, outputs, options, .. } = self;
        match self.name {
            Name::Sort | Name::Partition | Name::TopK => {
                let rows = DeviceAxisSort::new(gpu, &inputs[0].shape, options[3])?.by(self.order());
                self.along_axis::<K, I>(with_scratch!(rows.strides(&inputs[0].strides, inputs[0].offset), scratch))
            }
            Name::Search => {
                let find = with_scratch!(DeviceFind::new(gpu).by(self.order()).rows(options[2] as usize), scratch);
                let haystack = &inputs[0].view::<K>();
                let needles = &inputs[1].view();
                match options[3] {
                    0 => find.lower_bound(haystack, needles, &mut outputs[0].view_mut::<I>()),
                    _ => find.upper_bound(haystack, needles, &mut outputs[0].view_mut::<I>()),
                }
            }
            Name::Unique => self.unique::<K, I>(with_scratch!(DeviceRuns::new(gpu).by(self.order()), scratch)),
            Name::Lexsort => self.lexsort::<I>(with_scratch!(DeviceTableSort::new(gpu), scratch)),
            Name::SegmentedSort => {
                let sorter = with_scratch!(DeviceSegmentedSort::new(gpu).by(self.order()), scratch);
                let keys = &mut outputs[0].view_mut::<K>();
                let offsets = inputs[0].view::<I>();
                match self.output(1) {
                    Some(indices) => sorter.sort_pairs(keys, &mut indices.view_mut::<I>(), Segments::offsets(&offsets)),
                    None => sorter.sort_keys(keys, Segments::offsets(&offsets)),
                }
            }
            Name::Merge => {
                let merger = with_scratch!(DeviceMerge::new(gpu).by(self.order()), scratch);
                let first = &inputs[0].view::<K>();
                let second = &inputs[1].view();
                let keys = &mut outputs[0].view_mut();
                match self.output(1).map(Tensor::view_mut::<I>) {
                    Some(mut indices) => {
                        merger.merge_pairs(first, &inputs[2].view(), second, &inputs[3].view(), keys, &mut indices)
                    }
                    None => merger.merge_keys(first, second, keys),
                }
            }
        }
    }

    fn along_axis<K: Key, I: Index>(&self, rows: DeviceAxisSort) -> Result<()> {
        let keys = &self.inputs[0].view::<K>();
        let mut keys_out = self.output(0).map(Tensor::view_mut::<K>);
        let mut indices = self.output(1).map(Tensor::view_mut::<I>);
        match (self.name, &mut keys_out, &mut indices) {
            (Name::Sort, Some(keys_out), Some(indices)) => rows.sort_with_indices(keys, keys_out, indices),
            (Name::Sort, Some(keys_out), None) => rows.sort(keys, keys_out),
            (Name::Sort, None, Some(indices)) => rows.argsort(keys, indices),
            (Name::Partition, Some(keys_out), None) => rows.partition(keys, self.options[4], keys_out),
            (Name::Partition, None, Some(indices)) => rows.argpartition(keys, self.options[4], indices),
            (Name::TopK, Some(keys_out), Some(indices)) => {
                let top = if self.options[1] != 0 { Top::Largest } else { Top::Smallest };
                let k = self.options[4] as usize;
                match self.options[5] {
                    0 => rows.unsorted().top_k(keys, k, top, keys_out, indices),
                    _ => rows.top_k(keys, k, top, keys_out, indices),
                }
            }
            _ => unreachable!("the Python code wants outputs that the call has"),
        }
    }

    fn unique<K: Key, I: Index>(&self, runs: DeviceRuns<KeyOrder>) -> Result<()> {
        let [mut first_indices, mut inverse, mut counts] =
            [1, 2, 3].map(|bit| self.output(bit).map(Tensor::view_mut::<I>));
        let mut extras = UniqueExtras::new();
        if let Some(first_indices) = &mut first_indices {
            extras = extras.first_indices(first_indices);
        }
        if let Some(inverse) = &mut inverse {
            extras = extras.inverse(inverse);
        }
        if let Some(counts) = &mut counts {
            extras = extras.counts(counts);
        }
        let count = &mut self.outputs[self.outputs.len() - 1].view_mut::<I>();
        runs.unique(&self.inputs[0].view::<K>(), &mut self.outputs[0].view_mut(), count, extras)
    }

    fn lexsort<I: Index>(&self, sorter: DeviceTableSort) -> Result<()> {
        let as_bytes = |keys: &Tensor| Tensor { len: keys.len * keys.item_bytes, item_bytes: 1, ..keys.clone() };
        let bytes: Vec<_> = self.inputs.iter().map(as_bytes).collect();
        let views: Vec<_> = bytes.iter().map(Tensor::view::<u8>).collect();
        let mut sorter = sorter.limit(self.outputs[0].len);
        for ((keys, view), &descends) in self.inputs.iter().zip(&views).zip(&self.options[2..]) {
            let column = with_key_type!(keys, K => Column::cast::<K>(view)).floats(float_order(self.options[0]));
            sorter = sorter.column(if descends != 0 { column.descending() } else { column });
        }
        sorter.argsort(&mut self.outputs[0].view_mut::<I>())
    }

    /// Runs the call, whose arrays are all on the host.
    pub fn run_on_host(&self, gpu: &Gpu) -> Result<()> {
        let keys = self.keys();
        let is_one_row =
            self.name == Name::Sort && keys.shape.len() == 1 && keys.is_packed() && self.outputs.len() == 1;
        let result =
            if is_one_row { with_key_type!(keys, K => self.sort_slice::<K>(gpu)) } else { self.run_on_copies(gpu) };
        if keys.len * keys.item_bytes > KEEP_SCRATCH_UP_TO { result.and(gpu.release_scratch()) } else { result }
    }

    /// This works even if the array is larger than the device.
    fn sort_slice<K: Key>(&self, gpu: &Gpu) -> Result<()> {
        if !self.tensors().all(|tensor| tensor.start.is_multiple_of(tensor.item_bytes.min(align_of::<K>()) as u64)) {
            return self.run_on_copies(gpu);
        }
        let sorter = HostSort::new(gpu).by(self.order());
        // SAFETY: both arrays are on the host and aligned, and the output is new. These types are valid for any bits.
        unsafe {
            let keys = self.inputs[0].slice::<K>();
            match self.output(1) {
                Some(indices) if self.has_narrow_indices() => sorter.argsort(keys, indices.slice_mut::<i32>()),
                Some(indices) => sorter.argsort(keys, indices.slice_mut::<i64>()),
                None => sorter.sort_keys_copy(keys, self.outputs[0].slice_mut()),
            }
        }
    }

    fn run_on_copies(&self, gpu: &Gpu) -> Result<()> {
        let mut on_device = self.clone();
        let mut buffers = Vec::new();
        for (index, tensor) in on_device.inputs.iter_mut().chain(&mut on_device.outputs).enumerate() {
            let is_read = index < self.inputs.len() || self.name == Name::SegmentedSort;
            // SAFETY: the array is on the host.
            let bytes = unsafe { tensor.slice::<u8>() };
            let buffer = if is_read { gpu.upload(bytes) } else { gpu.zeros(bytes.len()) }?;
            tensor.start = buffer.address();
            buffers.push(buffer);
        }
        on_device.enqueue(gpu, None)?;
        gpu.synchronize()?;
        // SAFETY: the outputs are on the host, and new.
        let read = |(buffer, output): (_, &Tensor)| gpu.read(buffer, unsafe { output.slice_mut::<u8>() });
        buffers[self.inputs.len()..].iter().zip(&self.outputs).try_for_each(read)
    }
}
