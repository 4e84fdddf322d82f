//! An array of some library, as DLPack or XLA describes it.

use num_complex::{Complex32, Complex64};
use warpsort::untyped::KeyType;

use crate::failure::{Failure, Result};

/// An array, whose items lie in the `len` places from `start`.
pub struct Tensor {
    pub key_type: KeyType,
    pub start: u64,
    pub len: usize,
    /// The place of its first item. This and the strides count items.
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl Tensor {
    /// The array whose first item is at this `address`. With no `strides` it is row-major.
    pub fn new(key_type: KeyType, address: u64, shape: Vec<usize>, strides: Option<Vec<isize>>) -> Result<Self> {
        let item_bytes = key_type.layout.size();
        let strides = strides.unwrap_or_else(|| row_major(&shape));
        let reaches = shape.iter().zip(&strides).map(|(&len, &stride)| (len as i128 - 1) * stride as i128);
        let below: i128 = reaches.clone().map(|reach| -reach.min(0)).sum();
        let above: i128 = reaches.map(|reach| reach.max(0)).sum();
        let (offset, len) = if shape.contains(&0) { (0, 0) } else { (below, below + above + 1) };
        if len > isize::MAX as i128 / item_bytes as i128 {
            return Err(Failure::Value("the array's strides reach further than memory does".into()));
        }
        let offset = offset as usize;
        let start = address.wrapping_sub((offset * item_bytes) as u64);
        Ok(Self { key_type, start, len: len as usize, offset, shape, strides })
    }

    /// Whether its items are all of its places, in row-major order.
    pub fn is_packed(&self) -> bool {
        let mut next = 1;
        let fits = |(&len, &stride): (&usize, &isize)| {
            let does_fit = len == 1 || stride as usize == next;
            next = next.saturating_mul(len);
            does_fit
        };
        self.len == 0 || self.shape.iter().zip(&self.strides).rev().all(fits)
    }

    /// Whether it is one packed row, aligned for its type.
    pub fn is_slice(&self) -> bool {
        self.shape.len() == 1 && self.is_packed() && self.start.is_multiple_of(self.key_type.layout.align() as u64)
    }

    pub fn is_complex(&self) -> bool {
        [KeyType::of::<Complex32>(), KeyType::of::<Complex64>()].contains(&self.key_type)
    }

    pub fn item_bytes(&self) -> usize {
        self.key_type.layout.size()
    }

    /// Its places, as items of any size.
    pub fn places<T>(&self) -> *mut [T] {
        let start = if self.len == 0 { std::ptr::dangling_mut() } else { self.start as *mut T };
        std::ptr::slice_from_raw_parts_mut(start, self.len * self.item_bytes() / size_of::<T>())
    }
}

pub fn row_major(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().map(|len| len.max(&1)).product::<usize>() as isize).collect()
}
