//! Writes what a block of the finish has sorted.

use super::bins::{self, Bins};
use super::bucket_sort::Sorted;
use crate::block::{Hop, Link, store_any};
use crate::order::{Bits, RadixOrder};
use crate::radix::tuning::FinishShape;
use crate::simt::warp::WARP;
use crate::simt::zeroed;
use crate::thread::{Count, Item, Registers, Tag};

/// Where the items go.
#[derive(Clone, Copy)]
pub struct Output {
    /// The position of the first item in the output.
    pub start: u64,
    /// What is added to a tag that is stored as a number.
    pub first_index: u64,
    /// Whether the items are only [part](super::overflow) of a bucket.
    pub is_part: bool,
}

impl Output {
    /// The output of a gathered bucket, which starts after its parent's items with lower digits.
    ///
    /// # Safety
    /// The gather's map of the bucket is built.
    #[inline(always)]
    pub unsafe fn of_bucket(is_part: bool) -> Self {
        // SAFETY: a barrier follows the writing of the origin and of the gather's totals.
        let start = unsafe { bins::origin() + u64::from(bins::gather().totals().lower) };
        Self { start, first_index: 0, is_part }
    }

    /// Writes the items in their sorted order.
    ///
    /// # Safety
    /// All threads of the block call this. A barrier has followed the writing of what is `sorted`, or for a part, the
    /// counts of [`count_others`](super::overflow::count_others).
    #[inline(always)]
    pub unsafe fn store<O: RadixOrder, T: Tag>(self, bins: &Bins<O, T>, hop: &Hop, sorted: Sorted) {
        let Self { start, first_index, is_part } = self;
        let span = bins.span();
        let count = Count::<FinishShape<O, T>>::most();
        // SAFETY: a barrier follows the writing of the words, and every slot of a warp with items has one. Only slots
        // below the length are stored, each to a different position in the bucket's range of the output.
        unsafe {
            let origin = bins::origin();
            let slot = |step: u32| bins::marks().at(span.slot(step)).load().slot();
            if !bins.warp_has_items() {
                return;
            }
            if (!T::PRESENT || hop.number_bytes != 0) && !is_part {
                let of_code = |step: u32| {
                    let code = O::Code::truncate(bins::counter(span.slot(step)).load().into());
                    Item { key: bins.order.key_with(code).unwrap_or(zeroed()), tag: T::new(0) }
                };
                let items = match sorted {
                    Sorted::Codes => Registers::from_fn(count, of_code),
                    Sorted::Marks => Registers::from_fn(count, |step| bins.tile().at(slot(step)).item()),
                };
                let first = start + u64::from(span.slot(0));
                let with_keys = span.only_if(!T::PRESENT || !hop.to.keys.is_null());
                let with_words = span.only_if(hop.number_bytes == 4);
                count.for_each(|step| {
                    let (item, offset) = (items.get(step), u64::from(step * WARP));
                    let key = bins.order.decode(item.key);
                    if with_keys(step) {
                        hop.to.keys.cast().at(first).at(offset).store(key);
                    }
                    if T::PRESENT && with_words(step) {
                        hop.to
                            .values
                            .cast()
                            .at(first)
                            .at(offset)
                            .store(item.tag.word().wrapping_add(first_index as u32));
                    }
                });
                if T::PRESENT && hop.number_bytes == 8 {
                    count.for_each(|step| {
                        if span.link(step).valid {
                            let index = first_index + u64::from(items.get(step).tag.word());
                            hop.to.values.cast().at(first).at((step * WARP).into()).store(index);
                        }
                    });
                }
            } else {
                let link = |step: u32| {
                    let link = span.link(step);
                    let (slot, others) =
                        if is_part { (link.slot, bins::counter(link.slot).load()) } else { (slot(step), 0) };
                    Link { slot, position: start + u64::from(link.slot + others), origin, ..link }
                };
                store_any(bins.order, hop, bins.tile(), count.get(), link, |link, tag| hop.value_from(link, tag));
            }
        }
    }
}
