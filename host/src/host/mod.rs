//! Sorts ordinary slices, even ones that are larger than the card's memory. Unlike calls on device arrays, these calls
//! are synchronous.
//!
//! ```
//! let gpu = warpsort::Gpu::open()?;
//! let mut keys = vec![3u64, 1, 2];
//! warpsort::host::sort(&gpu, &mut keys)?;
//! assert_eq!(keys, [1, 2, 3]);
//! # Ok::<(), warpsort::Error>(())
//! ```

mod arena;
mod column;
mod method;
mod pieces;
mod splits;
mod task;
#[cfg(all(test, feature = "emulator"))]
mod tests;
mod whole;

use std::cell::RefCell;
use std::ops::ControlFlow;

use bytemuck::Pod;
use column::HostArray;
use task::HostTask;

use crate::api::call::Call;
use crate::api::forms::check_value;
use crate::key::IndexType;
use crate::{Ascending, Error, Gpu, Index, Key, Order, Result};

/// Stable sort of host memory, in any [`Order`].
///
/// If the data and the sort's scratch don't fit in the device's free memory or the [`budget`](Self::budget), the data
/// is sorted out of core, a piece at a time. This needs host memory for one more copy of the data.
///
/// After any error but [`ItemsLost`](Error::ItemsLost), a slice that was being sorted in place still holds every item
/// once, and each value is still with its key, though their order may have changed. The `_copy` methods and `argsort`
/// never write their input.
///
/// ```
/// use std::ops::ControlFlow;
/// use warpsort::{Descending, Gpu, host::HostSort};
///
/// let gpu = Gpu::open()?;
/// let (mut scores, mut names) = ([0.5, 2.0, 1.0], *b"abc");
/// let show = |done: f64| {
///     println!("{:.0}%", 100.0 * done);
///     ControlFlow::Continue(())
/// };
/// HostSort::new(&gpu).by(Descending).budget(1 << 30).progress(show).sort_pairs(&mut scores, &mut names)?;
/// assert_eq!(&names, b"bca");
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct HostSort<'a, O = Ascending> {
    gpu: &'a Gpu,
    order: O,
    budget: Option<usize>,
    progress: Option<Callback<'a>>,
}

type Callback<'a> = RefCell<Box<dyn FnMut(f64) -> ControlFlow<()> + 'a>>;

impl<'a> HostSort<'a> {
    /// Sorts in ascending order, on the device of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, order: Ascending, budget: None, progress: None }
    }
}

impl<'a, O> HostSort<'a, O> {
    /// Sorts in this order instead.
    pub fn by<P>(self, order: P) -> HostSort<'a, P> {
        HostSort { gpu: self.gpu, order, budget: self.budget, progress: self.progress }
    }

    /// Allocates at most this many bytes on the device. If the limit is too low, the sort fails before it moves any
    /// data with [`BudgetTooSmall`](Error::BudgetTooSmall), which gives the minimum.
    #[must_use]
    pub fn budget(self, bytes: usize) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Calls `progress` on the calling thread with the fraction of the work that is done, which rises from 0 to 1. If
    /// it returns [`ControlFlow::Break`] before 1, the sort stops with [`Cancelled`](Error::Cancelled).
    #[must_use]
    pub fn progress(self, progress: impl FnMut(f64) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(RefCell::new(Box::new(progress))), ..self }
    }

    /// Sorts `keys` in place.
    pub fn sort_keys<K>(&self, keys: &mut [K]) -> Result<()>
    where
        O: Order<K>,
    {
        self.sort_pairs(keys, &mut vec![(); keys.len()])
    }

    /// Sorts `keys` in place, and moves each of `values` with its key.
    pub fn sort_pairs<K, V: Pod>(&self, keys: &mut [K], values: &mut [V]) -> Result<()>
    where
        O: Order<K>,
    {
        same_len("values", values, keys)?;
        // SAFETY: keys with an `Order` and `Pod` values have no padding, and a sort only moves whole items.
        self.run::<K>(keys.len(), unsafe { [HostArray::in_place(keys), HostArray::in_place(values)] })
    }

    /// Writes the sorted `keys` to `keys_out`.
    pub fn sort_keys_copy<K>(&self, keys: &[K], keys_out: &mut [K]) -> Result<()>
    where
        O: Order<K>,
    {
        self.sort_pairs_copy(keys, &vec![(); keys.len()], keys_out, &mut vec![(); keys.len()])
    }

    /// Writes the sorted `keys` to `keys_out`, and their `values` to `values_out`.
    pub fn sort_pairs_copy<K, V: Pod>(
        &self,
        keys: &[K],
        values: &[V],
        keys_out: &mut [K],
        values_out: &mut [V],
    ) -> Result<()>
    where
        O: Order<K>,
    {
        same_len("values", values, keys)?;
        same_len("keys_out", keys_out, keys)?;
        same_len("values_out", values_out, keys)?;
        // SAFETY: keys with an `Order` and `Pod` values have no padding, and the outputs receive only whole items.
        self.run::<K>(keys.len(), unsafe { [HostArray::copied(keys, keys_out), HostArray::copied(values, values_out)] })
    }

    /// Writes, for each position, the index in `keys` of the key that sorts there.
    pub fn argsort<K, I: Index>(&self, keys: &[K], indices: &mut [I]) -> Result<()>
    where
        O: Order<K>,
    {
        same_len("indices", indices, keys)?;
        IndexType::of::<I>().holds(keys.len().saturating_sub(1))?;
        // SAFETY: keys with an `Order` have no padding, and are only read. `I` is `Pod`.
        self.run::<K>(keys.len(), unsafe { [HostArray::copied(keys, &mut []), HostArray::numbered(indices)] })
    }

    fn run<K>(&self, len: usize, columns: [HostArray; 2]) -> Result<()>
    where
        O: Order<K>,
    {
        let progress = |done: f64| match &self.progress {
            Some(progress) if progress.borrow_mut()(done).is_break() && done < 1.0 => Err(Error::Cancelled),
            _ => Ok(()),
        };
        let mut call = Call::new(self.gpu);
        let order = call.order(self.order.erase());
        HostTask { gpu: self.gpu, order, streams: call.take_streams()?, len, columns }.run(self.budget, &progress)
    }
}

fn same_len<T, K>(argument: &'static str, array: &[T], keys: &[K]) -> Result<()> {
    check_value::<T>();
    if array.len() == keys.len() {
        Ok(())
    } else {
        Err(Error::Length { argument, len: array.len(), expected: keys.len() })
    }
}

/// Sorts a slice in place, ascending. See [`HostSort`] for options, and for what the slice holds after an error.
pub fn sort<K: Key>(gpu: &Gpu, keys: &mut [K]) -> Result<()> {
    HostSort::new(gpu).sort_keys(keys)
}

/// [`sort`], which also moves each of `values` with its key. Ties keep their order.
pub fn sort_pairs<K: Key, V: Pod>(gpu: &Gpu, keys: &mut [K], values: &mut [V]) -> Result<()> {
    HostSort::new(gpu).sort_pairs(keys, values)
}

/// Writes, for each position, the index of the key that [`sort`] would put there. Ties keep their order.
pub fn argsort<K: Key, I: Index>(gpu: &Gpu, keys: &[K], indices: &mut [I]) -> Result<()> {
    HostSort::new(gpu).argsort(keys, indices)
}
