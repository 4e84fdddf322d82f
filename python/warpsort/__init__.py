"""Sorting and searching on NVIDIA GPUs, for PyTorch, CuPy, JAX and NumPy.

Each function takes arrays of one library, and returns new arrays of that library on the same device. Every sort is stable.

``float_order`` says where NaNs and zeros go:

``None``
    The default: where the arrays' own library puts them. That is ``"nan_last"`` for NumPy, CuPy and pyarrow, and
    ``"nan_greatest"`` for PyTorch and JAX. The exception is `topk` on JAX arrays: ``"total"``, as in `jax.lax.top_k`.
``"nan_last"``
    NaNs come last in both directions, and ``-0.0`` ties with ``0.0``.
``"nan_greatest"``
    NaNs are greater than every number, and ``-0.0`` ties with ``0.0``.
``"total"``
    IEEE 754's total order: negative NaNs, numbers with ``-0.0`` before ``0.0``, positive NaNs.
"""

import importlib
from typing import TYPE_CHECKING

from . import distributed
from ._axis import Sorted, argpartition, argsort, partition, sort, sort_pairs, sort_with_indices
from ._core import VERSION
from ._groups import reduce_by_key, unique
from ._library import FloatOrder
from ._loading import load_kernels
from ._ranks import median, quantile, select
from ._search import join, searchsorted
from ._segments import segmented_sort
from ._tables import lexsort, sort_table
from ._top import TopK, TopP, topk, topp

if TYPE_CHECKING:
    from . import torch as torch

__version__ = VERSION

__all__ = [
    "FloatOrder",
    "Sorted",
    "TopK",
    "TopP",
    "argpartition",
    "argsort",
    "distributed",
    "join",
    "lexsort",
    "load_kernels",
    "median",
    "partition",
    "quantile",
    "reduce_by_key",
    "searchsorted",
    "segmented_sort",
    "select",
    "sort",
    "sort_pairs",
    "sort_table",
    "sort_with_indices",
    "topk",
    "topp",
    "unique",
]


def __getattr__(name: str) -> object:
    # `warpsort.torch` imports PyTorch, so it is loaded on first use.
    if name == "torch":
        return importlib.import_module("warpsort.torch")
    raise AttributeError(f"module 'warpsort' has no attribute {name!r}")
