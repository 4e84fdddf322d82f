"""Sorts any table that has Arrow's stream interface, in pyarrow's order. Only this module needs pyarrow."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ._core import sort_rows, sorted_columns
from ._library import float_order_or
from ._plain import integer, is_many

# Strings of these types have 32-bit offsets, which don't reach through every column.
WIDER_TYPES = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
MOST_NARROW_BYTES = 2**31 - 1

# A column, whether it descends, and whether its nulls come first.
Key = tuple[Any, bool, bool]


class Exported:
    """An array from the core, with the type that it is known to have. pyarrow's own type keeps any extension."""

    def __init__(self, data_type: Any, capsule: object) -> None:
        self.capsules = data_type.__arrow_c_schema__(), capsule

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.capsules


class TableSort:
    def __init__(
        self, frame: Any, sort_keys: Any, null_placement: str | None, limit: int | None, float_order: str | None
    ) -> None:
        self.table = table_of(frame)
        # pyarrow makes a string of each of pandas' column labels.
        self.labels = {label: index for index, label in enumerate(frame.columns)} if is_pandas(frame) else {}
        self.floats = float_order_or(float_order, "nan_last")
        self.kept = self.table.num_rows if limit is None else min(limit, self.table.num_rows)
        if isinstance(sort_keys, set | frozenset) and len(sort_keys) > 1:
            raise TypeError("sort_keys must have an order, so give a list and not a set")
        sort_keys = sort_keys.items() if isinstance(sort_keys, Mapping) else sort_keys
        given = list(sort_keys) if is_many(sort_keys) else [sort_keys]
        if not given:
            raise ValueError("a sort needs at least one key")
        keys = [self.parsed(key, null_placement) for key in given]
        self.keys = [
            (chunks_of(part), descends, nulls_first)
            for key in keys
            for part, descends, nulls_first in plain_keys(key, nans_follow_nulls=float_order is None)
        ] or [(chunks_of(pa.chunked_array([pa.nulls(self.table.num_rows, pa.bool_())])), False, False)]

    def parsed(self, key: Any, null_placement: str | None) -> Key:
        """A key is a column, or a tuple of that, a direction, and maybe a placement."""
        parts = list(key) if isinstance(key, tuple | list) and self.labelled(key) is None else [key]
        if not 1 <= len(parts) <= 3:
            raise ValueError(f"a sort key is (column, direction) or (column, direction, null_placement), not {key!r}")
        column, direction, placement = parts + ["ascending", "at_end"][len(parts) - 1 :]
        if direction not in ("ascending", "descending"):
            raise ValueError(f"a direction must be 'ascending' or 'descending', not {direction!r}")
        placement = placement if null_placement is None else null_placement
        if placement not in ("at_end", "at_start"):
            raise ValueError(f"null_placement must be 'at_end' or 'at_start', not {placement!r}")
        return self.column(column), direction == "descending", placement == "at_start"

    def labelled(self, reference: Any) -> int | None:
        """The index of the column of a pandas frame that has this label, which is no string."""
        if isinstance(reference, str):
            return None
        try:
            return self.labels.get(reference)
        except TypeError:
            # What has no hash is no label.
            return None

    def column(self, reference: Any) -> Any:
        """It is a name, a number, a path of those into structs as a tuple or as ".a.b", or an expression."""
        table, names = self.table, self.table.column_names
        if isinstance(reference, pc.Expression):
            import pyarrow.dataset

            return pyarrow.dataset.dataset(table).to_table(columns={"key": reference}).column(0)
        if isinstance(reference, bool):
            raise TypeError(f"{reference} is no column; give a direction as (column, 'ascending' or 'descending')")
        if (index := self.labelled(reference)) is not None:
            return table.column(index)
        if isinstance(reference, str) and reference.startswith(".") and reference not in names:
            reference = tuple(reference[1:].split("."))
        first, *path = reference if isinstance(reference, tuple) else [reference]
        first = first if isinstance(first, str) else integer(first)
        if isinstance(first, str) and names.count(first) != 1:
            raise ValueError(f"the table must have one column named {first!r}, but its columns are {names}")
        if isinstance(first, int) and not 0 <= first < len(names):
            raise ValueError(f"there is no column {first} in a table of {len(names)}")
        return pc.struct_field(table.column(first), path) if path else table.column(first)

    def rows(self) -> Any:
        return pa.array(Exported(pa.uint64(), sort_rows(self.keys, self.floats, self.kept)))

    def sorted(self) -> Any:
        with ThreadPoolExecutor() as pool:
            columns = list(pool.map(takeable, self.table.columns))
        results = sorted_columns(self.keys, self.floats, self.kept, [chunks_of(column) for column in columns])
        arrays = []
        for column, capsules, field in zip(columns, results, self.table.schema, strict=True):
            array = pa.chunked_array([pa.array(Exported(column.type, capsule)) for capsule in capsules])
            arrays.append(array if array.type == field.type else narrowed(array, field.type))
        return pa.Table.from_arrays(arrays, schema=self.table.schema)


def is_pandas(frame: object) -> bool:
    return isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def table_of(frame: Any) -> Any:
    """The frame as a pyarrow table, in which any row labels of pandas are a column, and so move with their rows."""
    table = frame if isinstance(frame, pa.Table) else pa.table(frame)
    # pyarrow stores a `RangeIndex` as metadata, even in files, which would give the sorted rows the labels in their old
    # order. That is right only for the default index, which just numbers the rows.
    metadata = table.schema.pandas_metadata or {}
    match metadata.get("index_columns"):
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            labels = range(start, stop, step)
        case _:
            return table
    # pyarrow ignores a range of another length.
    if len(labels) != table.num_rows or (name is None and labels == range(table.num_rows)):
        return table
    fields = [str(name)] * (name is not None) + [f"__index_level_{level}__" for level in range(table.num_columns + 1)]
    field = next(field for field in fields if field not in table.column_names)
    metadata["index_columns"] = [field]
    metadata["columns"].append(
        {"name": name, "field_name": field, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    )
    steps = pa.repeat(pa.scalar(step, pa.int64()), len(labels))
    table = table.append_column(field, pc.add(pc.subtract(pc.cumulative_sum(steps), step), start))
    return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(metadata)})


def chunks_of(column: Any) -> list[tuple[object, object]]:
    return [chunk.__arrow_c_array__() for chunk in column.chunks or [pa.nulls(0, column.type)]]


def plain_keys(key: Key, nans_follow_nulls: bool) -> Iterator[Key]:
    """Keys that the core can sort, and that together give this one's order."""
    column, descends, nulls_first = key
    if isinstance(column.type, pa.BaseExtensionType):
        storage = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
        # Any byte but 0 is true.
        storage = pc.not_equal(storage, 0) if column.type.extension_name == "arrow.bool8" else storage
        yield from plain_keys((storage, descends, nulls_first), nans_follow_nulls)
    elif pa.types.is_struct(column.type):
        for field in column.flatten():
            yield from plain_keys((field, descends, nulls_first), nans_follow_nulls)
    elif pa.types.is_dictionary(column.type) and column.type.ordered:
        yield category_numbers(column), descends, nulls_first
    elif not pa.types.is_null(column.type):
        values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if nans_follow_nulls and nulls_first and pa.types.is_floating(values):
            yield pc.is_nan(column.cast(values)), True, True
        yield key


def category_numbers(column: Any) -> Any:
    """Each row's place in the order of an ordered dictionary."""
    longest = max((chunk.dictionary for chunk in column.chunks), key=len, default=None)
    numbers = []
    for chunk in column.chunks:
        if not chunk.dictionary.equals(longest[: len(chunk.dictionary)]):  # type: ignore[index]
            raise ValueError("the chunks of an ordered dictionary have different categories, so it has no one order")
        has_null_category = chunk.dictionary.null_count > 0
        numbers.append(pc.if_else(chunk.is_valid(), chunk.indices, None) if has_null_category else chunk.indices)
    return pa.chunked_array(numbers, column.type.index_type)


def takeable(column: Any) -> Any:
    """The column as the core takes rows from it: in one chunk, unless it holds numbers."""
    if column.num_chunks <= 1 or (pa.types.is_primitive(column.type) and column.type not in (pa.bool_(), pa.null())):
        return column
    if column.type in WIDER_TYPES and column.nbytes > MOST_NARROW_BYTES:
        column = column.cast(WIDER_TYPES[column.type])
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array([without_null_category(chunk) for chunk in column.chunks])
    return pa.chunked_array([pa.concat_arrays(column.chunks)])


def without_null_category(chunk: Any) -> Any:
    """The same rows, with their nulls in the indices. pyarrow can't join dictionaries that hold one."""
    if chunk.dictionary.null_count == 0:
        return chunk
    is_valid = chunk.dictionary.is_valid()
    numbers = pc.subtract(pc.cumulative_sum(is_valid.cast(pa.int64())), 1)
    indices = pc.if_else(is_valid, numbers, None).cast(chunk.type.index_type).take(chunk.indices)
    return pa.DictionaryArray.from_arrays(indices, chunk.dictionary.drop_null(), ordered=chunk.type.ordered)


def narrowed(strings: Any, data_type: Any) -> Any:
    """The strings with 32-bit offsets again, in as many chunks as those need."""

    def pieces(chunk: Any) -> Iterable[Any]:
        if chunk.nbytes <= MOST_NARROW_BYTES or len(chunk) == 1:
            # The copy's offsets start from 0.
            return [pa.concat_arrays([chunk]).cast(data_type)]
        return [*pieces(chunk[: len(chunk) // 2]), *pieces(chunk[len(chunk) // 2 :])]

    return pa.chunked_array([piece for chunk in strings.chunks for piece in pieces(chunk)])
