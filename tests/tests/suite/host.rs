//! Sorts of host memory, and transfers.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use bytemuck::Pod;
use warpsort::host::HostSort;
use warpsort_tests::host::{Budget, check};
use warpsort_tests::orders::{ByEnds, ByMiddle, ByRank, Page};
use warpsort_tests::sorts::random_values;

use crate::prelude::*;

/// Sends even short arrays through the threads and their chunks.
const STAGED: &str = "direct_bytes=0,shortest_part_bytes=512,longest_part_bytes=4096";

fn built_in<K: TestKey, V: Pod>(rig: &mut Rig, pattern: Pattern, len: usize, form: Form, budget: Budget) {
    let keys = pattern.keys::<K>(&mut rig.rng, len);
    let direction = Direction::random(&mut rig.rng);
    check::<K, V>(rig, direction.order(), &|a, b| a.compare(b, direction), &keys, form, budget);
}

fn every_method<K: TestKey>(rig: &mut Rig) {
    for (tuning, budget) in [("", Budget::None), (STAGED, Budget::None), ("", Budget::Times(2))] {
        rig.tune(tuning);
        let len = rig.rng.usize(1..5000);
        let form = Form::random(&mut rig.rng);
        built_in::<K, u32>(rig, Pattern::Special, len, form, budget);
    }
}

/// Whether the pairs are those of `original` and its indices, in any order.
fn holds_every_pair(keys: &[u32], values: &[u32], original: &[u32]) -> bool {
    let mut pairs: Vec<_> = values.iter().copied().zip(keys.iter().copied()).collect();
    pairs.sort();
    pairs.into_iter().eq((0..).zip(original.iter().copied()))
}

tests!(
    fn every_key(rig: &mut Rig) {
        for_each_key!(every_method(rig));
    }

    fn every_form_length_and_value(rig: &mut Rig) {
        for (tuning, form) in ["", STAGED].into_iter().flat_map(|tuning| Form::ALL.map(|form| (tuning, form))) {
            rig.tune(tuning);
            built_in::<u32, u32>(rig, Pattern::Few, 0, form, Budget::None);
            for budget in [Budget::None, Budget::Least] {
                [1, 2, 9, 333].into_iter().for_each(|len| built_in::<u32, u8>(rig, Pattern::Few, len, form, budget));
                built_in::<u32, [u16; 3]>(rig, Pattern::Small, 3001, form, budget);
                built_in::<u64, [u64; 5]>(rig, Pattern::Small, 3001, form, budget);
            }
        }
    }

    fn pieces_stay_stable_however_keys_repeat_or_crowd(rig: &mut Rig) {
        for pattern in Pattern::ALL {
            for budget in [Budget::Least, Budget::Times(3)] {
                let len = rig.scale(9000, 200_000) + rig.rng.usize(..50);
                built_in::<u32, u32>(rig, pattern, len, Form::Pairs, budget);
            }
        }
    }

    #[gpu]
    fn long_slices(rig: &mut Rig) {
        for (form, budget) in
            [(Form::Pairs, Budget::None), (Form::Pairs, Budget::Times(6)), (Form::Argsort64, Budget::Times(3))]
        {
            built_in::<u64, u32>(rig, Pattern::Dominant, 6_000_001, form, budget);
        }
    }

    fn comparators_with_tables_and_odd_sizes(rig: &mut Rig) {
        let ranks: Vec<u16> = (0..2000).map(|key| if key % 2 == 1 { rig.rng.u16(1..500) } else { 0 }).collect();
        let gpu = rig.gpu.clone();
        let table = rig.gpu.upload(&ranks).unwrap();
        let indices: Vec<_> = (0..5000).map(|_| 2 * rig.rng.u32(..1000) + 1).collect();
        let triples = random_values::<[u8; 3]>(rig, 5000);
        let pages: Vec<_> = (0..300).map(|_| Page(std::array::from_fn(|_| rig.rng.u32(..8)))).collect();
        for (tuning, budget) in [("", Budget::None), (STAGED, Budget::None), (STAGED, Budget::Least)] {
            rig.tune(tuning);
            let by_rank = |a: &u32, b: &u32| ranks[*a as usize].cmp(&ranks[*b as usize]);
            check::<_, u32>(rig, ByRank(gpu.table(&table).unwrap()), &by_rank, &indices, Form::Pairs, budget);
            check::<_, u32>(rig, ByMiddle, &|a: &[u8; 3], b| a[1].cmp(&b[1]), &triples, Form::Keys, budget);
            check::<_, u32>(
                rig,
                ByEnds,
                &|a: &Page, b| (a.0[255], a.0[0]).cmp(&(b.0[255], b.0[0])),
                &pages,
                Form::Argsort32,
                budget,
            );
        }
    }

    fn progress_rises_to_one_and_a_cancel_or_a_panic_loses_nothing(rig: &mut Rig) {
        rig.tune(&format!("{STAGED},pieces_at_once=1"));
        let original = Pattern::Small.keys::<u32>(&mut rig.rng, 3000);
        for budget in [usize::MAX, 16_000] {
            let sort = |on_progress: &dyn Fn(f64) -> ControlFlow<()>| {
                let mut keys = original.clone();
                let mut values = (0..3000).collect::<Vec<u32>>();
                let sorter = HostSort::new(&rig.gpu).budget(budget).progress(on_progress);
                let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    sorter.sort_pairs(&mut keys, &mut values)
                }));
                assert!(holds_every_pair(&keys, &values, &original));
                result.ok()
            };
            let shares = RefCell::new(Vec::new());
            let note = |done| {
                shares.borrow_mut().push(done);
                ControlFlow::Continue(())
            };
            assert_eq!(sort(&note), Some(Ok(())));
            let shares = shares.into_inner();
            assert!(shares.is_sorted() && shares[0] == 0.0 && shares.len() >= 3, "{shares:?}");

            for &last in &shares {
                let expected = if last < 1.0 { Err(Error::Cancelled) } else { Ok(()) };
                assert_eq!(
                    sort(&|done| if done < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }),
                    Some(expected)
                );
            }
            let fatal = shares[shares.len() - 2];
            assert_eq!(
                sort(&|done| if done < fatal {
                    ControlFlow::Continue(())
                } else {
                    std::panic::resume_unwind(Box::new(()))
                }),
                None
            );
        }
    }

    fn bad_arguments_are_named_before_any_work(rig: &mut Rig) {
        let gpu = &rig.gpu;
        let calls = Cell::new(0);
        let sorter = HostSort::new(gpu).progress(|_| {
            calls.set(calls.get() + 1);
            ControlFlow::Continue(())
        });
        let length = |argument| Err(Error::Length { argument, len: 1, expected: 2 });
        assert_eq!(sorter.sort_pairs(&mut [2, 1], &mut [0u8]), length("values"));
        assert_eq!(sorter.sort_keys_copy(&[2, 1], &mut [0]), length("keys_out"));
        assert_eq!(sorter.argsort(&[2, 1], &mut [0u32]), length("indices"));
        assert_eq!(calls.get(), 0);
        assert!(matches!(
            gpu.scratch_bytes(|gpu| warpsort::host::sort(gpu, &mut [2, 1])),
            Err(Error::Unsupported { .. })
        ));
        assert_eq!(gpu.read(&gpu.upload(&[7]).unwrap(), &mut [0, 0]), length("array"));
        assert!(matches!(gpu.pinned::<u64>(usize::MAX / 4), Err(Error::OutOfHostMemory { .. } | Error::Driver { .. })));
    }

    fn transfers_keep_every_byte_and_their_order_with_sorts(rig: &mut Rig) {
        for (tuning, len) in [(STAGED, 0), (STAGED, 1), (STAGED, 20_001), ("", rig.scale(700_001, 70_000_001))] {
            rig.tune(tuning);
            let gpu = rig.gpu.clone();
            let bytes = random_values::<u8>(rig, len + 3);
            let mut array = rig.blank::<u8>(len);
            let mut pinned = gpu.pinned::<u8>(len).unwrap();
            let mut plain = vec![0; len + 1];
            assert!(pinned.iter().all(|&byte| byte == 0));
            gpu.write(&bytes[3..], &mut array.view_mut()).and(gpu.read(&array.view(), &mut pinned)).unwrap();
            gpu.read(&gpu.upload(&pinned).unwrap(), &mut plain[1..]).unwrap();
            assert!(array.read(rig) == bytes[3..] && *pinned == bytes[3..] && plain[1..] == bytes[3..], "{len} bytes");
        }

        rig.tune(rig.scale(STAGED, ""));
        let len = rig.scale(5000, 20_000_000);
        let mut keys = rig.gpu.upload(&(0..len).rev().collect::<Vec<u32>>()).unwrap();
        sort(&rig.gpu.new_stream().unwrap(), &mut keys).unwrap();
        assert!(rig.gpu.download(&keys).unwrap().into_iter().eq(0..len));
    }

    #[alone]
    fn more_than_the_free_memory(rig: &mut Rig) {
        const LEN: u64 = 150_000_000;
        let gpu = &rig.gpu;
        gpu.release_scratch().unwrap();
        // Fill the card, and then free less than the keys alone would take.
        let room = gpu.zeros::<u8>(800 << 20).unwrap();
        let ballast: Vec<_> = [8 << 30, 1 << 30, 128 << 20]
            .into_iter()
            .flat_map(|bytes| std::iter::from_fn(move || gpu.zeros::<u8>(bytes).ok()))
            .collect();
        drop(room);
        assert_eq!(gpu.zeros::<u64>(LEN as usize).map(drop), Err(Error::OutOfMemory { bytes: 8 * LEN as usize }));

        // The multiplier is a prime, so this is a shuffle.
        let mut keys: Vec<_> = (0..LEN).map(|index| index * 2_654_435_761 % LEN / 3).collect();
        warpsort::host::sort(gpu, &mut keys).unwrap();
        assert!(keys.into_iter().eq((0..LEN).map(|rank| rank / 3)));
        drop(ballast);
    }
);
