//! Addresses the rows of a tensor with any strides. A row runs along the axis of the operation, and the other
//! dimensions together give its number.

use crate::access::addresses;
use crate::simt::Address;

/// One of the dimensions that number the rows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Dimension {
    /// Its length.
    pub len: u64,
    /// The bytes from one index to the next, modulo 2^64.
    pub stride: u64,
}

/// The rows of a kernel's input or of its output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Side {
    /// The first item of row 0.
    pub start: Address,
    /// The bytes from one item of a row to the next, modulo 2^64.
    pub stride: u64,
    /// The row at which this launch starts.
    pub first_row: u64,
    /// The size of an item: 1, 2, 4 or 8. Only indices change size, from 4 to 8.
    pub item_bytes: u32,
    /// Whether neighbouring rows lie closer together than neighbouring items.
    pub is_across: u32,
    /// The dimensions that number the rows, fastest-varying first. The final one has a length of zero, and takes what
    /// remains of the row's number as its index.
    pub dimensions: [Dimension; Side::MOST_DIMENSIONS],
}

addresses!(Side: start);

impl Side {
    /// No tensor that fits a device has more dimensions that are longer than 1.
    pub const MOST_DIMENSIONS: usize = 44;

    /// The address of the first item of row `first_row + index`. The loop is unrolled, so that all indices into
    /// `dimensions` are constants.
    #[inline(always)]
    pub(crate) fn row(&self, index: u64) -> Address {
        let mut rest = self.first_row + index;
        let mut address = self.start;
        macro_rules! through {
            ($($dimension:literal)*) => {$(
                let Dimension { len, stride } = self.dimensions[$dimension];
                if len == 0 {
                    return address.at(rest.wrapping_mul(stride));
                }
                address = address.at((rest % len).wrapping_mul(stride));
                rest /= len;
            )*};
        }
        through!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42);
        address.at(rest.wrapping_mul(self.dimensions[43].stride))
    }
}
