//! How values and indices follow their keys through a sort, and the scratch that this takes.

use warpsort_kernels::block::{Arrays, Integers, Length, Payload, Route};

use super::Plan;
use super::gather::Moves;
use crate::plan::Binding;

/// Values up to this size move in every pass. Wider ones are faster moved once.
const WIDEST_CARRIED: u64 = 8;

/// The arrays of a sort. In place, the output is the input. An argsort has no input values, and may have no output
/// keys.
#[derive(Clone)]
pub struct SortData {
    pub order: Binding,
    /// The length, or with a count, the capacity.
    pub len: u64,
    /// A count on the device: its address and its type.
    pub count: Option<Length>,
    pub input: Arrays,
    pub output: Arrays,
    pub in_place: bool,
    /// The size of a value, or zero.
    pub value_bytes: u64,
    /// The size of an index, or zero.
    pub index_bytes: u32,
}

impl SortData {
    /// A sort from `input` to `output`. Nothing follows the keys until the size of a value or of an index is set.
    pub fn copied(order: Binding, len: u64, input: Arrays, output: Arrays) -> Self {
        Self { order, len, count: None, input, output, in_place: false, value_bytes: 0, index_bytes: 0 }
    }

    /// A sort in place of keys, and of any values of this size.
    pub fn in_place(order: Binding, len: u64, arrays: Arrays, value_bytes: u64) -> Self {
        Self { in_place: true, value_bytes, ..Self::copied(order, len, arrays, arrays) }
    }

    /// The same sort, limited by the count on the device if `length` has one.
    pub fn with_length(self, length: Length) -> Self {
        Self { count: (!length.count.is_null()).then_some(length), ..self }
    }

    /// The length as the kernels take it.
    pub fn length(&self) -> Length {
        Length { most: self.len, ..self.count.unwrap_or_default() }
    }

    /// Whether anything follows the keys.
    pub fn tagged(&self) -> bool {
        self.value_bytes > 0 || self.index_bytes > 0
    }

    /// The size of an item in shared memory.
    pub fn item_bytes(&self) -> u32 {
        self.order.key_bytes as u32 + if self.tagged() { 4 } else { 0 }
    }

    /// The size of a key with its value or index in the output.
    pub(super) fn stored_item_bytes(&self) -> u64 {
        self.order.stored_bytes as u64 + self.value_bytes + u64::from(self.index_bytes)
    }

    /// The expected size of the data, for choosing a method. With a count on the device, the method should suit arrays
    /// from half full to full.
    pub(super) fn likely_bytes(&self) -> u64 {
        let bytes = self.len * u64::from(self.item_bytes());
        if self.count.is_some() { bytes * 2 / 3 } else { bytes }
    }

    /// The widest access, up to 8 bytes, to which the values' size and both their arrays are aligned.
    pub(super) fn unit(&self) -> u32 {
        1 << (self.value_bytes | self.input.values.get() | self.output.values.get() | 8).trailing_zeros()
    }

    pub(super) fn payload(&self) -> Payload {
        if self.index_bytes == 0 {
            return Payload { bytes: self.value_bytes as u32, unit: self.unit(), index_bytes: 0 };
        }
        let bytes = if self.len <= 1 << 32 { 4 } else { 8 };
        Payload { bytes, unit: bytes, index_bytes: self.index_bytes }
    }

    /// Allocates the ping-pong buffers for a sort in which segments take up to `passes` stages after the first.
    pub(super) fn scratch_route(&self, plan: &mut Plan, passes: u32) -> Route {
        let payload = self.payload();
        let key_bytes = self.len * self.order.stored_bytes as u64;
        let carried_bytes = self.len * u64::from(payload.bytes);
        let mut route =
            Route { input: self.input, output: self.output, even: self.output, payload, ..Route::default() };
        if passes > 0 {
            route.odd = Arrays { keys: plan.scratch(key_bytes), values: plan.scratch(carried_bytes) };
        }
        if passes > 1 && self.output.keys.is_null() {
            route.even.keys = plan.scratch(key_bytes);
        }
        if passes > 1 && self.index_bytes > payload.bytes {
            route.even.values = plan.scratch(carried_bytes);
        }
        route
    }

    /// [`Self::scratch_route`], with a copy of any values that the first stage would gather in place.
    pub(super) fn route(&self, plan: &mut Plan, passes: u32) -> Route {
        let mut route = self.scratch_route(plan, passes);
        let bytes = self.len * self.value_bytes;
        if self.in_place && bytes > 0 && !route.hop(0, 0).tag_is_value {
            route.values_copy = if passes > 0 { route.odd.values } else { plan.scratch(bytes) };
            plan.copy(self.input.values, route.values_copy, bytes);
        }
        route
    }

    /// Plans `sort` on this data. With wide values it plans an argsort instead, and then gathers the values once, by
    /// index.
    pub fn sort_with(&self, plan: &mut Plan, sort: impl FnOnce(&mut Plan, &Self)) {
        if self.len == 0 {
            return plan.check_counts([self.length(), Length::default()]);
        }
        // Scratch is limited to 1.1 times the size of the keys and values, and the indices and a copy of the values
        // must fit that. The index `u32::MAX` is reserved for positions that the sort doesn't write, which the gather
        // skips.
        let item_bytes = self.order.stored_bytes as u64 + self.value_bytes;
        let room_for_indices = 10 * (size_of::<u32>() as u64 + self.value_bytes) <= 11 * item_bytes;
        if self.value_bytes <= WIDEST_CARRIED || !room_for_indices || self.len > u32::MAX.into() {
            return sort(plan, self);
        }

        let indices = plan.filled::<u32>(self.len, 0xFF);
        let input = Arrays { keys: self.input.keys, ..Arrays::default() };
        let output = Arrays { values: indices.cast(), ..self.output };
        plan.phase(|plan| sort(plan, &Self { input, output, value_bytes: 0, index_bytes: 4, ..self.clone() }));

        let bytes = self.len * self.value_bytes;
        let from = if self.in_place { plan.scratch(bytes) } else { self.input.values };
        plan.copy(self.input.values, from, bytes);
        let indices = Integers { array: indices.cast(), bytes: 4 };
        let to = self.output.values;
        let len = Length::known(self.len);
        Moves { from, end: self.len, to, indices, len, value_bytes: self.value_bytes }.skipping_bad(plan);
    }
}
