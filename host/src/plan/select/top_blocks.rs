//! Sizes the blocks of a top-k by thresholds: their threads, their samples and their lists.

use warpsort_kernels::select::{
    STRIPES, Sampling, TopRows, batch_shape, estimated_quota, keys_per_load, most_minima, tuning as shapes,
};

use super::power_within;
use crate::plan::{DeviceInfo, SortData};

/// The most samples that the kernel can draw: `sample_place` takes up to 2^15 runs, each of four samples.
const MOST_SAMPLES: u32 = 1 << 17;

/// The blocks of one launch.
#[derive(Clone, Copy)]
pub struct TopBlocks {
    /// The number of blocks that share a task.
    pub cluster: u32,
    pub threads: u32,
    pub has_minima: bool,
    pub samples: u32,
    pub capacity: u32,
    pub shared_bytes: u32,
}

/// The work of one launch. A *task* is a row, a piece of a row, or a row's candidates.
#[derive(Clone, Copy)]
pub struct Tasks {
    pub count: u32,
    pub usual_len: u32,
    pub longest: u32,
    pub k: u32,
    pub stored_bytes: usize,
    /// The size of a code with its index.
    pub item_bytes: u32,
}

/// The keys that a thread reads at once.
pub fn batch_len(stored_bytes: usize) -> u32 {
    batch_shape(stored_bytes).most() * keys_per_load(stored_bytes)
}

impl Tasks {
    pub fn new(data: &SortData, count: u32, usual_len: u32, longest: u32, k: u32) -> Self {
        let item_bytes = data.order.key_bytes as u32 + 4;
        Self { count, usual_len, longest, k, stored_bytes: data.order.stored_bytes, item_bytes }
    }

    /// Blocks that take their threshold from minima if that works, and otherwise from a sample.
    pub fn blocks(self, device: &DeviceInfo) -> Option<TopBlocks> {
        self.with_minima(device, 1, device.most_top_threads()).or_else(|| self.with_samples(device))
    }

    /// The smallest blocks that fill the card, and in which few enough items pass the threshold of the minima.
    pub fn with_minima(self, device: &DeviceInfo, cluster: u32, most_threads: u32) -> Option<TopBlocks> {
        // Each warp has a fixed cost, so many tasks get few threads. Few tasks get more, so that they finish faster.
        let share = self.usual_len / cluster;
        let most_threads =
            if self.are_few(device, cluster) { most_threads } else { most_threads.min(device.top_threads()) };
        let for_length = power_within(share / batch_len(self.stored_bytes) / device.top_batches());
        let to_fill_card =
            power_within(device.most_top_threads() * device.multiprocessors / (self.count * cluster).max(1));
        let for_speed =
            share.div_ceil(device.least_minima_items().min(batch_len(self.stored_bytes))).next_power_of_two();
        let fewest = for_length.max(to_fill_card.min(for_speed)).clamp(32, most_threads);
        let mut choices = (fewest.ilog2()..=most_threads.ilog2()).map(|log| 1 << log);
        choices.find_map(|threads| self.minima_blocks_of(device, cluster, threads, threads == most_threads))
    }

    /// Whether each block can have a multiprocessor.
    fn are_few(self, device: &DeviceInfo, cluster: u32) -> bool {
        self.count * cluster <= device.multiprocessors
    }

    /// Blocks of so many `threads` that take their threshold from minima. `None` if too many items would pass it.
    fn minima_blocks_of(self, device: &DeviceInfo, cluster: u32, threads: u32, is_largest: bool) -> Option<TopBlocks> {
        let len = self.longest.max(1);
        let k = self.k.min(len);
        let per_load = keys_per_load(self.stored_bytes);
        let batches = len.div_ceil(cluster * threads * batch_len(self.stored_bytes));
        let minima = f64::from((STRIPES as u32 * threads).min(len / cluster / per_load.div_ceil(STRIPES as u32)));
        let passing_minima = f64::from(most_minima(k.div_ceil(cluster)));
        if passing_minima > 0.6 * minima {
            return None;
        }
        // Passing items can share a stripe: if q of m minima pass, about -m ln(1 - q/m) items of the batch do. Later
        // batches vary around the first, and a cluster takes its loosest threshold, so both add deviations.
        let in_batch = -minima * (1.0 - passing_minima / minima).ln();
        let deviations = if batches > 1 { 4.0 } else { 2.0 } + if cluster > 1 { 2.0 } else { 0.0 };
        let passing =
            |deviations: f64| (f64::from(cluster * batches) * (in_batch + deviations * in_batch.sqrt())) as u32;
        // In sorted keys, the threshold can be off by a chunk for each batch and each block.
        let for_order = (cluster + batches - 2).saturating_mul(32 * per_load);
        let for_ties = (5 * k / 2).saturating_mul(batches);
        let room = list_room(device.shared_bytes, threads, self.item_bytes);
        let each = device.minima_list_items() << u32::from(self.are_few(device, cluster));
        let estimate = estimated_quota(k, batches, self.stored_bytes, threads).filter(|_| cluster == 1 && is_largest);
        // In sorted keys, as many pass as without an estimate. So the plan relies on one only if no larger block is
        // left to try.
        let likely = estimate.map_or(passing(0.0), |quota| batches * most_minima(quota));
        if likely > each * threads || passing(deviations) > room {
            return None;
        }
        let capacity = passing(deviations).max(for_ties).max(32).saturating_add(for_order).min(room).min(len);
        let samples = (balanced_samples(len, k) * device.sample_percent() / 100).min(MOST_SAMPLES);
        let shared_bytes = TopRows::shared_bytes(threads, capacity, self.item_bytes);
        Some(TopBlocks { cluster, threads, has_minima: true, samples, capacity, shared_bytes })
    }

    /// The smallest blocks that fill the card, and have room for all that is likely to pass the threshold of a sample.
    pub fn with_samples(self, device: &DeviceInfo) -> Option<TopBlocks> {
        let for_length = (self.usual_len / device.top_items()).min(device.top_threads());
        let to_fill_card = (device.most_top_threads() * device.multiprocessors / self.count.max(1))
            .min(self.usual_len / device.least_top_items());
        let fewest = power_within(
            for_length.max(to_fill_card.min(device.top_threads().max(self.usual_len / device.top_items() / 2))),
        )
        .clamp(32, device.most_top_threads());
        let mut choices = (fewest.ilog2()..=device.most_top_threads().ilog2()).map(|log| 1 << log);
        choices.find_map(|threads| self.sampling_blocks_of(device, threads))
    }

    /// Blocks of so many `threads` that take their threshold from a sample, which is doubled until the items that pass
    /// fit the list. `None` if the sample would get too large.
    fn sampling_blocks_of(self, device: &DeviceInfo, threads: u32) -> Option<TopBlocks> {
        let room = list_room(device.shared_bytes, threads, self.item_bytes);
        let len = self.longest.max(1);
        let k = self.k.min(len);
        let mut samples = balanced_samples(len, k) * device.sample_percent() / 100;
        loop {
            samples = if 2 * samples >= len { len } else { samples }.min(MOST_SAMPLES);
            let passing = most_passing(len, k, samples, threads);
            if passing <= room {
                // Ties can make more pass.
                let capacity = (2 * passing).max(device.list_to_k() * k).min(len).min(room);
                let shared_bytes = TopRows::shared_bytes(threads, capacity, self.item_bytes);
                return Some(TopBlocks { cluster: 1, threads, has_minima: false, samples, capacity, shared_bytes });
            }
            if device.row_to_samples() * samples > len || samples == MOST_SAMPLES {
                return None;
            }
            samples *= 2;
        }
    }
}

/// The longest list that a block with so much shared memory has room for, and can sort.
pub fn list_room(shared_bytes: u32, threads: u32, item_bytes: u32) -> u32 {
    let spare_bytes = shared_bytes.saturating_sub(TopRows::shared_bytes(threads, 0, item_bytes) + 16);
    (threads * shapes::candidate_shape(item_bytes as usize).most()).min(spare_bytes / (item_bytes + 2))
}

/// A number of samples at which reading them costs about as much as ranking the unwanted items that still pass.
fn balanced_samples(len: u32, k: u32) -> u32 {
    let for_few = f64::from(len).sqrt();
    let for_many = (f64::from(len) * f64::from(k)).cbrt();
    (8.0 * for_few.max(for_many)).max(512.0) as u32
}

/// How many items pass a sampled threshold, in all but a few rows in a thousand.
pub fn most_passing(len: u32, k: u32, samples: u32, threads: u32) -> u32 {
    let Sampling { samples, minima, most, .. } = Sampling::new(len, k, samples, threads);
    let most = f64::from(most);
    // Samples that pass can share a minimum, and then only one of them is seen.
    let hidden = if samples > minima { most * most / f64::from(minima) } else { 0.0 };
    let in_sample = most + hidden + 3.0 * most.sqrt();
    ((in_sample * f64::from(len) / f64::from(samples)) as u32).clamp(k, len)
}
