"""`searchsorted` and `join`."""

import math
from typing import Any, Literal

from ._calls import Gather, Join, Search, Sort
from ._library import (
    Array,
    FloatOrder,
    Library,
    array_like,
    checked_with,
    float_order_or,
    indices_like,
    library_of,
    memoised,
)
from ._plain import PLAIN_TYPES, are_integers_within, first_integer_from, for_each_number


@memoised
def searchsorted(
    a: Array,
    v: Array | complex | list[Any],
    /,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
    *,
    float_order: FloatOrder | None = None,
) -> Array:
    """Returns, for each item of `v`, the index at which it would be inserted into the ascending array `a`.

    With ``side="left"`` the index is before any equal items, and with ``side="right"`` it is after them. If `a` isn't sorted,
    pass the indices that sort it as `sorter`. If `a` has more than one dimension, each row of `v` is searched for in the
    corresponding row of `a`, as in `torch.searchsorted`.

    Arrays of different dtypes are promoted to a common one, as in NumPy. Integers are always compared exactly with each
    other. If `a` holds integers, so are Python numbers in `v`, even if they don't fit its dtype.
    """
    library = library_of(a)
    haystack = library.checked(a)
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    floats = float_order_or(float_order, library.sort_floats)
    if sorter is not None:
        haystack = arranged(library, haystack, sorter)

    limits = library.integer_limits(haystack) if isinstance(v, PLAIN_TYPES) else None
    positions: Array
    if limits is None:
        positions = search(library, haystack, array_like(library, haystack, v), floats, side == "right")
    else:
        positions = search_among_integers(library, haystack, limits, v, floats, side == "right")
    return positions


def search(library: Library, haystack: Any, needles: Any, floats: str, is_right: bool) -> Any:
    if haystack.ndim != 1:
        check_batch(haystack, needles)
    if haystack.dtype != needles.dtype:
        dtype = library.common_type(haystack, needles)
        ours, theirs = library.integer_limits(haystack), library.integer_limits(needles)
        if ours and theirs:
            greatest_signed = library.xp.iinfo(library.index_type()).max
            if min(ours[0], theirs[0]) < 0 and max(ours[1], theirs[1]) > greatest_signed:
                return search_across_signs(library, haystack, needles, min(ours[1], theirs[1]), floats, is_right)
        elif (ours or theirs) and library.rounds_integers:
            dtype = wide_enough(library, dtype, haystack if ours else needles)
        haystack, needles = library.as_type(haystack, dtype), library.as_type(needles, dtype)
    return library.run(Search(is_right, False, floats), haystack, needles)[0]


def search_across_signs(
    library: Library, haystack: Any, needles: Any, greatest: int, floats: str, is_right: bool
) -> Any:
    """No type holds both signed integers and the widest unsigned ones. They share only those from 0 to `greatest`."""
    fitted = library.as_type(needles.clip(0, greatest), haystack.dtype)
    positions = search(library, haystack, fitted, floats, is_right)
    positions = library.xp.where(needles > greatest, haystack.shape[-1], positions)
    return library.xp.where(needles < 0, 0, positions)


def wide_enough(library: Library, dtype: Any, integers: Any) -> Any:
    """The type in which NumPy would compare these integers with floats of this type."""
    size = integers.dtype.itemsize
    if size == 1:
        return dtype
    return library.xp.promote_types(dtype, library.xp.float32 if size == 2 else library.widest_float())


def search_among_integers(
    library: Library, haystack: Any, limits: tuple[int, int], numbers: Any, floats: str, is_right: bool
) -> Any:
    """Searches for Python's numbers, which no array type holds all of. Each goes where some integer does, on the left."""
    least, greatest = limits
    if are_integers_within(numbers, least, greatest):
        return search(library, haystack, library.asarray(haystack, numbers, haystack.dtype), floats, is_right)

    integers = for_each_number(lambda needle: first_integer_from(needle, is_right, floats), numbers)
    fitted = for_each_number(lambda integer: min(max(integer, least), greatest), integers)
    positions = search(library, haystack, library.asarray(haystack, fitted, haystack.dtype), floats, False)

    is_beyond = for_each_number(lambda integer: integer > greatest, integers)
    is_beyond = library.asarray(haystack, is_beyond, library.index_type())
    # Adding in place keeps a 0-d array of NumPy an array.
    positions += is_beyond * (haystack.shape[-1] - positions)
    return positions


def check_batch(haystack: Any, needles: Any) -> None:
    if haystack.ndim == 0:
        raise ValueError("can't search a 0-d array")
    if needles.shape[:-1] != haystack.shape[:-1]:
        shapes = f"{tuple(haystack.shape)} and {tuple(needles.shape)}"
        raise ValueError(f"a batch of searches needs shapes that differ only in the last dimension, not {shapes}")


def arranged(library: Library, haystack: Any, sorter: object) -> Any:
    """Each row in the order of the `sorter`. With a bad index a library's own gather would stop the device, or wrap around."""
    indices = indices_like(library, haystack, sorter)
    if not library.is_integer(indices):
        raise TypeError(f"sorter must hold integers, not {indices.dtype}")
    if indices.shape != haystack.shape:
        raise ValueError(f"sorter has the shape {tuple(indices.shape)}, but the array has {tuple(haystack.shape)}")
    indices = library.as_type(indices, library.index_type())
    if haystack.ndim > 1:
        length = haystack.shape[-1]
        rows = library.positions(haystack.reshape(math.prod(haystack.shape[:-1]), length))
        starts = length * rows.reshape(*haystack.shape[:-1], 1)
        indices = library.xp.where((indices >= 0) & (indices < length), starts + indices, -1)
    return library.run(Gather(), haystack, indices)[0]


def join(left: Array, right: Array, /, *, float_order: FloatOrder | None = None) -> tuple[Array, Array]:
    """Returns the arrays of indices `i` and `j` of all pairs for which ``left[i]`` equals ``right[j]``.

    The pairs are ordered by `i` and then by `j`. Both inputs are 1-d, have the same dtype, and need not be sorted. NaNs match
    each other, or with ``float_order="total"``, only those with the same bits. The call sorts `right`, so pass the shorter
    array there. It waits for the device, to get the length of its result.
    """
    library = library_of(left)
    needles, keys = library.checked(left), checked_with(library, right)
    if needles.dtype != keys.dtype:
        raise TypeError(f"a join takes arrays of one type, not {needles.dtype} and {keys.dtype}")
    if needles.ndim != 1 or keys.ndim != 1:
        raise ValueError(f"a join takes arrays of one dimension, not {needles.ndim} and {keys.ndim}")
    floats = float_order_or(float_order, library.sort_floats)
    haystack, order = library.run(Sort(-1, True, True, floats, False), keys)
    ties = search(library, haystack, needles, floats, True) - search(library, haystack, needles, floats, False)
    in_haystack, in_left, _ = library.run(Join(ties.sum().item(), floats), haystack, needles)
    return in_left, library.take(order, in_haystack, 0)
