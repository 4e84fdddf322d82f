"""Sorting and searching on NVIDIA GPUs, for PyTorch, CuPy, JAX and NumPy.

Every call takes arrays of one library, and gives new arrays of that library on the same device. Every sort is stable.

``float_order`` says where NaNs and zeros go:

``"nan_last"``
    The default, as in NumPy. NaNs come last in both directions, and ``-0.0`` ties with ``0.0``.
``"nan_greatest"``
    As in PyTorch. NaNs are greater than every number.
``"total"``
    IEEE 754's total order: negative NaNs, numbers with ``-0.0`` before ``0.0``, positive NaNs.
"""

from . import distributed
from ._axis import TopK, argpartition, argsort, partition, sort, topk
from ._library import FloatOrder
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
    "partition",
    "searchsorted",
    "segmented_sort",
    "sort",
    "topk",
    "unique",
]
