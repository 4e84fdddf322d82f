//! Top-p.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::prelude::*;

/// Peaked, flat, tied, sparse and extreme weights, in each way that a row can be searched.
fn every_kind<W: TestKey + Weight + Pod + Into<f64>>(rig: &mut Rig, from_f64: fn(f64) -> W, extremes: [W; 2]) {
    let kinds: [&dyn Fn(&mut fastrand::Rng) -> W; 5] = [
        &|rng| from_f64((-30.0 * rng.f64().powf(0.2)).exp()),
        &|rng| from_f64(rng.f64()),
        &|rng| from_f64(f64::from(rng.u8(1..3))),
        &|rng| from_f64(if rng.u8(..) == 0 { rng.f64() } else { -0.0 }),
        &|rng| extremes[usize::from(rng.u8(..) == 0)],
    ];
    for (kind, (tuning, shape, axis)) in kinds
        .iter()
        .flat_map(|kind| {
            let long = [2, rig.scale(5000, 151_936)];
            let teams = (rig.scale(TEAMS, "cluster_blocks=1"), long, 1);
            [("", [9, 37], 1), (MINIATURE, [900, 3], 0), teams, (rig.scale(CLUSTERS, ""), long, 1)]
                .map(|rows| (kind, rows))
        })
        .collect::<Vec<_>>()
    {
        rig.tune(tuning);
        let tensor = Tensor::new((0..shape[0] * shape[1]).map(|_| kind(&mut rig.rng)).collect(), &shape, axis);
        let lens = vec![shape[axis]; shape[1 - axis]];
        let shares: Vec<_> =
            lens.iter().map(|_| [0.0, 1.0, 1e-30, 0.9, rig.rng.f32(), rig.rng.f32()][rig.rng.usize(..6)]).collect();
        let k = rig.rng.usize(..=shape[axis]);
        let wish = Wish::random(&mut rig.rng, &lens, k);
        let counts = selections::top_p(rig, &tensor, &shares, &wish);
        assert_eq!(selections::top_p(rig, &tensor, &shares, &Wish { k: 0, ks: None, ..wish }), counts);
    }
}

tests!(
    fn every_weight_type(rig: &mut Rig) {
        every_kind(rig, f16::from_f64, [f16::from_bits(1), f16::MAX]);
        every_kind(rig, bf16::from_f64, [bf16::from_bits(1), bf16::from_bits(100)]);
        every_kind(rig, |weight| weight as f32, [f32::from_bits(1), f32::MAX]);
        every_kind(rig, |weight| weight, [f64::MAX / 2.0, f64::MAX]);
    }

    fn exact_sums_give_exact_counts(rig: &mut Rig) {
        let tensor = Tensor::new([0.125f32, 0.5, 0.0, 0.25, 0.125].repeat(6), &[6, 5], 1);
        let shares = [0.0, 0.5, 0.5f32.next_up(), 0.875, 0.875f32.next_up(), 1.0];
        assert_eq!(selections::top_p(rig, &tensor, &shares, &Wish { k: 3, ..Wish::default() }), [0, 1, 2, 3, 4, 4]);
        let tiny_and_zero = Tensor::new(vec![1e30f32, 1e-30, 0.0, 0.0, 0.0, 0.0], &[2, 3], 1);
        assert_eq!(selections::top_p(rig, &tiny_and_zero, &[1.0; 2], &Wish::default()), [2, 0]);
        assert_eq!(
            selections::top_p(rig, &Tensor::<f32>::new(vec![], &[2, 0], 1), &[1.0; 2], &Wish::default()),
            [0, 0]
        );
    }

    /// The candidates of the first pass are too many for a list. They tie, or nearly, or lie far below the greatest weight.
    fn crowded_candidates(rig: &mut Rig) {
        let len = 14_000;
        let kinds: [(&dyn Fn(usize) -> f32, f32); 3] = [
            (&|index| if index % 9 == 0 { 3.0 } else { 1.0 }, 0.7),
            (&|index| f32::from_bits(1f32.to_bits() + (index * 37 % 5000) as u32), 0.4),
            (&|index| if index == 77 { 1e20 } else { 1e-15 * (index % 1000) as f32 }, 1.0),
        ];
        for (weight, share) in kinds {
            let tensor = Tensor::new((0..len).map(weight).collect(), &[len], 0);
            let counts = ["team_from=100000", TEAMS, CLUSTERS].map(|tuning| {
                rig.tune(tuning);
                selections::top_p(rig, &tensor, &[share], &Wish { k: 5, ..Wish::default() })
            });
            assert!(counts[0] == counts[1] && counts[1] == counts[2], "{counts:?}");
        }
    }

    /// A nucleus ends in each of its last few candidates, of which some tie. They are found with a second pass, and without.
    fn every_last_weight(rig: &mut Rig) {
        let steps = [0, 0, 1, 2, 2, 2, 5];
        for (others, rows) in [(0, 7), (60, 67)] {
            let weights = steps.into_iter().chain((1..=others).map(|step| step * 1000));
            let weights: Vec<_> = weights.map(|step| f32::from_bits(1f32.to_bits() + step)).collect();
            let shares: Vec<_> = (0..rows).map(|row| (row as f32 + 0.5) / rows as f32).collect();
            let tensor = Tensor::new(weights.repeat(rows), &[rows, rows], 1);
            let counts = selections::top_p(rig, &tensor, &shares, &Wish { k: 3, ..Wish::default() });
            assert_eq!(counts, Vec::from_iter(1..=rows as i64));
        }
    }

    fn in_segments(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let weights = gpu.upload(&[1.0, 3.0, 2.0, 2.0, 4.0]).unwrap();
        let offsets = gpu.upload(&[0u64, 2, 2, 5]).unwrap();
        let mut nuclei = gpu.zeros(6).unwrap();
        let mut indices = gpu.zeros::<i32>(6).unwrap();
        let mut counts = gpu.zeros(3).unwrap();
        let shares = gpu.upload(&[0.7, 0.7, 0.8]).unwrap();
        DeviceTopK::segments(gpu, Segments::offsets(&offsets))
            .top_p(&weights, &shares, 2, &mut nuclei, &mut indices, &mut counts)
            .unwrap();
        assert_eq!(gpu.download(&counts).unwrap(), [1, 0, 3]);
        assert_eq!(gpu.download(&indices).unwrap(), [1, -1, -1, -1, 2, 0]);
    }

    /// These rows outnumber the threads that one of them needs.
    fn a_bad_weight_in_the_last_of_many_rows_is_reported(rig: &mut Rig) {
        const ROWS: usize = 40;
        rig.tune("multiprocessors=132");
        let gpu = &rig.gpu;
        let weights = gpu.upload(&[&[1.0; 2 * ROWS - 1][..], &[f32::NAN]].concat()).unwrap();
        let shares = gpu.upload(&[0.5; ROWS]).unwrap();
        let [mut indices, mut counts] = [(); 2].map(|()| gpu.zeros::<i32>(ROWS).unwrap());
        let rows = DeviceAxisSort::new(gpu, &[ROWS, 2], 1).unwrap();
        rows.top_p(&weights, &shares, 1, &mut gpu.zeros(ROWS).unwrap(), &mut indices, &mut counts).unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::BadRow { argument: "weights", row: ROWS - 1 }));
    }

    /// On the larger card, the top-k runs beside the count.
    fn bad_numbers_are_reported(rig: &mut Rig) {
        for tuning in ["multiprocessors=1", "multiprocessors=8"] {
            rig.tune(tuning);
            check_reports(rig);
            check_reports_of_ragged_rows(rig);
        }
    }
);

fn check_reports(rig: &Rig) {
    let gpu = &rig.gpu;
    let mut nuclei = gpu.zeros(3).unwrap();
    let mut indices = gpu.zeros::<i32>(3).unwrap();
    let mut counts = gpu.zeros(3).unwrap();
    let bad_weights = [-1e-40, f32::NAN, f32::INFINITY].map(|weight| ("weights", weight, 0.5));
    let bad_shares = [-0.1, 1.1, f32::NAN].map(|share| ("shares", 1.0, share));
    for (argument, weight, share) in bad_weights.into_iter().chain(bad_shares) {
        let weights = gpu.upload(&[1.0, 2.0, 3.0, weight, weight, 3.0]).unwrap();
        let shares = gpu.upload(&[0.5, share, share]).unwrap();
        DeviceAxisSort::new(gpu, &[3, 2], 1)
            .unwrap()
            .top_p(&weights, &shares, 1, &mut nuclei, &mut indices, &mut counts)
            .unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::BadRow { argument, row: 1 }));
        assert_eq!([gpu.download(&counts).unwrap(), gpu.download(&indices).unwrap()], [[1, -1, -1]; 2]);
    }
}

/// A bad length or k doesn't show in its row's count, as a bad weight does.
fn check_reports_of_ragged_rows(rig: &Rig) {
    let gpu = &rig.gpu;
    let (weights, shares) = (gpu.upload(&[1.0f32, 2.0, 4.0, 3.0]).unwrap(), gpu.upload(&[0.5; 2]).unwrap());
    let mut nuclei = gpu.zeros(2).unwrap();
    let [mut indices, mut counts] = [(); 2].map(|()| gpu.zeros::<i32>(2).unwrap());
    for (argument, lengths, ks) in [("lengths", [2, 3], [1, 1]), ("ks", [2, 2], [1, -1])] {
        let [lengths, ks] = [lengths, ks].map(|numbers| gpu.upload::<i32>(&numbers).unwrap());
        let rows = DeviceTopK::from(DeviceAxisSort::new(gpu, &[2, 2], 1).unwrap()).lengths(&lengths).ks(&ks);
        rows.top_p(&weights, &shares, 1, &mut nuclei, &mut indices, &mut counts).unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::BadRow { argument, row: 1 }));
        assert_eq!(gpu.download(&indices).unwrap(), [1, -1]);
    }
}
