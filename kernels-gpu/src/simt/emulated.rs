//! The hardware as calls into the emulator, which checks the rules that `thread`, `warp` and `memory` state.
//! One emulated thread runs at a time, so an atomic is a plain access that the emulator takes for no race.
#![allow(clippy::missing_safety_doc, reason = "the modules that expose these state the rules")]

use emulator::Access;
pub use emulator::{block_dim, block_idx, grid_dim, let_others_run, thread_idx};
#[cfg(feature = "emulator")]
use warpsort_emulator::thread as emulator;

#[cfg(not(feature = "emulator"))]
use super::absent as emulator;
use super::access_width;

pub unsafe fn sync_threads() {
    emulator::barrier(false);
}

pub unsafe fn sync_threads_or(vote: bool) -> bool {
    emulator::barrier(vote)
}

pub unsafe fn sync_cluster() {
    emulator::cluster_barrier();
}

pub unsafe fn publish_to_cluster() {
    emulator::publishing_barrier();
}

/// Here it is a counter of the bytes that were posted.
pub unsafe fn open_mailbox(mailbox: u32) {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    unsafe { store_shared(mailbox, 0u32) }
}

pub unsafe fn post(mailbox: u32, address: u32, words: [u32; 2]) {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    unsafe {
        store_to_peer(0, address, u64::from(words[1]) << 32 | u64::from(words[0]));
        add_in_peer(0, mailbox, 8);
    }
    emulator::count_sends_as_ordered();
}

pub unsafe fn receive(mailbox: u32, bytes: u32) {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    let posted = unsafe { load_shared::<u32, u32>(mailbox) };
    assert_eq!(posted, bytes, "a card would wait for other bytes than were posted");
}

pub unsafe fn let_next_launch_start() {
    emulator::let_next_launch_start();
}

pub unsafe fn acquire_earlier_launches() {
    emulator::acquire_earlier_launches();
}

pub unsafe fn wait_for_previous_launch() {
    emulator::wait_for_previous_launch();
}

/// Waits for the whole warp, and orders its memory accesses.
pub unsafe fn sync_warp() {
    emulator::warp_barrier();
}

pub unsafe fn shuffle(value: u32, width: u32, from: u32) -> u32 {
    emulator::exchange(value)[(thread_idx() % 32 / width * width + from % width) as usize]
}

pub unsafe fn shuffle_xor(value: u32, flipped: u32) -> u32 {
    emulator::exchange(value)[((thread_idx() % 32) ^ flipped) as usize]
}

pub unsafe fn inclusive_sum(value: u32) -> u32 {
    emulator::exchange(value)[..=thread_idx() as usize % 32].iter().sum()
}

pub unsafe fn sum(value: u32) -> u32 {
    emulator::exchange(value).iter().sum()
}

/// The greatest `value` of any lane.
pub unsafe fn greatest(value: u32) -> u32 {
    emulator::exchange(value).into_iter().fold(0, u32::max)
}

/// The mask of the lanes whose `vote` is true.
pub unsafe fn ballot(vote: bool) -> u32 {
    lanes_with(vote.into(), 1)
}

/// The mask of the lanes that have the same `value` as this one.
pub unsafe fn match_any(value: u32) -> u32 {
    lanes_with(value, value)
}

/// [`match_any`] on a `value` below 256. It takes a vote for each bit, while that grows slower with each distinct
/// value.
pub unsafe fn match_byte(value: u32) -> u32 {
    lanes_with(value & 0xFF, value & 0xFF)
}

fn lanes_with(mine: u32, wanted: u32) -> u32 {
    emulator::exchange(mine).iter().rev().fold(0, |mask, &value| mask << 1 | u32::from(value == wanted))
}

/// Returns `value`, hidden from the optimiser. Otherwise it hoists every address that an unrolled loop derives from
/// the value out of the enclosing loop, and they spill.
pub fn opaque(value: u32) -> u32 {
    value
}

/// At the start of a loop's body: keeps the assembler from unrolling it, which costs a short loop more than it saves.
pub fn keep_loop_rolled() {}

/// A number that no input can foresee. Lanes that ask together get the same. Here it is the same on every run.
pub fn clock() -> u32 {
    block_idx()
}

pub fn multiply_add(a: u32, b: u32, c: u64) -> u64 {
    c.wrapping_add(u64::from(a) * u64::from(b))
}

pub fn multiply_add_signed(a: i32, b: i32, c: u64) -> u64 {
    c.wrapping_add_signed(i64::from(a) * i64::from(b))
}

/// Byte number `index` of a word, in one instruction that the optimiser can't merge with an earlier one.
pub fn byte_of(word: u32, index: u32) -> u32 {
    word >> (8 * index) & 0xFF
}

/// Fills each half of a word with its own top bit.
pub fn spread_half_signs(word: u32) -> u32 {
    (word >> 15 & 0x1_0001) * 0xFFFF
}

/// Adds `amount` if the `condition` holds, in one instruction.
pub fn add_if(sum: u32, condition: bool, amount: u32) -> u32 {
    if condition { sum + amount } else { sum }
}

/// `word >> bits`, which is zero from 32 bits on, in one instruction.
pub fn shift_right(word: u32, bits: u32) -> u32 {
    word.unbounded_shr(bits)
}

/// The high word of the product.
pub fn multiply_high(a: u32, b: u32) -> u32 {
    (multiply_add(a, b, 0) >> 32) as u32
}

/// The number of the highest bit that is set in a `word` that isn't zero, in one instruction.
pub fn highest_bit(word: u32) -> u32 {
    word.ilog2()
}

/// One over the `value`. On the device its last bit may be wrong.
pub fn reciprocal(value: f32) -> f32 {
    1.0 / value
}

pub fn shared_base() -> u32 {
    0
}

fn global<T>(address: u64, access: Access) -> *mut T {
    emulator::global(address, size_of::<T>(), access_width::<T>(align_of::<T>()), access).cast()
}

fn shared<T, Slot>(address: u32, access: Access) -> *mut T {
    emulator::shared(address, size_of::<T>(), access_width::<T>(size_of::<Slot>()), access).cast()
}

pub unsafe fn load_global<T: Copy>(address: u64) -> T {
    // SAFETY: the emulator checked the range, and `T` is valid for any bits.
    unsafe { global::<T>(address, Access::Load).read_unaligned() }
}

pub unsafe fn load_word_if(address: u64, is_wanted: bool, otherwise: u32) -> u32 {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    if is_wanted { unsafe { load_global(address) } } else { otherwise }
}

pub unsafe fn load_unlisted<T: Copy>(address: u64) -> T {
    // SAFETY: as in `load_global`.
    unsafe { emulator::unlisted(address, size_of::<T>()).cast::<T>().read_unaligned() }
}

pub unsafe fn store_global<T: Copy>(address: u64, value: T) {
    // SAFETY: the emulator checked the range.
    unsafe { global::<T>(address, Access::Store).write_unaligned(value) }
}

pub unsafe fn load_shared<T: Copy, Slot>(address: u32) -> T {
    // SAFETY: as in `load_global`.
    unsafe { shared::<T, Slot>(address, Access::Load).read_unaligned() }
}

pub unsafe fn store_shared<T: Copy>(address: u32, value: T) {
    // SAFETY: the emulator checked the range.
    unsafe { shared::<T, T>(address, Access::Store).write_unaligned(value) }
}

fn peer_shared<T>(rank: u32, address: u32, access: Access) -> *mut T {
    emulator::peer_shared(rank, address, size_of::<T>(), access_width::<T>(0), access).cast()
}

pub unsafe fn load_from_peer<T: Copy>(rank: u32, address: u32) -> T {
    // SAFETY: as in `load_global`.
    unsafe { peer_shared::<T>(rank, address, Access::Load).read_unaligned() }
}

pub unsafe fn store_to_peer<T: Copy>(rank: u32, address: u32, value: T) {
    // SAFETY: the emulator checked the range.
    unsafe { peer_shared::<T>(rank, address, Access::Store).write_unaligned(value) }
}

/// Replaces the item with what `change` makes of it, and returns what it was.
unsafe fn update<T: Copy>(item: *mut T, change: impl FnOnce(T) -> T) -> T {
    // SAFETY: the emulator checked the range, and `T` is an integer.
    unsafe {
        let old = item.read_unaligned();
        item.write_unaligned(change(old));
        old
    }
}

pub unsafe fn load_relaxed<T: Copy>(address: u64) -> T {
    // SAFETY: as in `load_global`.
    unsafe { global::<T>(address, Access::AtomicLoad).read_unaligned() }
}

pub unsafe fn add_global(address: u64, value: u64) -> u64 {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(global(address, Access::Atomic), |old: u64| old.wrapping_add(value)) }
}

pub unsafe fn add_global_word(address: u64, value: u32) -> u32 {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(global(address, Access::Atomic), |old: u32| old.wrapping_add(value)) }
}

pub unsafe fn add_without_result(address: u64, value: u32) {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    unsafe { add_global_word(address, value) };
}

/// Another block may be waiting for this word, so it gets a chance to see each value.
pub unsafe fn store_relaxed_word(address: u64, value: u32) {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(global(address, Access::Atomic), |_| value) };
    let_others_run();
}

pub unsafe fn fetch_or_global(address: u64, value: u64) -> u64 {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(global(address, Access::Atomic), |old: u64| old | value) }
}

pub unsafe fn or_global(address: u64, value: u64) {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    unsafe { fetch_or_global(address, value) };
}

pub unsafe fn max_global(address: u64, value: u64) {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(global(address, Access::Atomic), |old: u64| old.max(value)) };
}

pub unsafe fn add_shared(address: u32, value: u32) -> u32 {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(shared::<u32, u32>(address, Access::Atomic), |old| old.wrapping_add(value)) }
}

pub unsafe fn add_in_peer(rank: u32, address: u32, value: u32) -> u32 {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(peer_shared::<u32>(rank, address, Access::Atomic), |old| old.wrapping_add(value)) }
}

pub unsafe fn increment_shared(address: u32) {
    // SAFETY: the emulator checks the access, and any bits are a valid integer.
    unsafe { add_shared(address, 1) };
}

pub unsafe fn max_shared(address: u32, value: u32) {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(shared::<u32, u32>(address, Access::Atomic), |old| old.max(value)) };
}

pub unsafe fn load_shared_relaxed(address: u32) -> u32 {
    // SAFETY: as in `load_global`.
    unsafe { shared::<u32, u32>(address, Access::AtomicLoad).read_unaligned() }
}

pub unsafe fn or_shared(address: u32, value: u32) {
    // SAFETY: the pointer is the emulator's.
    unsafe { update(shared::<u32, u32>(address, Access::Atomic), |old| old | value) };
}

pub unsafe fn prefetch(_: u64) {}

pub use add_without_result as add_and_release;
pub use load_global as load_streaming;
pub use load_relaxed as load_and_acquire;
pub use load_relaxed as load_relaxed_word;
pub use store_global as release_to_host;
