"""`searchsorted` and `unique`."""

import math
from typing import Any, Literal

from ._library import Array, FloatOrder, Library, array_like, indices_like, library_of, order_options


def searchsorted(
    a: Array,
    v: Array | complex | list[Any],
    /,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
    *,
    float_order: FloatOrder = "nan_last",
) -> Array:
    """Gives, for each item of `v`, where it would go in the ascending array `a`: before its ties, or on the right, after.

    `sorter` has indices that sort `a`, if that isn't sorted itself. If `a` has more than one dimension, each of its rows
    is searched for the same row of `v`, as in `torch.searchsorted`. Arrays of two types are compared in their common one.
    """
    library = library_of(a)
    haystack = library.checked(a)
    needles = array_like(library, haystack, v)
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    rows = 1 if haystack.ndim == 1 else rows_of_batch(haystack, needles)
    if sorter is not None:
        haystack = library.take(haystack, checked_sorter(library, haystack, sorter), -1)

    dtype = library.common_type(haystack, needles)
    inputs = [library.contiguous(haystack, dtype), library.contiguous(needles, dtype)]
    positions: Array = library.empty(haystack, needles.shape, library.index_type())
    library.run("search", inputs, [positions], [*order_options(float_order, False), rows, 1 if side == "right" else 0])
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
    float_order: FloatOrder = "nan_last",
) -> Any:
    """Gives the distinct items in ascending order. Of those that tie, such as NaNs, it keeps the first.

    With any option it gives a tuple, which goes on with each one's first index in the flattened array; with the index of
    each item among the distinct ones, in the array's shape; and with how often each occurs. It waits for the device, to
    learn the length of its result.
    """
    library = library_of(x)
    array = library.checked(x)
    keys = library.contiguous(array).reshape(-1)
    extras = [bool(return_index), bool(return_inverse), bool(return_counts)]
    wanted = 0b10001 + 2 * extras[0] + 4 * extras[1] + 8 * extras[2]
    distinct = library.empty(keys, keys.shape, keys.dtype)
    indices = [library.empty(keys, keys.shape, library.index_type()) for is_wanted in extras if is_wanted]
    count = library.empty(keys, [1], library.index_type())
    library.run("unique", [keys], [distinct, *indices, count], [*order_options(float_order, False), wanted])

    length = count.item()
    inverse = 1 + extras[0] if return_inverse else None
    # A slice would keep the whole array alive.
    results = [
        output.reshape(array.shape) if number == inverse else library.copy(output[:length])
        for number, output in enumerate([distinct, *indices])
    ]
    return tuple(results) if indices else results[0]
