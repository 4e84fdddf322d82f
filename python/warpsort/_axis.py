"""Sort, partition and top-k along an axis."""

import operator
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

from ._library import INDICES, KEYS, Array, FloatOrder, library_of, order_options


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

    def sort(self, order: list[int], wanted: int) -> Any:
        return self.run("sort", order, wanted, [], self.length)[0]

    def partition(self, kth: int | Sequence[int], order: list[int], wanted: int) -> Any:
        length = self.length
        is_many = isinstance(kth, Sequence) or getattr(kth, "ndim", 0) > 0
        ranks = [operator.index(rank) for rank in (kth if is_many else [kth])]  # type: ignore[arg-type, union-attr]
        if 0 in self.shape:
            return self.sort(order, wanted)
        for rank in ranks:
            if not -length <= rank < length:
                raise ValueError(f"can't partition at {rank} along an axis of length {length}")
        return self.run("partition", order, wanted, ranks, length)[0] if len(ranks) == 1 else self.sort(order, wanted)


def sort(
    x: Array,
    /,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder = "nan_last",
) -> Array:
    """Sorts each row along `axis`, or with None, the flattened array. It is stable, whatever `stable` says."""
    result: Array = Rows(x, axis).sort(order_options(float_order, descending), KEYS)
    return result


def argsort(
    x: Array,
    /,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    float_order: FloatOrder = "nan_last",
) -> Array:
    """Gives the indices that would `sort` the array. Ties keep their order, in both directions."""
    result: Array = Rows(x, axis).sort(order_options(float_order, descending), INDICES)
    return result


def partition(
    x: Array, /, kth: int | Sequence[int], axis: int | None = -1, *, float_order: FloatOrder = "nan_last"
) -> Array:
    """Gives each row its sorted item at position `kth`, with none greater before it and none less after it.

    A negative `kth` counts from the end. Several of them cost a whole sort.
    """
    result: Array = Rows(x, axis).partition(kth, order_options(float_order, False), KEYS)
    return result


def argpartition(
    x: Array, /, kth: int | Sequence[int], axis: int | None = -1, *, float_order: FloatOrder = "nan_last"
) -> Array:
    """Gives indices that would `partition` the array."""
    result: Array = Rows(x, axis).partition(kth, order_options(float_order, False), INDICES)
    return result


def topk(
    input: Array,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    float_order: FloatOrder = "nan_last",
) -> TopK[Array]:
    """Gives the `k` largest or smallest items of each row along `dim`, and their indices. Ties go to the lower index.

    By default a NaN is taken only when the numbers run out. With ``float_order="nan_greatest"`` it is the largest item, as
    in `torch.topk`.
    """
    rows = Rows(input, dim)
    k = operator.index(k)
    if not 0 <= k <= rows.length:
        raise ValueError(f"can't take the top {k} along an axis of length {rows.length}")
    values, indices = rows.run("top_k", order_options(float_order, largest), KEYS | INDICES, [k, 1 if sorted else 0], k)
    return TopK(values, indices)
