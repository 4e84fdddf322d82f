//! `DeviceAxisSort`.

use half::bf16;
use warpsort_kernels::axis::tuning::row_shape;

use crate::prelude::*;

/// Rows for one thread, for groups, for selection, and beyond a block.
fn every_method<K: TestKey>(rig: &mut Rig) {
    for (index, shape) in [[70, 5], [5, 50], [3, 700], [2, 4500], [1, 4400]].into_iter().enumerate() {
        let is_miniature = index > 1 || rig.rng.bool();
        let tuning = if index > 2 && rig.rng.bool() {
            [TEAMS, CLUSTERS][rig.rng.usize(..2)]
        } else if is_miniature {
            MINIATURE
        } else {
            ""
        };
        rig.tune(tuning);
        let pattern = if rig.rng.bool() { Pattern::Special } else { Pattern::random(&mut rig.rng) };
        axis::every_operation::<K>(rig, pattern, &shape, 1);
    }
    if rig.is_gpu {
        rig.tune("");
        [[3, 30_000], [3, 70_000]].iter().for_each(|shape| axis::every_operation::<K>(rig, Pattern::Special, shape, 1));
    }
}

fn random_strides<K: TestKey>(rig: &mut Rig) {
    for _ in 0..rig.scale(6, 40) {
        let mut shape: Vec<_> = (0..rig.rng.usize(1..6)).map(|_| rig.rng.usize(1..5)).collect();
        let axis = rig.rng.usize(..shape.len());
        let long = rig.rng.usize(..shape.len());
        shape[long] = rig.rng.usize(1..=6000 / shape.iter().product::<usize>());
        let tensor = Tensor::<K>::strided(&mut rig.rng, Pattern::Special, &shape, axis);
        let operation = Operation::random(&mut rig.rng, shape[axis]);
        let direction = Direction::random(&mut rig.rng);
        tensor.check(rig, direction, operation);
        let orders = tensor.orders(direction);
        tensor.check_against(rig, direction, Operation::TopK(1), &orders);
        selections::every_form(rig, &tensor, direction, &orders);
    }
}

tests!(
    fn every_key_type(rig: &mut Rig) {
        for_each_key!(every_method(rig));
    }

    fn every_axis(rig: &mut Rig) {
        rig.tune(MINIATURE);
        for shape in [&[3, 4, 5, 6][..], &[1, 300, 1, 70], &[2500, 3], &[2, 2500, 2]] {
            (0..shape.len()).for_each(|axis| axis::every_operation::<f32>(rig, Pattern::Special, shape, axis));
        }
    }

    fn any_strides(rig: &mut Rig) {
        rig.tune(MINIATURE);
        rig.mode = Mode::OwnScratch;
        for_each_key!(random_strides(rig));
    }

    fn many_dimensions(rig: &mut Rig) {
        let shape = [2; 13];
        let strides = (0..13).map(|dimension| 1 << dimension).collect();
        let tensor =
            Tensor { strided: Some((strides, 0)), ..Tensor::<i16>::dense(&mut rig.rng, Pattern::Random, &shape, 4) };
        tensor.check(rig, Direction::default(), Operation::Both);
    }

    fn boundaries_between_widths(rig: &mut Rig) {
        for len in around([2].into_iter().chain((0..=10).map(|log| (row_shape(8).most() as usize) << log))) {
            Tensor::<u32>::dense(&mut rig.rng, Pattern::Small, &[2 + 200 / len, len], 1).check(
                rig,
                Direction::default(),
                Operation::Both,
            );
        }
        for len in around([0, 5, 10].map(|log| (row_shape(4).most() as usize) << log)) {
            Tensor::<bf16>::dense(&mut rig.rng, Pattern::Special, &[2, len], 1).check(
                rig,
                Direction::default(),
                Operation::Both,
            );
        }
    }

    fn long_rows_take_two_rounds(rig: &mut Rig) {
        rig.tune(rig.scale(MINIATURE, ""));
        let shape = [2, rig.scale(180_000, 1_500_000)];
        let tensor = Tensor::<f32>::dense(&mut rig.rng, Pattern::Special, &shape, 1);
        let direction = Direction::default();
        let orders = tensor.orders(direction);
        for operation in [Operation::Both, Operation::TopK(shape[1] / 3), Operation::Argpartition(shape[1] - 1)] {
            tensor.check_against(rig, direction, operation, &orders);
        }
    }

    /// An inner axis would need two copies of its data at once.
    fn rows_go_in_batches(rig: &mut Rig) {
        let tensor = Tensor::<u128>::dense(&mut rig.rng, Pattern::Random, &[3, 400, 251], 1);
        tensor.check(rig, Direction::default(), Operation::Sort);
    }

    fn bad_shapes_and_strides_are_refused(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let keys = rig.gpu.upload(&[5u32, 4, 3, 2, 1, 0]).unwrap();
        let mut out = gpu.zeros::<u32>(6).unwrap();
        let mut indices = gpu.zeros::<u32>(6).unwrap();
        let new = |shape: &[usize], axis| DeviceAxisSort::new(gpu, shape, axis);
        for (shape, axis) in [(&[2, 3][..], 2), (&[2, 3], -3), (&[], 0), (&[6], isize::MIN)] {
            assert_eq!(new(shape, axis).err(), Some(Error::Axis { axis, dimensions: shape.len() }));
        }
        assert_eq!(new(&[usize::MAX, 2], 0).err(), Some(Error::ShapeTooLarge { shape: vec![usize::MAX, 2] }));

        let rows = || new(&[2, 3], 1).unwrap();
        let length = |argument, len, expected| Err(Error::Length { argument, len, expected });
        assert_eq!(new(&[2, 2], 1).unwrap().sort(&keys, &mut out), length("keys", 6, 4));
        assert_eq!(rows().strides(&[1], 0).sort(&keys, &mut out), length("strides", 1, 2));
        assert_eq!(rows().top_k(&keys, 2, Top::Largest, &mut out, &mut indices), length("keys_out", 6, 4));
        assert_eq!(rows().top_k(&keys, 4, Top::Largest, &mut out, &mut indices), Err(Error::TopK { k: 4, len: 3 }));
        assert_eq!(rows().argpartition(&keys, -4, &mut indices), Err(Error::Kth { kth: -4, len: 3 }));
        let most = isize::MAX as i128;
        for (strides, offset, lowest, highest) in
            [([3, 1], 1, 1, 6), ([3, -1], 1, -1, 4), ([0, 0], 6, 6, 6), ([isize::MAX; 2], 0, 0, 3 * most)]
        {
            assert_eq!(
                rows().strides(&strides, offset).sort(&keys, &mut out),
                Err(Error::Strides { lowest, highest, len: 6 })
            );
        }
        assert_eq!((gpu.download(&out).unwrap(), gpu.download(&indices).unwrap()), (vec![0; 6], vec![0; 6]));
    }
);
