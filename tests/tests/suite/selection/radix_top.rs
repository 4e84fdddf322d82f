//! The top-k of keys of up to four bytes by radix selection.

use half::bf16;
use warpsort_kernels::block::sample_place;

use super::{LARGEST, awkward_rows};
use crate::prelude::*;

/// Checks each of these `ks`, sorted and not.
fn check<K: TestKey>(rig: &mut Rig, tensor: &Tensor<K>, direction: Direction, ks: &[usize]) {
    let orders = tensor.orders(direction);
    for (&k, is_unsorted) in ks.iter().flat_map(|k| [(k, false), (k, true)]) {
        selections::top_k(rig, tensor, direction, &Wish { k, is_unsorted, ..Wish::default() }, &orders);
    }
}

/// Each pass has four barriers, and the rest of the kernel at most twelve.
#[test]
fn awkward_rows_take_at_most_three_passes() {
    let rig = &mut Rig::on_emulator("awkward_rows_take_at_most_three_passes");
    rig.tune("most_select_threads=256,cluster_blocks=1");
    for keys in awkward_rows(8000) {
        check(rig, &Tensor::new(keys, &[8000], 0), LARGEST, &[300]);
        let barriers = rig.gpu.take_work()["radix_top"].most_barriers;
        assert!(barriers <= 3 * 4 + 12, "{barriers}");
    }
}

tests!(
    /// Odd rows start at every distance from an aligned load, and these lengths lie around one batch and two.
    fn rows_around_a_batch(rig: &mut Rig) {
        fn of_type<K: TestKey>(rig: &mut Rig) {
            for len in [131, 1023, 1024, 1025, 2047, 2049] {
                let pattern = rig.rng.choice([Pattern::Random, Pattern::Few, Pattern::Special]).unwrap();
                let tensor = Tensor::<K>::dense(&mut rig.rng, pattern, &[5, len], 1);
                let (direction, k) = (Direction::random(&mut rig.rng), rig.rng.usize(2..len / 4));
                check(rig, &tensor, direction, &[k]);
            }
        }
        rig.tune(&format!("{RADIX_TOP},most_select_threads=32,cluster_blocks=1"));
        of_type::<u8>(rig);
        of_type::<bf16>(rig);
        of_type::<i32>(rig);
        of_type::<f32>(rig);
    }

    /// Fillers have the code of the greatest key. Here those keys are wanted, up to the very last.
    fn fillers_rank_after_the_greatest_keys(rig: &mut Rig) {
        rig.tune(RADIX_TOP);
        for (len, others) in [(201, 3), (201, 190), (3001, 0), (3001, 2990)] {
            let mut key = |index| if index % len * 7 % len < others { rig.rng.u32(..) } else { u32::MAX };
            let tensor = Tensor::new((0..4 * len).map(&mut key).collect(), &[4, len], 1);
            check(rig, &tensor, Direction::default(), &[9, len - 1, len]);
        }
    }

    /// Where ties are too many for the list, their positions are searched. Here the k-th is at one of the row's last positions.
    fn the_last_ties_of_a_row(rig: &mut Rig) {
        rig.tune(&format!("{RADIX_TOP},cluster_blocks=1"));
        for half in [300, 1100] {
            let tensor = Tensor::new([vec![9u32; half], vec![7; half]].concat(), &[2 * half], 0);
            check(rig, &tensor, Direction::default(), &[half - 2, half - 1, half, half + 1]);
        }
    }

    /// A block of 32 threads lists at most 544 items. Each row has one more candidate than the one before, and they tie.
    fn candidates_around_the_lists_capacity(rig: &mut Rig) {
        const LEN: usize = 1024;
        rig.tune(&format!("{RADIX_TOP},most_select_threads=32,cluster_blocks=1,candidates_each=17"));
        let key = |index: usize| if index * 37 % LEN < 540 + index / LEN { 1000u32 } else { 1 << 30 };
        let tensor = Tensor::new((0..9 * LEN).map(key).collect(), &[9, LEN], 1);
        check(rig, &tensor, Direction::default(), &[2, 100]);
    }

    /// The sample sees none of the keys that most places have. So the k-th lies outside its window, among ties or not.
    fn samples_that_mislead(rig: &mut Rig) {
        const LEN: u64 = 6000;
        rig.tune(RADIX_TOP);
        for (sampled, distinct) in [(0, 5), (u32::MAX, 5), (0, u32::MAX), (u32::MAX, u32::MAX), (7, 1 << 12)] {
            let mut keys: Vec<_> = (0..LEN).map(|_| rig.rng.u32(..distinct)).collect();
            (0..32).for_each(|part| keys[sample_place(LEN, 32, part, 0) as usize] = sampled);
            check(rig, &Tensor::new(keys, &[LEN as usize], 0), Direction::default(), &[100, 700, 5000]);
        }
    }

    /// Lengths leave the last blocks short or empty, and ties span them.
    fn each_size_of_cluster(rig: &mut Rig) {
        for (pattern, blocks) in Pattern::ALL.into_iter().zip([2, 4, 8, 16].into_iter().cycle()) {
            rig.tune(&format!("{},cluster_blocks={blocks}", rig.scale(RADIX_TOP, "")));
            let len = blocks * rig.rng.usize(rig.scale(500..700, 8200..16_000));
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::<f32>::dense(&mut rig.rng, pattern, &[2, len], 1);
            let k = rig.rng.usize(2..len / 5);
            check(rig, &tensor, direction, &[k]);
            let lengths = Some(vec![len as u32 / 3, rig.rng.u32(..9)]);
            let wish = Wish { k, is_unsorted: rig.rng.bool(), lengths, ks: None };
            selections::top_k(rig, &tensor, direction, &wish, &tensor.orders(direction));
        }
    }
);
