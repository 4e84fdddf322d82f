//! Finds two threads that touch one byte with nothing to order them, where either writes it and they aren't both atomic.
//!
//! Each byte remembers who last loaded it, stored it and used it atomically. These order two accesses:
//!
//! | The threads are in | What lies between |
//! | --- | --- |
//! | one warp | a barrier of the warp or of the block. A vote or a shuffle orders no memory. |
//! | one block | a barrier |
//! | two blocks | an atomic access to global memory by each block, to any word |
//!
//! The last is more than a GPU promises. So what this flags is a race, but it misses some. `cluster` checks the blocks that
//! use each other's shared memory.

use std::ops::Range;

use crate::memory::Access;

/// Who makes an access, and when.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub block: u32,
    pub thread: u32,
    /// The barriers that the block has passed.
    pub barriers: u32,
    /// Those that the warp has.
    pub warp_barriers: u32,
}

/// The bits of [`Trace::crowd`]: which others have made an access that nothing yet orders with this one.
const OTHER_LANES: u32 = 1;
const OTHER_WARPS: u32 = 2;

/// The last access of one kind, as `[time, block, barriers, warp_barriers, thread, crowd]`. It is an array of numbers so that a
/// table of them starts as untouched pages of zeros.
type Packed = [u32; 6];

struct Trace {
    /// The launch's [`Clock::now`], which starts at 1.
    time: u32,
    by: Moment,
    crowd: u32,
}

impl Trace {
    fn unpack([time, block, barriers, warp_barriers, thread, crowd]: Packed) -> Option<Self> {
        (time > 0).then_some(Self { time, by: Moment { block, thread, barriers, warp_barriers }, crowd })
    }

    /// The threads of the same block that this trace is not ordered with, as bits of a crowd.
    fn unordered(&self, now: Moment) -> u32 {
        if self.by.block != now.block || self.by.barriers != now.barriers {
            return 0;
        }
        if self.by.thread / 32 != now.thread / 32 {
            return OTHER_WARPS;
        }
        let has_other_lanes = self.crowd & OTHER_LANES != 0 || self.by.thread != now.thread;
        self.crowd & OTHER_WARPS
            | if has_other_lanes && self.by.warp_barriers == now.warp_barriers { OTHER_LANES } else { 0 }
    }
}

/// Counts a launch's atomic accesses to global memory.
pub(crate) struct Clock {
    now: u32,
    /// For each block, the time just after its last.
    last_atomic: Vec<u32>,
}

impl Clock {
    pub fn new(blocks: u32) -> Self {
        Self { now: 1, last_atomic: vec![0; blocks as usize] }
    }

    pub fn tick(&mut self, block: u32) {
        self.now += 1;
        self.last_atomic[block as usize] = self.now;
    }

    fn orders(&self, trace: &Trace, block: u32) -> bool {
        let has_synchronised = |block: u32| self.last_atomic[block as usize] > trace.time;
        trace.by.block == block || (has_synchronised(trace.by.block) && has_synchronised(block))
    }
}

/// A trace of each kind of [`Access`].
type Traces = [Packed; 3];

const WORD_BYTES: usize = 4;

/// The [`Traces`] of each byte of some memory.
///
/// Nearly every access is to whole words. So a word's bytes share their traces, until an access to only some of them splits it.
pub(crate) struct History {
    words: Vec<Traces>,
    split_words: Vec<Option<Box<[Traces; WORD_BYTES]>>>,
}

impl History {
    pub fn new(bytes: usize) -> Self {
        let words = bytes.div_ceil(WORD_BYTES);
        Self { words: vec![[[0; 6]; 3]; words], split_words: vec![None; words] }
    }

    /// Notes an access to these `bytes`. If it races with an earlier one, returns who made that.
    pub fn note(&mut self, bytes: Range<usize>, access: Access, now: Moment, clock: &Clock) -> Option<Moment> {
        (bytes.start / WORD_BYTES..bytes.end.div_ceil(WORD_BYTES)).find_map(|word| {
            let offset = |byte: usize| byte.saturating_sub(word * WORD_BYTES).min(WORD_BYTES);
            let touched = offset(bytes.start)..offset(bytes.end);
            let (whole, split) = (&mut self.words[word], &mut self.split_words[word]);
            if split.is_none() && touched.len() == WORD_BYTES {
                return note(whole, access, now, clock);
            }
            let split = split.get_or_insert_with(|| Box::new([*whole; WORD_BYTES]));
            split[touched].iter_mut().find_map(|traces| note(traces, access, now, clock))
        })
    }
}

/// [`History::note`], for bytes that share their traces.
#[inline]
fn note(traces: &mut Traces, access: Access, now: Moment, clock: &Clock) -> Option<Moment> {
    let rivals: &[Access] = match access {
        Access::Load => &[Access::Store, Access::Atomic],
        Access::Store => &[Access::Load, Access::Store, Access::Atomic],
        Access::Atomic => &[Access::Load, Access::Store],
        Access::AtomicLoad => &[Access::Store],
    };
    let mut earlier = rivals.iter().filter_map(|&kind| Trace::unpack(traces[kind as usize]));
    if let Some(trace) = earlier.find(|trace| trace.unordered(now) != 0 || !clock.orders(trace, now.block)) {
        return Some(trace.by);
    }
    if let Some(own) = traces.get_mut(access as usize) {
        let crowd = Trace::unpack(*own).map_or(0, |trace| trace.unordered(now));
        *own = [clock.now, now.block, now.barriers, now.warp_barriers, now.thread, crowd];
    }
    None
}
