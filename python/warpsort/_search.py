"""`searchsorted` and `unique`."""

import math
from typing import Any, Literal

from ._library import Array, FloatOrder, Library, array_like, float_order_or, indices_like, library_of
from ._plain import PLAIN_TYPES, are_integers_within, first_integer_from, for_each_number


def searchsorted(
    a: Array,
    v: Array | complex | list[Any],
    /,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
    *,
    float_order: FloatOrder | None = None,
) -> Array:
    """Gives, for each item of `v`, where it would go in the ascending array `a`: before its ties, or on the right, after.

    `sorter` has indices that sort `a`, if that isn't sorted itself. If `a` has more than one dimension, each of its rows
    is searched for the same row of `v`, as in `torch.searchsorted`. Arrays of two types are compared in their common one.
    Python's own numbers are compared exactly with integers, whether or not they fit the type of `a`.
    """
    library = library_of(a)
    haystack = library.checked(a)
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    floats = float_order_or(float_order, library.sort_floats)
    if sorter is not None:
        haystack = library.take(haystack, checked_sorter(library, haystack, sorter), -1)

    limits = library.integer_limits(haystack) if isinstance(v, PLAIN_TYPES) else None
    positions: Array
    if limits is None:
        positions = search(library, haystack, array_like(library, haystack, v), floats, side == "right")
    else:
        positions = search_among_integers(library, haystack, limits, v, floats, side == "right")
    return positions


def search(library: Library, haystack: Any, needles: Any, floats: str, is_right: bool) -> Any:
    rows = 1 if haystack.ndim == 1 else rows_of_batch(haystack, needles)
    dtype = library.common_type(haystack, needles)
    haystack, needles = library.contiguous(haystack, dtype), library.contiguous(needles, dtype)
    positions = library.empty(haystack, needles.shape, library.index_type())
    library.runner(haystack).search(
        haystack, needles, positions, rows=rows, is_upper=is_right, descending=False, float_order=floats
    )
    return positions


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


def rows_of_batch(haystack: Any, needles: Any) -> int:
    if haystack.ndim == 0:
        raise ValueError("can't search a 0-d array")
    if needles.shape[:-1] != haystack.shape[:-1]:
        shapes = f"{tuple(haystack.shape)} and {tuple(needles.shape)}"
        raise ValueError(f"a batch of searches needs shapes that differ only in the last dimension, not {shapes}")
    rows: int = math.prod(haystack.shape[:-1])
    return rows


def checked_sorter(library: Library, haystack: Any, sorter: object) -> Any:
    """This waits for the device, since an index out of range would stop a library's own gather, or wrap around."""
    indices = indices_like(library, haystack, sorter)
    if not library.is_integer(indices):
        raise TypeError(f"sorter must hold integers, not {indices.dtype}")
    if indices.shape != haystack.shape:
        raise ValueError(f"sorter has the shape {tuple(indices.shape)}, but the array has {tuple(haystack.shape)}")
    indices = library.contiguous(indices, library.index_type())
    if ((indices < 0) | (indices >= haystack.shape[-1])).any():
        raise ValueError(f"sorter has an index outside the {haystack.shape[-1]} items of a row")
    return indices


def unique(
    x: Any,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    float_order: FloatOrder | None = None,
) -> Any:
    """Gives the distinct items in ascending order. Of those that tie, such as NaNs, it keeps the first.

    As in NumPy, all complex numbers with a NaN are one item too, for which the one that sorts first stands.

    With any option it gives a tuple, which goes on with each one's first index in the flattened array; with the index of
    each item among the distinct ones, in the array's shape; and with how often each occurs. It waits for the device, to
    learn the length of its result.
    """
    library = library_of(x)
    array = library.checked(x)
    if library.has_tangent(array):
        raise TypeError("no gradient passes through unique, but the tensor has a tangent; detach it first")
    keys = library.contiguous(array).reshape(-1)
    extras = {"index": return_index, "inverse": return_inverse, "counts": return_counts}
    outputs = {"keys": library.empty(keys, keys.shape, keys.dtype)}
    for name, is_wanted in extras.items():
        if is_wanted:
            outputs[name] = library.empty(keys, keys.shape, library.index_type())
    count = library.empty(keys, [1], library.index_type())
    floats = float_order_or(float_order, library.sort_floats)
    library.runner(keys).unique(
        keys,
        outputs["keys"],
        count,
        first_indices=outputs.get("index"),
        inverse=outputs.get("inverse"),
        counts=outputs.get("counts"),
        float_order=floats,
    )

    length = count.item()
    if library.is_complex(keys) and float_order != "total":
        length = join_complex_nans(library, outputs, length)
    # A slice would keep the whole array alive.
    results = [
        output.reshape(array.shape) if name == "inverse" else library.copy(output[:length])
        for name, output in outputs.items()
    ]
    return tuple(results) if len(results) > 1 else results[0]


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
