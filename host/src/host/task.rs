//! An untyped host sort, and the device calls that it is made of.

use super::arena::Place;
use super::column::HostArray;
use crate::key::IndexType;
use crate::op::{AnyOrder, Form, Indices, Scope, Sort};
use crate::runtime::Stream;
use crate::{Gpu, Result};

pub struct HostTask<'a> {
    pub gpu: &'a Gpu,
    pub order: AnyOrder,
    /// The streams on which other crates use the order's tables.
    pub streams: Vec<Stream>,
    pub len: usize,
    /// The keys, and the values, whose items may have no bytes.
    pub columns: [HostArray<'a>; 2],
}

/// Receives the fraction of the work that is done. Returning an error cancels the rest.
pub type Progress<'a> = &'a dyn Fn(f64) -> Result<()>;

impl HostTask<'_> {
    /// A task with the same length, item sizes and order, but without the data.
    pub(super) fn without_arrays(&self) -> Self {
        Self {
            gpu: self.gpu,
            order: self.order.clone(),
            streams: self.streams.clone(),
            len: self.len,
            columns: self.sizes(1).map(HostArray::empty),
        }
    }

    /// The sizes of `len` keys and of their values.
    pub(super) fn sizes(&self, len: usize) -> [usize; 2] {
        self.columns.each_ref().map(|column| len * column.item_bytes)
    }

    /// A sort in place of `len` pairs, or of as many as a `count` says.
    pub(super) fn pairs(&self, len: usize, [keys, values]: [Place; 2], count: Option<Indices>) -> Sort {
        let [key_bytes, value_bytes] = self.sizes(1);
        let form = Form::InPlace {
            keys: keys.of(len, key_bytes),
            values: (value_bytes > 0).then(|| values.of(len, value_bytes)),
        };
        Sort { order: self.order.clone(), bits: None, form, scope: Scope::Whole { count } }
    }

    /// A sort that reads `len` keys, and writes only their indices.
    pub(super) fn argsort(&self, len: usize, [keys, indices]: [Place; 2], index_bytes: usize) -> Sort {
        let form =
            Form::Argsort { keys: keys.of(len, self.order.key_bytes()), indices: unsigned(indices, len, index_bytes) };
        Sort { order: self.order.clone(), bits: None, form, scope: Scope::Whole { count: None } }
    }
}

/// An array of `len` unsigned integers, of 4 or 8 `bytes` each.
pub fn unsigned(place: Place, len: usize, bytes: usize) -> Indices {
    let index_type = if bytes == 4 { IndexType::of::<u32>() } else { IndexType::of::<u64>() };
    Indices { array: place.of(len, bytes), index_type }
}
