//! The `arrow` feature, against arrow-rs's own comparator and a stable sort.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_ord::sort::LexicographicalComparator;
use arrow_schema::{ArrowError, DataType};
use fastrand::Rng;
use warpsort::arrow::{SortColumn, SortOptions, lexsort_to_indices, sort_to_indices};
use warpsort_tests::tables::Text;

use crate::prelude::*;

type Maker = fn(&mut Rng, usize) -> ArrayRef;

fn numbers<T: ArrowPrimitiveType<Native: TestKey>>(rng: &mut Rng, len: usize) -> ArrayRef {
    let pattern = rng.choice([Pattern::Special, Pattern::Few, Pattern::Dominant]).unwrap();
    Arc::new(PrimitiveArray::<T>::from_iter_values(pattern.keys(rng, len)))
}

fn bytes(rng: &mut Rng, len: usize) -> Vec<Vec<u8>> {
    rng.choice(Text::ALL).unwrap().strings(rng, len)
}

fn text(rng: &mut Rng, len: usize) -> Vec<String> {
    bytes(rng, len).iter().map(|bytes| String::from_utf8_lossy(bytes).into()).collect()
}

fn fixed(rng: &mut Rng, len: usize) -> ArrayRef {
    let width = rng.choice([0, 1, 5, 16, 40]).unwrap();
    let mut builder = builder::FixedSizeBinaryBuilder::new(width);
    for mut value in bytes(rng, len) {
        value.resize(width as usize, 0);
        builder.append_value(value).unwrap();
    }
    Arc::new(builder.finish())
}

/// Its values repeat, and may be null or a dictionary themselves.
fn dictionary<K: ArrowDictionaryKeyType>(rng: &mut Rng, len: usize) -> ArrayRef {
    let count = rng.usize(1..100);
    let values = random_array(rng, count);
    let keys = PrimitiveArray::<K>::from_iter_values((0..len).map(|_| K::Native::usize_as(rng.usize(..count))));
    Arc::new(DictionaryArray::new(keys, values))
}

const MAKERS: &[Maker] = &[
    |rng, len| Arc::new(BooleanArray::from(Pattern::Random.keys::<bool>(rng, len))),
    numbers::<Int8Type>,
    numbers::<Int16Type>,
    numbers::<Int32Type>,
    numbers::<Int64Type>,
    numbers::<UInt8Type>,
    numbers::<UInt16Type>,
    numbers::<UInt32Type>,
    numbers::<UInt64Type>,
    numbers::<Float16Type>,
    numbers::<Float32Type>,
    numbers::<Float64Type>,
    numbers::<Decimal32Type>,
    numbers::<Decimal64Type>,
    numbers::<Decimal128Type>,
    numbers::<Date32Type>,
    numbers::<Date64Type>,
    numbers::<Time32SecondType>,
    numbers::<Time64NanosecondType>,
    numbers::<TimestampMicrosecondType>,
    numbers::<DurationMillisecondType>,
    |rng, len| Arc::new(StringArray::from(text(rng, len))),
    |rng, len| Arc::new(LargeStringArray::from(text(rng, len))),
    |rng, len| Arc::new(StringViewArray::from(text(rng, len))),
    |rng, len| Arc::new(BinaryArray::from_iter_values(bytes(rng, len))),
    |rng, len| Arc::new(LargeBinaryArray::from_iter_values(bytes(rng, len))),
    |rng, len| Arc::new(BinaryViewArray::from_iter_values(bytes(rng, len))),
    fixed,
    dictionary::<Int8Type>,
    dictionary::<UInt32Type>,
];

/// A slice of what `make` gives, which may have nulls over its values.
fn sliced(rng: &mut Rng, len: usize, make: Maker) -> ArrayRef {
    let offset = rng.choice([0, 3, 8, 21]).unwrap();
    let whole = offset + len + rng.usize(..3);
    let array = make(rng, whole);
    let nulls = rng.bool().then(|| (0..whole).map(|_| rng.u8(..4) > 0).collect::<NullBuffer>());
    make_array(array.to_data().into_builder().nulls(nulls).build().unwrap()).slice(offset, len)
}

fn random_array(rng: &mut Rng, len: usize) -> ArrayRef {
    let make = *rng.choice(MAKERS).unwrap();
    sliced(rng, len, make)
}

fn column(rng: &mut Rng, values: ArrayRef) -> SortColumn {
    let options = SortOptions { descending: rng.bool(), nulls_first: rng.bool() };
    SortColumn { values, options: (rng.u8(..5) > 0).then_some(options) }
}

fn expected(columns: &[SortColumn], limit: Option<usize>) -> UInt32Array {
    let comparator = LexicographicalComparator::try_new(columns).unwrap();
    let mut rows: Vec<_> = (0..columns[0].values.len() as u32).collect();
    rows.sort_by(|&a, &b| comparator.compare(a as usize, b as usize));
    rows.truncate(limit.unwrap_or(usize::MAX));
    rows.into()
}

tests!(
    fn every_type(rig: &mut Rig) {
        for (&make, len) in MAKERS.iter().flat_map(|make| [(make, 0), (make, rig.scale(400, 5000))]).collect::<Vec<_>>()
        {
            let values = sliced(&mut rig.rng, len, make);
            let column = column(&mut rig.rng, values);
            let sorted = sort_to_indices(&rig.gpu, &column.values, column.options, None).unwrap();
            assert!(sorted == expected(std::slice::from_ref(&column), None), "{}", column.values.data_type());
        }
    }

    fn random_schemas(rig: &mut Rig) {
        for _ in 0..rig.scale(60, 100) {
            let len = rig.rng.usize(..rig.scale(1000, 10_000));
            let rng = &mut rig.rng;
            let columns: Vec<_> =
                (0..rng.usize(1..6)).map(|_| column(&mut rng.fork(), random_array(rng, len))).collect();
            let limit = rng.choice([None, None, Some(len / 200), Some(len / 2), Some(len + 1)]).unwrap();
            let types: Vec<_> = columns.iter().map(|column| column.values.data_type()).collect();
            assert!(
                lexsort_to_indices(&rig.gpu, &columns, limit).unwrap() == expected(&columns, limit),
                "{limit:?} of {len} {types:?}"
            );
        }
    }

    fn a_dictionary_may_have_no_values(rig: &mut Rig) {
        let nulls = new_null_array(&DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()), 3);
        assert_eq!(sort_to_indices(&rig.gpu, &nulls, None, None), Ok(vec![0, 1, 2].into()));
    }

    fn bad_columns_are_named(rig: &mut Rig) {
        let nulls = |data_type: &DataType, len| SortColumn { values: new_null_array(data_type, len), options: None };
        let error_with = |second| lexsort_to_indices(&rig.gpu, &[nulls(&DataType::Int8, 3), second], None).unwrap_err();
        let list = DataType::new_list(DataType::Int8, true);
        for data_type in [DataType::Null, DataType::Dictionary(DataType::Int8.into(), list.clone().into()), list] {
            assert_eq!(
                error_with(nulls(&data_type, 3)).to_string(),
                format!("can't sort by column 1, whose type is {data_type}")
            );
        }
        let error = ArrowError::from(error_with(nulls(&DataType::Utf8, 2)));
        assert_eq!(error.to_string(), "External error: column 1 has 2 rows, but the first has 3");
        assert_eq!(lexsort_to_indices(&rig.gpu, &[], None), Err(Error::TableShape { rows: 0, columns: 0 }));
    }
);
