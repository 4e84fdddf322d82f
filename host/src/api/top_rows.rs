//! The rows of a top-k or a top-p. `DeviceAxisSort` and `DeviceTopK` both make these calls through this module.

use super::call::{Call, Caller, IndexLoan};
use super::segmented::Offsets;
use crate::op::{BuiltIn, Op, Rows, Tensor, TopK, TopP};
use crate::{Descending, DeviceRead, DeviceWrite, Index, Key, KeyOrder, Result, Weight};

pub enum RowSource<'a> {
    Along(Tensor),
    Segments(Box<Offsets<'a>>),
}

pub struct TopRows<'a> {
    /// The name of the public type that was called, for the NVTX range.
    pub owner: &'static str,
    pub source: RowSource<'a>,
    pub is_sorted: bool,
    pub lengths: Option<IndexLoan<'a>>,
    pub ks: Option<IndexLoan<'a>>,
}

impl<'a> TopRows<'a> {
    pub fn new(owner: &'static str, source: RowSource<'a>) -> Self {
        Self { owner, source, is_sorted: true, lengths: None, ks: None }
    }

    /// Keeps the `k` keys that come first in this order.
    pub fn top_k<K: Key, I: Index>(
        &self,
        caller: &Caller,
        order: KeyOrder,
        keys: &impl DeviceRead<K>,
        k: usize,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut call = caller.start();
        let top_k = self.op(&mut call, order.on::<K>(), keys, k, keys_out, indices);
        call.run([self.owner, "top_k"], Op::TopK(top_k))
    }

    #[allow(clippy::too_many_arguments, reason = "these are the public call's")]
    pub fn top_p<W: Weight, I: Index>(
        &self,
        caller: &Caller,
        weights: &impl DeviceRead<W>,
        shares: &impl DeviceRead<f32>,
        k: usize,
        weights_out: &mut impl DeviceWrite<W>,
        indices: &mut impl DeviceWrite<I>,
        counts: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut call = caller.start();
        let top_p = Some(TopP { shares: call.read(shares), counts: call.write_indices(counts) });
        let top_k = self.op(&mut call, KeyOrder::from(Descending).on::<W>(), weights, k, weights_out, indices);
        call.run([self.owner, "top_p"], Op::TopK(TopK { top_p, ..top_k }))
    }

    fn op<'b, K, I: Index>(
        &self,
        call: &mut Call<'b>,
        order: BuiltIn,
        keys: &'b impl DeviceRead<K>,
        k: usize,
        keys_out: &'b mut impl DeviceWrite<K>,
        indices: &'b mut impl DeviceWrite<I>,
    ) -> TopK {
        let rows = match &self.source {
            RowSource::Along(tensor) => Rows::Along(tensor.clone()),
            RowSource::Segments(offsets) => Rows::Segments(offsets.add_to(call)),
        };
        TopK {
            order,
            rows,
            keys: call.read(keys),
            k,
            keys_out: call.write(keys_out),
            indices: call.write_indices(indices),
            is_sorted: self.is_sorted,
            lengths: call.option(&self.lengths),
            ks: call.option(&self.ks),
            top_p: None,
        }
    }
}
