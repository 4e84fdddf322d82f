//! Radix selection in blocks, clusters and teams with tickets, and the sifting before it.

use std::collections::HashSet;

use half::bf16;
use warpsort_kernels::block::sample_place;

use super::{LARGEST, awkward_rows};
use crate::prelude::*;

/// The bytes that a kernel has stored since the last such question.
fn stored(rig: &Rig, kernel: &str) -> u64 {
    rig.take_bytes_stored().get(kernel).copied().unwrap_or(0)
}

#[test]
fn awkward_rows_take_no_more_passes() {
    let rig = &mut Rig::on_emulator("awkward_rows_take_no_more_passes");
    rig.tune(TEAMS);
    let mut barriers = |keys| {
        Tensor::new(keys, &[12_000], 0).check(rig, Direction::default(), Operation::Partition(6000));
        rig.gpu.take_work()["select_by_tickets"].most_barriers
    };
    let of_random = barriers(Pattern::Random.keys(&mut fastrand::Rng::with_seed(1), 12_000));
    for keys in awkward_rows(12_000) {
        assert!(barriers(keys) <= 2 * of_random);
    }
}

/// Codes of 128 bits have room for twelve passes, but a window shrinks to its candidates.
#[test]
fn frequent_wide_keys_take_few_passes() {
    let rig = &mut Rig::on_emulator("frequent_wide_keys_take_few_passes");
    rig.tune("select_threads=256,most_select_threads=256,cluster_blocks=1,team_from=100000");
    let values: Vec<_> = (0..12).map(|_| rig.rng.u128(..)).collect();
    let frequent = (0..12_000).map(|index| values[index % 12]).collect();
    let tensor = Tensor::new(frequent, &[12_000], 0);
    selections::select(rig, &tensor, LARGEST, &[6500], &tensor.orders(LARGEST));
    // Twelve passes would have five barriers each.
    let barriers = rig.gpu.take_work()["select_in_block"].most_barriers;
    assert!(barriers < 50, "{barriers}");
}

#[test]
fn a_team_searches_only_what_was_sifted() {
    let rig = &mut Rig::on_emulator("a_team_searches_only_what_was_sifted");
    rig.tune(&format!("{TEAMS},team_items=6000"));
    Tensor::<f32>::dense(&mut rig.rng, Pattern::Random, &[40_000], 0).check(rig, LARGEST, Operation::TopK(700));
    assert!((8 * 700..8 * 4000).contains(&stored(rig, "sift_rows")));
}

/// The sample sees only the least key, so its threshold lets too few items pass. Later ties must not make up their number.
#[test]
fn a_team_searches_the_whole_row_if_too_few_were_sifted() {
    let rig = &mut Rig::on_emulator("a_team_searches_the_whole_row_if_too_few_were_sifted");
    rig.tune(&format!("{TEAMS},team_items=6000"));
    let (len, k) = (40_000, 700);
    let sampled_runs: HashSet<_> = (0..128).map(|run| sample_place(len / 4, 128, run, 0)).collect();
    let is_least = |index| sampled_runs.contains(&(index / 4)) || index > len / 2 && index % 50 == 0;
    let keys = (0..len).map(|index| if is_least(index) { 7 } else { rig.rng.u32(8..) }).collect();
    Tensor::new(keys, &[len as usize], 0).check(rig, Direction::default(), Operation::TopK(k));
    assert!((1..8 * k as u64).contains(&stored(rig, "sift_rows")));
}

/// The least keys lie in one part, which has too many for its list, and finds no room to be copied whole.
#[test]
fn a_team_searches_the_whole_row_if_too_many_were_sifted() {
    let rig = &mut Rig::on_emulator("a_team_searches_the_whole_row_if_too_many_were_sifted");
    rig.tune(&format!("{TEAMS},team_items=10000,whole_parts=0"));
    let k = 700;
    Tensor::new((0..40_000u32).collect(), &[40_000], 0).check(rig, Direction::default(), Operation::TopK(k));
    assert!((1..8 * k as u64).contains(&stored(rig, "sift_rows")));
}

/// The emulator runs 18 blocks at a time, as if other streams had the rest of the card. These teams have more.
#[test]
fn calls_share_the_card() {
    let rig = &mut Rig::on_emulator("calls_share_the_card");
    rig.tune(&format!("{TEAMS},multiprocessors=8,team_items=400"));
    let keys = (0..16_000).map(|_| rig.rng.f32()).collect();
    let tensor = Tensor::new(keys, &[16_000], 0);
    let orders = tensor.orders(LARGEST);
    for operation in [Operation::Argpartition(7000), Operation::TopK(300), Operation::TopK(9000)] {
        tensor.check_against(rig, LARGEST, operation, &orders);
    }
    selections::select(rig, &tensor, LARGEST, &[0, 5000, -1], &orders);
    selections::top_p(rig, &tensor, &[0.6], &Wish { k: 5, ..Wish::default() });
}

tests!(
    /// Parts whose candidates fit, parts with too many, and samples that are too small to give a threshold.
    fn sifted_rows(rig: &mut Rig) {
        let len = rig.scale(30_000, 6_000_000);
        let random = Pattern::ALL.map(|pattern| pattern.keys::<f32>(&mut rig.rng, len));
        std::thread::scope(|scope| {
            for (keys, percent) in awkward_rows(len).into_iter().chain(random).zip([100, 100, 3].into_iter().cycle()) {
                let mut rig = rig.fork();
                let whole_parts = rig.rng.choice([0, 8, 8]).unwrap();
                let teams = rig.scale(TEAMS, "");
                rig.tune(&format!("{teams},team_items=5000,sample_percent={percent},whole_parts={whole_parts}"));
                let direction = Direction::random(&mut rig.rng);
                scope.spawn(move || Tensor::new(keys, &[len], 0).check(&mut rig, direction, Operation::TopK(len / 50)));
            }
        });
    }

    /// The sample sees none of the keys that most places have, so most ranks lie outside its window. If the keys' bits are few and
    /// far apart, each pass removes some, and a team makes all the passes that it has scratch for.
    fn samples_that_mislead(rig: &mut Rig) {
        fn check<K: TestKey>(rig: &mut Rig, key: impl Fn(u64) -> K, sampled_key: K) {
            let len = 9000;
            let sampled: HashSet<_> = (0..32).map(|part| sample_place(len, 32, part, 0)).collect();
            let sparse =
                |rng: &mut fastrand::Rng| (1..8).fold(0, |bits, byte| bits | u64::from(rng.u8(..) < 9) << (8 * byte));
            for tuning in [TEAMS, MINIATURE, CLUSTERS] {
                let is_sparse = rig.rng.bool();
                let mut key = |index| match sampled.contains(&(index % len)) {
                    true => sampled_key,
                    false => key(if is_sparse { sparse(&mut rig.rng) } else { rig.rng.u64(..) }),
                };
                let tensor = Tensor::new((0..2 * len).map(&mut key).collect(), &[2, len as usize], 1);
                let orders = tensor.orders(Direction::default());
                rig.tune(tuning);
                for operation in [Operation::Argpartition(3000), Operation::Partition(8000), Operation::TopK(2500)] {
                    tensor.check_against(rig, Direction::default(), operation, &orders);
                }
                for ranks in [&[0, 2000, 6000, 8000, -1][..], &[4000]] {
                    selections::select(rig, &tensor, Direction::default(), ranks, &orders);
                }
            }
        }
        check(rig, |bits| bits as u32, 1 << 31);
        check(rig, |bits| bits, u64::MAX);
    }

    /// Odd rows start at every distance from an aligned load, and these lengths lie around one piece and two.
    fn rows_around_a_piece(rig: &mut Rig) {
        fn check<K: TestKey>(rig: &mut Rig) {
            for len in [879, 880, 881, 1759, 1761] {
                let pattern = rig.rng.choice([Pattern::Random, Pattern::Few, Pattern::Special]).unwrap();
                let tensor = Tensor::<K>::dense(&mut rig.rng, pattern, &[5, len], 1);
                let orders = tensor.orders(LARGEST);
                let rank = rig.rng.usize(..len);
                tensor.check_against(rig, LARGEST, Operation::Argpartition(rank), &orders);
                selections::select(rig, &tensor, LARGEST, &[rank as isize], &orders);
                let wish = Wish { k: len / 3, is_unsorted: rig.rng.bool(), ..Wish::default() };
                selections::top_k(rig, &tensor, LARGEST, &wish, &orders);
            }
        }
        rig.tune("select_threads=32,most_select_threads=32,ranks_from=0");
        check::<u8>(rig);
        check::<bf16>(rig);
        check::<f32>(rig);
    }

    /// Each size of cluster, with lengths that leave its last blocks short or empty, and ties that span them.
    fn rows_in_clusters(rig: &mut Rig) {
        for (pattern, blocks) in Pattern::ALL.into_iter().zip([2, 4, 8, 16].into_iter().cycle()) {
            rig.tune(&format!("{},cluster_blocks={blocks}", rig.scale(CLUSTERS, "")));
            let len = blocks * rig.rng.usize(rig.scale(500..700, 8192..32_768));
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::<f32>::dense(&mut rig.rng, pattern, &[2, len], 1);
            let orders = tensor.orders(direction);
            let rank = rig.rng.usize(..len);
            for operation in [Operation::TopK(rig.rng.usize(2..500)), Operation::Argpartition(rank)] {
                tensor.check_against(rig, direction, operation, &orders);
            }
            let lengths = Some(vec![len as u32 / 3, rig.rng.u32(..9)]);
            let wish = Wish { k: rank / 4, is_unsorted: rig.rng.bool(), lengths, ks: None };
            selections::top_k(rig, &tensor, direction, &wish, &orders);
            selections::select(rig, &tensor, direction, &[0, rank as isize, -1], &orders);
        }
    }

    /// The key at a rank among zeros or NaNs has the bits that a stable sort puts there. Other ties have the same bits.
    fn ranks_among_ties(rig: &mut Rig) {
        fn check<K: TestKey>(rig: &mut Rig, convert: fn(f32) -> K) {
            let len = rig.scale(6000, 3_000_000);
            for tuning in [rig.scale(TEAMS, ""), MINIATURE] {
                rig.tune(tuning);
                let mut key = |_| [0.0, f32::NAN, 2.5, rig.rng.f32()][rig.rng.usize(..4)].copysign(rig.rng.f32() - 0.5);
                let tensor = Tensor::new((0..len).map(&mut key).map(convert).collect(), &[len], 0);
                let direction = Direction::random(&mut rig.rng);
                let ranks: Vec<_> = (1..12).map(|twelfths| (twelfths * len / 12) as isize).collect();
                let orders = tensor.orders(direction);
                selections::select(rig, &tensor, direction, &ranks, &orders);
                let one = rig.rng.choice(ranks).unwrap();
                selections::select(rig, &tensor, direction, &[one], &orders);
            }
        }
        check(rig, |key| key);
        check(rig, f64::from);
        check(rig, bf16::from_f32);
    }

    fn partitions_of_long_rows(rig: &mut Rig) {
        for (pattern, tuning) in Pattern::ALL.into_iter().zip([rig.scale(TEAMS, ""), MINIATURE].into_iter().cycle()) {
            rig.tune(tuning);
            let len = rig.rng.usize(8000..rig.scale(9000, 700_000));
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::<f32>::dense(&mut rig.rng, pattern, &[2, len], 1);
            let orders = tensor.orders(direction);
            for operation in
                [Operation::Partition(0), Operation::Argpartition(rig.rng.usize(..len)), Operation::Partition(len - 1)]
            {
                tensor.check_against(rig, direction, operation, &orders);
            }
        }
        // The rank lies where two frequent keys meet.
        let halves = Tensor::<bool>::dense(&mut rig.rng, Pattern::Random, &[3, 10_000], 1);
        halves.check(rig, Direction::default(), Operation::Argpartition(5000));
    }
);
