//! `DeviceTableSort`.

use warpsort_tests::tables::{TestColumn, Text, check, column_of, random_column, strings};

use crate::prelude::*;

const ALL: usize = usize::MAX;

fn in_every_order<K: TestKey>(rig: &mut Rig) {
    let len = rig.scale(300, 30_000);
    for (direction, nulls) in Direction::all().zip([None, Some(0.2)].into_iter().cycle().skip(rig.rng.usize(..2))) {
        let mut column = column_of::<K>(rig, Pattern::Special, len);
        column.direction = direction;
        let column = if let Some(share) = nulls { column.with_nulls(rig, share) } else { column };
        check(rig, &[column], &[ALL, 2]);
    }
}

fn column_from<K: TestKey>(rig: &mut Rig, len: usize, key: impl Fn(&mut fastrand::Rng) -> K) -> TestColumn {
    let keys = (0..len).map(|_| key(&mut rig.rng)).collect();
    TestColumn::keys(rig, keys)
}

tests!(
    fn every_key_type(rig: &mut Rig) {
        for_each_key!(in_every_order(rig));
    }

    fn every_kind_of_string(rig: &mut Rig) {
        for text in Text::ALL {
            let len = rig.scale(2500, 60_000);
            let alone = strings(rig, text, len);
            check(rig, &[alone], &[ALL, 9]);
            let table = [strings(rig, text, len).with_nulls(rig, 0.1), column_of::<u8>(rig, Pattern::Few, len)];
            check(rig, &table, &[ALL]);
        }
    }

    fn strings_of_megabytes(rig: &mut Rig) {
        let long: Vec<_> = (0..rig.scale(1 << 20, 3 << 20)).map(|_| rig.rng.u8(..)).collect();
        let ending = |end: &[u8]| [&long, end].concat();
        let column = TestColumn::strings(
            rig,
            vec![ending(b"b"), ending(b""), vec![], ending(b"a"), ending(b"b"), ending(b"\0")],
        );
        check(rig, &[column], &[ALL]);
    }

    fn random_tables(rig: &mut Rig) {
        for _ in 0..rig.scale(60, 150) {
            let len = (rig.scale(3000f64, 60_000.0).powf(rig.rng.f64().sqrt()) as usize).saturating_sub(1);
            let table: Vec<_> = (0..rig.rng.usize(1..7)).map(|_| random_column(rig, len)).collect();
            let tuning = rig
                .rng
                .choice(["", "dictionaries_from=0", "most_table_rounds=1", "dictionaries_from=0,dictionary_samples=64"])
                .unwrap();
            rig.tune(tuning);
            let limits = [ALL, rig.rng.usize(..=len), rig.rng.usize(..=len / 128)];
            check(rig, &table, &limits);
        }
    }

    fn no_rows_one_row_and_no_rows_kept(rig: &mut Rig) {
        for len in 0..3 {
            let table =
                [strings(rig, Text::Words, len), column_of::<f32>(rig, Pattern::Special, len).with_nulls(rig, 0.5)];
            (0..3).for_each(|_| check(rig, &table, &[0, 1, 5]));
        }
    }

    /// Rows that differ in one late column outlast every round of codes.
    fn many_columns(rig: &mut Rig) {
        let len = rig.scale(600, 50_000);
        let mut table: Vec<_> = (0..40).map(|_| column_of::<u64>(rig, Pattern::Dominant, len)).collect();
        table.push(strings(rig, Text::Words, len));
        check(rig, &table, &[ALL, ALL, 3]);
    }

    fn columns_of_few_wide_values(rig: &mut Rig) {
        rig.tune(rig.scale("dictionaries_from=0", ""));
        let len = rig.scale(3000, 300_000);
        let makers: [fn(&mut Rig, usize) -> TestColumn; 5] = [
            |rig, len| {
                let ids = [(); 5].map(|()| rig.rng.i64(..));
                column_from(rig, len, |rng| ids[rng.usize(..5)])
            },
            |rig, len| column_from(rig, len, |rng| [0, 1, -1, i64::MIN, i64::MAX][rng.usize(..5)]).with_nulls(rig, 0.1),
            |rig, len| column_from(rig, len, |rng| if rng.u8(..10) == 0 { rng.f32() - 0.5 } else { 0.0 }),
            |rig, len| column_from(rig, len, |rng| f64::from(rng.i8(-2..3)) / 10.0),
            |rig, len| {
                let rare = |rng: &mut fastrand::Rng| if rng.u8(..) == 0 { rng.u8(..) } else { 0 };
                let name = |rng: &mut fastrand::Rng| [&[b'a' + rng.u8(..3); 30][..], &[rare(rng)]].concat();
                let names = (0..len).map(|_| name(&mut rig.rng)).collect();
                TestColumn::strings(rig, names).with_nulls(rig, 0.1)
            },
        ];
        for maker in makers {
            let table: Vec<_> = (0..8).map(|_| maker(rig, len)).collect();
            check(rig, &table, &[ALL]);
            // Few rows get a second code, of 16 bytes like the first.
            assert!(rig.is_gpu || rig.take_bytes_stored()["encode"] < 18 * len as u64);
        }
    }

    /// The survey stops early once a column is wide, so it never sees the last rows.
    fn wide_columns_whose_extremes_come_last(rig: &mut Rig) {
        rig.tune("multiprocessors=1");
        let len = 14_000;
        let mut hashes: Vec<u64> = (0..len).map(|_| rig.rng.u64(1 << 60..15 << 60) | 1 << 5).collect();
        hashes[len - 3..].copy_from_slice(&[u64::MAX, 1 << 63, 0]);
        let mut small: Vec<i16> = (0..len).map(|_| rig.rng.i16(-20_000..20_000)).collect();
        small[len - 2..].copy_from_slice(&[i16::MAX, i16::MIN]);
        let table = [TestColumn::keys(rig, small), TestColumn::keys(rig, hashes)];
        check(rig, &table, &[ALL]);
        check(rig, &table[1..], &[ALL]);
    }

    /// Zeros and both signs leave a gap, whose size depends on the number nearest to them.
    fn floats_around_zero(rig: &mut Rig) {
        for direction in Direction::all() {
            let nearest = rig.rng.choice([f64::from_bits(1), f64::from_bits(2), 0.01, 0.25]).unwrap();
            let some = [0.0, -0.0, nearest, -nearest, 0.5, -0.75, 3.0];
            let choices = rig.rng.choose_multiple(some, 4);
            let keys = (0..500).map(|_| choices[rig.rng.usize(..4)]).collect();
            let mut column = TestColumn::keys(rig, keys);
            column.direction = direction;
            let table = [column, column_of::<u8>(rig, Pattern::Few, 500)];
            check(rig, &table, &[ALL]);
        }
    }

    /// Nulls and both extremes are one value more than 64 bits hold.
    fn a_full_range_with_nulls(rig: &mut Rig) {
        let keys = (0..rig.scale(3000, 1_000_000))
            .map(|_| rig.rng.choice([i64::MIN, i64::MIN + 1, -1, 0, i64::MAX - 1, i64::MAX]).unwrap())
            .collect();
        let column = TestColumn::keys(rig, keys).with_nulls(rig, 0.2);
        check(rig, &[column], &[ALL, ALL, 20]);
    }

    #[gpu]
    fn millions_of_rows(rig: &mut Rig) {
        let len = 3_000_001;
        let table = [
            column_of::<i32>(rig, Pattern::Few, len).with_nulls(rig, 0.1),
            strings(rig, Text::Words, len),
            column_of::<f64>(rig, Pattern::Special, len),
        ];
        check(rig, &table, &[ALL, 100, 20_000]);
    }

    fn keys_can_be_plain_bytes(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let bytes = gpu.upload(bytemuck::cast_slice::<i16, u8>(&[300, -2, 7])).unwrap();
        let mut rows = gpu.zeros::<i64>(3).unwrap();
        DeviceTableSort::new(gpu).column(Column::cast::<i16>(&bytes)).argsort(&mut rows).unwrap();
        assert_eq!(gpu.download(&rows), Ok(vec![1, 2, 0]));
    }

    fn bad_offsets_are_reported_unless_null(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let data = gpu.upload(b"dcba").unwrap();
        let good = gpu.upload(&[0; 5]).unwrap();
        let mut rows = gpu.zeros::<u32>(4).unwrap();
        for (offsets, valid, bad_row, expected) in [
            ([0, 2, 1, 3, 4], 0b1111, Some(1), [1, 3, 2, 0]),
            ([0, 1, 2, 3, 5], 0b1111, Some(3), [3, 2, 1, 0]),
            ([0, 1, -1, 3, 4], 0b1101, Some(2), [2, 3, 0, 1]),
            ([0, 1, i32::MAX, 3, 4], 0b1001, None, [3, 0, 1, 2]),
        ] {
            let offsets = gpu.upload(&offsets).unwrap();
            let valid = gpu.upload(&[valid]).unwrap();
            let sorter = DeviceTableSort::new(gpu).column(Column::bytes(&good, &data));
            sorter.column(Column::bytes(&offsets, &data).valid(&valid, 0)).argsort(&mut rows).unwrap();
            assert_eq!(gpu.synchronize().err(), bad_row.map(|row| Error::BadString { column: 1, row }));
            assert_eq!(gpu.download(&rows).unwrap(), expected);
        }
    }

    fn too_many_groups_are_reported(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let keys = gpu.upload(&[5, 3, 5, 4]).unwrap();
        let [mut rows, mut offsets, mut groups] = [4, 3, 1].map(|len| gpu.zeros::<u32>(len).unwrap());
        DeviceTableSort::new(gpu)
            .column(Column::new(&keys))
            .argsort_with_groups(&mut rows, &mut offsets, &mut groups)
            .unwrap();
        assert_eq!(gpu.synchronize(), Err(Error::ShortOutput { needed: 3, capacity: 2 }));
        assert_eq!(
            [rows, offsets, groups].map(|array| gpu.download(&array).unwrap()),
            [vec![1, 3, 0, 2], vec![0, 1, 2], vec![3]]
        );
    }

    fn bad_arguments_are_named(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let nine = gpu.zeros::<u32>(9).unwrap();
        let bytes = gpu.zeros::<u8>(37).unwrap();
        let two_bytes = bytes.slice(..2).unwrap();
        let askew = bytes.slice(1..).unwrap();
        let mut rows = gpu.upload(&[7u32; 9]).unwrap();
        let mut error_with = |second| {
            DeviceTableSort::new(gpu).column(Column::new(&nine)).column(second).argsort(&mut rows).unwrap_err()
        };
        assert_eq!(error_with(Column::new(&bytes)), Error::ColumnLength { column: 1, len: 37, rows: 9 });
        assert_eq!(error_with(Column::bytes(&nine, &bytes)), Error::ColumnLength { column: 1, len: 8, rows: 9 });
        assert_eq!(error_with(Column::fixed_bytes(&bytes, 4)), Error::ColumnWidth { column: 1, len: 37, width: 4 });
        assert_eq!(error_with(Column::bits(&two_bytes, 8, 9)), Error::ShortBitmap { column: 1, len: 2, needed: 3 });
        assert!(matches!(error_with(Column::new(&nine).valid(&two_bytes, usize::MAX)), Error::ShortBitmap { .. }));
        assert!(matches!(error_with(Column::cast::<f32>(&askew)), Error::Misaligned { align: 4, .. }));

        let table = || DeviceTableSort::new(gpu);
        assert_eq!(table().argsort(&mut rows), Err(Error::TableShape { rows: 0, columns: 0 }));
        assert_eq!(
            table().column(Column::fixed_bytes(&bytes, 0)).argsort(&mut rows),
            Err(Error::ColumnWidth { column: 0, len: 37, width: 0 })
        );
        assert_eq!(
            table().column(Column::bits(&bytes, 0, 1 << 31)).argsort(&mut rows),
            Err(Error::TableShape { rows: 1 << 31, columns: 1 })
        );
        assert_eq!(
            table().column(Column::new(&nine)).limit(4).argsort(&mut rows),
            Err(Error::Length { argument: "rows", len: 9, expected: 4 })
        );
        assert_eq!(gpu.download(&rows), Ok(vec![7; 9]));
    }

    fn a_graph_replays_on_new_rows(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let mut offsets = gpu.upload(&[0, 1, 2, 4]).unwrap();
        let data = gpu.upload(b"cbab").unwrap();
        let mut rows = gpu.zeros::<u32>(3).unwrap();
        let mut graph = gpu
            .capture((&mut offsets, &data, &mut rows), |gpu, (offsets, data, rows)| {
                DeviceTableSort::new(gpu).column(Column::bytes(*offsets, *data)).argsort(*rows)
            })
            .unwrap();
        for (offsets, expected) in [([0, 1, 2, 4], [2, 1, 0]), ([0, 0, 3, 4], [0, 2, 1])] {
            gpu.write(&offsets, graph.arrays_mut().0).unwrap();
            graph.replay().unwrap();
            assert_eq!(gpu.download(graph.arrays_mut().2).unwrap(), expected);
        }
    }

    fn scratch_stays_within_its_limit(rig: &mut Rig) {
        for (shared_kib, len) in
            [64, 227].into_iter().flat_map(|kib| [1, 100_000, 2_000_000, 300_000_000].map(|len| (kib, len)))
        {
            let gpu = rig.gpu.tuned(&format!("shared_bytes={},multiprocessors=132", shared_kib << 10));
            let offsets = ViewMut::<i64>::placeholder(len + 1);
            let data = ViewMut::<u8>::placeholder(len);
            for limit in [len, len - 1, len / 128] {
                let [mut rows, mut starts, mut groups] = [limit, limit + 1, 1].map(ViewMut::<u64>::placeholder);
                let needed = gpu.scratch_bytes(|gpu| {
                    let sorter = DeviceTableSort::new(gpu).column(Column::bytes(&offsets, &data)).limit(limit);
                    sorter.argsort_with_groups(&mut rows, &mut starts, &mut groups)
                });
                assert!(needed.clone().unwrap() <= 76 * len + (4 << 20), "{limit} of {len}: {needed:?}");
            }
        }
    }
);
