"""Sorts a tensor that is spread over the ranks of a `torch.distributed` job."""

from typing import Any, overload

from ._library import Array, FloatOrder

__all__ = ["sort"]


@overload
def sort(
    keys: Array,
    values: None = None,
    group: Any = None,
    *,
    descending: bool = False,
    float_order: FloatOrder | None = None,
) -> Array: ...
@overload
def sort(
    keys: Array,
    values: Array,
    group: Any = None,
    *,
    descending: bool = False,
    float_order: FloatOrder | None = None,
) -> tuple[Array, Array]: ...
def sort(
    keys: Any,
    values: Any = None,
    group: Any = None,
    *,
    descending: bool = False,
    float_order: FloatOrder | None = None,
) -> Any:
    """Sorts the 1-d `keys` of all ranks of `group`, as if they were put end to end, and gives this rank's share.

    Every rank of the group must make the call. The shares differ by at most one item, and rise with the rank. Ties keep
    their order, by rank and then position. With `values`, which have a row for each key, it gives a pair. No gradient
    passes through it.

    If any rank has bad arguments, or the ranks differ in their types or options, all of them raise.
    """
    from ._exchange import sort_across_ranks

    return sort_across_ranks(keys, values, group, descending, float_order)
