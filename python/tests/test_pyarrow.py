"""`lexsort` and `sort_table` of tables, against pyarrow's own stable sort."""

import ctypes
from decimal import Decimal
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, random_keys
from hypothesis import given, settings
from hypothesis import strategies as st

pa = pytest.importorskip("pyarrow")
pc = pytest.importorskip("pyarrow.compute")


def table() -> Any:
    """A slice of several chunks."""
    rng = np.random.default_rng(0)
    words = ["", "a", "a\0", "Köln", "a rather long name, which no code holds", None]
    columns = {
        "word": pa.array([words[index] for index in rng.integers(0, len(words), 900)]),
        "price": pa.array(random_keys("float64", (900,)), mask=rng.random(900) < 0.1),
        "day": pa.array(rng.integers(0, 4, 900, np.int32), pa.date32()),
        "flag": pa.array(rng.random(900) < 0.5),
    }
    return pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=200)).slice(11, 850)


@pytest.mark.parametrize("direction", ["ascending", "descending"])
def test_tables_and_batches(direction: Any) -> None:
    sort_keys: Any = [("flag", direction), ("word", direction), ("day", "descending"), ("price", direction)]
    for data in (table(), table().to_batches()[0], table().slice(0, 0)):
        expected = pc.sort_indices(data, sort_keys)
        assert warpsort.lexsort(data, sort_keys=sort_keys).equals(expected)
        assert warpsort.lexsort(data, sort_keys=sort_keys, limit=5).equals(expected[:5])


def assert_rows(actual: Any, table: Any, order: Any) -> None:
    """By the text of Python's values, since a NaN equals nothing, and pyarrow can't take every type."""
    actual.validate(full=True)
    rows = table.to_pylist()
    assert actual.schema.equals(table.schema, check_metadata=True)
    assert repr(actual.to_pylist()) == repr([rows[row] for row in order])


def in_chunks(values: list[Any], data_type: Any, cuts: list[int]) -> Any:
    """Each chunk is made alone, and is a slice."""
    pieces = [values[begin:end] for begin, end in zip([0, *cuts], [*cuts, len(values)], strict=True)]
    return pa.chunked_array([pa.array(values[:3] + piece, data_type)[len(values[:3]) :] for piece in pieces], data_type)


WORDS = st.sampled_from(["", "b", "Köln", "a long name, which no view holds", "a long name, which sorts later"])
FLOATS = st.sampled_from([float("nan"), -1.0, -0.0, 0.0, float("inf")])

# A type, one with the same order that pyarrow sorts, and their values.
COLUMNS = [
    (pa.float32(), pa.float32(), FLOATS),
    (pa.bool_(), pa.bool_(), st.booleans()),
    (pa.int16(), pa.int16(), st.integers(-2, 2)),
    (pa.string(), pa.string(), WORDS),
    (pa.large_string(), pa.string(), WORDS),
    (pa.string_view(), pa.string(), WORDS),
    (pa.dictionary(pa.int8(), pa.string()), pa.string(), WORDS),
    (pa.dictionary(pa.int32(), pa.float64()), pa.float64(), FLOATS),
]


@settings(max_examples=40 if HAS_GPU else 25)
@given(st.data())
def test_any_table_in_any_chunks(data: st.DataObject) -> None:
    length = data.draw(st.integers(0, 40))
    ours, theirs, keys = {}, {}, []
    for name, (data_type, plain, values) in zip("abc", data.draw(st.permutations(COLUMNS)), strict=False):
        cells = data.draw(st.lists(values | st.none(), min_size=length, max_size=length))
        ours[name] = in_chunks(cells, data_type, sorted(data.draw(st.lists(st.integers(0, length), max_size=3))))
        theirs[name] = pa.array(cells, plain)
        direction = data.draw(st.sampled_from(["ascending", "descending"]))
        keys.append((name, direction, data.draw(st.sampled_from(["at_end", "at_start"]))))
    limit = data.draw(st.sampled_from([None, None, 0, 1, 30]))
    order = pc.sort_indices(pa.table(theirs), keys)[:limit]
    assert warpsort.lexsort(pa.table(ours), sort_keys=keys, limit=limit).equals(order)
    assert_rows(warpsort.sort_table(pa.table(ours), keys, limit=limit), pa.table(ours), order.to_pylist())


def test_nans_move_with_the_nulls() -> None:
    data = pa.table({"a": [1.0, float("nan"), None]})
    assert warpsort.lexsort(data, sort_keys="a", null_placement="at_start").to_pylist() == [2, 1, 0]
    assert warpsort.lexsort(data, sort_keys="a", null_placement="at_start", float_order="nan_last").to_pylist() == [
        2,
        0,
        1,
    ]


def test_every_form_of_sort_key() -> None:
    data = pa.table({"a": [2, None, 1, 2], "s": [{"x": 1}, {"x": 0}, None, {"x": 0}]})
    for column in ("a", 0, pc.field("a"), pc.field("s", "x"), ("s", "x"), ".s.x"):
        for key in [(column, "descending"), (column, "ascending", "at_start")]:
            assert warpsort.lexsort(data, sort_keys=[key]).equals(pc.sort_indices(data, [key]))
    for alone in ("a", ["a"], [0], [pc.field("a")]):
        assert warpsort.lexsort(data, sort_keys=alone).to_pylist() == [2, 0, 3, 1]


def months(numbers: list[int | None]) -> Any:
    """pyarrow has no constructor for this type, so it is imported under its format in the C data interface."""
    schema, array = pa.array(numbers, pa.int32()).__arrow_c_array__()
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    name = ctypes.create_string_buffer(b"tiM")
    ctypes.c_void_p.from_address(address_of(schema, b"arrow_schema")).value = ctypes.addressof(name)
    batch = pa.RecordBatch.from_arrays([pa.Array._import_from_c_capsule(schema, array)], ["a"])
    return pa.table(batch)


def test_every_type_that_pyarrow_sorts() -> None:
    decimals = [Decimal(10) ** 60, None, Decimal(-1), Decimal(0), -(Decimal(10) ** 60), Decimal(256)]
    structs = [{"x": 1, "y": {"z": 2.0}}, None, {"x": None}, {"x": 1, "y": {"z": float("nan")}}, {"x": 1}, {"x": 0}]
    for column in (pa.array(decimals, pa.decimal256(70)), pa.array(structs), pa.nulls(6)):
        data = pa.table({"a": pa.chunked_array([column[1:], column]), "b": range(11, 0, -1)})
        for first in [("a", "ascending", "at_start"), ("a", "descending", "at_end")]:
            keys = [first, ("b", "ascending")]
            assert_rows(warpsort.sort_table(data, keys), data, pc.sort_indices(data.combine_chunks(), keys).to_pylist())
    assert warpsort.lexsort(pa.table({"a": pa.nulls(3)}), sort_keys="a").to_pylist() == [0, 1, 2]


def test_month_intervals() -> None:
    pytest.importorskip("pyarrow", minversion="27", reason="an older pyarrow has no class for them")
    intervals = months([3, None, -1, 2])
    assert warpsort.lexsort(intervals, sort_keys="a").equals(pc.sort_indices(intervals, [("a", "ascending")]))


def test_chunks_with_their_own_dictionaries() -> None:
    chunks = [([0, 1, 2, None], ["b", None, "c"]), ([1, 0], ["b", "a"])]
    data = pa.table({"a": pa.chunked_array([pa.DictionaryArray.from_arrays(*chunk) for chunk in chunks])})
    assert warpsort.lexsort(data, sort_keys="a").to_pylist() == [4, 0, 5, 2, 1, 3]
    assert_rows(warpsort.sort_table(data, "a"), data, [4, 0, 5, 2, 1, 3])


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_ordered_categories_keep_their_order(library: str) -> None:
    module = pytest.importorskip(library)
    levels, cells = ["low", "mid", "high"], ["high", "low", "mid"]
    match library:
        case "pandas":
            frame = module.DataFrame({"a": module.Categorical(cells, levels, ordered=True)}, index=[7, 8, 9])
            assert warpsort.sort_table(frame, "a").to_pandas().equals(frame.sort_values("a"))
        case "polars":
            frame = module.DataFrame({"a": module.Series(cells, dtype=module.Enum(levels)), "b": [["x"], [], None]})
            assert module.DataFrame(warpsort.sort_table(frame, "a")).equals(frame.sort("a"))
        case _:
            chunks = [([2, 0], levels), ([1], levels[:2]), ([0], levels[::-1])]
            chunks = [pa.DictionaryArray.from_arrays(*chunk, ordered=True) for chunk in chunks]
            frame = pa.table({"a": pa.chunked_array(chunks[:2])})
            assert_rows(warpsort.sort_table(frame, "a"), frame, [1, 2, 0])
            with pytest.raises(ValueError, match="different categories"):
                warpsort.lexsort(pa.table({"a": pa.chunked_array(chunks)}), sort_keys="a")
    assert warpsort.lexsort(frame, sort_keys="a").to_pylist() == [1, 2, 0]


@pytest.mark.parametrize(("labels", "name"), [(range(10, 13), "id"), (range(3), "id"), (range(9, 0, -3), None)])
@pytest.mark.parametrize("limit", [None, 2])
def test_a_range_index_moves_with_its_rows(labels: range, name: str | None, limit: int | None) -> None:
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [3, 1, 2]}, index=pandas.RangeIndex.from_range(labels, name=name))
    result = warpsort.sort_table(frame, "a", limit=limit).to_pandas()
    pandas.testing.assert_frame_equal(result, frame.sort_values("a").iloc[:limit])


def test_the_default_index_adds_no_column() -> None:
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [3, 1, 2]})
    result = warpsort.sort_table(frame, "a")
    assert result.column_names == ["a"]
    pandas.testing.assert_frame_equal(result.to_pandas(), frame.sort_values("a", ignore_index=True))


def test_other_columns_come_along() -> None:
    cells = {
        pa.list_(pa.string_view()): [["a long name, which no view holds"], None, [], ["b", None]],
        pa.uuid(): [b"a" * 16, None, b"c" * 16, b"d" * 16],
        pa.decimal128(5, 2): [Decimal("1.50"), Decimal(2), None, Decimal(-3)],
        pa.timestamp("s", "UTC"): [0, 1, None, 3],
        pa.map_(pa.int8(), pa.int8()): [[(1, 2)], [], None, [(3, None)]],
        pa.null(): [None] * 4,
    }
    for cuts in ([], [1]):
        columns = {str(kind): in_chunks(values, kind, cuts) for kind, values in cells.items()}
        data = pa.table({"key": [3, 1, 2, 0], **columns}, metadata={"source": "a test"})
        assert_rows(warpsort.sort_table(data, "key"), data, [3, 1, 2, 0])
        assert_rows(warpsort.sort_table(data.schema.empty_table(), "key"), data, [])


def test_a_slice_of_views_and_a_low_limit() -> None:
    words = [f"{number * 7919 % 1000:040}" for number in range(1000)]
    data = pa.table({"a": pa.array(words, pa.string_view()), "b": range(1000)})
    for part, limit in [(data.slice(500, 10), None), (data, 3)]:
        order = np.argsort(part["a"].to_pylist(), kind="stable")[:limit]
        assert_rows(warpsort.sort_table(part, "a", limit=limit), part, order)


def test_strings_beyond_32_bit_offsets(monkeypatch: pytest.MonkeyPatch) -> None:
    from warpsort import _frames

    monkeypatch.setattr(_frames, "MOST_NARROW_BYTES", 200)
    data = table().slice(150, 100)
    result = warpsort.sort_table(data, "word")
    assert result["word"].num_chunks > 2
    assert_rows(result, data, pc.sort_indices(data, [("word", "ascending")]).to_pylist())


def test_a_table_that_several_threads_take() -> None:
    length = 3_000_000 if HAS_GPU else 70_000
    numbers = np.random.default_rng(0).integers(0, 200, length)
    column = pa.array(numbers, mask=numbers == 7)
    data = pa.table({"key": numbers.astype("uint8"), "number": column, "text": column.cast(pa.string())})
    data = pa.concat_tables([data.slice(5), data.slice(0, 5)])
    assert warpsort.sort_table(data, "key").equals(data.sort_by("key"))


def test_bad_arguments_name_their_cause() -> None:
    data = pa.table({"a": [1], "b": [[1]]})
    keys: Any
    for error, cause, keys in [
        (ValueError, r"named 'c', but its columns are \['a', 'b'\]", ["c"]),
        (TypeError, "column 1, whose type is List", ["a", "b"]),
        (TypeError, "sort_keys=", None),
        (ValueError, "no column -1", [-1]),
        (ValueError, "at least one key", []),
        (ValueError, "a direction must be", [("a", "down")]),
        (ValueError, "null_placement must be", [("a", "ascending", "first")]),
    ]:
        with pytest.raises(error, match=cause):
            warpsort.lexsort(data, sort_keys=keys)
    with pytest.raises(TypeError, match="but got dict"):
        warpsort.sort_table({"a": [1]}, "a")


def test_keys_in_other_containers() -> None:
    rows = table()
    directions = {"day": "descending", "word": "ascending"}
    assert warpsort.lexsort(rows, sort_keys=directions) == pc.sort_indices(rows, list(directions.items()))
    assert warpsort.lexsort(rows, sort_keys=np.array([2])) == pc.sort_indices(rows, [("day", "ascending")])
    with pytest.raises(TypeError, match="must have an order"):
        warpsort.sort_table(rows, {"day", "word"})
    with pytest.raises(TypeError, match="False is no column"):
        warpsort.sort_table(rows, ("day", False))


@pytest.mark.filterwarnings("ignore:The DataFrame has column names of mixed type")
@pytest.mark.parametrize("labels", [[1, 0], [1, "a"], [2.5, 0.5], [("x", "a"), ("x", "b")]])
def test_labels_of_pandas_are_names(labels: list[Any]) -> None:
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([[3, 2], [1, 3], [2, 1]], columns=pandas.Index(labels))
    for label in labels:
        expected = frame.sort_values(label).index.tolist()
        assert warpsort.lexsort(frame, sort_keys=[label]).to_pylist() == expected
        assert warpsort.lexsort(frame, sort_keys=[(label, "descending")]).to_pylist() == expected[::-1]


@pytest.mark.parametrize("name", [None, "id", "price"])
def test_a_range_in_the_metadata_moves_with_its_rows(name: str | None) -> None:
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"price": [3, 1, 2]}, pandas.RangeIndex(10, 4, -2, name=name))
    for data in (frame, pa.table(frame), pa.RecordBatch.from_pandas(frame)):
        pandas.testing.assert_frame_equal(warpsort.sort_table(data, "price").to_pandas(), frame.iloc[[1, 2, 0]])


def test_extension_types_sort_as_their_values() -> None:
    floats = pa.array([1.0, None, np.nan, -1.0, 0.0])
    pairs = pa.StructArray.from_arrays([pa.array([1, 0, 1, 0, 0]), pa.array([5, 4, 3, 2, 1])], ["left", "right"])
    flags = pa.array([5, 0, -1, None, 1], pa.int8())
    for data_type, storage, values in [
        (pa.opaque(floats.type, "length", "tests"), floats, floats),
        (pa.opaque(pairs.type, "interval", "tests"), pairs, pairs),
        (pa.bool8(), flags, flags.cast(pa.bool_())),
    ]:
        wrapped = pa.table({"key": pa.ExtensionArray.from_storage(data_type, storage)})
        expected = pc.sort_indices(pa.table({"key": values}), [("key", "ascending", "at_start")])
        assert warpsort.lexsort(wrapped, sort_keys="key", null_placement="at_start") == expected
