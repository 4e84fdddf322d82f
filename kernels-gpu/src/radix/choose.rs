//! The first kernel of a round: it chooses each bucket's digit, and cuts the bucket into stretches.

use super::digit::{Digits, Split, kind};
use super::sample::{self, Sampler, SharedLayout};
use super::{Round, Stretch};
use crate::access::{Arguments, Uses};
use crate::block::{Bucket, Moves};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::shared_field;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};

/// Fills the round's splits, tables and stretches, and the children's ranges of codes. Each bucket has a block of 256
/// or 512 threads with [`Self::shared_bytes`]. More threads take a larger sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChooseDigits(pub Round);

impl Arguments for ChooseDigits {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Nothing);
    }
}

impl ChooseDigits {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32) -> u32 {
        sample::shared_bytes(threads)
    }

    /// The size of the curves that a block makes.
    pub const fn curve_bytes(threads: u32) -> u32 {
        2 * sample::CELLS_PER_THREAD * threads
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for ChooseDigits {
    const REGISTERS: u32 = if size_of::<O::Code>() <= 8 { 64 } else { 128 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block is here, and writes only its own bucket's entries.
        unsafe {
            let bucket = self.0.buckets.get(order, block_idx());
            self.list_stretches(&bucket);
            let digits = self.choose(order, bucket);
            self.publish(&digits);
            self.describe_child(&bucket, &digits);
        }
    }
}

/// The whole block calls each method.
impl ChooseDigits {
    /// Any table is in shared memory, and a barrier follows its writing.
    #[inline(always)]
    unsafe fn choose<O: RadixOrder>(&self, order: &O, bucket: Bucket) -> Digits<O::Code> {
        let round = &self.0;
        let low = O::Code::truncate(bucket.low);
        let high = O::Code::truncate(bucket.high);
        let range = high.wrapping_sub(low).widen();
        let fan = bucket.len.div_ceil(round.child_len).clamp(1, round.stride.into()) as u32;
        let split = if round.children.is_null() {
            Split::by_byte(low, round.stage, round.stride)
        } else if range < round.stride.into() {
            // If each code can have a digit of its own, that sorts the bucket for good.
            Split::by_byte(low, 0, range as u32 + 1)
        } else if fan == 1 {
            Split::new(kind::EVEN, 1, (low, high))
        } else {
            let keys = round.hop().from.keys.cast().at(bucket.start);
            // SAFETY: the whole block branches alike, and the bucket has items.
            return unsafe { Sampler { order, keys, bucket, fan }.digits() };
        };
        Digits { split, table: sample::TABLE }
    }

    /// Leaves the digits for the round's other kernels.
    #[inline(always)]
    unsafe fn publish<B: Bits>(&self, digits: &Digits<B>) {
        // SAFETY: the bucket has its own split and table.
        unsafe {
            if thread_idx() == 0 {
                self.0.splits.cast().near(block_idx()).store(digits.split);
            }
            self.0.for_each_table_part(block_idx(), digits, |global, shared| global.store(shared.load()));
        }
    }

    /// Writes the range of codes of this thread's digit, which is junk if it has none. The scatter adds where that child lies.
    #[inline(always)]
    unsafe fn describe_child<B: Bits>(&self, bucket: &Bucket, digits: &Digits<B>) {
        let round = &self.0;
        let digit = thread_idx();
        let low = B::truncate(bucket.low);
        let high = B::truncate(bucket.high);
        if digit < round.stride && !round.children.is_null() {
            // SAFETY: any table is complete, and each child has one thread.
            unsafe {
                let [before, last] = digits.ends([digit.max(1) - 1, digit], high);
                let first = if digit == 0 { low } else { before.next() };
                let [first, last] = if bucket.len == 0 { [low; 2] } else { [first, last] };
                let child = Bucket { start: 0, len: 0, low: first.widen(), high: last.widen() };
                round.children.at(u64::from(block_idx()) * u64::from(round.stride)).near(digit).store(child);
            }
        }
    }

    /// It holds one barrier.
    #[inline(always)]
    unsafe fn list_stretches(&self, bucket: &Bucket) {
        let round = &self.0;
        let first = shared_field!(SharedLayout, first_stretch);
        let stretch_len = u64::from(round.section_len << round.sections_log);
        let count = bucket.len.div_ceil(stretch_len) as u32;
        // SAFETY: the whole block is here, and the counter gives the bucket its own entries.
        unsafe {
            if thread_idx() == 0 {
                first.store(round.listed.atomic_add(count.into()) as u32);
            }
            sync_threads();
            let first = first.load();
            let mut index = thread_idx();
            while index < count {
                let offset = u64::from(index) * stretch_len;
                round.stretches.near(first + index).store(Stretch {
                    start: bucket.start + offset,
                    bucket_start: bucket.start,
                    len: (bucket.len - offset).min(stretch_len) as u32,
                    owner: block_idx(),
                    first,
                    end: first + count,
                });
                index += block_dim();
            }
        }
    }
}
