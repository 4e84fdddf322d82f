//! New buffers, copies between the host and the device, and tables.

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};

use super::call::Call;
use crate::memory::Loan;
use crate::op::Operands;
use crate::runtime::backend::{Footprint, Transfer};
use crate::runtime::staging::Staging;
use crate::{Buffer, DeviceRead, DeviceWrite, Error, Gpu, Result, Table, memory};

/// Allocation and copies. Unlike sorts and searches, copies and `zeros` wait for the stream, so a graph can't capture
/// them. Long copies use several threads, unless the host memory is [`Pinned`](crate::Pinned).
impl Gpu {
    /// A new buffer of `len` zeroed items.
    pub fn zeros<T: Zeroable + NoUninit>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self.device.clone(), len)?;
        let footprint = self.footprint_of(&memory::Sealed::lend_mut(&mut buffer), len)?;
        if let [region] = footprint.regions[..] {
            // SAFETY: the transfer is to the buffer, which is on this device.
            unsafe {
                self.queue.transfer(&footprint, Transfer::Zero { to: region.address, bytes: region.bytes as usize })
            }?;
        }
        Ok(buffer)
    }

    /// A new buffer that holds a copy of `items`.
    pub fn upload<T: NoUninit>(&self, items: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self.device.clone(), items.len())?;
        self.write(items, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies `items` into `array`, which has the same length.
    pub fn write<T: NoUninit>(&self, items: &[T], array: &mut impl DeviceWrite<T>) -> Result<()> {
        let loan = array.lend_mut();
        let footprint = &self.footprint_of(&loan, items.len())?;
        self.check_copy(footprint)?;
        if size_of_val(items) == 0 {
            return Ok(());
        }
        // SAFETY: the footprint is `array`, which is borrowed exclusively, on this device, and as long as `items`.
        unsafe { Staging { gpu: self, footprint, sharers: 1 }.upload(bytemuck::cast_slice(items), loan.array.address) }
    }

    /// Copies `array` into `items`, which has the same length. It first calls [`synchronize`](Self::synchronize), and
    /// returns any error from that. For a long array this is faster than [`download`](Self::download), which has to
    /// fault in the pages of a new `Vec`.
    pub fn read<T: Pod>(&self, array: &impl DeviceRead<T>, items: &mut [T]) -> Result<()> {
        let loan = array.lend();
        let footprint = self.footprint_of(&loan, items.len())?;
        self.synchronize()?;
        // SAFETY: the footprint is `array`, which is on this device and as long as `items`. Any bits are valid for a
        // `Pod` type.
        unsafe { self.copy_to_host(&footprint, loan.array.address, items) }
    }

    /// Copies `array` into a new `Vec`. It first calls [`synchronize`](Self::synchronize), and returns any error from
    /// that.
    pub fn download<T: CheckedBitPattern>(&self, array: &impl DeviceRead<T>) -> Result<Vec<T>> {
        let loan = array.lend();
        let footprint = self.footprint_of(&loan, loan.array.len)?;
        self.synchronize()?;
        let mut bits = bytemuck::zeroed_vec::<T::Bits>(loan.array.len);
        // SAFETY: the footprint is `array`, which is on this device and as long as `bits`. Any bits are valid for
        // `T::Bits`.
        unsafe { self.copy_to_host(&footprint, loan.array.address, &mut bits) }?;
        if !bits.iter().all(T::is_valid_bit_pattern) {
            return Err(Error::InvalidBits { item_type: std::any::type_name::<T>() });
        }
        // SAFETY: `T` has the layout of its `Bits`, and each was just checked.
        Ok(bits.into_iter().map(|bits| unsafe { std::mem::transmute_copy(&bits) }).collect())
    }

    /// Makes a [`Table`] of `array`, for a [`Comparator`](crate::Comparator) or [`Predicate`](crate::Predicate) to
    /// hold. This doesn't wait. A call whose comparator holds the table is ordered with other streams as if `array`
    /// were one of its inputs.
    pub fn table<'a, T: Pod>(&self, array: &'a impl DeviceRead<T>) -> Result<Table<'a, T>> {
        let loan = array.lend();
        if let [region] = self.footprint_of(&loan, loan.array.len)?.regions[..] {
            memory::lend_as_table(&loan, region, self.device.id());
        }
        // SAFETY: the array is this device's, aligned, and borrowed for `'a`.
        Ok(unsafe { Table::from_raw(loan.array.start(), loan.array.len) })
    }

    /// The footprint of a copy to or from the array. Fails unless the array is on this device and has `len` items.
    fn footprint_of(&self, loan: &Loan, len: usize) -> Result<Footprint> {
        let mut call = Call::new(self);
        let mut operands = Operands::default();
        operands.add("array", call.add(loan), loan.writable)?.with_len(len)?;
        call.footprint(&operands)
    }

    /// # Safety
    /// The footprint is live memory of this device, and covers `to.len()` items from the address `from` on. Any bits
    /// are valid for `T`.
    unsafe fn copy_to_host<T>(&self, footprint: &Footprint, from: u64, to: &mut [T]) -> Result<()> {
        self.check_copy(footprint)?;
        if size_of_val(to) == 0 {
            return Ok(());
        }
        // SAFETY: the byte slice is exactly `to`, for which any bits are valid. The caller promises that the footprint
        // covers the source.
        unsafe {
            let to = std::slice::from_raw_parts_mut(to.as_mut_ptr().cast(), size_of_val(to));
            Staging { gpu: self, footprint, sharers: 1 }.download(from, to)
        }
    }
}
