"""`segmented_sort`."""

from typing import Any, overload

from ._calls import SegmentedSort
from ._library import Array, FloatOrder, checked_with, float_order_or, indices_like, library_of
from ._plain import flag


@overload
def segmented_sort(
    keys: Array,
    offsets: Array | list[int],
    values: None = None,
    *,
    descending: bool = False,
    float_order: FloatOrder | None = None,
    check: bool = True,
) -> Array: ...
@overload
def segmented_sort(
    keys: Array,
    offsets: Array | list[int],
    values: Array,
    *,
    descending: bool = False,
    float_order: FloatOrder | None = None,
    check: bool = True,
) -> tuple[Array, Array]: ...
def segmented_sort(
    keys: Any,
    offsets: Any,
    values: Any = None,
    *,
    descending: bool = False,
    float_order: FloatOrder | None = None,
    check: bool = True,
) -> Any:
    """Returns a copy of the 1-d `keys` in which each ``keys[offsets[i]:offsets[i + 1]]`` is sorted.

    With `values`, it returns the keys and the values, in the same order. Items outside every segment stay where they are.

    Offsets that decrease or are out of bounds raise a ValueError, and the call waits for the device to find that out. With
    ``check=False``, or during the capture of a CUDA graph, a call on device arrays doesn't wait. Invalid offsets then leave
    the keys unsorted. Once the device has detected them, the next call on that stream that doesn't wait raises a ValueError,
    which says that an earlier call was at fault.
    """
    library = library_of(keys)
    keys = library.checked(keys)
    offsets = indices_like(library, keys, offsets)
    values = None if values is None else checked_with(library, values)
    if keys.ndim != 1 or offsets.ndim != 1:
        raise ValueError(f"keys and offsets must have one dimension, not {keys.ndim} and {offsets.ndim}")
    if not library.is_integer(offsets):
        raise TypeError(f"offsets must be integers, not {offsets.dtype}")
    if values is not None and values.shape != keys.shape:
        raise ValueError(f"values have the shape {tuple(values.shape)}, but keys have {tuple(keys.shape)}")

    floats = float_order_or(float_order, library.sort_floats)
    call = SegmentedSort(values is not None, flag("descending", descending), floats, bool(check))
    outputs = library.run(call, keys, library.as_type(offsets, library.index_type()))
    return outputs[0] if values is None else (outputs[0], library.take(values, outputs[1], 0))
