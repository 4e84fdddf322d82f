//! Plans the top-k by thresholds: whether each row gets a block, gets a cluster, or is cut into pieces.

use warpsort_kernels::block::Arrays;
use warpsort_kernels::select::{Cut, ListPieces, RowSet, TopRows, TopRowsInCluster};

use super::top_blocks::{Tasks, TopBlocks, batch_len};
use super::{KEYS_PER_CANDIDATE_BYTE, SPARE_SCRATCH, power_within, usual_len};
use crate::plan::Binding;
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// One launch over rows, after one over their pieces if they are cut.
pub struct Launches {
    cut: Cut,
    for_pieces: Option<TopBlocks>,
    for_rows: TopBlocks,
}

impl Launches {
    /// `None` if k is too large for a block's list, or if a radix select by teams is faster for these few rows.
    pub fn of(device: &DeviceInfo, data: &SortData, rows: &RowSet, is_sorted: bool) -> Option<Self> {
        let is_few = 2 * rows.count <= device.multiprocessors;
        let whole = Tasks::new(data, rows.count, usual_len(data, rows), rows.width, rows.k);
        if let Some(for_rows) = clusters(device, data, rows, whole) {
            return Some(Self { cut: Cut::default(), for_pieces: None, for_rows });
        }
        if is_few && !is_sorted && rows.k >= device.unsorted_teams_from() && rows.width > device.team_from() {
            return None;
        }
        let cut = cut(device, data, rows);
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
        // Overlapping segments may find no room for their pieces, and then stay whole, which only a sample copes with.
        let for_rows = if rows.segments.begins.is_null() { rest.blocks(device) } else { rest.with_samples(device) };
        Some(Self { cut, for_pieces: Some(pieces.blocks(device)?), for_rows: for_rows? })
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

        let mut launch = |blocks: TopBlocks, is_for_pieces: bool| {
            let TopBlocks { cluster, threads, has_minima, samples, capacity, shared_bytes } = blocks;
            let top = TopRows {
                rows,
                cut: *cut,
                output: data.output,
                index_bytes: data.index_bytes,
                is_for_pieces: is_for_pieces.into(),
                has_minima: has_minima.into(),
                samples,
                capacity,
            };
            let grid =
                Grid { blocks: if is_for_pieces { cut.room } else { rows.count * cluster }, threads, shared_bytes };
            match cluster {
                1 => plan.launch(&data.order, false, top, grid),
                _ => plan.launch_clusters(cluster, &data.order, false, TopRowsInCluster { top, blocks: cluster }, grid),
            }
        };
        if let Some(blocks) = self.for_pieces {
            launch(blocks, true);
        }
        launch(self.for_rows, false);
    }
}

/// A cluster for each row, if the rows are few, and not so long that they need the whole card.
fn clusters(device: &DeviceInfo, data: &SortData, rows: &RowSet, tasks: Tasks) -> Option<TopBlocks> {
    let to_fill_card = power_within(device.multiprocessors / rows.count);
    let blocks = to_fill_card.min(power_within(rows.width / device.cluster_items())).min(device.cluster_blocks);
    let block_bytes = u64::from(rows.width / blocks) * data.order.stored_bytes as u64;
    let is_short = block_bytes <= device.most_cluster_block_bytes().into();
    let is_long = rows.width > device.top_clusters_from();
    // A cluster lies within one GPC, so some multiprocessors of each GPC are left over. If the blocks nearly fill the
    // card, others must then run two blocks.
    let must_share = blocks > 2 && blocks * rows.count > device.multiprocessors - device.multiprocessors / 8;
    let most_threads = (device.most_cluster_threads() / blocks).min(device.most_top_threads() >> u32::from(must_share));
    let suits = blocks > 1 && is_long && (is_short || blocks == to_fill_card) && rows.segments.begins.is_null();
    suits.then(|| tasks.with_minima(device, blocks, most_threads.max(32)))?
}

/// How to cut the rows into pieces. The arrays are allocated later.
fn cut(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Cut {
    let key_bytes = data.order.stored_bytes as u64;
    let k = u64::from(rows.k);
    if let Some(cut) = cut_to_batches(device, data, rows) {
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

/// The cut for a small job, which is bound by latency rather than bandwidth. A block has the fewest dependent steps if
/// its piece is one batch of loads.
fn cut_to_batches(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Option<Cut> {
    let longest = |threads: u32| threads * batch_len(data.order.stored_bytes);
    let longest_piece = longest(device.piece_threads());
    let least_len = longest_piece.min(device.least_piece_items()).max(device.piece_to_k().saturating_mul(rows.k));
    let to_fill_card = (device.multiprocessors / rows.count).min(rows.width / least_len);
    let most_pieces = rows.width.div_ceil(longest_piece.max(1)).max(to_fill_card);
    let is_small = data.len <= device.small_top_items().into() && rows.segments.begins.is_null();
    let is_few = 2 * rows.count <= device.multiprocessors;
    if !is_small || !is_few || rows.k > device.small_k() || least_len > longest_piece {
        return None;
    }
    let room = rows.count * most_pieces;
    let scratch = u64::from(room) * u64::from(rows.k) * (data.order.stored_bytes as u64 + 4);
    let fits = most_pieces * rows.k <= longest(device.most_top_threads()) && scratch <= SPARE_SCRATCH;
    (rows.width > longest(device.most_top_threads()) && fits).then_some(Cut {
        room,
        most_pieces,
        least_len,
        ..Cut::default()
    })
}
