//! Groups long segments into *classes*, by the number of rounds that they take. The host doesn't know the lengths, so
//! it plans every class that the array has room for. With a fan-out of 256, and a finish that should get 3,700 items,
//! the class of one round ends at 950,000 items, and that of two at 240 million.
//!
//! The class of the average length is the *usual* one. The others are often empty, so their launches must cost little
//! then.

use warpsort_kernels::segmented::CLASSES;

use super::ending::Ending;
use super::rounds::Rounds;
use crate::plan::{DeviceInfo, SortData};

/// Segments that take the same number of rounds.
#[derive(Clone, Copy)]
pub struct LengthClass {
    pub rounds: u32,
    pub longest: u64,
    /// The most segments that the class can have.
    pub most: u64,
    /// The length that the class's fan-outs and tiles are chosen for.
    pub(super) likely_len: u64,
    pub(super) is_usual: bool,
}

/// The classes of `count` segments from the `shortest` length on, in rising order. A comparator has only the usual one.
pub fn length_classes(device: &DeviceInfo, data: &SortData, count: u64, mut shortest: u64) -> Vec<LengthClass> {
    let ending = Ending::new(device, data);
    let fan = ending.most_fan(device, data, data.len);
    let average = data.len / count;
    let longest_of_all = data.len.min(Rounds::LONGEST);
    let usual_rounds = ending.rounds_for(device, fan, average.min(longest_of_all));
    let most_rounds = ending.rounds_for(device, fan, longest_of_all);
    let mut choices =
        if data.order.is_custom() { vec![usual_rounds] } else { vec![1, most_rounds.min(2), most_rounds] };
    choices.dedup();
    debug_assert!(choices.len() <= CLASSES);

    let mut classes = Vec::new();
    for rounds in choices {
        let is_usual = data.order.is_custom() || rounds == usual_rounds && average >= shortest;
        let children = fan.saturating_pow(rounds);
        let with_ease = children.saturating_mul(ending.child_lens(device).split);
        let wanted = if is_usual { with_ease.max(2 * average) } else { with_ease };
        let longest = match rounds == most_rounds {
            true => longest_of_all,
            false => wanted.min(children * ending.longest_child(device, rounds)),
        };
        if longest >= shortest {
            let likely_len = if is_usual { average.max(shortest) } else { (shortest * longest).isqrt() };
            classes.push(LengthClass { rounds, longest, most: count.min(data.len / shortest), likely_len, is_usual });
            shortest = longest + 1;
        }
    }
    classes
}
