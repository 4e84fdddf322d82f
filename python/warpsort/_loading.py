"""`load_kernels`."""

import operator

from . import _core
from ._library import KEY_TYPES, FloatOrder, float_order_or, unsortable


def load_kernels(
    *dtypes: object, float_order: FloatOrder | None = None, lexsort: bool = False, device: int = 0
) -> None:
    """Compiles and loads every kernel for keys of these dtypes on GPU `device`, so that later calls don't wait for it.

    A dtype is a name such as ``"float32"``, or an array library's dtype. Pass ``float_order="total"`` if you use that order,
    which has its own kernels and is the default of `topk` on JAX arrays. ``lexsort=True`` also loads the kernels of
    `lexsort`, which serve all dtypes. The driver caches compiled kernels on disk, so this takes seconds only the first time
    on a machine.
    """
    names = [getattr(dtype, "__name__", str(dtype)).removeprefix("torch.") for dtype in dtypes]
    for name, dtype in zip(names, dtypes, strict=True):
        if name not in KEY_TYPES:
            raise unsortable(dtype)
    if operator.index(device) < 0:
        raise ValueError(f"device must be the number of a GPU, not {device}")
    _core.load_kernels(device, names, float_order_or(float_order, "nan_last"), lexsort)
