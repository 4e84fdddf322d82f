//! Checks the arguments of a top-k or a top-p, for both types that offer them.

use warpsort_kernels::block::Length;
use warpsort_kernels::segmented::Bounds;
use warpsort_kernels::select::{LONGEST_ROW, Numbers, RowSet};

use super::call::Caller;
use super::segmented::Offsets;
use super::shape::{Outputs, Tensor};
use crate::kernels::Binding;
use crate::key::index_bytes;
use crate::memory::Loan;
use crate::operands::{Array, Operands};
use crate::plan::{Task, TopK, TopP, segmented};
use crate::{Descending, DeviceRead, DeviceWrite, Error, Index, Key, KeyOrder, Order, Result, Top, Weight};

pub struct Request<'a> {
    /// The name of the type that was called.
    pub owner: &'static str,
    pub caller: &'a Caller<'a>,
    pub order: KeyOrder,
    pub rows: RowSource<'a>,
    pub options: &'a Options<'a>,
}

#[derive(Clone, Copy)]
pub enum RowSource<'a> {
    Along(&'a Tensor),
    Segments(&'a Offsets<'a>),
}

pub struct Options<'a> {
    pub is_sorted: bool,
    pub lengths: Option<PerRow<'a>>,
    pub ks: Option<PerRow<'a>>,
}

impl Options<'_> {
    pub const PLAIN: Self = Self { is_sorted: true, lengths: None, ks: None };
}

/// A number for each row, on the device.
pub struct PerRow<'a> {
    loan: Loan<'a>,
    /// The largest that its type holds.
    largest: u64,
}

impl<'a> PerRow<'a> {
    pub fn new<I: Index>(numbers: &'a impl DeviceRead<I>) -> Self {
        Self { loan: numbers.lend(), largest: I::LARGEST }
    }

    /// Makes it an operand with a number up to `most` for each of these `rows`.
    fn add_to(&self, operands: &mut Operands, name: &'static str, rows: u64, most: u32) -> Result<Numbers> {
        let array = operands.add(name, &self.loan)?.with_len(rows)?.address;
        Ok(Numbers { array, bytes: self.loan.item.size() as u32, most: self.largest.min(most.into()) as u32 })
    }
}

/// A call whose arguments are checked so far.
struct Checked<'a> {
    operands: Operands<'a>,
    keys: Array,
    outputs: Outputs,
    rows: u64,
    /// How many segments are in use.
    segments_in_use: Length,
    /// The most items that a row can have.
    longest: u64,
    k: u64,
    top_k: TopK,
}

impl Request<'_> {
    pub fn top_k<K: Key, I: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        k: usize,
        top: Top,
        keys_out: &mut impl DeviceWrite<K>,
        indices: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let checked = self.check(["keys", "keys_out"], keys, k, keys_out, indices)?;
        let mut order = self.order;
        order.descending = top == Top::Largest;
        self.run("top_k", Order::<K>::bind(&order), checked)
    }

    pub fn top_p<W: Weight, I: Index>(
        &self,
        weights: &impl DeviceRead<W>,
        shares: &impl DeviceRead<f32>,
        k: usize,
        weights_out: &mut impl DeviceWrite<W>,
        indices: &mut impl DeviceWrite<I>,
        counts: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut checked = self.check(["weights", "weights_out"], weights, k, weights_out, indices)?;
        let shares = checked.operands.read("shares", shares)?.with_len(checked.rows)?.address.cast();
        let counts = checked.operands.write("counts", counts)?.with_len(checked.rows)?.address;
        let top_k = &mut checked.top_k;
        top_k.rows.nuclei =
            Numbers { array: counts, bytes: index_bytes::<I>(checked.longest)?, most: top_k.rows.width };
        top_k.top_p = Some(TopP { shares, infinity: W::INFINITY });
        self.run("top_p", Order::<W>::bind(&KeyOrder::from(Descending)), checked)
    }

    fn check<'b, K, I: Index>(
        &self,
        [name, name_out]: [&'static str; 2],
        keys: &'b impl DeviceRead<K>,
        k: usize,
        keys_out: &'b mut impl DeviceWrite<K>,
        indices: &'b mut impl DeviceWrite<I>,
    ) -> Result<Checked<'b>> {
        if let RowSource::Along(tensor) = self.rows
            && k > tensor.len()
        {
            return Err(Error::TopK { k, len: tensor.len() });
        }
        let mut operands = Operands::default();
        let keys = operands.read(name, keys)?;
        let keys_out = operands.write(name_out, keys_out)?;
        let indices = operands.write("indices", indices)?;
        let (segments, segments_in_use) = match self.rows {
            RowSource::Along(_) => (Bounds::default(), Length::default()),
            RowSource::Segments(offsets) => offsets.add_to(&mut operands, keys.len)?,
        };
        let (rows, longest) = match self.rows {
            RowSource::Along(tensor) => (tensor.rows(), tensor.len() as u64),
            RowSource::Segments(_) => (segments.count, keys.len.min(LONGEST_ROW)),
        };
        let outputs =
            Outputs { keys: Some(keys_out), indices: Some((indices, index_bytes::<I>(longest.saturating_sub(1))?)) };

        // Longer rows are sorted, or refused, and never use these words.
        let [width, most_k] = [longest, k as u64].map(|len| len.min(LONGEST_ROW) as u32);
        let mut numbers = |given: &Option<PerRow>, name, most| {
            given.as_ref().map_or(Ok(Numbers::default()), |given| given.add_to(&mut operands, name, rows, most))
        };
        let lengths = numbers(&self.options.lengths, "lengths", width)?;
        let ks = numbers(&self.options.ks, "ks", most_k)?;
        let set = RowSet { segments, lengths, ks, width, k: most_k, ..RowSet::default() };
        let top_k = TopK { rows: set, is_sorted: self.options.is_sorted, top_p: None };
        Ok(Checked { operands, keys, outputs, rows, segments_in_use, longest, k: k as u64, top_k })
    }

    fn run(&self, form: &str, order: Binding, checked: Checked) -> Result<()> {
        let Checked { operands, keys, outputs, rows, segments_in_use, longest, k, top_k } = checked;
        if top_k.rows.is_ragged() && longest.max(k) > LONGEST_ROW {
            return Err(Error::RowTooLong { len: longest.max(k) as usize, most: LONGEST_ROW as usize });
        }
        let job = match self.rows {
            RowSource::Along(tensor) => tensor.job(Task::Least(k, &top_k), order.clone(), keys, outputs)?,
            RowSource::Segments(_) => None,
        };
        let data = outputs.data(order, keys, rows.saturating_mul(k))?;
        self.caller.run([self.owner, form], operands, &|plan| match &job {
            Some(job) => job.plan(plan),
            // Segments need no packing, and nor do rows with no items, whose numbers are still checked.
            None if top_k.rows.is_ragged() => {
                let mut top_k = top_k;
                top_k.rows.segments = segmented::in_use(plan, top_k.rows.segments, segments_in_use);
                top_k.plan(plan, &data, rows)
            }
            None => {}
        })
    }
}
