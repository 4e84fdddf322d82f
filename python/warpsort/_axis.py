"""Sorts and partitions along an axis."""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple

from ._calls import Partition, Sort, SortPairs
from ._library import Array, FloatOrder, checked_with, float_order_or, memoised
from ._plain import flag, integers
from ._rows import Axis, Rows, axis_or_dim


class Sorted(NamedTuple, Generic[Array]):
    """The result of `sort_with_indices`."""

    values: Array
    indices: Array


def sort_rows(rows: Rows, wants_keys: bool, wants_indices: bool, float_order: str | None, descending: object) -> Any:
    floats = float_order_or(float_order, rows.library.sort_floats)
    call = Sort(rows.axis, wants_keys, wants_indices, floats, flag("descending", descending))
    return rows.library.run(call, rows.keys)


def partition_rows(rows: Rows, as_indices: bool, float_order: str | None, kth: int | Iterable[int]) -> Any:
    ranks = integers(kth)
    is_empty = any(length == 0 for length in rows.keys.shape)
    for rank in [] if is_empty else ranks:
        rows.check_rank(rank, "partition at")
    if is_empty or len(ranks) != 1:
        return rows.shaped(sort_rows(rows, not as_indices, as_indices, float_order, False)[0])
    floats = float_order_or(float_order, rows.library.sort_floats)
    return rows.shaped(
        rows.library.run(Partition(rows.axis, not as_indices, as_indices, floats, ranks[0]), rows.keys)[0]
    )


@memoised
def sort(
    x: Array,
    /,
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder | None = None,
) -> Array:
    """Returns a copy of `x` that is sorted along `axis`.

    The default axis is the last, and None sorts the flattened array. In every function, `dim` is an alias of `axis`. The sort
    is always stable: `stable` is accepted for compatibility, and ignored.
    """
    rows = Rows(x, axis_or_dim(axis, dim, -1))
    result: Array = rows.shaped(sort_rows(rows, True, False, float_order, descending)[0])
    return result


@memoised
def argsort(
    x: Array,
    /,
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder | None = None,
) -> Array:
    """Returns the indices that would `sort` the array. Ties keep their order, even when descending."""
    rows = Rows(x, axis_or_dim(axis, dim, -1))
    result: Array = rows.shaped(sort_rows(rows, False, True, float_order, descending)[0])
    return result


@memoised
def sort_with_indices(
    x: Array,
    /,
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder | None = None,
) -> Sorted[Array]:
    """Returns the results of `sort` and of `argsort` from one sort, as `torch.sort` does."""
    rows = Rows(x, axis_or_dim(axis, dim, -1))
    values, indices = sort_rows(rows, True, True, float_order, descending)
    return Sorted(rows.shaped(values), rows.shaped(indices))


def sort_pairs(
    keys: Array,
    values: Array,
    /,
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    descending: bool = False,
    float_order: FloatOrder | None = None,
) -> tuple[Array, Array]:
    """Returns the keys sorted as by `sort`, and the values in the same order. Both must have the same shape."""
    rows = Rows(keys, axis_or_dim(axis, dim, -1))
    moved = checked_with(rows.library, values)
    shape = rows.library.checked(keys).shape
    if moved.shape != shape:
        raise ValueError(f"values have the shape {tuple(moved.shape)}, but keys have {tuple(shape)}")
    moved = moved.reshape(rows.keys.shape)
    if moved.ndim == 1:
        call = SortPairs(flag("descending", descending), float_order_or(float_order, rows.library.sort_floats))
        sorted_keys, moved = rows.library.run(call, rows.keys, moved)
    else:
        sorted_keys, indices = sort_rows(rows, True, True, float_order, descending)
        moved = rows.library.take(moved, indices, rows.axis)
    return rows.shaped(sorted_keys), rows.shaped(moved)


@memoised
def partition(
    x: Array, /, kth: int | Iterable[int], axis: Axis = ..., *, dim: Axis = ..., float_order: FloatOrder | None = None
) -> Array:
    """Returns a copy of `x` in which position `kth` of each row has the item that a sort would put there.

    No item before that position is greater, and no item after it is smaller. A negative `kth` counts from the end. With
    several `kth` this does a full sort, so use `select` if you need only the items at those positions.
    """
    result: Array = partition_rows(Rows(x, axis_or_dim(axis, dim, -1)), False, float_order, kth)
    return result


@memoised
def argpartition(
    x: Array, /, kth: int | Iterable[int], axis: Axis = ..., *, dim: Axis = ..., float_order: FloatOrder | None = None
) -> Array:
    """Returns indices that would `partition` the array. The index at `kth` is the same as in `argsort`."""
    result: Array = partition_rows(Rows(x, axis_or_dim(axis, dim, -1)), True, float_order, kth)
    return result
