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
    """Sorts the concatenation of the 1-d `keys` of all ranks of `group`, and returns this rank's part of the result.

    Every rank of the group must make the call. The parts are in the order of the ranks, and their lengths differ by at most
    one. Ties are ordered by their original rank and then position. With `values`, whose first dimension matches the keys, it
    returns the keys and the values. The call isn't differentiable.

    If any rank has invalid arguments, or the ranks differ in dtypes or options, every rank raises an exception.
    """
    from ._exchange import sort_across_ranks

    return sort_across_ranks(keys, values, group, descending, float_order)
