"""Top-k and top-p along an axis."""

import math
from typing import Any, Generic, NamedTuple

from . import _calls
from ._library import Array, FloatOrder, array_like, float_order_or, indices_like, memoised
from ._plain import PLAIN_TYPES, flag, integer
from ._rows import Axis, Rows, axis_or_dim


class TopK(NamedTuple, Generic[Array]):
    """The result of `topk`."""

    values: Array
    indices: Array


class TopP(NamedTuple, Generic[Array]):
    """The result of `topp`."""

    values: Array
    indices: Array
    counts: Array


@memoised
def topk(
    input: Array,
    k: int,
    dim: Axis = ...,
    largest: bool = True,
    sorted: bool = True,
    *,
    axis: Axis = ...,
    lengths: Array | list[int] | None = None,
    ks: Array | list[int] | None = None,
    check: bool = True,
    float_order: FloatOrder | None = None,
) -> TopK[Array]:
    """Returns the `k` largest or smallest items of each row along `dim`, by default the last, and their indices.

    Ties go to the lower index. By default, NaNs are ordered as in the array's library. For PyTorch they are the largest
    items, as in `torch.topk`. For JAX they are the largest, or the smallest if their sign bit is set, as in `jax.lax.top_k`.
    For NumPy and CuPy they are taken only if a row has fewer than `k` other items.

    `lengths` limits each row to its first items, and `ks` gives each row its own k, of at most `k`. Each is one integer, or
    has the input's shape without the axis. If a row has fewer than `k` results, the rest of its output has the index -1 and
    the value 0. A length or a k that is out of range raises a ValueError. The call waits for the device to find that out,
    unless you pass ``check=False``: see `segmented_sort`.
    """
    rows = Rows(input, axis_or_dim(axis, dim, -1))
    floats = float_order_or(float_order, rows.library.top_floats)
    call = _calls.TopK(rows.axis, checked_k(rows, k), flag("largest", largest), flag("sorted", sorted), floats)
    inputs = [rows.keys]
    if lengths is not None:
        call.has_lengths, call.check = True, bool(check)
        inputs.append(integer_for_each(rows, "lengths", lengths))
    if ks is not None:
        call.has_ks, call.check = True, bool(check)
        inputs.append(integer_for_each(rows, "ks", ks))
    values, indices = rows.library.run(call, *inputs)
    return TopK(rows.shaped(values), rows.shaped(indices))


def topp(
    weights: Array,
    /,
    p: float | Array | list[float],
    k: int | None = None,
    axis: Axis = ...,
    *,
    dim: Axis = ...,
    check: bool = True,
) -> TopP[Array]:
    """Finds each row's nucleus: the smallest set of its largest weights whose sum is at least `p` times the row's sum.

    It returns the first `k` weights of each nucleus and their indices, as `topk` does, and the full size of each nucleus,
    which may exceed `k`. By default `k` is the length of a row, and a smaller `k` is faster. Past the end of a nucleus, the
    output has the index -1 and the value 0.

    `p` is a number from 0 to 1, or has one such number per row. It is compared exactly, as a float32. A Python number or a
    float64 is rounded down to that, so for ten equal weights, ``p=0.3`` takes three.

    The weights are floats that need not sum to 1. A negative, infinite or NaN weight raises a ValueError, as does a `p` out
    of range. The call waits for the device to find that out, unless you pass ``check=False``: see `segmented_sort`.
    """
    rows = Rows(weights, axis_or_dim(axis, dim, -1))
    library = rows.library
    if not library.is_float(rows.keys):
        raise TypeError(f"weights must be floats, not {rows.keys.dtype}")
    single = library.xp.float32
    like = library.empty(rows.keys, [0], single)
    if isinstance(p, PLAIN_TYPES):
        shares = library.asarray(like, lowered(p, math), single)
    else:
        shares = array_like(library, like, p)
        shares = library.as_type(lowered(shares, library.xp) if shares.dtype == library.xp.float64 else shares, single)
    shares = for_each(rows, "p", shares)
    call = _calls.TopP(rows.axis, rows.length if k is None else checked_k(rows, k), bool(check))
    values, indices, counts = library.run(call, rows.keys, shares)
    return TopP(rows.shaped(values), rows.shaped(indices), counts)


def lowered(p: Any, xp: Any) -> Any:
    """Shares whose nearest float32 is what they round down to. Otherwise a sum that just reaches one would fall short."""
    if isinstance(p, list | tuple | range):
        return [lowered(share, xp) for share in p]
    would_round_up = xp.frexp(p)[0] * 2**24 % 1 >= 0.5
    return p - p * (p < 1) * would_round_up * 2**-24


def checked_k(rows: Rows, k: int) -> int:
    k = integer(k)
    if not 0 <= k <= rows.length:
        raise ValueError(f"can't take the top {k} along an axis of length {rows.length}")
    return k


def for_each(rows: Rows, name: str, numbers: Any) -> Any:
    """An array with an item for each row, of such an array or of one number."""
    shape = rows.other_lengths()
    if numbers.ndim > 0 and tuple(numbers.shape) != shape:
        raise ValueError(f"{name} must have an item for each row, in the shape {shape}, not {tuple(numbers.shape)}")
    return rows.library.xp.broadcast_to(numbers, shape)


def integer_for_each(rows: Rows, name: str, given: object) -> Any:
    library = rows.library
    numbers = indices_like(library, rows.keys, given)
    if not library.is_integer(numbers):
        raise TypeError(f"{name} must be integers, not {numbers.dtype}")
    return for_each(rows, name, library.as_type(numbers, library.index_type()))
