//! Compares with NumPy's own answers. `cargo xtask numpy` has them made, and names their file in
//! `WARPSORT_NUMPY_CASES`.

use num_complex::Complex;
use warpsort_tests::rig::filler;

use crate::prelude::*;

/// Keys are bytes in hexadecimal. Answers are row-major.
#[derive(serde::Deserialize)]
struct Case {
    r#type: String,
    keys: String,
    shape: Vec<usize>,
    axis: usize,
    strides: Vec<isize>,
    offset: usize,
    sorted: String,
    ascending: Vec<usize>,
    descending: Vec<usize>,
    kth: usize,
    partitioned: String,
    weights: Vec<f32>,
    share: f32,
    nuclei: Vec<i64>,
    groups: Groups,
}

/// `numpy.unique` of some keys, the offsets of its counts, and the sum of each key's weights.
#[derive(serde::Deserialize)]
struct Groups {
    keys: String,
    weights: Vec<f64>,
    firsts: Vec<usize>,
    inverse: Vec<usize>,
    counts: Vec<usize>,
    offsets: Vec<usize>,
    sums: Vec<f64>,
}

fn compare_groups<K: TestKey>(gpu: &Gpu, theirs: &Groups) -> Result<()> {
    let keys = decode::<K>(&theirs.keys);
    let runs = theirs.firsts.len();
    let expected: Vec<_> = theirs.firsts.iter().map(|&first| keys[first]).collect();
    let mut keys = gpu.upload(&keys)?;
    let mut weights = gpu.upload(&theirs.weights)?;
    let mut distinct = gpu.upload(&vec![filler::<K>(); runs])?;
    let mut sums = gpu.zeros(runs)?;
    let [mut firsts, mut inverse, mut counts, mut offsets, mut count] =
        [runs, keys.len(), runs, runs + 1, 1].map(|len| gpu.zeros::<usize>(len).unwrap());

    let extras = UniqueExtras::new().first_indices(&mut firsts).inverse(&mut inverse).counts(&mut counts);
    unique(gpu, &keys, &mut distinct, &mut count, extras)?;
    assert_same(&gpu.download(&distinct)?, &expected, &"unique");
    exclusive_sum(gpu, &counts, &mut offsets)?;
    sort_pairs(gpu, &mut keys, &mut weights)?;
    DeviceRuns::new(gpu).reduce(&keys, &weights, Reduce::Sum, &mut distinct, &mut sums, &mut count)?;
    assert_eq!(gpu.download(&sums)?, theirs.sums);
    let ours = [firsts, inverse, counts, offsets, count].map(|array| gpu.download(&array).unwrap());
    assert_eq!(ours.each_ref(), [&theirs.firsts, &theirs.inverse, &theirs.counts, &theirs.offsets, &vec![runs]]);
    Ok(())
}

fn decode<K: TestKey>(text: &str) -> Vec<K> {
    hex::decode(text).unwrap().chunks(size_of::<K>()).map(bytemuck::checked::pod_read_unaligned).collect()
}

fn compare<K: TestKey>(rig: &mut Rig, case: &Case) {
    let len = case.shape[case.axis];
    let strided = Some((case.strides.clone(), case.offset));
    let tensor = Tensor { strided, ..Tensor::<K>::new(decode(&case.keys), &case.shape, case.axis) };
    for (descending, answer) in [(false, &case.ascending), (true, &case.descending)] {
        let direction = Direction { descending, ..Direction::default() };
        let orders = tensor.rows_of(answer, len);
        for operation in Operation::all(&mut rig.rng, len) {
            tensor.check_against(rig, direction, operation, &orders);
        }
        selections::every_form(rig, &tensor, direction, &orders);
    }

    compare_groups::<K>(&rig.gpu, &case.groups).unwrap();

    let gpu = &rig.gpu;
    let expected = decode::<K>(&case.sorted);
    let sorter = DeviceAxisSort::new(gpu, &case.shape, case.axis as isize).unwrap().strides(&case.strides, case.offset);
    let keys = gpu.upload(&tensor.keys).unwrap();
    let mut out = gpu.upload(&decode::<K>(&case.partitioned)).unwrap();
    let their_rows = tensor.rows_of(&gpu.download(&out).unwrap(), len);
    sorter.sort(&keys, &mut out).unwrap();
    assert_same(&gpu.download(&out).unwrap(), &expected, &case.r#type);
    sorter.partition(&keys, case.kth as isize, &mut out).unwrap();
    for (ours, theirs) in tensor.rows_of(&gpu.download(&out).unwrap(), len).iter().zip(their_rows).filter(|_| len > 0) {
        assert!(ours[case.kth].compare(&theirs[case.kth], Direction::default()).is_eq(), "a pivot of {}", case.r#type);
    }
}

fn run(rig: &mut Rig) {
    let path = std::env::var("WARPSORT_NUMPY_CASES").expect("`cargo xtask numpy` sets WARPSORT_NUMPY_CASES");
    let cases: Vec<Case> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in &cases {
        let tuning = if rig.rng.bool() { MINIATURE } else { "" };
        rig.tune(tuning);
        let compare = match case.r#type.as_str() {
            "bool" => compare::<bool>,
            "uint8" => compare::<u8>,
            "int8" => compare::<i8>,
            "uint16" => compare::<u16>,
            "int16" => compare::<i16>,
            "uint32" => compare::<u32>,
            "int32" => compare::<i32>,
            "uint64" => compare::<u64>,
            "int64" => compare::<i64>,
            "float16" => compare::<half::f16>,
            "float32" => compare::<f32>,
            "float64" => compare::<f64>,
            "complex64" => compare::<Complex<f32>>,
            "complex128" => compare::<Complex<f64>>,
            other => panic!("no key is named {other}"),
        };
        compare(rig, case);

        let weights = Tensor::new(case.weights.clone(), &case.shape, case.axis);
        let wish = Wish { k: case.shape[case.axis] / 2, ..Wish::default() };
        assert_eq!(selections::top_p(rig, &weights, &vec![case.share; case.nuclei.len()], &wish), case.nuclei);
    }
}

#[test]
#[ignore = "needs NumPy"]
fn emulator() {
    run(&mut Rig::on_emulator(module_path!()));
}

#[test]
#[ignore = "needs NumPy and a GPU"]
fn gpu() {
    let _turn = warpsort_tests::rig::take_turn(false);
    run(&mut Rig::on_gpu(module_path!()));
}
