"""Groups of keys that tie: `unique` and `reduce_by_key`. They wait for the device, to learn the length of their results."""

import itertools
import math
from typing import Any, Literal

from ._calls import Lexsort, Reduce, Sort, Unique
from ._library import Array, FloatOrder, Library, checked_with, float_order_or, library_of
from ._plain import flag
from ._rows import Axis, Rows, axis_or_dim

# A table has at most 4,096 columns, and `number_rows` adds one of its own.
MOST_COLUMNS = 4095


def unique(
    x: Any,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    equal_nan: bool = True,
    float_order: FloatOrder | None = None,
) -> Any:
    """Returns the distinct items in ascending order, as `numpy.unique` does.

    Among items that compare equal, such as NaNs, the first is kept. As in NumPy, all complex numbers that contain a NaN are
    merged too, into the one that sorts first. With ``equal_nan=False``, every NaN is distinct.

    With any ``return_`` option, the result is a tuple of the distinct items and then the requested arrays, in this order: the
    index of each distinct item's first occurrence in the flattened array; the inverse, which has the shape of `x` and holds
    each item's index among the distinct ones; and the number of occurrences of each distinct item.

    With an `axis`, the items are the slices along that axis, such as the rows of a matrix for 0. They are ordered
    lexicographically, and the indices and the inverse count slices. As in NumPy, if `x` has several dimensions, a slice that
    contains a NaN equals no other. ``float_order="total"`` can't be used with such slices, or with ``equal_nan=False``.

    The call waits for the device, to get the length of its result.
    """
    library = library_of(x)
    array = library.without_gradient(library.checked(x))
    floats = float_order_or(float_order, library.sort_floats)
    wanted = (bool(return_index), bool(return_inverse), bool(return_counts))
    axis = axis_or_dim(axis, dim, None)
    axis = None if axis is None else Rows(array, axis).axis
    if axis is not None and array.ndim > 1:
        results = unique_slices(library, array, axis, wanted, floats)
    elif not flag("equal_nan", equal_nan):
        results = unique_slices(library, array.reshape(-1), 0, wanted, floats)
    else:
        results = unique_items(library, array if array.ndim == 1 else array.reshape(-1), wanted, floats)
    if return_inverse and axis is None:
        results[1 + wanted[0]] = results[1 + wanted[0]].reshape(array.shape)
    return tuple(results) if len(results) > 1 else results[0]


def unique_items(library: Library, keys: Any, wanted: tuple[bool, bool, bool], floats: str) -> list[Any]:
    count, *arrays = library.run(Unique(*wanted, floats), keys)
    # This is done while the device works.
    has_complex_nans = library.is_complex(keys) and floats != "total"
    names = ["keys", *itertools.compress(["index", "inverse", "counts"], wanted)]
    outputs = dict(zip(names, arrays, strict=True))
    length = count.item()
    if has_complex_nans:
        length = join_complex_nans(library, outputs, length)
    return [output if name == "inverse" else library.first(output, length) for name, output in outputs.items()]


def join_complex_nans(library: Library, outputs: dict[str, Any], length: int) -> int:
    """Makes one item of all that have a NaN in either part, as NumPy does, and gives the new length. They sort last."""
    distinct = outputs["keys"][:length]
    first_nan: int = (distinct == distinct).sum().item()  # noqa: PLR0124 (only a NaN differs from itself)
    if "inverse" in outputs:
        outputs["inverse"] = outputs["inverse"].clip(0, first_nan)
    if "counts" in outputs:
        counts = outputs["counts"][:length]
        places = library.positions(counts)
        outputs["counts"] = counts + (places == first_nan) * (counts * (places > first_nan)).sum()
    return min(length, first_nan + 1)


def unique_slices(library: Library, array: Any, axis: int, wanted: tuple[bool, bool, bool], floats: str) -> list[Any]:
    if floats == "total":
        raise ValueError(
            "float_order='total' can't be used with slices or with equal_nan=False, which compare by value"
        )
    slices = library.xp.moveaxis(array, axis, 0)
    rows = slices.reshape(slices.shape[0], math.prod(slices.shape[1:]))
    _, firsts, *extras = unique_items(library, number_rows(library, rows, floats), (True, *wanted[1:]), floats)
    distinct = rows_at(library, rows, firsts).reshape(firsts.shape[0], *slices.shape[1:])
    return [library.xp.moveaxis(distinct, 0, axis), *[firsts] * wanted[0], *extras]


def number_rows(library: Library, rows: Any, floats: str) -> Any:
    """A number for each row of a matrix, which rises with their order, and is the same only for equal rows."""
    length, width = rows.shape
    numbers = 0 * library.positions(rows)
    for end in range(width if length > 1 else 0, 0, -MOST_COLUMNS):
        part = rows[:, max(end - MOST_COLUMNS, 0) : end]
        # The numbers so far stand for the later columns.
        columns = [*part.T, numbers] if end < width else [*part.T]
        (order,) = library.run(Lexsort((False,) * len(columns), length, floats), *columns)
        part, later = rows_at(library, part, order), numbers[order]
        differs = (part[1:] != part[:-1]).any(1) | (later[1:] != later[:-1])
        in_order = library.xp.concatenate([0 * numbers[:1], differs.cumsum(0)])
        numbers = in_order[library.run(Sort(-1, False, True, floats, False), order)[0]]
    return numbers


def rows_at(library: Library, rows: Any, indices: Any) -> Any:
    return library.take(rows, library.xp.broadcast_to(indices[:, None], (indices.shape[0], rows.shape[1])), 0)


def reduce_by_key(
    keys: Array,
    values: Array,
    /,
    reduction: Literal["sum", "min", "max"] = "sum",
    *,
    float_order: FloatOrder | None = None,
) -> tuple[Array, Array]:
    """Returns the distinct keys in ascending order, and the sum, minimum or maximum of each key's values.

    Both arrays are 1-d, and the keys need not be sorted. The values are integers or floats, and the results have the same
    dtype, except that sums of narrower integers are `int64` (in JAX, its default integer). Float sums are the same in every
    run. If a key's values include a NaN, its result is NaN.

    The call isn't differentiable. It waits for the device, to get the length of its result.
    """
    library = library_of(keys)
    groups, items = library.checked(keys), checked_with(library, values)
    if reduction not in ("sum", "min", "max"):
        raise ValueError(f"reduction must be 'sum', 'min' or 'max', not {reduction!r}")
    if groups.ndim != 1 or items.shape != groups.shape:
        shapes = f"{tuple(groups.shape)} and {tuple(items.shape)}"
        raise ValueError(f"keys and values must have one dimension and one length, but have the shapes {shapes}")
    if not library.is_integer(items) and not library.is_float(items):
        raise TypeError(f"values must be integers or floats, not {items.dtype}")
    floats = float_order_or(float_order, library.sort_floats)
    groups, order = library.run(Sort(-1, True, True, floats, False), groups)
    items = library.take(items, order, 0)
    if reduction == "sum" and library.is_integer(items) and items.itemsize < order.itemsize:
        items = library.as_type(items, order.dtype)
    count, distinct, results = library.run(Reduce(reduction, floats), groups, items)
    length = count.item()
    return library.first(distinct, length), library.first(results, length)
