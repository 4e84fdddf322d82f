"""Sort, partition and top-k along an axis."""

import operator
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple

from ._library import Array, FloatOrder, float_order_or, library_of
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

    def outputs(self, wants_keys: bool, wants_indices: bool, kept: int) -> tuple[Any, Any]:
        """New arrays for keys and for indices, in which a row has `kept` items. One that isn't wanted is None."""
        library = self.library
        shape = list(self.shape)
        shape[self.axis] = kept
        keys = library.empty(self.keys, shape, self.keys.dtype) if wants_keys else None
        return keys, library.empty(self.keys, shape, library.index_type()) if wants_indices else None

    def outputs_for(self, as_indices: bool) -> tuple[Any, Any]:
        """The same for a call with one result. Keys that need a gradient are made from their indices."""
        needs_indices = as_indices or self.library.wants_gradient(self.keys)
        return self.outputs(not needs_indices, needs_indices, self.length)

    def result(self, keys: Any, indices: Any, as_indices: bool) -> Any:
        """The keys or the indices that a call wrote. Gradients pass through the library's own gather."""
        if as_indices:
            result = indices
        elif indices is not None and self.library.wants_gradient(self.keys):
            result = self.library.take(self.keys, indices, self.axis)
        else:
            result = keys
        return result.reshape(()) if self.is_scalar and result.shape[0] == 1 else result

    def sort(self, float_order: str | None, descending: object, as_indices: bool) -> Any:
        floats = float_order_or(float_order, self.library.sort_floats)
        descending = flag("descending", descending)
        keys, indices = self.outputs_for(as_indices)
        self.library.runner(self.keys).sort(
            self.keys, keys, indices, axis=self.axis, descending=descending, float_order=floats
        )
        return self.result(keys, indices, as_indices)

    def partition(self, kth: int | Iterable[int], float_order: str | None, as_indices: bool) -> Any:
        length = self.length
        ranks = [operator.index(rank) for rank in (kth if is_many(kth) else [kth])]  # type: ignore[arg-type, union-attr]
        if 0 in self.shape:
            return self.sort(float_order, False, as_indices)
        for rank in ranks:
            if not -length <= rank < length:
                raise ValueError(f"can't partition at {rank} along an axis of length {length}")
        if len(ranks) != 1:
            return self.sort(float_order, False, as_indices)
        floats = float_order_or(float_order, self.library.sort_floats)
        keys, indices = self.outputs_for(as_indices)
        self.library.runner(self.keys).partition(
            self.keys, keys, indices, axis=self.axis, kth=ranks[0], float_order=floats
        )
        return self.result(keys, indices, as_indices)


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
    result: Array = Rows(x, axis).sort(float_order, descending, as_indices=False)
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
    result: Array = Rows(x, axis).sort(float_order, descending, as_indices=True)
    return result


def partition(
    x: Array, /, kth: int | Iterable[int], axis: int | None = -1, *, float_order: FloatOrder | None = None
) -> Array:
    """Gives each row its sorted item at position `kth`, with none greater before it and none less after it.

    A negative `kth` counts from the end. Several of them cost a whole sort.
    """
    result: Array = Rows(x, axis).partition(kth, float_order, as_indices=False)
    return result


def argpartition(
    x: Array, /, kth: int | Iterable[int], axis: int | None = -1, *, float_order: FloatOrder | None = None
) -> Array:
    """Gives indices that would `partition` the array."""
    result: Array = Rows(x, axis).partition(kth, float_order, as_indices=True)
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
    floats = float_order_or(float_order, rows.library.top_floats)
    largest, sorted = flag("largest", largest), flag("sorted", sorted)
    values, indices = rows.outputs(True, True, k)
    rows.library.runner(rows.keys).top_k(
        rows.keys, values, indices, axis=rows.axis, k=k, largest=largest, is_sorted=sorted, float_order=floats
    )
    return TopK(rows.result(values, indices, as_indices=False), rows.result(values, indices, as_indices=True))
