"""`load_kernels`."""

import operator

from . import _core
from ._library import KEY_TYPES, FloatOrder, float_order_or, unsortable


def load_kernels(
    *dtypes: object, float_order: FloatOrder | None = None, lexsort: bool = False, device: int = 0
) -> None:
    """Has the driver compile every kernel for keys of these types now, side by side, so that no later call waits for that.

    A type is a name such as ``"float32"``, or that of an array library. Only ``float_order="total"``, which `topk` of JAX's
    arrays takes by default, has kernels of its own. With `lexsort`, those of `lexsort` are loaded too, for any types. The
    driver keeps what it compiles on disk, so this takes seconds only the first time on a machine.
    """
    names = [getattr(dtype, "__name__", str(dtype)).removeprefix("torch.") for dtype in dtypes]
    for name, dtype in zip(names, dtypes, strict=True):
        if name not in KEY_TYPES:
            raise unsortable(dtype)
    if operator.index(device) < 0:
        raise ValueError(f"device must be the number of a GPU, not {device}")
    _core.load_kernels(device, names, float_order_or(float_order, "nan_last"), lexsort)
