//! [`DeviceRuns`] and [`Reduce`].

use warpsort_kernels::runs::FindRuns;

use super::call::{Caller, DeviceCount, count_option, scratch_option};
use super::unique::UniqueExtras;
use crate::kernels::Binding;
use crate::key::KeyType;
use crate::operands::Operands;
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Index, Number, Order, Result, plan};

/// What [`DeviceRuns::reduce`] makes of a run's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduce {
    /// Their sum. Integers wrap. Floats are added in an order that depends only on the runs and the arrays' length, so the
    /// same call gives the same bits. `f16` and `bf16` are added as `f32`, and rounded once.
    Sum,
    /// The least. It is a NaN if any value is, and `-0.0` is less than `0.0`.
    Min,
    /// The greatest. It is a NaN if any value is, and `0.0` is greater than `-0.0`.
    Max,
}

/// Finds the runs of adjacent keys that tie in an [`Order`], as after a sort: for group-by, distinct and run-length coding.
///
/// Every call writes the number of runs to the one item of `runs`, from where later calls can take it as their count. The
/// arrays with an item for each run have the same length, which can be less than that of the keys. If there are more runs,
/// those that fit and the whole count are written, and the next [`Gpu::synchronize`] returns
/// [`ShortOutput`](crate::Error::ShortOutput). Items past the count are not written.
///
/// ```
/// use warpsort::{DeviceRuns, Gpu, Reduce};
///
/// let gpu = Gpu::open()?;
/// let (shops, sales) = (gpu.upload(&[4, 4, 7, 9, 9])?, gpu.upload(&[1.0, 2.0, 0.5, 3.0, 4.0])?);
/// let (mut unique, mut totals, mut runs) = (gpu.zeros(4)?, gpu.zeros(4)?, gpu.zeros::<u32>(1)?);
/// DeviceRuns::new(&gpu).reduce(&shops, &sales, Reduce::Sum, &mut unique, &mut totals, &mut runs)?;
/// assert_eq!(gpu.download(&runs)?, [3]);
/// assert_eq!(gpu.download(&unique)?[..3], [4, 7, 9]);
/// assert_eq!(gpu.download(&totals)?[..3], [3.0, 0.5, 7.0]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceRuns<'a, O = Ascending> {
    caller: Caller<'a>,
    count: Option<DeviceCount<'a>>,
    order: O,
}

impl<'a> DeviceRuns<'a> {
    /// Takes keys as equal if they tie in the default order, as all NaNs do, and both zeros. It uses the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), count: None, order: Ascending }
    }
}

impl<'a, O> DeviceRuns<'a, O> {
    /// Takes keys as equal if they tie in this order instead.
    pub fn by<P>(self, order: P) -> DeviceRuns<'a, P> {
        DeviceRuns { caller: self.caller, count: self.count, order }
    }

    count_option!('a);
    scratch_option!('a);

    /// Writes each run's first key to `unique`.
    pub fn keys<K, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        unique: &mut impl DeviceWrite<K>,
        runs: &mut impl DeviceWrite<C>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let job = self.job_with_unique(&mut operands, keys, unique, runs)?;
        self.find("keys", operands, job)
    }

    /// [`keys`](Self::keys), and where the runs are: run `i` is `offsets[i]..offsets[i + 1]`. So `offsets` has one more item
    /// than `unique`, and with [`Segments::count`](crate::Segments::count) it makes segments of the runs.
    pub fn offsets<K, I: Index, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        unique: &mut impl DeviceWrite<K>,
        offsets: &mut impl DeviceWrite<I>,
        runs: &mut impl DeviceWrite<C>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let job = self.job_with_unique(&mut operands, keys, unique, runs)?;
        let starts = operands.write("offsets", offsets)?.with_len(job.room + 1)?.holding::<I>(job.len.most)?;
        self.find("offsets", operands, FindRuns { starts, closes: 1, ..job })
    }

    /// [`keys`](Self::keys), and each run's length.
    pub fn lengths<K, I: Index, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        unique: &mut impl DeviceWrite<K>,
        lengths: &mut impl DeviceWrite<I>,
        runs: &mut impl DeviceWrite<C>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let job = self.job_with_unique(&mut operands, keys, unique, runs)?;
        let lengths = operands.write("lengths", lengths)?.with_len(job.room)?.holding::<I>(job.len.most)?;
        self.find("lengths", operands, FindRuns { lengths, ..job })
    }

    /// Writes, for each key, the number of its run, from 0.
    pub fn numbers<K, I: Index, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        numbers: &mut impl DeviceWrite<I>,
        runs: &mut impl DeviceWrite<C>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let job = self.job(&mut operands, keys, runs)?;
        let numbers = operands.write("numbers", numbers)?.with_len(job.len.most)?;
        self.find(
            "numbers",
            operands,
            FindRuns { numbers: numbers.holding::<I>(numbers.len.saturating_sub(1))?, ..job },
        )
    }

    /// [`keys`](Self::keys), and the sum, the minimum or the maximum of each run's `values`.
    pub fn reduce<K, V: Number, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        values: &impl DeviceRead<V>,
        reduce: Reduce,
        unique: &mut impl DeviceWrite<K>,
        results: &mut impl DeviceWrite<V>,
        runs: &mut impl DeviceWrite<C>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let job = self.job_with_unique(&mut operands, keys, unique, runs)?;
        let values = operands.read("values", values)?.with_len(job.len.most)?.address;
        let results = operands.write("results", results)?.with_len(job.room)?.address;
        let order = self.order.bind();
        let reducer = Binding::reducer(KeyType::of::<V>(), reduce);
        self.caller.run(["DeviceRuns", "reduce"], operands, &|plan| {
            plan::runs::reduce(plan, &order, job, &reducer, [values, results])
        })
    }

    /// [`unique`](crate::unique), with this value's options. Unlike the other calls, it takes keys in any arrangement.
    pub fn unique<K, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        unique: &mut impl DeviceWrite<K>,
        runs: &mut impl DeviceWrite<C>,
        extras: UniqueExtras,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let job = self.job_with_unique(&mut operands, keys, unique, runs)?;
        let job = extras.add_to(&mut operands, job)?;
        let order = self.order.bind();
        self.caller.run(["DeviceRuns", "unique"], operands, &|plan| plan::runs::unique(plan, &order, job))
    }

    /// The job that only counts the runs.
    fn job<'b, K, C: Index>(
        &self,
        operands: &mut Operands<'b>,
        keys: &'b impl DeviceRead<K>,
        runs: &'b mut impl DeviceWrite<C>,
    ) -> Result<FindRuns> {
        let keys = operands.read("keys", keys)?;
        Ok(FindRuns {
            keys: keys.address,
            len: DeviceCount::length(self.count.as_ref(), operands, "count", keys.len)?,
            room: keys.len,
            count: operands.write("runs", runs)?.with_len(1)?.holding::<C>(keys.len)?,
            ..FindRuns::default()
        })
    }

    fn job_with_unique<'b, K, C: Index>(
        &self,
        operands: &mut Operands<'b>,
        keys: &'b impl DeviceRead<K>,
        unique: &'b mut impl DeviceWrite<K>,
        runs: &'b mut impl DeviceWrite<C>,
    ) -> Result<FindRuns> {
        let job = self.job(operands, keys, runs)?;
        let unique = operands.write("unique", unique)?;
        Ok(FindRuns { unique: unique.address, room: unique.len, ..job })
    }

    fn find<K>(&self, name: &str, operands: Operands, job: FindRuns) -> Result<()>
    where
        O: Order<K>,
    {
        let order = self.order.bind();
        self.caller.run(["DeviceRuns", name], operands, &|plan| plan::runs::find(plan, &order, job))
    }
}
