"""Sorts by several keys, of arrays and of tables."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ._calls import Lexsort
from ._library import FloatOrder, checked_with, float_order_or, library_of
from ._plain import flag, integer, is_many

# A column, or a tuple of that, "ascending" or "descending", and maybe "at_end" or "at_start".
SortKey = Any
Placement = Literal["at_end", "at_start"]


def lexsort(
    keys: Any,
    *,
    descending: bool | Iterable[bool] = False,
    limit: int | None = None,
    float_order: FloatOrder | None = None,
    sort_keys: Iterable[SortKey] | None = None,
    null_placement: Placement | None = None,
) -> Any:
    """Returns the indices that sort rows by several keys, or with a `limit`, only the first `limit` of them.

    `keys` is a sequence of 1-d arrays of the same length, or a 2-d array with one key per row. As in NumPy, the *last* key is
    the most significant. `descending` is one flag for all keys, or has one flag per key.

    `keys` can also be a table, with `sort_keys` and `null_placement` as in `sort_table`, where the *first* key is the most
    significant. The result is then a pyarrow array of uint64.
    """
    limit = checked_limit(limit)
    if hasattr(keys, "__arrow_c_stream__"):
        if sort_keys is None or descending is not False:
            raise TypeError("a table takes its columns and their directions as sort_keys=[(name, direction), ...]")
        from ._frames import TableSort

        return TableSort(keys, sort_keys, null_placement, limit, float_order).rows()
    if sort_keys is not None:
        raise TypeError(f"sort_keys are for a table, but keys is a {type(keys).__name__}")
    if null_placement is not None:
        raise TypeError("null_placement is for a table; arrays have no nulls, and float_order places their NaNs")
    return sort_arrays(keys, descending, limit, float_order)


def sort_table(
    table: Any,
    /,
    sort_keys: str | Iterable[SortKey],
    *,
    null_placement: Placement | None = None,
    limit: int | None = None,
    float_order: FloatOrder | None = None,
) -> Any:
    """Returns the rows of a table in sorted order as a pyarrow table, or with a `limit`, only the first `limit` rows.

    It takes any table with ``__arrow_c_stream__``, such as those of pyarrow, polars and pandas, and needs pyarrow. A pandas
    index becomes a column that moves with its rows, except for the default, unnamed `RangeIndex`, which is renumbered.

    `sort_keys` is one column, or a list of keys as in `pyarrow.compute.sort_indices`, so the *first* is the most significant.
    A key is a column, ``(column, direction)`` or ``(column, direction, placement)``. A column is a name, an index or a
    `pyarrow.compute.field`. The direction is ``"ascending"`` or ``"descending"``, and the placement of nulls is ``"at_end"``
    or ``"at_start"``. `null_placement` overrides the placement of every key. A dict stands for its ``(column, direction)``
    items. An integer that labels a column of a pandas frame is that column's name, and not an index.

    Without a `float_order`, NaNs come between the numbers and the nulls. An ordered dictionary sorts in the order of its
    categories.
    """
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"expected a table with __arrow_c_stream__, but got {type(table).__name__}")
    from ._frames import TableSort

    return TableSort(table, sort_keys, null_placement, checked_limit(limit), float_order).sorted()


def checked_limit(limit: int | None) -> int | None:
    if limit is not None and integer(limit) < 0:
        raise ValueError(f"limit must not be negative, but is {limit}")
    return None if limit is None else integer(limit)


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
    if isinstance(descending, Mapping | set | frozenset):
        raise TypeError(f"descending must be one flag or a sequence of them, not a {type(descending).__name__}")
    directions = [
        flag("descending", each) for each in (descending if is_many(descending) else [descending] * len(columns))
    ]
    if len(directions) != len(columns):
        raise ValueError(f"descending has {len(directions)} items, but there are {len(columns)} keys")

    length = columns[0].shape[0]
    kept = length if limit is None else min(limit, length)
    call = Lexsort(tuple(directions[::-1]), kept, float_order_or(float_order, library.sort_floats))
    return library.run(call, *columns[::-1])[0]
