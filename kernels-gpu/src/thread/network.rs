//! Batcher's odd-even merge sort as a sorting network in registers. It is not stable, so it serves only where equal
//! keys are identical bits and have no values.

use super::{Count, Item, Registers, Shaped, Tag};
use crate::order::DeviceOrder;

/// The largest network has this many inputs, and this many layers of independent comparisons.
const INPUTS: usize = 33;
const LAYERS: usize = 21;

/// `PARTNERS[layer][low]` is the higher input that input `low` is compared with in that layer, or zero for none.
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

/// Sorts the first `len` items with a network of `inputs` inputs, which must be a compile-time constant. Inputs from
/// `len` on are padded with the order's greatest key.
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
        // Inputs from `inputs` on would also be padding, which never moves, so their comparisons are left out.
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
