//! Bad arguments, bad numbers on the device, and the limit on scratch.

use crate::prelude::*;

tests!(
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
