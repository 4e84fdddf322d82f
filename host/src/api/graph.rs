//! [`Graph`].

use std::fmt;

use super::call::Call;
use crate::memory::{Loan, Sealed};
use crate::op::{Operands, Region};
use crate::plan::Placement;
use crate::runtime::Purpose;
use crate::runtime::backend::{Footprint, Replay};
use crate::{Buffer, Error, Gpu, Result};

/// Calls that were recorded once by [`Gpu::capture`], and are replayed as one CUDA graph. `A` is the arrays that they
/// use, which the graph holds.
pub struct Graph<A> {
    replay: Box<dyn Replay>,
    /// The scratch for the calls that were not given their own.
    scratch: Option<Buffer<u8>>,
    /// The memory that the calls use, by the name of the argument.
    used: Vec<(&'static str, Region)>,
    gpu: Gpu,
    arrays: A,
}

/// The arrays that a [`Graph`] holds: `&array` for an array that it only reads, `&mut array`, a [`Buffer`] by value, or
/// a tuple of up to eight of these, which may nest.
pub trait GraphArrays: sealed::Lend {}

impl<A: sealed::Lend> GraphArrays for A {}

mod sealed {
    pub trait Lend {
        fn lend_all<'a>(&'a mut self, loans: &mut Vec<super::Loan<'a>>);
    }
}

impl<A: Sealed> sealed::Lend for &A {
    fn lend_all<'a>(&'a mut self, loans: &mut Vec<Loan<'a>>) {
        loans.push(self.lend());
    }
}

impl<A: Sealed> sealed::Lend for &mut A {
    fn lend_all<'a>(&'a mut self, loans: &mut Vec<Loan<'a>>) {
        loans.push(self.lend_mut());
    }
}

impl<T> sealed::Lend for Buffer<T> {
    fn lend_all<'a>(&'a mut self, loans: &mut Vec<Loan<'a>>) {
        loans.push(self.lend_mut());
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: sealed::Lend, $($rest: sealed::Lend),*> sealed::Lend for ($first, $($rest),*) {
            fn lend_all<'a>(&'a mut self, loans: &mut Vec<Loan<'a>>) {
                let ($first, $($rest),*) = self;
                $first.lend_all(loans);
                $($rest.lend_all(loans);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);

impl Gpu {
    /// Captures the sorts and searches that `calls` makes on the `Gpu` it is given. They don't run until
    /// [`Graph::replay`], which enqueues them all for the cost of one launch.
    ///
    /// The graph holds `arrays`, which must include every array, table and scratch buffer that the calls use. Otherwise
    /// this returns [`Error::NotBorrowed`]. The graph allocates scratch for the calls that were not given any. Copies
    /// to and from the host are not captured, but run immediately. So a copy that would have to follow a captured call,
    /// such as a download of its output, returns [`Error::Capturing`].
    ///
    /// Inside [`Gpu::checked`], this returns [`Error::BadOption`], since the graph's deferred errors would be lost.
    ///
    /// ```
    /// let gpu = warpsort::Gpu::open()?;
    /// let mut keys = gpu.zeros::<u32>(3)?;
    /// let mut graph = gpu.capture(&mut keys, |gpu, keys| warpsort::sort(gpu, *keys))?;
    /// for frame in [[3, 1, 2], [9, 8, 7]] {
    ///     gpu.write(&frame, *graph.arrays_mut())?;
    ///     graph.replay()?;
    /// }
    /// assert_eq!(gpu.download(&keys)?, [7, 8, 9]);
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    ///
    /// An array can't be dropped before a replay:
    ///
    /// ```compile_fail,E0505
    /// # let gpu = warpsort::Gpu::open()?;
    /// let mut keys = gpu.zeros::<u32>(3)?;
    /// let mut graph = gpu.capture(&mut keys, |gpu, keys| warpsort::sort(gpu, *keys))?;
    /// drop(keys);
    /// graph.replay()?;
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn capture<A: GraphArrays>(
        &self,
        mut arrays: A,
        calls: impl FnOnce(&Gpu, &mut A) -> Result<()>,
    ) -> Result<Graph<A>> {
        // The graph would go on reporting to `checked` after that has returned, and so to nobody.
        if self.is_checked() {
            return Err(Error::BadOption { option: "checked", call: "capture" });
        }
        let jobs = self.dry_run(Purpose::Capture, |gpu| calls(gpu, &mut arrays))?;
        let mut used = Vec::new();
        let mut own_scratch = Vec::new();
        for job in &jobs {
            let (operands, scratch) = job.arrays()?;
            own_scratch.push(scratch);
            self.check_memory(operands.clone())?;
            for operand in operands.map(|operand| (operand.name, operand.region)) {
                if !used.contains(&operand) {
                    used.push(operand);
                }
            }
        }
        borrow(self, &mut arrays, &used)?;

        let lacking = jobs.iter().zip(&own_scratch).filter(|(_, own)| own.is_none());
        let bytes = lacking.map(|(job, _)| job.planned.program.scratch_bytes).max().filter(|&bytes| bytes > 0);
        let scratch = bytes.map(|bytes| Buffer::allocate(self.device.clone(), bytes)).transpose()?;
        let place = |own: Option<u64>| Placement {
            scratch: own.or(scratch.as_ref().map(Buffer::address)).unwrap_or_default(),
            slot: self.slot(),
        };
        let calls: Vec<_> = jobs.iter().map(|job| &*job.planned).zip(own_scratch.into_iter().map(place)).collect();
        Ok(Graph { replay: self.queue.clone().compile(&calls)?, scratch, used, gpu: self.clone(), arrays })
    }
}

impl<A: GraphArrays> Graph<A> {
    /// Enqueues the calls on the stream of the `Gpu` that captured them. They work on the arrays' contents at the time
    /// that they run, and that `Gpu` returns their deferred errors. Nothing is enqueued if the arrays no longer cover
    /// the memory that was captured, or if the device has already reported an error other than
    /// [`ShortOutput`](Error::ShortOutput).
    pub fn replay(&mut self) -> Result<()> {
        let (mut footprint, _loans) = borrow(&self.gpu, &mut self.arrays, &self.used)?;
        footprint.regions.extend(self.scratch.as_ref().map(|scratch| scratch.lend().array.region(true)));
        self.gpu.take_urgent_report()?;
        // SAFETY: the loans cover all that the calls use, and the graph owns the rest of their scratch.
        unsafe { self.replay.replay(&footprint) }
    }

    /// The arrays, to read between replays.
    pub fn arrays(&self) -> &A {
        &self.arrays
    }

    /// The arrays, to write between replays.
    pub fn arrays_mut(&mut self) -> &mut A {
        &mut self.arrays
    }
}

impl<A> fmt::Debug for Graph<A> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Graph").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}

/// Borrows the arrays, if they cover all memory that is `used`.
fn borrow<'a>(
    gpu: &'a Gpu,
    arrays: &'a mut impl GraphArrays,
    used: &[(&'static str, Region)],
) -> Result<(Footprint, Call<'a>)> {
    let mut loans = Vec::new();
    arrays.lend_all(&mut loans);
    let mut operands = Operands::default();
    let mut call = Call::new(gpu);
    for loan in loans {
        let writable = loan.writable;
        operands.add("arrays", call.hold(loan), writable)?;
    }
    let held = call.footprint(&operands)?;
    match used.iter().find(|(_, region)| !held.regions.iter().any(|array| array.covers(*region))) {
        Some((argument, _)) => Err(Error::NotBorrowed { argument }),
        None => Ok((Footprint { regions: used.iter().map(|&(_, region)| region).collect(), ..held }, call)),
    }
}
