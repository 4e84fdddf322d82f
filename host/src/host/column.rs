//! The keys or the values of a host sort, as bytes.

use std::slice;

use crate::runtime::staging::copy_uncached;

/// One array's input and output.
pub struct HostArray<'a> {
    pub item_bytes: usize,
    input: Input<'a>,
    /// Empty if the output isn't wanted, as for the keys of an argsort.
    pub output: &'a mut [u8],
}

#[derive(Clone, Copy)]
enum Input<'a> {
    Output,
    Apart(&'a [u8]),
    /// Each item is its own index.
    Numbers,
}

/// # Safety
/// For every constructor here: the item type has no padding, and the sort leaves only valid items in the output. Those
/// are whole items of the input, or indices for `numbered`.
#[allow(clippy::missing_safety_doc, reason = "this block states the one rule")]
impl<'a> HostArray<'a> {
    pub unsafe fn in_place<T>(items: &'a mut [T]) -> Self {
        // SAFETY: `T` has no padding, so all the bytes are initialised, and the sort leaves only valid items in them.
        let output = unsafe { slice::from_raw_parts_mut(items.as_mut_ptr().cast(), size_of_val(items)) };
        Self { item_bytes: size_of::<T>(), input: Input::Output, output }
    }

    pub unsafe fn copied<T>(from: &'a [T], to: &'a mut [T]) -> Self {
        // SAFETY: `T` has no padding, so all the bytes are initialised, and `to` ends up with whole items of `from`.
        unsafe {
            Self {
                input: Input::Apart(slice::from_raw_parts(from.as_ptr().cast(), size_of_val(from))),
                ..Self::in_place(to)
            }
        }
    }

    pub unsafe fn numbered<I>(indices: &'a mut [I]) -> Self {
        // SAFETY: `I` has no padding, and the output receives only indices of that type.
        Self { input: Input::Numbers, ..unsafe { Self::in_place(indices) } }
    }
}

impl HostArray<'_> {
    pub fn empty(item_bytes: usize) -> Self {
        Self { item_bytes, input: Input::Apart(&[]), output: &mut [] }
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.input, Input::Output)
    }

    /// The input's bytes, or `None` if the input is the items' own indices.
    pub fn input(&self) -> Option<&[u8]> {
        match self.input {
            Input::Output => Some(self.output),
            Input::Apart(input) => Some(input),
            Input::Numbers => None,
        }
    }

    /// Fills `to` with the input from this byte `offset` on. For indices, the offset must be a multiple of their size.
    pub fn read(&self, offset: usize, to: &mut [u8]) {
        let indices = (offset / self.item_bytes.max(1)) as u64..;
        match self.input() {
            Some(input) => copy_uncached(&input[offset..][..to.len()], to),
            None if self.item_bytes == 4 => {
                to.as_chunks_mut().0.iter_mut().zip(indices).for_each(|(to, index)| *to = (index as u32).to_ne_bytes())
            }
            None => to.as_chunks_mut().0.iter_mut().zip(indices).for_each(|(to, index)| *to = index.to_ne_bytes()),
        }
    }
}

/// Slices of bytes, read as if they lay end to end.
pub struct Joined<'a> {
    parts: Vec<&'a [u8]>,
    /// The offset of each part's end.
    ends: Vec<usize>,
}

impl<'a> FromIterator<&'a [u8]> for Joined<'a> {
    fn from_iter<T: IntoIterator<Item = &'a [u8]>>(parts: T) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let add = |end: &mut usize, part: &&[u8]| {
            *end += part.len();
            Some(*end)
        };
        Self { ends: parts.iter().scan(0, add).collect(), parts }
    }
}

impl Joined<'_> {
    /// Fills `to` with the bytes from this `offset` on.
    pub fn read(&self, mut offset: usize, mut to: &mut [u8]) {
        let mut index = self.ends.partition_point(|&end| end <= offset);
        while !to.is_empty() {
            let part = self.parts[index];
            let rest = &part[part.len() - (self.ends[index] - offset)..];
            let (filled, left) = to.split_at_mut(rest.len().min(to.len()));
            copy_uncached(&rest[..filled.len()], filled);
            offset += filled.len();
            to = left;
            index += 1;
        }
    }
}
