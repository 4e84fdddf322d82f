//! Top-k, partition and `select` in long and ragged rows.

use std::collections::HashSet;

use half::{bf16, f16};
use warpsort_kernels::block::sample_place;
use warpsort_kernels::order::{Float, Narrow, NumberKind, Ordering, RadixOrder};

use crate::prelude::*;

const LARGEST: Direction = Direction { descending: true, floats: FloatOrder::NanLast };

/// Rows that a sample, a threshold or a cut could be bad at.
fn awkward_rows(len: usize) -> [Vec<f32>; 6] {
    let row = |key: &dyn Fn(usize) -> f32| (0..len).map(key).collect();
    [
        row(&|index| index as f32),
        row(&|index| -(index as f32)),
        row(&|index| (index % 744) as f32),
        row(&|index| (index as f32 * std::f32::consts::TAU / 1488.0).sin()),
        row(&|_| 0.5),
        row(&|index| if index % 3001 == 77 { index as f32 } else { f32::NEG_INFINITY }),
    ]
}

/// The bytes that a kernel has stored since the last such question.
fn stored(rig: &Rig, kernel: &str) -> u64 {
    rig.take_bytes_stored().get(kernel).copied().unwrap_or(0)
}

fn in_segments<K: TestKey>(rig: &mut Rig) {
    let ranges = chained(3, [5, 0, 2500, 1, 300, rig.scale(700, 400_000), 33]);
    let keys = Pattern::Special.keys::<K>(&mut rig.rng, ranges[6].end + 2);
    let tuning = rig.rng.choice([MINIATURE, rig.scale(MINIATURE, ""), TEAMS, CLUSTERS]).unwrap();
    rig.tune(tuning);
    let direction = Direction::random(&mut rig.rng);
    let k = rig.rng.choice([1, 7, 40, 1200]).unwrap();
    selections::top_k_of_segments(rig, &keys, &ranges, direction, k);
}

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

/// The kernels that stored anything for a top-k of random keys.
fn kernels_of(rig: &mut Rig, shape: [usize; 2], wish: Wish) -> Vec<&'static str> {
    let tensor = Tensor::<u32>::dense(&mut rig.rng, Pattern::Random, &shape, 1);
    selections::top_k(rig, &tensor, LARGEST, &wish, &tensor.orders(LARGEST));
    let mut kernels: Vec<_> =
        rig.take_bytes_stored().into_iter().filter(|&(_, bytes)| bytes > 0).map(|(kernel, _)| kernel).collect();
    kernels.sort_unstable();
    kernels
}

#[test]
fn the_usual_tuning_picks_by_k() {
    let rig = &mut Rig::on_emulator("the_usual_tuning_picks_by_k");
    for (len, k, kernel) in
        [(4000, 1, "find_least"), (4000, 50, "top_rows"), (4000, 1000, "select_in_block"), (20_000, 200, "top_rows")]
    {
        assert_eq!(kernels_of(rig, [3, len], Wish { k, ..Wish::default() }), [kernel]);
    }
}

#[test]
fn a_few_rows_take_one_launch() {
    let rig = &mut Rig::on_emulator("a_few_rows_take_one_launch");
    rig.tune("multiprocessors=8,select_threads=256,most_select_threads=256,partition_threads=256,top_clusters_from=0");
    for (k, is_unsorted, kernel) in [
        (50, false, "top_rows_in_cluster"),
        (1000, false, "top_rows_in_cluster"),
        (1000, true, "select_in_cluster"),
        (15_000, true, "select_in_cluster"),
    ] {
        assert_eq!(kernels_of(rig, [1, 20_000], Wish { k, is_unsorted, ..Wish::default() }), [kernel]);
    }
}

#[test]
fn a_large_unsorted_top_k() {
    let rig = &mut Rig::on_emulator("a_large_unsorted_top_k");
    for k in [513, 1024, 4095] {
        let wish = Wish { k, is_unsorted: true, ..Wish::default() };
        assert_eq!(kernels_of(rig, [3, 4096], wish), ["select_in_block"]);
        let wish = Wish { k, is_unsorted: true, lengths: Some(vec![4096, 700, 0]), ks: None };
        assert_eq!(kernels_of(rig, [3, 4096], wish), ["select_in_block"]);
    }
}

#[test]
fn the_top_k_of_very_short_rows_has_no_step() {
    let rig = &mut Rig::on_emulator("the_top_k_of_very_short_rows_has_no_step");
    let [shorter, longer] = [128, 129].map(|len| kernels_of(rig, [9, len], Wish { k: 8, ..Wish::default() }));
    assert_eq!(shorter, longer);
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

    /// Every count of items for a thread, with k on both sides of what minima can bound. A period of 128 puts the least
    /// keys in one hand.
    fn held_rows(rig: &mut Rig) {
        for len in [129, 256, 380, 513, 1024, 1025, 3000, 8192] {
            let mut rows = awkward_rows(len).to_vec();
            rows.push((0..len).map(|index| (index % 128 * len + index) as f32).collect());
            rows.extend(
                [Pattern::Random, Pattern::Special, Pattern::Few].map(|pattern| pattern.keys(&mut rig.rng, len)),
            );
            rig.tune(["", "multiprocessors=1"][len % 2]);
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::new(rows.concat(), &[rows.len(), len], 1);
            let orders = tensor.orders(direction);
            for k in [2, 31, 50, 104, 105, len / 5].into_iter().filter(|k| 4 * k < len) {
                tensor.check_against(rig, direction, Operation::TopK(k), &orders);
            }
        }
    }

    /// The k-th key is a zero or a NaN, whose ties have other bits.
    fn held_rows_that_end_among_ties(rig: &mut Rig) {
        fn check<K: TestKey>(rig: &mut Rig, convert: fn(f32) -> K) {
            for direction in Direction::all() {
                for (common, rare) in [(1.0, 0.0), (-1.0, 0.0), (1.0, f32::NAN), (f32::NAN, 1.0)] {
                    let mut key = |_| {
                        if rig.rng.u8(..20) > 0 {
                            common
                        } else if rig.rng.bool() {
                            rare
                        } else {
                            -rare
                        }
                    };
                    let tensor = Tensor::new((0..3 * 700).map(&mut key).map(convert).collect(), &[3, 700], 1);
                    tensor.check(rig, direction, Operation::TopK(20));
                }
            }
        }
        check(rig, |key| key);
        check(rig, f64::from);
        check(rig, half::bf16::from_f32);
    }

    fn awkward_rows_in_every_method(rig: &mut Rig) {
        let len = rig.scale(9000, 600_000);
        for (keys, tuning) in awkward_rows(len)
            .into_iter()
            .flat_map(|keys| ["", MINIATURE, TEAMS, CLUSTERS].map(|tuning| (keys.clone(), tuning)))
        {
            rig.tune(tuning);
            let tensor = Tensor::new(keys, &[len], 0);
            let direction = Direction::random(&mut rig.rng);
            let orders = tensor.orders(direction);
            for operation in [Operation::TopK(50), Operation::TopK(len / 7), Operation::Argpartition(len / 2)] {
                tensor.check_against(rig, direction, operation, &orders);
            }
            selections::every_form(rig, &tensor, direction, &orders);
        }
    }

    /// A last piece can be shorter than `k`, and ties span pieces. With so few samples, thresholds often fail.
    fn top_k_across_pieces(rig: &mut Rig) {
        for (pattern, percent) in Pattern::ALL.into_iter().zip([100, 1].into_iter().cycle()) {
            rig.tune(&format!("{},multiprocessors=16,sample_percent={percent}", rig.scale(MINIATURE, "")));
            let len = rig.rng.usize(10_000..rig.scale(11_000, 900_000));
            let direction = Direction::random(&mut rig.rng);
            let tensor = Tensor::<f32>::dense(&mut rig.rng, pattern, &[2, len], 1);
            let orders = tensor.orders(direction);
            [1, 50, 256].into_iter().for_each(|k| tensor.check_against(rig, direction, Operation::TopK(k), &orders));
        }
    }

    /// In runs of equal keys, a run of samples counts for one, so too few items pass, or too many.
    fn thresholds_that_fail(rig: &mut Rig) {
        rig.tune("minima_list_items=0,most_top_threads=32,sample_percent=5,cut_from_bytes=100000000");
        let rows = rig.scale(20, 2000);
        let keys = (0..rows * 1000).flat_map(|_| [rig.rng.u16(..); 4]).collect();
        Tensor::new(keys, &[rows, 4000], 1).check(rig, LARGEST, Operation::TopK(60));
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

    fn segments_of_every_key_type(rig: &mut Rig) {
        for_each_key!(in_segments(rig));
    }

    /// Their pieces don't all fit the list.
    fn segments_that_overlap(rig: &mut Rig) {
        rig.tune(MINIATURE);
        let keys = Pattern::Random.keys::<u32>(&mut rig.rng, 5000);
        selections::top_k_of_segments(
            rig,
            &keys,
            &(0..9).map(|start| start..5000 - start).collect::<Vec<_>>(),
            LARGEST,
            5,
        );
    }

    fn unsorted_repeats(rig: &mut Rig) {
        let len = rig.scale(20_000, 3_000_000);
        let gpu = rig.gpu.tuned(rig.scale(TEAMS, ""));
        let keys = gpu.upload(&Pattern::Few.keys::<f32>(&mut rig.rng, len)).unwrap();
        let runs = [(); 3].map(|()| {
            let mut best = gpu.zeros(3000).unwrap();
            let mut indices = gpu.zeros::<u32>(3000).unwrap();
            DeviceAxisSort::new(&gpu, &[len], 0)
                .unwrap()
                .unsorted()
                .top_k(&keys, 3000, Top::Largest, &mut best, &mut indices)
                .unwrap();
            gpu.download(&indices).unwrap()
        });
        assert!(runs[0] == runs[1] && runs[1] == runs[2]);
    }

    fn top_k_with_few_finite_keys(rig: &mut Rig) {
        let mut keys = vec![f32::NEG_INFINITY; 151_936];
        keys[151_935] = 0.5;
        let order = [151_935].into_iter().chain(0..151_935).collect();
        Tensor::new(keys, &[151_936], 0).check_against(rig, LARGEST, Operation::TopK(50), &[order]);
    }

    fn top_k_of_one_crowded_bin(rig: &mut Rig) {
        let keys = (0..262_144).map(|index| f32::from_bits(0x3F80_0000 + index)).collect();
        Tensor::new(keys, &[262_144], 0).check_against(
            rig,
            LARGEST,
            Operation::TopK(2048),
            &[(0..262_144).rev().collect()],
        );
    }

    fn top_k_scratch_is_small(rig: &mut Rig) {
        let gpu = rig.gpu.tuned("multiprocessors=132");
        for (rows, len, k) in [(1, 1_000_000_000, 100_000), (128, 200_000, 2048)] {
            let keys = ViewMut::<f32>::placeholder(rows * len);
            let mut best = ViewMut::placeholder(rows * k);
            let mut indices = ViewMut::<u32>::placeholder(rows * k);
            let bytes = gpu.scratch_bytes(|gpu| {
                DeviceAxisSort::new(gpu, &[rows, len], 1)?.top_k(&keys, k, Top::Largest, &mut best, &mut indices)
            });
            assert!(bytes.unwrap() <= 4 * rows * len / 10 + 4 * 8 * rows * k + (4 << 20));
        }
    }

    fn any_kth_for_an_empty_array(rig: &mut Rig) {
        let keys = rig.gpu.zeros::<f32>(0).unwrap();
        let mut out = rig.gpu.zeros(0).unwrap();
        assert_eq!(DeviceAxisSort::new(&rig.gpu, &[0, 3], -1).unwrap().partition(&keys, 7, &mut out), Ok(()));
    }

    fn the_first_bad_row_is_reported_and_left_blank(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let rows = 700;
        let keys = gpu.upload(&[3u32, 5].repeat(rows)).unwrap();
        let mut best = gpu.zeros(rows).unwrap();
        let mut indices = gpu.zeros::<i32>(rows).unwrap();
        let with_bad = |good: i32, bad: i32| {
            gpu.upload(
                &(0..rows).map(|row| if [300, 301, 650].contains(&row) { bad } else { good }).collect::<Vec<_>>(),
            )
            .unwrap()
        };
        let expected: Vec<_> = (0..rows).map(|row| if [300, 301, 650].contains(&row) { -1 } else { 1 }).collect();
        let along = || DeviceAxisSort::new(gpu, &[rows, 2], 1).unwrap();
        let long = with_bad(2, 3);
        let negative = with_bad(2, -1);
        let many = with_bad(1, 2);
        let begins = with_bad(0, 0);
        let ends = with_bad(2, 1401);
        for (argument, rows) in [
            ("lengths", along().lengths(&long)),
            ("lengths", along().lengths(&negative)),
            ("ks", along().ks(&many)),
            ("segments", DeviceTopK::segments(gpu, Segments::ranges(&begins, &ends))),
        ] {
            let result = rows.top_k(&keys, 1, Top::Largest, &mut best, &mut indices).and(gpu.synchronize());
            assert_eq!(result, Err(Error::BadRow { argument, row: 300 }));
            assert_eq!(gpu.download(&indices).unwrap(), expected);
        }
    }

    fn bad_arguments_are_named(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let keys = gpu.zeros::<u32>(6).unwrap();
        let three = gpu.zeros::<u32>(3).unwrap();
        let mut out = gpu.zeros::<u32>(2).unwrap();
        let mut indices = gpu.zeros::<u32>(2).unwrap();
        let rows = || DeviceAxisSort::new(gpu, &[2, 3], 1).unwrap();
        let length = |argument, len, expected| Err(Error::Length { argument, len, expected });
        assert_eq!(
            rows().lengths(&three).top_k(&keys, 1, Top::Largest, &mut out, &mut indices),
            length("lengths", 3, 2)
        );
        assert_eq!(rows().ks(&three).top_k(&keys, 1, Top::Largest, &mut out, &mut indices), length("ks", 3, 2));
        assert_eq!(rows().select(&keys, &[0, 1], &mut out), length("keys_out", 2, 4));
        assert_eq!(rows().select(&keys, &[3], &mut out), Err(Error::Kth { kth: 3, len: 3 }));

        let len = 1 << 32;
        let one = ViewMut::<u64>::placeholder(1);
        let too_long = gpu.scratch_bytes(|gpu| {
            let keys = ViewMut::<u8>::placeholder(len);
            let mut best = ViewMut::placeholder(1);
            let mut index = ViewMut::<u64>::placeholder(1);
            DeviceAxisSort::new(gpu, &[len], 0)?.lengths(&one).top_k(&keys, 1, Top::Largest, &mut best, &mut index)
        });
        assert_eq!(too_long, Err(Error::RowTooLong { len, most: 3 << 30 }));
    }
);
