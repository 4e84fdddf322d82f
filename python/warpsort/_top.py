"""Top-k and top-p along an axis."""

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
    """Gives the `k` largest or smallest items of each row along `dim`, and their indices. Ties go to the lower index.

    By default NaNs go where the array's library puts them: among the largest, as in `torch.topk` and `jax.lax.top_k`, but
    for NumPy and CuPy only when the numbers run out.

    With `lengths`, only the first so many items of each row count. With `ks`, each row has its own k, up to `k`. Both have
    the array's shape without the axis. Places that a row has no items for come last, with the index -1 and the value 0. A
    length or a k that is out of range raises a ValueError, for which the call waits: `check` is as in `segmented_sort`.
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
    """Finds each row's nucleus: its fewest largest weights whose sum reaches the share `p` of the row's sum.

    It gives the first `k` weights of each nucleus and their indices, as `topk` does, and each one's whole size, which may be
    above `k`. By default `k` is the length of a row, and a lower one is faster. Places beyond a nucleus have the index -1 and
    the value 0. `p` is one number from 0 to 1, or has one for each row, and is taken as a float32.

    Weights are floats that needn't sum to 1. One that is negative, infinite or NaN raises a ValueError, as does a bad `p`.
    The call waits for that: `check` is as in `segmented_sort`.
    """
    rows = Rows(weights, axis_or_dim(axis, dim, -1))
    library = rows.library
    if not library.is_float(rows.keys):
        raise TypeError(f"weights must be floats, not {rows.keys.dtype}")
    single = library.xp.float32
    like = library.empty(rows.keys, [0], single)
    shares = library.asarray(like, p, single) if isinstance(p, PLAIN_TYPES) else array_like(library, like, p)
    shares = for_each(rows, "p", library.as_type(shares, single))
    call = _calls.TopP(rows.axis, rows.length if k is None else checked_k(rows, k), bool(check))
    values, indices, counts = library.run(call, rows.keys, shares)
    return TopP(rows.shaped(values), rows.shaped(indices), counts)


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
