"""PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from ._core import Runner
from ._library import KEY_TYPES, Library, is_sparse_in_memory, unsortable
from ._torch_runners import TRACED, allocation_error, eager_runner

SORTABLE = {getattr(torch, name) for name in KEY_TYPES}

# PyTorch can't index its wider unsigned types, so they move as these.
SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def with_one_true(x: Any) -> Any:
    """The booleans, each with a byte of 0 or 1."""
    return x.view(torch.uint8) != 0


# The same as an operator, since the compiler of PyTorch 2.11 can't view booleans as bytes.
with_one_true_compiled = torch.library.custom_op(
    "warpsort::with_one_true", with_one_true, mutates_args=[], schema="(Tensor x) -> Tensor"
)
with_one_true_compiled.register_fake(with_one_true)


def is_wrapper(x: Any) -> bool:
    """Whether the tensor's class answers for its operators, as those of distributed and of fake tensors do."""
    return type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


class Torch(Library):
    name = "PyTorch"
    sort_floats = "nan_greatest"
    top_floats = "nan_greatest"

    def index_type(self) -> Any:
        return torch.int64

    def checked(self, x: Any) -> Any:
        if x.dtype not in SORTABLE:
            raise unsortable(x.dtype)
        if x.layout is not torch.strided or x.is_nested:
            raise TypeError("can't sort a sparse or nested tensor")
        if type(x) is not torch.Tensor and not torch.compiler.is_compiling() and is_wrapper(x):
            raise TypeError(f"can't sort a {type(x).__name__}, which has no data of its own; pass a plain tensor")
        if not x.is_cuda:
            if not x.is_cpu:
                raise TypeError(f"can't sort a tensor on {x.device}; warpsort needs it on an NVIDIA GPU or on the host")
            if is_sparse_in_memory(x.shape, x.stride()):
                x = x.contiguous()
        if x.dtype is torch.bool:
            return with_one_true_compiled(x) if torch.compiler.is_compiling() else with_one_true(x)
        # A view can be conjugated or negated in name only, which DLPack doesn't show.
        return (x.resolve_conj() if x.is_complex() else x).resolve_neg()

    def asarray(self, like: Any, items: object, dtype: Any = None) -> Any:
        is_inexact = like.is_floating_point() or like.is_complex()
        return torch.as_tensor(items, dtype=like.dtype if is_inexact else dtype, device=like.device)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        try:
            # PyTorch parses the shape much faster if it is named.
            return like.new_empty(size=shape, dtype=dtype)
        except RuntimeError as error:
            raise allocation_error(error) from None

    def positions(self, like: Any) -> Any:
        return torch.arange(like.shape[0], device=like.device)

    def contiguous(self, x: Any, dtype: Any = None) -> Any:
        return (x if dtype is None or dtype == x.dtype else x.to(dtype)).contiguous()

    def copy(self, x: Any) -> Any:
        return x.detach().clone(memory_format=torch.contiguous_format)

    def common_type(self, a: Any, b: Any) -> Any:
        if a.dtype == b.dtype:
            return a.dtype
        try:
            return torch.promote_types(a.dtype, b.dtype)
        except RuntimeError:
            raise TypeError(f"PyTorch can't compare {a.dtype} with {b.dtype}") from None

    def is_integer(self, x: Any) -> bool:
        return not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool)

    def is_complex(self, x: Any) -> bool:
        return bool(x.is_complex())

    def integer_limits(self, x: Any) -> tuple[int, int] | None:
        if not self.is_integer(x):
            return (0, 1) if x.dtype is torch.bool else None
        limits = torch.iinfo(x.dtype)
        return limits.min, limits.max

    def take(self, x: Any, indices: Any, axis: int) -> Any:
        if x.dtype in SIGNED:
            return x.view(SIGNED[x.dtype]).gather(axis, indices).view(x.dtype)
        return x.gather(axis, indices)

    def has_tangent(self, x: Any) -> bool:
        return forward_ad.unpack_dual(x).tangent is not None

    def wants_gradient(self, x: Any) -> bool:
        return bool(x.requires_grad and torch.is_grad_enabled()) or self.has_tangent(x)

    def runner(self, like: Any) -> Runner:
        # A tracer sees only operators. Without one, its graph would return outputs that nothing wrote.
        if torch.compiler.is_compiling() or is_in_torch_dispatch_mode():
            return TRACED
        if torch.jit.is_tracing():
            raise TypeError("torch.jit.trace can't record a call of warpsort; use torch.compile or torch.export")
        return eager_runner(like, may_keep=True)


TORCH = Torch()
