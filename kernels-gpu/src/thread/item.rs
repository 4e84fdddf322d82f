//! A key together with what follows it through a sort.

use crate::simt::Shared;

/// What travels with a key on chip: nothing, or a word that is its value or says where its value is.
pub trait Tag: Copy {
    /// Whether there is a word.
    const PRESENT: bool;
    /// Keeps `word`, if there is one to keep.
    fn new(word: u32) -> Self;
    /// The word, or zero.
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
    /// What follows it.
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
        // SAFETY: the caller's contract.
        let Slot(key, tag) = unsafe { self.load() };
        Item { key, tag }
    }

    /// [`Shared::store`] of an item.
    #[inline(always)]
    pub unsafe fn put(self, item: Item<K, T>) {
        // SAFETY: the caller's contract.
        unsafe { self.store(Slot(item.key, item.tag)) }
    }
}
