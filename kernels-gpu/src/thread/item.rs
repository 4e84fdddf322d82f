//! A key together with the 32-bit tag that follows it through a sort.

use crate::simt::Shared;

/// What travels with a key on chip: `()` for keys alone, or a `u32` that is the key's value or says where the value is.
pub trait Tag: Copy {
    /// Whether there is a word.
    const PRESENT: bool;
    /// Makes a tag of `word`. The empty tag drops it.
    fn new(word: u32) -> Self;
    /// The tag's word, or zero for the empty tag.
    fn word(self) -> u32;
}

impl Tag for () {
    const PRESENT: bool = false;
    #[inline(always)]
    fn new(_: u32) {}
    #[inline(always)]
    fn word(self) -> u32 {
        0
    }
}

impl Tag for u32 {
    const PRESENT: bool = true;
    #[inline(always)]
    fn new(word: u32) -> u32 {
        word
    }
    #[inline(always)]
    fn word(self) -> u32 {
        self
    }
}

/// A key and its tag.
#[derive(Clone, Copy)]
pub struct Item<K, T> {
    /// What is compared.
    pub key: K,
    /// What moves with the key.
    pub tag: T,
}

/// An item in shared memory, with no padding.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Slot<K, T>(K, T);

/// An array of items in shared memory.
pub type Tile<K, T> = Shared<Slot<K, T>>;

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl<K: Copy, T: Copy> Tile<K, T> {
    /// [`Shared::load`] as an item.
    #[inline(always)]
    pub unsafe fn item(self) -> Item<K, T> {
        // SAFETY: the caller passes a slot that is in bounds and written, and that no other thread is writing.
        let Slot(key, tag) = unsafe { self.load() };
        Item { key, tag }
    }

    /// [`Shared::store`] of an item.
    #[inline(always)]
    pub unsafe fn put(self, item: Item<K, T>) {
        // SAFETY: the caller passes a slot that is in bounds, and that no other thread uses until the next barrier.
        unsafe { self.store(Slot(item.key, item.tag)) }
    }
}
