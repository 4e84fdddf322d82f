//! Which arrays each stage of a sort reads and writes, and how values follow their keys.
//!
//! A *stage* is one pass over the data. Stages alternate between two sets of ping-pong buffers, counted back from the
//! final stage so that it writes the output:
//!
//! ```text
//! one stage       input -> output
//! two stages      input -> odd  -> output
//! three stages    input -> even -> odd -> output
//! ```

use super::Link;
use crate::access::{Access, Addresses, Uses, addresses};
use crate::simt::Address;

/// Consecutive positions.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Range {
    /// The first position.
    pub start: u64,
    /// The number of positions.
    pub len: u64,
}

/// Keys and their values. Either may be null.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Arrays {
    /// The keys.
    pub keys: Address,
    /// The values or indices.
    pub values: Address,
}

addresses!(Arrays: keys, values);

/// What follows each key. Kernels read this at run time, so one kernel serves every value type.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Payload {
    /// The size of a value, or of an index between stages.
    pub bytes: u32,
    /// The widest access, in bytes, to which the values' size and all their arrays are aligned: 1, 2, 4 or 8.
    pub unit: u32,
    /// For an argsort, the size of an index in the output. Otherwise zero. The first stage generates the indices,
    /// unless the input has some.
    pub index_bytes: u32,
}

/// The arrays of all stages of a sort.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Route {
    /// What the first stage reads.
    pub input: Arrays,
    /// What the last stage writes.
    pub output: Arrays,
    /// Written an odd number of stages before the last.
    pub odd: Arrays,
    /// Written an even number of stages before the last. These are the arrays of `output`, unless it has no keys or has
    /// wider indices.
    pub even: Arrays,
    /// A copy of the input's values, for a first stage that would gather them in place. Otherwise null.
    pub values_copy: Address,
    /// What follows each key.
    pub payload: Payload,
}

/// One stage's part of a [`Route`].
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Hop {
    /// What it reads.
    pub from: Arrays,
    /// What it writes.
    pub to: Arrays,
    /// Whether a tag is the value itself. Otherwise it is the item's offset in the input from [`Link::origin`].
    pub tag_is_value: bool,
    /// The size at which tags are written to the output, as values or indices. Zero if the values that the tags point
    /// to are gathered instead.
    pub number_bytes: u32,
    /// What follows each key.
    pub payload: Payload,
}

/// How a kernel moves the items of its hops, which decides whether it may run in place.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moves {
    /// It only reads their keys.
    Nothing,
    /// It writes them where other blocks may be reading, so it can't work in place.
    Anywhere,
    /// It loads all of a range before it stores any of the range, so keys and tags can move in place. Values that tags
    /// only point to are gathered during the stores, and can't.
    WithinRanges,
    /// As `WithinRanges`, but it also loads all values before it stores any, so everything can move in place.
    WithinTiles,
}

impl Route {
    /// Declares the arrays of a kernel that may take any of these `hops`. Each is a `(stage, last)` as for
    /// [`Self::hop`].
    pub(crate) fn declare(&mut self, uses: &mut dyn Uses, moves: Moves, hops: impl IntoIterator<Item = (u32, u32)>) {
        for arrays in [&mut self.input, &mut self.output, &mut self.odd, &mut self.even] {
            arrays.each(uses, Access::ByStage);
        }
        self.values_copy.each(uses, Access::ByStage);

        for (stage, last) in hops {
            self.hop(stage, last).declare_stage(uses, moves);
        }
    }

    /// The hop of `stage`, for a segment whose stages are `0..=last`.
    #[inline(always)]
    pub fn hop(&self, stage: u32, last: u32) -> Hop {
        let between = |stage: u32| if (last - stage) % 2 == 1 { self.odd } else { self.even };
        let to = if stage == last { self.output } else { between(stage) };
        let mut from = if stage == 0 { self.input } else { between(stage - 1) };
        if stage == 0 && !self.values_copy.is_null() && from.values.get() == to.values.get() {
            from.values = self.values_copy;
        }

        let payload = self.payload;
        let makes_indices = payload.index_bytes != 0 && stage == 0 && self.input.values.is_null();
        let tag_is_value = !makes_indices && payload.bytes == 4 && payload.unit == 4;
        let number_bytes = match (makes_indices | tag_is_value, stage == last) {
            (false, _) => 0,
            (true, true) => payload.bytes.max(payload.index_bytes),
            (true, false) => payload.bytes,
        };
        Hop { from, to, tag_is_value, number_bytes, payload }
    }
}

impl Hop {
    /// Declares the arrays of a kernel that takes only this hop.
    pub(crate) fn declare(&mut self, uses: &mut dyn Uses, moves: Moves) {
        self.from.each(uses, Access::ByStage);
        self.to.each(uses, Access::ByStage);
        self.declare_stage(uses, moves);
    }

    fn declare_stage(&self, uses: &mut dyn Uses, moves: Moves) {
        let Hop { from, to, tag_is_value, .. } = *self;
        let reading = |from: Address, to: Address, is_held: bool| {
            let is_in_place =
                (moves == Moves::WithinTiles || moves == Moves::WithinRanges && is_held) && from.get() == to.get();
            (from, if is_in_place { Access::InPlace } else { Access::Read })
        };
        let arrays = [
            reading(from.keys, to.keys, true),
            reading(from.values, to.values, tag_is_value),
            (to.keys, Access::Write),
            (to.values, Access::Write),
        ];
        uses.stage(if moves == Moves::Nothing { &arrays[..1] } else { &arrays });
    }

    /// Copies the item at position `from` to position `to`: its key, unless the output has no keys, and any value or
    /// index.
    ///
    /// # Safety
    /// As for [`Self::move_value`].
    #[inline(always)]
    pub unsafe fn move_item<Stored: Copy>(&self, from: u64, to: u64) {
        // SAFETY: both positions are in bounds and only this thread writes `to`. A stage after the first never writes
        // the arrays that it reads.
        unsafe {
            if !self.to.keys.is_null() {
                self.to.keys.cast::<Stored>().at(to).store(self.from.keys.cast().at(from).load());
            }
            self.move_value(from, to);
        }
    }

    /// Moves one value or index, if there are any, in a stage after the first.
    ///
    /// # Safety
    /// Both positions are in bounds, and no other thread writes position `to`.
    #[inline(always)]
    pub unsafe fn move_value(&self, from: u64, to: u64) {
        let bytes = u64::from(self.payload.bytes);
        let unit = self.payload.unit;
        // SAFETY: both positions are in bounds and only this thread writes `to`. A stage after the first never writes
        // the arrays that it reads, and `unit` divides the values' size and addresses.
        unsafe {
            if self.tag_is_value {
                return self.to.values.store_number(to, self.number_bytes, self.from.values.load_number(from, 4));
            }
            let mut offset = 0;
            while offset < bytes {
                self.to
                    .values
                    .at(to * bytes + offset)
                    .store_unit(unit, self.from.values.at(from * bytes + offset).load_unit(unit));
                offset += u64::from(unit);
            }
        }
    }

    /// The address of the input value that `tag` points to. The item was loaded with the same origin as `place` has.
    #[inline(always)]
    pub fn value_from(&self, place: Link, tag: u32) -> Address {
        self.from.values.at((place.origin + u64::from(tag)) * u64::from(self.payload.bytes))
    }
}
