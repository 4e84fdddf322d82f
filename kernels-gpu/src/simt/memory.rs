//! Typed addresses in global and shared memory. A Rust pointer would compile to slower generic accesses.
//!
//! # Safety
//! For every access, the address is aligned and in bounds, and `T` has no padding and is valid for any bits. There is
//! no *race*: no other thread makes a conflicting access unless a barrier separates the two or both are atomic.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use core::marker::PhantomData;

use super::arch;

/// A `T` of zero bits.
#[inline(always)]
pub const unsafe fn zeroed<T>() -> T {
    // SAFETY: `T` is valid for any bits.
    unsafe { core::mem::zeroed() }
}

/// The most that a thread loads at once: 16 aligned bytes.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Vector(pub [u32; 4]);

/// An address in global memory.
#[repr(transparent)]
pub struct Global<T>(u64, PhantomData<T>);

/// An address in global memory whose type the kernel's order decides.
pub type Address = Global<u8>;

impl<T> Clone for Global<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<T> {}

impl<T> Default for Global<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> Global<T> {
    /// Stands for an array that the call doesn't have.
    pub const NULL: Self = Self::new(0);

    /// Wraps a device address.
    #[inline(always)]
    pub const fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// The device address.
    #[inline(always)]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// Whether this is [`Self::NULL`].
    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The same address, as another type.
    #[inline(always)]
    pub const fn cast<U>(self) -> Global<U> {
        Global::new(self.0)
    }

    /// The address `index` items on, with wrapping arithmetic.
    #[inline(always)]
    pub const fn at(self, index: u64) -> Self {
        Self::new(self.0.wrapping_add(index.wrapping_mul(size_of::<T>() as u64)))
    }
}

impl<T: Copy> Global<T> {
    /// [`Self::at`] for a 32-bit index, as one wide multiply-add that the optimiser can't merge with the arithmetic
    /// that made `self`.
    #[inline(always)]
    pub fn near(self, index: u32) -> Self {
        Self::new(arch::multiply_add(index, size_of::<T>() as u32, self.0))
    }

    /// [`Self::near`] for a signed offset.
    #[inline(always)]
    pub fn around(self, offset: i32) -> Self {
        Self::new(arch::multiply_add_signed(offset, size_of::<T>() as i32, self.0))
    }

    /// Reads the item.
    #[inline(always)]
    pub unsafe fn load(self) -> T {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe { arch::load_global(self.0) }
    }

    /// Reads the item with a streaming hint, so that the cache evicts it first.
    #[inline(always)]
    pub unsafe fn load_once(self) -> T {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe { arch::load_streaming(self.0) }
    }

    /// Reads an item outside the arrays that the kernel declares, such as one of a comparator's table. The emulator
    /// allows that only here.
    #[inline(always)]
    pub unsafe fn load_unlisted(self) -> T {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe { arch::load_unlisted(self.0) }
    }

    /// Writes the item.
    #[inline(always)]
    pub unsafe fn store(self, value: T) {
        // SAFETY: in bounds and aligned, and no access races with this.
        unsafe { arch::store_global(self.0, value) }
    }
}

impl Address {
    /// Starts to bring the memory at this address into the cache.
    #[inline(always)]
    pub unsafe fn prefetch(self) {
        // SAFETY: the address is in bounds, and a prefetch changes no data.
        unsafe { arch::prefetch(self.0) }
    }

    /// Reads an unsigned integer of 1, 2, 4 or 8 `bytes`.
    #[inline(always)]
    pub unsafe fn load_unit(self, bytes: u32) -> u64 {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe {
            match bytes {
                8 => self.cast::<u64>().load(),
                4 => self.cast::<u32>().load().into(),
                2 => self.cast::<u16>().load().into(),
                _ => self.load().into(),
            }
        }
    }

    /// Writes the low 1, 2, 4 or 8 `bytes` of `value`.
    #[inline(always)]
    pub unsafe fn store_unit(self, bytes: u32, value: u64) {
        // SAFETY: in bounds and aligned, and no access races with this.
        unsafe {
            match bytes {
                8 => self.cast().store(value),
                4 => self.cast().store(value as u32),
                2 => self.cast().store(value as u16),
                _ => self.store(value as u8),
            }
        }
    }

    /// Reads item `index` of an array of unsigned integers of 4 or 8 `bytes`.
    #[inline(always)]
    pub unsafe fn load_number(self, index: u64, bytes: u32) -> u64 {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe { if bytes == 8 { self.cast().at(index).load() } else { self.cast::<u32>().at(index).load().into() } }
    }

    /// Writes item `index` of an array of integers of 4 or 8 `bytes`.
    #[inline(always)]
    pub unsafe fn store_number(self, index: u64, bytes: u32, value: u64) {
        // SAFETY: in bounds and aligned, and no access races with this.
        unsafe {
            if bytes == 8 { self.cast().at(index).store(value) } else { self.cast().at(index).store(value as u32) }
        }
    }
}

impl Global<u64> {
    /// Adds `value`, and returns what was there before.
    #[inline(always)]
    pub unsafe fn atomic_add(self, value: u64) -> u64 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::add_global(self.0, value) }
    }

    /// Raises the item to at least `value`.
    #[inline(always)]
    pub unsafe fn atomic_max(self, value: u64) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::max_global(self.0, value) }
    }

    /// Sets the bits of `value`.
    #[inline(always)]
    pub unsafe fn atomic_or(self, value: u64) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::or_global(self.0, value) }
    }

    /// Sets the bits of `value`, and returns what was there before.
    #[inline(always)]
    pub unsafe fn atomic_fetch_or(self, value: u64) -> u64 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::fetch_or_global(self.0, value) }
    }

    /// Reads an item that other blocks may be changing with atomics.
    #[inline(always)]
    pub unsafe fn atomic_load(self) -> u64 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::load_relaxed(self.0) }
    }

    /// Writes a word of host memory. Once the host sees it, it also sees this thread's earlier writes.
    #[inline(always)]
    pub unsafe fn release_to_host(self, value: u64) {
        // SAFETY: the word is aligned host memory that the device can write.
        unsafe { arch::release_to_host(self.0, value) }
    }
}

impl Global<u32> {
    /// A predicated load: the item if `is_wanted`, and otherwise `otherwise`. The address needs to be valid only if it
    /// is read.
    #[inline(always)]
    pub unsafe fn load_if(self, is_wanted: bool, otherwise: u32) -> u32 {
        // SAFETY: if the item is read, it is in bounds and aligned, and no write races with this.
        unsafe { arch::load_word_if(self.0, is_wanted, otherwise) }
    }

    /// Adds `value`, and returns what was there before.
    #[inline(always)]
    pub unsafe fn atomic_add(self, value: u32) -> u32 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::add_global_word(self.0, value) }
    }

    /// Adds `value` atomically, without waiting for a result.
    #[inline(always)]
    pub unsafe fn add(self, value: u32) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::add_without_result(self.0, value) }
    }

    /// Reads an item that other blocks may be changing with atomics.
    #[inline(always)]
    pub unsafe fn atomic_load(self) -> u32 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::load_relaxed_word(self.0) }
    }

    /// Writes an item that other blocks may be reading with [`Self::atomic_load`].
    #[inline(always)]
    pub unsafe fn atomic_store(self, value: u32) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::store_relaxed_word(self.0, value) }
    }

    /// [`Self::add`] with release ordering, which covers this thread's earlier accesses, and those that its block made
    /// before the previous barrier.
    #[inline(always)]
    pub unsafe fn add_and_release(self, value: u32) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::add_and_release(self.0, value) }
    }

    /// Spins until the item `is_ready`, with acquire ordering. After its next barrier, the whole block can read what
    /// [`Self::add_and_release`] released on this item.
    #[inline(always)]
    pub unsafe fn acquire_when(self, is_ready: impl Fn(u32) -> bool) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        while !is_ready(unsafe { arch::load_and_acquire(self.0) }) {
            arch::let_others_run();
        }
    }
}

/// For each of these `u64` fields of a `#[repr(C)]` struct in global memory, defines a function from the struct's
/// address to the field's.
#[doc(hidden)]
#[macro_export]
macro_rules! global_fields {
    ($layout:ty: $($field:ident)*) => {
        impl $layout {$(
            #[doc = concat!("The address of `", stringify!($field), "`.")]
            #[inline(always)]
            pub fn $field(start: $crate::simt::Global<Self>) -> $crate::simt::Global<u64> {
                start.cast::<u8>().at(core::mem::offset_of!(Self, $field) as u64).cast()
            }
        )*}
    };
}

/// A field of a kernel's shared memory, which starts with the `#[repr(C)]` struct `$layout`.
#[doc(hidden)]
#[macro_export]
macro_rules! shared_field {
    ($layout:ty, $field:ident) => {
        $crate::simt::Shared::of_field(core::mem::offset_of!($layout, $field), |layout: &$layout| &layout.$field)
    };
}

/// The first item of such a field that is an array.
#[doc(hidden)]
#[macro_export]
macro_rules! shared_array {
    ($layout:ty, $field:ident) => {
        $crate::simt::Shared::of_field(core::mem::offset_of!($layout, $field), |layout: &$layout| &layout.$field[0])
    };
}

/// An address in the block's shared memory. Arrays start at multiples of 16 bytes.
///
/// A kernel declares the parts that have a fixed size as a `SharedLayout`. What depends on the launch or on the key's
/// type comes [`after`](Self::after) that.
pub struct Shared<T>(u32, PhantomData<T>);

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl<T: Copy> Shared<T> {
    /// The start of the block's shared memory.
    #[inline(always)]
    pub fn start() -> Self {
        Self::at_offset(0)
    }

    /// What follows the `Layout` that the block's shared memory starts with.
    #[inline(always)]
    pub fn after<Layout>() -> Self {
        Self::at_offset(size_of::<Layout>() as u32)
    }

    /// The address `offset` bytes into the block's shared memory. Offsets come from the functions that size it.
    #[inline(always)]
    pub fn at_offset(offset: u32) -> Self {
        Self(arch::shared_base() + offset, PhantomData)
    }

    /// For [`shared_field`] and [`shared_array`], whose closure only gives the type.
    #[inline(always)]
    pub fn of_field<Layout>(offset: usize, _: fn(&Layout) -> &T) -> Self {
        Self::at_offset(offset as u32)
    }

    /// The address `index` items on, with wrapping arithmetic.
    #[inline(always)]
    pub fn at(self, index: u32) -> Self {
        Self(self.0.wrapping_add(index.wrapping_mul(size_of::<T>() as u32)), PhantomData)
    }

    /// The address one item back.
    #[inline(always)]
    pub fn previous(self) -> Self {
        Self(self.0 - size_of::<T>() as u32, PhantomData)
    }

    /// The same address, as another type.
    #[inline(always)]
    pub fn cast<U>(self) -> Shared<U> {
        Shared(self.0, PhantomData)
    }

    /// The number of items from `start` up to this address.
    #[inline(always)]
    pub fn index_from(self, start: Self) -> u32 {
        (self.0 - start.0) / size_of::<T>() as u32
    }

    /// Whether this address lies below `other`.
    #[inline(always)]
    pub fn is_before(self, other: Self) -> bool {
        self.0 < other.0
    }

    /// Reads the item.
    #[inline(always)]
    pub unsafe fn load(self) -> T {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe { self.load_head() }
    }

    /// Reads only the `H` that the item starts with.
    #[inline(always)]
    pub unsafe fn load_head<H: Copy>(self) -> H {
        // SAFETY: in bounds and aligned, and no write races with this.
        unsafe { arch::load_shared::<H, T>(self.0) }
    }

    /// Writes the item.
    #[inline(always)]
    pub unsafe fn store(self, value: T) {
        // SAFETY: in bounds and aligned, and no access races with this.
        unsafe { arch::store_shared(self.0, value) }
    }

    /// Reads the item at this address in the cluster's block with this `rank`. Cluster barriers must come before and
    /// after, so that the other block is certain to be running.
    #[inline(always)]
    pub unsafe fn load_from(self, rank: u32) -> T {
        // SAFETY: in bounds, aligned and free of races, and cluster barriers keep the other block running.
        unsafe { arch::load_from_peer(rank, self.0) }
    }

    /// Writes the item at this address in the cluster's block with this `rank`, between cluster barriers as for
    /// [`Self::load_from`].
    #[inline(always)]
    pub unsafe fn store_to(self, rank: u32, value: T) {
        // SAFETY: in bounds, aligned and free of races, and cluster barriers keep the other block running.
        unsafe { arch::store_to_peer(rank, self.0, value) }
    }
}

impl<T> Shared<T> {
    #[inline(always)]
    pub(super) fn address(self) -> u32 {
        self.0
    }
}

impl Shared<u32> {
    /// Adds `value`, and returns what was there before.
    #[inline(always)]
    pub unsafe fn atomic_add(self, value: u32) -> u32 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::add_shared(self.0, value) }
    }

    /// [`Self::atomic_add`] in the cluster's block with this `rank`, between cluster barriers as for
    /// [`Self::load_from`].
    #[inline(always)]
    pub unsafe fn atomic_add_in(self, rank: u32, value: u32) -> u32 {
        // SAFETY: in bounds, aligned and free of races, and cluster barriers keep the other block running.
        unsafe { arch::add_in_peer(rank, self.0, value) }
    }

    /// Adds one. Unlike other atomics, this is fast when many lanes share the address.
    #[inline(always)]
    pub unsafe fn increment(self) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::increment_shared(self.0) }
    }

    /// Raises the item to at least `value`.
    #[inline(always)]
    pub unsafe fn atomic_max(self, value: u32) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::max_shared(self.0, value) }
    }

    /// Reads an item that other threads may be changing with atomics.
    #[inline(always)]
    pub unsafe fn atomic_load(self) -> u32 {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::load_shared_relaxed(self.0) }
    }

    /// Sets the bits of `value`.
    #[inline(always)]
    pub unsafe fn atomic_or(self, value: u32) {
        // SAFETY: in bounds and aligned, and any concurrent access is atomic.
        unsafe { arch::or_shared(self.0, value) }
    }
}
