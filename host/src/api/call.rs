//! The steps that all `Device*` types share: borrow a call's arrays, then plan and enqueue its [`Op`].

use crate::error::{Error, Result};
use crate::key::{Index, IndexType};
use crate::memory::{self, DeviceRead, DeviceWrite, Loan};
use crate::op::{AnyOrder, Array, Indices, Op, Operands};
use crate::runtime::backend::Footprint;
use crate::runtime::{Gpu, Stream};

/// The options that all `Device*` types have.
pub struct Caller<'a> {
    pub gpu: &'a Gpu,
    pub scratch: Option<Loan<'a>>,
}

impl<'a> Caller<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, scratch: None }
    }

    pub fn start(&self) -> Call<'_> {
        let mut call = Call::new(self.gpu);
        call.scratch = self.scratch.as_ref().map(|scratch| call.add(scratch));
        call
    }
}

/// An array of indices that an option holds.
pub struct IndexLoan<'a> {
    pub loan: Loan<'a>,
    pub index_type: IndexType,
}

impl<'a> IndexLoan<'a> {
    pub fn to_read<I: Index>(indices: &'a (impl DeviceRead<I> + ?Sized)) -> Self {
        Self { loan: indices.lend(), index_type: IndexType::of::<I>() }
    }

    pub fn to_write<I: Index>(indices: &'a mut impl DeviceWrite<I>) -> Self {
        Self { loan: indices.lend_mut(), index_type: IndexType::of::<I>() }
    }
}

/// The borrowed arrays of one call. An array that the call writes must come from a writable loan.
pub struct Call<'a> {
    gpu: &'a Gpu,
    scratch: Option<Array>,
    /// The streams on which other crates use and free the arrays.
    streams: Vec<Stream>,
    /// Why some array could not be borrowed.
    refusal: Option<Error>,
    /// The loans with a guard, which must be dropped only after the call is enqueued.
    guarded: Vec<Loan<'a>>,
}

impl<'a> Call<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, scratch: None, streams: Vec::new(), refusal: None, guarded: Vec::new() }
    }

    pub fn read<T>(&mut self, array: &'a impl DeviceRead<T>) -> Array {
        self.hold(array.lend())
    }

    pub fn write<T>(&mut self, array: &'a mut impl DeviceWrite<T>) -> Array {
        self.hold(array.lend_mut())
    }

    pub fn read_indices<I: Index>(&mut self, indices: &'a impl DeviceRead<I>) -> Indices {
        Indices { array: self.read(indices), index_type: IndexType::of::<I>() }
    }

    pub fn write_indices<I: Index>(&mut self, indices: &'a mut impl DeviceWrite<I>) -> Indices {
        Indices { array: self.write(indices), index_type: IndexType::of::<I>() }
    }

    /// Adds an array, and keeps its loan until the call is enqueued.
    pub fn hold(&mut self, loan: Loan<'a>) -> Array {
        let array = self.add(&loan);
        if loan.is_guarded() {
            self.guarded.push(loan);
        }
        array
    }

    /// Adds an array whose loan outlives the call.
    pub fn add(&mut self, loan: &Loan) -> Array {
        self.streams.extend_from_slice(&loan.streams);
        self.refusal = self.refusal.take().or_else(|| loan.refusal.as_deref().cloned());
        loan.array
    }

    /// Like [`Self::add`], for an array of indices.
    pub fn add_indices(&mut self, indices: &IndexLoan) -> Indices {
        Indices { array: self.add(&indices.loan), index_type: indices.index_type }
    }

    /// Like [`Self::add_indices`], for an option that may not be set.
    pub fn option(&mut self, indices: &Option<IndexLoan>) -> Option<Indices> {
        indices.as_ref().map(|indices| self.add_indices(indices))
    }

    /// Borrows the tables that a user's order holds.
    pub fn order(&mut self, mut order: AnyOrder) -> AnyOrder {
        if let AnyOrder::Custom(custom) = &mut order {
            let tables = memory::tables_in(custom.state.as_bytes(), self.gpu.device.id());
            custom.tables = tables.iter().map(|table| self.add(table)).collect();
        }
        order
    }

    /// Plans and enqueues `op`. If an earlier call has already reported invalid data, returns that error instead.
    /// `name` is the public type and method, for the NVTX range.
    pub fn run(&mut self, name: [&str; 2], op: Op) -> Result<()> {
        #[cfg(feature = "nvtx")]
        let _range = nvtx::range!("warpsort::{}", name.join("::"));
        #[cfg(not(feature = "nvtx"))]
        let _ = name;

        let streams = self.take_streams()?;
        let job = self.gpu.planner.plan(&op)?.with_scratch(self.scratch);
        self.gpu.take_urgent_report()?;
        // SAFETY: this handle's planner made the job. Its arrays are all borrowed for the call, and the builders pass
        // only exclusively borrowed arrays as outputs.
        unsafe { self.gpu.submit(job, streams) }
    }

    /// The footprint of work on `operands`, which are among the borrowed arrays. Fails unless the device can reach
    /// them.
    pub fn footprint(&mut self, operands: &Operands) -> Result<Footprint> {
        let streams = self.take_streams()?;
        self.gpu.check_memory(operands.iter())?;
        Ok(Footprint { regions: operands.regions(), streams })
    }

    pub fn take_streams(&mut self) -> Result<Vec<Stream>> {
        self.refusal.take().map_or_else(|| Ok(std::mem::take(&mut self.streams)), Err)
    }
}

/// The `scratch` method of a type with a `caller` field.
macro_rules! scratch_option {
    ($lifetime:lifetime) => {
        /// Uses your scratch instead of the stream-ordered pool. Its contents and alignment don't matter, and
        /// [`Gpu::scratch_bytes`](crate::Gpu::scratch_bytes) gives the size.
        #[must_use]
        pub fn scratch(mut self, scratch: &$lifetime mut impl $crate::DeviceWrite<u8>) -> Self {
            self.caller.scratch = Some(scratch.lend_mut());
            self
        }
    };
}

/// The `count` method of a type with a `count` field.
macro_rules! count_option {
    ($lifetime:lifetime) => {
        /// Uses only the first `count[0]` items. `count` is a device array of one item, which is read when the call
        /// runs, so an earlier kernel can write it. The other arrays' length is then their capacity. Items past the
        /// count are left unchanged by an in-place call, and are not written to the outputs of any other call.
        ///
        /// If the count is negative or above the capacity, it is taken as zero, and the next
        /// [`Gpu::synchronize`](crate::Gpu::synchronize) returns [`BadCount`](crate::Error::BadCount).
        #[must_use]
        pub fn count<I: $crate::Index>(self, count: &$lifetime impl $crate::DeviceRead<I>) -> Self {
            Self { count: Some(IndexLoan::to_read(count)), ..self }
        }
    };
}

pub(super) use count_option;
pub(super) use scratch_option;
