//! Which arrays each stage of a sort reads and writes, and how values follow their keys.

use super::Link;
use crate::access::{Access, Addresses, Uses, addresses};
use crate::simt::Address;

/// Consecutive positions.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Range {
    /// The first.
    pub start: u64,
    /// Their number.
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
    /// The widest access that suits all value arrays: 1, 2, 4 or 8.
    pub unit: u32,
    /// If not zero, the last stage stores indices at this size. The first makes them, unless the input has some.
    pub index_bytes: u32,
}

/// The arrays of a sort. Stages alternate between two sets, so that the last one writes `output`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Route {
    /// What the first stage reads.
    pub input: Arrays,
    /// What the last stage writes.
    pub output: Arrays,
    /// Written an odd number of stages before the last.
    pub odd: Arrays,
    /// Written an even number of stages before the last: `output`, wherever that can hold the data.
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
    /// Whether a tag is the value itself. Otherwise it is the item's offset from some origin in the input.
    pub tag_is_value: bool,
    /// The size at which tags are stored as numbers, or zero if the values they point to are gathered.
    pub number_bytes: u32,
    /// What follows each key.
    pub payload: Payload,
}

/// What a kernel does with the items of its hops.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moves {
    /// It only reads their keys.
    Nothing,
    /// It writes them where other blocks may be reading, so it can't work in place.
    Anywhere,
    /// It loads all of a range before it stores any of that. So keys and tags can move in place. But values that tags only
    /// point to are read as they are stored, and can't.
    WithinRanges,
    /// The same, but it holds such values too, so all can move in place.
    WithinTiles,
}

impl Route {
    /// Declares the arrays of a kernel that may take any of these `hops`, each as a stage and the last stage.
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

    /// Moves one key, unless the output has none, and what follows it.
    ///
    /// # Safety
    /// As for [`Self::move_value`].
    #[inline(always)]
    pub unsafe fn move_item<Stored: Copy>(&self, from: u64, to: u64) {
        // SAFETY: the caller's contract.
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
    /// Both positions are in bounds.
    #[inline(always)]
    pub unsafe fn move_value(&self, from: u64, to: u64) {
        let bytes = u64::from(self.payload.bytes);
        let unit = self.payload.unit;
        // SAFETY: the caller's contract. Such a stage never writes the arrays that it reads.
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

    /// The address of the value that `tag` points to, in a tile that was loaded from the places it is stored to.
    #[inline(always)]
    pub fn value_from(&self, place: Link, tag: u32) -> Address {
        self.from.values.at((place.origin + u64::from(tag)) * u64::from(self.payload.bytes))
    }
}
