"""The items at several ranks, and quantiles from those."""

import math
from collections.abc import Iterable
from typing import Any, Literal, get_args

from ._calls import Select
from ._library import Array, FloatOrder, float_order_or
from ._plain import integers, is_many
from ._rows import Axis, Rows, axis_or_dim

Method = Literal["linear", "lower", "higher", "nearest", "midpoint"]
METHODS = get_args(Method)


def select(
    x: Array, /, ranks: int | Iterable[int], axis: Axis = ..., *, dim: Axis = ..., float_order: FloatOrder | None = None
) -> Array:
    """Returns the items that `sort` would put at the positions `ranks` of each row.

    Long rows aren't sorted to find them. A negative rank counts from the end. Along `axis`, by default the last, the result
    has one item per rank. If `ranks` is a single integer, the result lacks that axis.
    """
    rows = Rows(x, axis_or_dim(axis, dim, -1))
    listed = integers(ranks)
    for rank in listed:
        rows.check_rank(rank, "select the rank")
    floats = float_order_or(float_order, rows.library.sort_floats)
    (items,) = rows.library.run(Select(rows.axis, tuple(listed), floats), rows.keys)
    result: Array = items if is_many(ranks) else items.reshape(rows.other_lengths())
    return result


def quantile(
    x: Array,
    /,
    q: float | Iterable[float],
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    method: Method = "linear",
    keepdims: bool = False,
) -> Array:
    """Returns the quantiles `q` along one `axis`, or by default of the whole array, as `numpy.quantile` does.

    If `q` is a sequence, the result has a new first axis for it. A row that contains a NaN gives NaN. The result has the
    dtype of `x`, except that the methods "linear" and "midpoint" turn integers into float64, or into float32 in JAX without
    ``jax_enable_x64``.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {list(METHODS)}, not {method!r}")
    axis = axis_or_dim(axis, dim, None)
    rows = Rows(x, axis)
    library, xp = rows.library, rows.library.xp
    is_float = library.is_float(rows.keys)
    if not is_float and library.integer_limits(rows.keys) is None:
        raise TypeError(f"quantiles are of integers or floats, not {rows.keys.dtype}")
    shares = [float(share) for share in (q if is_many(q) else [q])]  # type: ignore[arg-type, union-attr]
    if not shares or not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"q must be one or more numbers from 0 to 1, not {shares}")
    if rows.length == 0:
        raise ValueError("an empty row has no quantiles")

    places = [place_of(share * (rows.length - 1), method) for share in shares]
    # The last item tells whether a row has a NaN.
    last = [rows.length - 1] if is_float else []
    ranks = sorted({rank for low, high, _ in places for rank in (low, high)}.union(last))
    (selected,) = library.run(Select(rows.axis, tuple(ranks), "nan_last"), rows.keys)
    is_half = is_float and selected.dtype.itemsize == 2
    if is_half:
        # Rounding the weights and the products to 16 bits could lose every digit of the result.
        selected = library.as_type(selected, xp.float32)
    elif not is_float and method in ("linear", "midpoint"):
        selected = library.as_type(selected, library.widest_float())
    items = dict(zip(ranks, xp.moveaxis(selected, rows.axis, 0), strict=True))

    results = xp.stack([between(xp, items[low], items[high], weight) for low, high, weight in places])
    if is_float:
        results = xp.where(xp.isnan(items[last[0]]), items[last[0]], results)
    if is_half:
        results = library.as_type(results, rows.keys.dtype)
    shape = list(rows.other_lengths())
    if keepdims:
        shape = list(library.checked(x).shape)
        shape = [1 if axis is None or each == axis % len(shape) else length for each, length in enumerate(shape)]
    result: Array = results.reshape([len(shares), *shape] if is_many(q) else shape)
    return result


def median(x: Array, /, axis: Axis = ..., *, dim: Axis = ..., keepdims: bool = False) -> Array:
    """Returns the `quantile` 0.5, as `numpy.median` does.

    For an even number of items, this is the mean of the middle two, whereas `torch.median` returns the lower one.
    """
    return quantile(x, 0.5, axis, dim=dim, keepdims=keepdims)


def place_of(position: float, method: str) -> tuple[int, int, float]:
    """The ranks that a quantile at this position lies between, and how far it is on the way."""
    low, high = math.floor(position), math.ceil(position)
    if method in ("linear", "midpoint"):
        return low, high, position - low if method == "linear" else (high - low) / 2
    rank = low if method == "lower" else high if method == "higher" else round(position)
    return rank, rank, 0.0


def between(xp: Any, low: Any, high: Any, weight: float) -> Any:
    """Weighs the two ends, since their difference could overflow, and is no number if either is infinite."""
    if weight == 0:
        return low
    # Rounding must not take it past either end.
    return xp.minimum(xp.maximum(low * (1 - weight) + high * weight, low), high)
