//! Plans the top-k by thresholds: the size of the blocks and of their samples, and whether rows are cut.

use warpsort_kernels::block::Arrays;
use warpsort_kernels::select::{Cut, ListPieces, RowSet, Sampling, TopHeldRows, TopRows, tuning as shapes};

use super::{KEYS_PER_CANDIDATE_BYTE, SPARE_SCRATCH, power_within, usual_len};
use crate::plan::Binding;
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// The most samples that the kernel can place.
const MOST_SAMPLES: u32 = 1 << 17;

/// One launch over rows, after one over their pieces if they are cut.
pub struct Launches {
    cut: Cut,
    for_pieces: Option<TopBlocks>,
    for_rows: TopBlocks,
}

/// The blocks of one launch.
#[derive(Clone, Copy)]
struct TopBlocks {
    threads: u32,
    /// None if they hold their items.
    samples: Option<u32>,
    capacity: u32,
    shared_bytes: u32,
}

/// The work of one launch.
#[derive(Clone, Copy)]
struct Tasks {
    count: u32,
    usual_len: u32,
    longest: u32,
    k: u32,
    item_bytes: u32,
}

impl Launches {
    /// `None` if k is too large for a block, or so large that a few rows are done sooner by teams.
    pub fn of(device: &DeviceInfo, data: &SortData, rows: &RowSet, is_sorted: bool) -> Option<Self> {
        let is_few = 2 * rows.count <= device.multiprocessors;
        if is_few && !is_sorted && rows.k >= device.unsorted_teams_from() {
            return None;
        }
        let cut = cut(device, data, rows);
        let item_bytes = data.order.key_bytes as u32 + 4;
        let whole =
            Tasks { count: rows.count, usual_len: usual_len(data, rows), longest: rows.width, k: rows.k, item_bytes };
        if cut.most_pieces < 2 {
            let is_too_long = is_few && rows.width > device.longest_for_a_block();
            return whole.blocks(device).filter(|_| !is_too_long).map(|for_rows| Self {
                cut,
                for_pieces: None,
                for_rows,
            });
        }

        let piece_len = cut.piece_len(rows.width);
        let candidates = rows.width.div_ceil(piece_len) * rows.k;
        if is_few && candidates > device.longest_for_a_block().max(rows.width / device.row_to_candidates()) {
            return None;
        }
        // Ragged rows may be too short to cut.
        let longest = if rows.is_ragged() { candidates.max(cut.least_len) } else { candidates };
        let pieces = Tasks { count: cut.room, usual_len: piece_len, longest: piece_len, ..whole };
        let rest = Tasks { usual_len: whole.usual_len.min(longest), longest, ..whole };
        // Segments that overlap can find no room for their pieces, and then stay whole.
        let for_rows = if rows.segments.begins.is_null() { rest.blocks(device) } else { rest.sampling_blocks(device) };
        Some(Self { cut, for_pieces: Some(pieces.blocks(device)?), for_rows: for_rows? })
    }

    /// Whether there is one launch, whose blocks hold their rows.
    pub fn holds_whole_rows(&self) -> bool {
        self.for_pieces.is_none() && self.for_rows.samples.is_none()
    }

    pub fn plan(mut self, plan: &mut Plan, data: &SortData, rows: RowSet) {
        let cut = &mut self.cut;
        if self.for_pieces.is_some() {
            let places = u64::from(cut.room) * u64::from(rows.k);
            cut.candidates = Arrays {
                keys: plan.scratch(places * data.order.stored_bytes as u64),
                values: plan.scratch(places * 4),
            };
        }
        if self.for_pieces.is_some() && !rows.segments.begins.is_null() {
            cut.firsts = plan.scratch(rows.count.into());
            cut.owners = plan.scratch(cut.room.into());
            cut.listed = plan.filled(1, 0);
            plan.launch_over(&Binding::plain(), ListPieces { rows, cut: *cut }, rows.count.into());
        }

        let mut launch = |TopBlocks { threads, samples, capacity, shared_bytes }, is_for_pieces: bool| {
            let SortData { output, index_bytes, .. } = *data;
            let kernel = TopRows {
                rows,
                cut: *cut,
                output,
                index_bytes,
                is_for_pieces: is_for_pieces.into(),
                samples: samples.unwrap_or(0),
                capacity,
            };
            let grid = Grid { blocks: if is_for_pieces { cut.room } else { rows.count }, threads, shared_bytes };
            let waves = plan.device.top_waves();
            match samples {
                Some(_) => plan.launch_in_waves(waves, &data.order, false, kernel, grid),
                None => plan.launch_in_waves(waves, &data.order, false, TopHeldRows(kernel), grid),
            }
        };
        if let Some(blocks) = self.for_pieces {
            launch(blocks, true);
        }
        launch(self.for_rows, false);
    }
}

/// The shape of the cut, without its arrays.
fn cut(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Cut {
    let key_bytes = data.order.stored_bytes as u64;
    let k = u64::from(rows.k);
    if let Some(cut) = cut_to_hold(device, data, rows) {
        return cut;
    }
    let k_doubling = u64::from(device.cut_doubles_at_k());
    // A second launch costs about as much as reading this much in one block, and more where it has many items to sort.
    if u64::from(rows.width) * key_bytes <= u64::from(device.cut_from_bytes()) * (k_doubling + k) / k_doubling {
        return Cut::default();
    }
    let affordable = (data.len * key_bytes / KEYS_PER_CANDIDATE_BYTE + SPARE_SCRATCH) / (k * (key_bytes + 4));
    let least_len = (u64::from(device.piece_to_k()) * k).max(device.least_piece_items().into());
    let as_word = |number: u64| number.min((u32::MAX / 2).into()) as u32;

    if !rows.segments.begins.is_null() {
        // A segment that is cut has pieces that are at least half full on average.
        let wanted = affordable.min((device.segment_pieces_each() * device.multiprocessors).into()).max(1);
        let least_len = least_len.max(2 * data.len.div_ceil(wanted));
        let most_pieces = u64::from(rows.width).div_ceil(least_len);
        let room = as_word(2 * data.len / least_len);
        return Cut { room, most_pieces: as_word(most_pieces), least_len: as_word(least_len), ..Cut::default() };
    }
    let to_fill_card = device.multiprocessors / rows.count;
    // Among ragged rows, one may have most of the items.
    let for_balance = if rows.lengths.array.is_null() { 0 } else { rows.width / device.longest_for_a_block() };
    let most_pieces = u64::from(to_fill_card.max(for_balance))
        .min(u64::from(rows.width) / least_len)
        .min(affordable / u64::from(rows.count));
    Cut {
        room: rows.count * most_pieces as u32,
        most_pieces: most_pieces as u32,
        least_len: as_word(least_len),
        ..Cut::default()
    }
}

/// A small job waits for its blocks' steps rather than for memory, and blocks that hold their items have fewer steps.
fn cut_to_hold(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Option<Cut> {
    let items = shapes::select_shape(data.order.key_bytes).most();
    let longest_piece = longest_held(device, items, false);
    let least_len = longest_piece
        .min(device.least_piece_items())
        .max(device.piece_to_k() * rows.k.min(TopHeldRows::MOST_BY_MINIMA));
    let to_fill_card = (device.multiprocessors / rows.count).min(rows.width / least_len);
    let most_pieces = rows.width.div_ceil(longest_piece.max(1)).max(to_fill_card);
    let is_small = data.len <= device.hold_up_to().into() && rows.segments.begins.is_null();
    let can_hold = rows.k <= TopHeldRows::MOST_BY_MINIMA && least_len <= longest_piece;
    if !is_small || !can_hold || most_pieces * rows.k > longest_held(device, items, true) {
        return None;
    }
    let is_few = rows.count <= device.multiprocessors;
    let room = rows.count * most_pieces;
    let scratch = u64::from(room) * u64::from(rows.k) * (data.order.stored_bytes as u64 + 4);
    (rows.width > longest_held(device, items, is_few) && scratch <= SPARE_SCRATCH).then_some(Cut {
        room,
        most_pieces,
        least_len,
        ..Cut::default()
    })
}

/// The longest task that a block holds, with this many `items` a thread. Where tasks are few, it may have a
/// multiprocessor to itself.
fn longest_held(device: &DeviceInfo, items: u32, is_few: bool) -> u32 {
    items * if is_few { device.most_held_threads() } else { device.held_threads() }
}

impl Tasks {
    fn blocks(self, device: &DeviceInfo) -> Option<TopBlocks> {
        self.holding_blocks(device).or_else(|| self.sampling_blocks(device))
    }

    /// The smallest blocks that hold a task and can sort its k. Few tasks get more threads, so that they end sooner.
    fn holding_blocks(self, device: &DeviceInfo) -> Option<TopBlocks> {
        let code_bytes = self.item_bytes - 4;
        let shape = shapes::select_shape(code_bytes as usize);
        let is_few = self.count <= device.multiprocessors;
        if self.longest > longest_held(device, shape.most(), is_few) || device.held_threads() == 0 {
            return None;
        }
        let len = self.longest.max(1);
        let k = self.k.min(len);
        let sorted_each = shapes::candidate_shape(self.item_bytes as usize).most();
        let for_speed =
            if is_few { (len / shapes::FEWEST_ITEMS).max(2 * k).min(device.most_held_threads()) } else { 0 };
        let threads = len.div_ceil(shape.most()).max(k.div_ceil(sorted_each)).max(for_speed).next_multiple_of(32);
        let capacity = if k <= TopHeldRows::MOST_BY_MINIMA {
            (device.list_to_k() * k).max(device.least_list()).min(threads * sorted_each)
        } else {
            k
        };
        let items = threads * shape.round_up(len.div_ceil(threads));
        let shared_bytes = TopHeldRows::shared_bytes(threads, items, capacity, code_bytes);
        (threads <= device.most_top_threads() && shared_bytes <= device.shared_bytes).then_some(TopBlocks {
            threads,
            samples: None,
            capacity,
            shared_bytes,
        })
    }

    /// The smallest blocks that fill the card, and have room for all that is likely to pass.
    fn sampling_blocks(self, device: &DeviceInfo) -> Option<TopBlocks> {
        let for_length = (self.usual_len / device.top_items()).min(device.top_threads());
        let to_fill_card = (device.most_top_threads() * device.multiprocessors / self.count.max(1))
            .min(self.usual_len / device.least_top_items());
        let fewest = power_within(
            for_length.max(to_fill_card.min(device.top_threads().max(self.usual_len / device.top_items() / 2))),
        )
        .clamp(32, device.most_top_threads());
        let mut choices = (fewest.ilog2()..=device.most_top_threads().ilog2()).map(|log| 1 << log);
        choices.find_map(|threads| self.blocks_of(device, threads))
    }

    fn blocks_of(self, device: &DeviceInfo, threads: u32) -> Option<TopBlocks> {
        let spare_bytes = device.shared_bytes - TopRows::shared_bytes(32, 0, self.item_bytes);
        let room =
            (threads * shapes::candidate_shape(self.item_bytes as usize).most()).min(spare_bytes / self.item_bytes);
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
                return Some(TopBlocks { threads, samples: Some(samples), capacity, shared_bytes });
            }
            if device.row_to_samples() * samples > len || samples == MOST_SAMPLES {
                return None;
            }
            samples *= 2;
        }
    }
}

/// A larger sample lets fewer items pass that aren't wanted. At this size, the two cost about the same.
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
