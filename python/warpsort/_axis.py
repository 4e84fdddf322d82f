"""Sort, partition and top-k along an axis."""

import operator
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple

from ._library import INDICES, KEYS, Array, FloatOrder, library_of, order_options
from ._plain import flag, is_many


class TopK(NamedTuple, Generic[Array]):
    """The result of `topk`."""

    values: Array
    indices: Array


class Rows:
    """The rows of an array along one axis. A 0-d array is one row of one item, and with no axis, so is any array whole."""

    def __init__(self, x: object, axis: int | None) -> None:
        self.library = library_of(x)
        keys = self.library.checked(x)
        self.is_scalar = keys.ndim == 0 and axis is not None
        self.keys = keys.reshape(-1) if axis is None or self.is_scalar else keys
        self.shape = self.keys.shape
        self.axis = 0 if axis is None else operator.index(axis)
        if not -len(self.shape) <= self.axis < len(self.shape):
            raise ValueError(f"there is no axis {axis} in an array with {keys.ndim} dimensions")
        self.length: int = self.shape[self.axis]

    def run(self, name: str, order: list[int], wanted: int, options: list[int], kept: int) -> list[Any]:
        """Gives the outputs that are `wanted`, in which a row has `kept` items."""
        library = self.library
        keys = self.keys
        shape = list(self.shape)
        shape[self.axis] = kept

        # Gradients pass through the library's own gather.
        is_gathered = wanted & KEYS != 0 and library.wants_gradient(keys)
        made = INDICES if is_gathered and name != "top_k" else wanted
        outputs = []
        if made & KEYS:
            outputs.append(library.empty(keys, shape, keys.dtype))
        if made & INDICES:
            outputs.append(library.empty(keys, shape, library.index_type()))
        library.run(name, [keys], outputs, [*order, made, self.axis, *options])
        if is_gathered:
            values = library.take(keys, outputs[-1], self.axis)
            outputs = [values, outputs[-1]] if wanted & INDICES else [values]
        return [output.reshape(()) for output in outputs] if self.is_scalar and kept == 1 else outputs

    def sort(self, float_order: str | None, descending: bool, wanted: int) -> Any:
        order = order_options(float_order, self.library.sort_floats, descending)
        return self.run("sort", order, wanted, [], self.length)[0]

    def partition(self, kth: int | Iterable[int], float_order: str | None, wanted: int) -> Any:
        length = self.length
        ranks = [operator.index(rank) for rank in (kth if is_many(kth) else [kth])]  # type: ignore[arg-type, union-attr]
        if 0 in self.shape:
            return self.sort(float_order, False, wanted)
        for rank in ranks:
            if not -length <= rank < length:
                raise ValueError(f"can't partition at {rank} along an axis of length {length}")
        if len(ranks) != 1:
            return self.sort(float_order, False, wanted)
        return self.run("partition", order_options(float_order, self.library.sort_floats), wanted, ranks, length)[0]


def sort(
    x: Array,
    /,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder | None = None,
) -> Array:
    """Sorts each row along `axis`, or with None, the flattened array. It is stable, whatever `stable` says."""
    result: Array = Rows(x, axis).sort(float_order, descending, KEYS)
    return result


def argsort(
    x: Array,
    /,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder | None = None,
) -> Array:
    """Gives the indices that would `sort` the array. Ties keep their order, in both directions."""
    result: Array = Rows(x, axis).sort(float_order, descending, INDICES)
    return result


def partition(
    x: Array, /, kth: int | Iterable[int], axis: int | None = -1, *, float_order: FloatOrder | None = None
) -> Array:
    """Gives each row its sorted item at position `kth`, with none greater before it and none less after it.

    A negative `kth` counts from the end. Several of them cost a whole sort.
    """
    result: Array = Rows(x, axis).partition(kth, float_order, KEYS)
    return result


def argpartition(
    x: Array, /, kth: int | Iterable[int], axis: int | None = -1, *, float_order: FloatOrder | None = None
) -> Array:
    """Gives indices that would `partition` the array."""
    result: Array = Rows(x, axis).partition(kth, float_order, INDICES)
    return result


def topk(
    input: Array,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    float_order: FloatOrder | None = None,
) -> TopK[Array]:
    """Gives the `k` largest or smallest items of each row along `dim`, and their indices. Ties go to the lower index.

    By default NaNs go where the array's library puts them: among the largest, as in `torch.topk` and `jax.lax.top_k`, but
    for NumPy and CuPy only when the numbers run out.
    """
    rows = Rows(input, dim)
    k = operator.index(k)
    if not 0 <= k <= rows.length:
        raise ValueError(f"can't take the top {k} along an axis of length {rows.length}")
    order = order_options(float_order, rows.library.top_floats, flag("largest", largest) == 1)
    values, indices = rows.run("top_k", order, KEYS | INDICES, [k, flag("sorted", sorted)], k)
    return TopK(values, indices)
