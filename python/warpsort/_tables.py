"""`lexsort`, of arrays and of pyarrow's tables."""

import sys
from collections.abc import Iterable
from typing import Any, Literal

from ._calls import Lexsort
from ._core import sort_table
from ._library import FloatOrder, checked_with, float_order_or, library_of
from ._plain import flag, integer, is_many

SortKey = str | tuple[str, Literal["ascending", "descending"]]


def lexsort(
    keys: Any,
    *,
    descending: bool | Iterable[bool] = False,
    limit: int | None = None,
    float_order: FloatOrder | None = None,
    sort_keys: Iterable[SortKey] | None = None,
    null_placement: Literal["at_end", "at_start"] = "at_end",
) -> Any:
    """Gives the indices that sort rows by several keys. With a `limit`, it gives only the first so many.

    `keys` are 1-d arrays of one length, or the rows of a 2-d array. As in NumPy, the *last* is the most significant.
    `descending` is for all of them, or has an item for each.

    Or `keys` is a pyarrow table or record batch, which may have strings and nulls. `sort_keys` and `null_placement` are
    then as in `pyarrow.compute.sort_indices`, so the *first* is the most significant. The result is a pyarrow array.
    """
    if limit is not None and integer(limit) < 0:
        raise ValueError(f"limit must not be negative, but is {limit}")
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(keys, (pyarrow.Table, pyarrow.RecordBatch)):
        if sort_keys is None or descending is not False:
            raise TypeError("a table takes its columns and their directions as sort_keys=[(name, direction), ...]")
        kept = keys.num_rows if limit is None else min(limit, keys.num_rows)
        columns = [exported(pyarrow, keys, key, null_placement) for key in listed(sort_keys)]
        rows = sort_table(columns, float_order_or(float_order, "nan_last"), kept)
        return pyarrow.Array.from_buffers(pyarrow.uint32(), kept, [None, pyarrow.py_buffer(rows)])
    if sort_keys is not None:
        raise TypeError(f"sort_keys are for a pyarrow table, but keys is a {type(keys).__name__}")
    return sort_arrays(keys, descending, limit, float_order)


def sort_arrays(keys: Any, descending: Any, limit: int | None, float_order: str | None) -> Any:
    if is_many(keys) and not hasattr(keys, "ndim"):
        keys = list(keys)
    elif library_of(keys).checked(keys).ndim != 2:
        raise ValueError(f"keys must be a sequence of arrays, or one array with two dimensions, not {keys.ndim}")
    if len(keys) == 0:
        raise ValueError("lexsort needs at least one key")
    library = library_of(keys[0])
    columns = [checked_with(library, key) for key in keys]
    if any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        shapes = [tuple(column.shape) for column in columns]
        raise ValueError(f"keys must have one dimension and one length, but have the shapes {shapes}")
    directions = [
        flag("descending", each) for each in (descending if is_many(descending) else [descending] * len(columns))
    ]
    if len(directions) != len(columns):
        raise ValueError(f"descending has {len(directions)} items, but there are {len(columns)} keys")

    length = columns[0].shape[0]
    kept = length if limit is None else min(integer(limit), length)
    call = Lexsort(tuple(directions[::-1]), kept, float_order_or(float_order, library.sort_floats))
    return library.run(call, *columns[::-1])[0]


def listed(sort_keys: Iterable[SortKey]) -> Iterable[SortKey]:
    return [sort_keys] if isinstance(sort_keys, str) else sort_keys


def exported(pyarrow: Any, table: Any, key: SortKey, null_placement: str) -> tuple[object, bool, bool]:
    """A column as the core takes it."""
    name, direction = (key, "ascending") if isinstance(key, str) else key
    if table.column_names.count(name) != 1:
        raise ValueError(f"the table must have one column named {name!r}, but its columns are {table.column_names}")
    if direction not in ("ascending", "descending"):
        raise ValueError(f"a direction must be 'ascending' or 'descending', not {direction!r}")
    if null_placement not in ("at_end", "at_start"):
        raise ValueError(f"null_placement must be 'at_end' or 'at_start', not {null_placement!r}")

    column = table.column(name)
    if isinstance(column, pyarrow.ChunkedArray):
        # Together, the chunks may have more bytes than 32-bit offsets reach.
        if column.num_chunks > 1 and column.type in (pyarrow.string(), pyarrow.binary()):
            column = column.cast(pyarrow.large_binary())
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.__arrow_c_array__(), direction == "descending", null_placement == "at_start"
