"""Sorting and searching on NVIDIA GPUs, for PyTorch, CuPy, JAX and NumPy.

Every call takes arrays of one library, and gives new arrays of that library on the same device. Every sort is stable.

``float_order`` says where NaNs and zeros go:

``None``
    The default: where the arrays' own library puts them. That is ``"nan_last"`` for NumPy, CuPy and pyarrow, and
    ``"nan_greatest"`` for PyTorch and JAX. Only `topk` of JAX's arrays takes ``"total"``, as `jax.lax.top_k` does.
``"nan_last"``
    NaNs come last in both directions, and ``-0.0`` ties with ``0.0``.
``"nan_greatest"``
    NaNs are greater than every number, and ``-0.0`` ties with ``0.0``.
``"total"``
    IEEE 754's total order: negative NaNs, numbers with ``-0.0`` before ``0.0``, positive NaNs.
"""

from . import distributed
from ._axis import TopK, argpartition, argsort, partition, sort, topk
from ._library import FloatOrder
from ._loading import load_kernels
from ._search import searchsorted, unique
from ._segments import segmented_sort
from ._tables import lexsort

__all__ = [
    "FloatOrder",
    "TopK",
    "argpartition",
    "argsort",
    "distributed",
    "lexsort",
    "load_kernels",
    "partition",
    "searchsorted",
    "segmented_sort",
    "sort",
    "topk",
    "unique",
]
