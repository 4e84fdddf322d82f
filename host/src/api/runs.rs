//! [`DeviceRuns`] and [`unique`].

use super::call::{Call, Caller, IndexLoan, count_option, scratch_option};
use super::unique::UniqueExtras;
use crate::key::KeyType;
use crate::op::{Op, Reduce, Runs, RunsOutput};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Index, Key, Number, Order, Result};

/// Finds the runs of adjacent keys that tie in an [`Order`], as after a sort: for group-by, distinct and run-length
/// coding.
///
/// Every call writes the number of runs to `runs[0]`, which later calls can use as their count. The outputs with one
/// item per run must have the same length, which may be less than the number of keys. If there are more runs than they
/// hold, the call writes the runs that fit and the full count, and the next [`Gpu::synchronize`] returns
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
    count: Option<IndexLoan<'a>>,
    order: O,
}

impl<'a> DeviceRuns<'a> {
    /// Finds runs on the stream of `gpu`. Keys are equal if they tie in the default order, so all NaNs are equal, and
    /// so are `-0.0` and `0.0`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), count: None, order: Ascending }
    }
}

impl<'a, O> DeviceRuns<'a, O> {
    /// Treats keys as equal if they tie in this order instead.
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
        let mut call = self.caller.start();
        let output = RunsOutput::Keys { unique: call.write(unique) };
        self.run("keys", call, keys, runs, output)
    }

    /// Like [`keys`](Self::keys), and also writes the runs' offsets: run `i` is `offsets[i]..offsets[i + 1]`, so
    /// `offsets` has one more item than `unique`. With [`Segments::count`](crate::Segments::count), the offsets turn
    /// the runs into segments.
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
        let mut call = self.caller.start();
        let output = RunsOutput::Offsets { unique: call.write(unique), offsets: call.write_indices(offsets) };
        self.run("offsets", call, keys, runs, output)
    }

    /// Like [`keys`](Self::keys), and also writes each run's length.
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
        let mut call = self.caller.start();
        let output = RunsOutput::Lengths { unique: call.write(unique), lengths: call.write_indices(lengths) };
        self.run("lengths", call, keys, runs, output)
    }

    /// Writes, for each key, the index of its run.
    pub fn numbers<K, I: Index, C: Index>(
        &self,
        keys: &impl DeviceRead<K>,
        numbers: &mut impl DeviceWrite<I>,
        runs: &mut impl DeviceWrite<C>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut call = self.caller.start();
        let output = RunsOutput::Numbers { numbers: call.write_indices(numbers) };
        self.run("numbers", call, keys, runs, output)
    }

    /// Like [`keys`](Self::keys), and also writes the sum, the minimum or the maximum of each run's `values` to
    /// `results`.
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
        let mut call = self.caller.start();
        let output = RunsOutput::Reduce {
            unique: call.write(unique),
            value_type: KeyType::of::<V>(),
            values: call.read(values),
            reduce,
            results: call.write(results),
        };
        self.run("reduce", call, keys, runs, output)
    }

    /// [`unique`](crate::unique), with this builder's options. Unlike the other methods, it also merges equal keys that
    /// aren't adjacent.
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
        let mut call = self.caller.start();
        let unique = call.write(unique);
        let output = extras.add_to(&mut call, unique);
        self.run("unique", call, keys, runs, output)
    }

    fn run<'b, K, C: Index>(
        &self,
        name: &str,
        mut call: Call<'b>,
        keys: &'b impl DeviceRead<K>,
        runs: &'b mut impl DeviceWrite<C>,
        output: RunsOutput,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let runs = Runs {
            order: call.order(self.order.erase()),
            keys: call.read(keys),
            count: call.option(&self.count),
            runs: call.write_indices(runs),
            output,
        };
        call.run(["DeviceRuns", name], Op::Runs(runs))
    }
}

/// Writes the distinct `keys` to `unique` in ascending order, as `numpy.unique` does, and their number to `runs[0]`.
/// The keys need not be sorted, and are left unchanged. Among keys that tie, such as NaNs, the first is kept.
///
/// `unique` can be shorter than the keys: see [`DeviceRuns`], which also has this call with options.
///
/// ```
/// use warpsort::{Gpu, UniqueExtras};
///
/// let gpu = Gpu::open()?;
/// let tokens = gpu.upload(&[9, 4, 9, 7])?;
/// let (mut unique, mut count, mut inverse) = (gpu.zeros(4)?, gpu.zeros::<u32>(1)?, gpu.zeros::<u32>(4)?);
/// warpsort::unique(&gpu, &tokens, &mut unique, &mut count, UniqueExtras::new().inverse(&mut inverse))?;
/// assert_eq!(gpu.download(&count)?, [3]);
/// assert_eq!(gpu.download(&unique)?[..3], [4, 7, 9]);
/// assert_eq!(gpu.download(&inverse)?, [2, 0, 2, 1]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub fn unique<K: Key, C: Index>(
    gpu: &Gpu,
    keys: &impl DeviceRead<K>,
    unique: &mut impl DeviceWrite<K>,
    runs: &mut impl DeviceWrite<C>,
    extras: UniqueExtras,
) -> Result<()> {
    DeviceRuns::new(gpu).unique(keys, unique, runs, extras)
}
