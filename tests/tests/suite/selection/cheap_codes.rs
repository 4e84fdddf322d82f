//! The forms of a key's code that selection uses because they are cheaper.

use half::{bf16, f16};
use warpsort_kernels::order::{Float, Narrow, NumberKind, Ordering, RadixOrder};

use crate::prelude::*;

/// Compares the cheap forms with the code. The test is for bounds at and beside the code of each key.
fn assert_tests_agree<O: RadixOrder + From<Ordering>>(
    number: NumberKind,
    bits: u32,
    keys: &[O::Stored],
    bounds_from: &[O::Stored],
) {
    use warpsort_kernels::order::Bits;
    for Direction { descending, floats } in Direction::all() {
        let order = O::from(Ordering { number, descending, floats, bits: (0, bits) });
        let code = |key: O::Stored| order.code(&order.encode(key));
        for four in keys.array_windows() {
            assert!(order.codes_of(*four) == four.map(code), "{number:?} {descending} {floats:?}");
        }
        let bounds = bounds_from.iter().flat_map(|&key| [code(key).previous(), code(key), code(key).next()]);
        for bound in bounds.filter(|&bound| bound <= order.greatest_code()) {
            let test = order.are_at_most(bound);
            assert!(
                keys.array_windows().all(|&four| test(four) == four.map(|key| code(key) <= bound)),
                "{number:?} {descending} {floats:?} {:x}",
                bound.widen()
            );
        }
    }
}

#[test]
fn the_cheap_tests_agree_with_the_codes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..=255).collect();
    let edges = [0, 1, 0x3C00, 0x7BFF, 0x7C00, 0x7C01, 0x7F7F, 0x7F80, 0x7F81, 0x7FFF]
        .map(|bits: u16| [bits, bits | 0x8000])
        .concat();
    let halves = [&edges[..], &(0..2000).map(|_| rng.u16(..)).collect::<Vec<_>>()].concat();
    for number in [NumberKind::Unsigned, NumberKind::Signed] {
        assert_tests_agree::<Narrow<u8>>(number, 8, &bytes, &bytes);
    }
    for infinity in [f16::INFINITY.to_bits(), bf16::INFINITY.to_bits()] {
        assert_tests_agree::<Narrow<u16>>(NumberKind::Float(infinity.into()), 16, &halves, &halves[..100]);
    }
    let floats: Vec<_> = Pattern::Special.keys::<f32>(&mut rng, 500).into_iter().map(f32::to_bits).collect();
    assert_tests_agree::<Float<u32>>(NumberKind::Float(f32::INFINITY.to_bits().into()), 32, &floats, &floats);
}
