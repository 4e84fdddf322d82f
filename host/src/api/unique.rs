//! [`unique`] and [`UniqueExtras`].

use warpsort_kernels::block::Integers;
use warpsort_kernels::runs::FindRuns;

use crate::memory::Loan;
use crate::operands::{Array, Operands};
use crate::{DeviceRead, DeviceRuns, DeviceWrite, Gpu, Index, Key, Result};

/// The optional outputs of [`unique`], which are NumPy's.
#[derive(Default)]
pub struct UniqueExtras<'a> {
    first_indices: Option<Output<'a>>,
    inverse: Option<Output<'a>>,
    counts: Option<Output<'a>>,
}

/// An array of some [`Index`] type.
struct Output<'a> {
    loan: Loan<'a>,
    /// [`Array::holding`] for that type.
    holding: fn(Array, u64) -> Result<Integers>,
}

impl<'a> Output<'a> {
    fn new<I: Index>(array: &'a mut impl DeviceWrite<I>) -> Option<Self> {
        Some(Self { loan: array.lend_mut(), holding: Array::holding::<I> })
    }
}

impl<'a> UniqueExtras<'a> {
    /// None of them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also writes, for each unique key, the index of its first copy among the keys.
    #[must_use]
    pub fn first_indices<I: Index>(self, first_indices: &'a mut impl DeviceWrite<I>) -> Self {
        Self { first_indices: Output::new(first_indices), ..self }
    }

    /// Also writes, for each key, its index among the unique ones. If those don't all fit, this is unspecified.
    #[must_use]
    pub fn inverse<I: Index>(self, inverse: &'a mut impl DeviceWrite<I>) -> Self {
        Self { inverse: Output::new(inverse), ..self }
    }

    /// Also writes, for each unique key, its number of copies.
    #[must_use]
    pub fn counts<I: Index>(self, counts: &'a mut impl DeviceWrite<I>) -> Self {
        Self { counts: Output::new(counts), ..self }
    }

    /// Makes them operands, and outputs of the job.
    pub(super) fn add_to(&self, operands: &mut Operands, job: FindRuns) -> Result<FindRuns> {
        let mut add = |output: &Option<Output>, name, len, largest| match output {
            Some(Output { loan, holding }) => holding(operands.add(name, loan)?.with_len(len)?, largest),
            None => Ok(Integers::default()),
        };
        let keys = job.len.most;
        Ok(FindRuns {
            starts: add(&self.first_indices, "first_indices", job.room, keys.saturating_sub(1))?,
            numbers: add(&self.inverse, "inverse", keys, keys.saturating_sub(1))?,
            lengths: add(&self.counts, "counts", job.room, keys)?,
            ..job
        })
    }
}

/// Writes the distinct `keys` to `unique` in ascending order, and their number to the one item of `runs`, as
/// `numpy.unique` does. The keys need not be sorted, and stay as they are. Of those that tie, such as NaNs, the first is
/// kept.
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
