//! Batcher's odd-even merge sort as a network, for keys whose ties can't be told apart. It is not stable.

use super::{Count, Item, Registers, Shaped, Tag};
use crate::order::DeviceOrder;

/// The most inputs, and the layers that so many take.
const INPUTS: usize = 33;
const LAYERS: usize = 21;

/// In each layer, the higher input that each input is compared with, or zero.
const PARTNERS: [[u8; INPUTS]; LAYERS] = {
    let mut partners = [[0; INPUTS]; LAYERS];
    let mut layer = 0;
    let mut run = 1;
    while run < INPUTS {
        let mut distance = run;
        while distance > 0 {
            let mut low = 0;
            while low + distance < INPUTS {
                let same_merge = low / (2 * run) == (low + distance) / (2 * run);
                if same_merge && (low / distance % 2 == 0) == (distance == run) {
                    partners[layer][low] = (low + distance) as u8;
                }
                low += 1;
            }
            distance /= 2;
            layer += 1;
        }
        run *= 2;
    }
    partners
};

/// Sorts the first `len` items with a network of `inputs` inputs, a constant. Its other inputs get the order's greatest
/// key.
#[inline(always)]
pub fn sort_by_network<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    items: &mut Registers<Item<O::Key, T>, S>,
    len: u32,
    inputs: u32,
) {
    let Some(greatest) = O::GREATEST else { unreachable!("the order has no greatest key") };
    let all = Count::<S>::most();
    // SAFETY: every index is below the shape's largest count.
    unsafe {
        all.for_each(|index| {
            if (len..inputs).contains(&index) {
                items.set(index, Item { key: greatest, tag: T::new(0) });
            }
        });
        // Leaving out the comparisons with higher inputs is the same as padding those too.
        macro_rules! layers {
            ($($layer:literal)*) => {$(
                all.for_each(|low| {
                    let high = u32::from(const { &PARTNERS[$layer] }[low as usize]);
                    if high > 0 && high < inputs {
                        items.order_pair(order, low, high);
                    }
                });
            )*};
        }
        layers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
    }
}
