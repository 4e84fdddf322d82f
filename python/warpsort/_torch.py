"""PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _is_tracing
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from ._calls import CALLS, Call
from ._library import KEY_TYPES, Library, is_sparse_in_memory, unsortable
from ._torch_operators import define_operator, dispatch, has_tangent
from ._torch_runners import EAGER, allocating, eager_runner, raise_if_out_of_memory

SORTABLE = {getattr(torch, name) for name in KEY_TYPES}

# PyTorch can't index its wider unsigned types, so they move as these.
SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}

# An output of up to this size keeps its memory when it is cut short, since a copy would take as long as the call.
MOST_SPARE_BYTES = 1 << 16


def is_any_mode_on() -> bool:
    """Whether a tracer, a transform or forward autograd has to see every call."""
    if is_dynamo_compiling() or is_in_torch_dispatch_mode() or forward_ad._current_level >= 0:
        return True
    return bool(_are_functorch_transforms_active() or _is_tracing())


def is_watched(inputs: Sequence[Any]) -> bool:
    """Whether one of those, autograd or a tensor's class has to see the call. They see only operators."""
    return is_any_mode_on() or any(type(x) is not Tensor or x.requires_grad for x in inputs)


def call_memoised(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if is_any_mode_on():
        return function(*arguments, **keywords)
    try:
        return EAGER.call(function, arguments, keywords)
    except RuntimeError as error:
        raise_if_out_of_memory(error)
        raise


def readable(x: Any, takes_strides: bool) -> Any:
    """The same items in a tensor that the core can read."""
    if not takes_strides or (x.is_cpu and is_sparse_in_memory(x.shape, x.stride())):
        x = x.contiguous()
    if x.dtype is torch.bool:
        return x.view(torch.uint8) != 0
    # A view can be conjugated or negated in name only, which DLPack doesn't show.
    return x.resolve_conj().resolve_neg() if x.is_neg() or x.is_conj() else x


class Torch(Library):
    name = "PyTorch"
    sort_floats = "nan_greatest"
    top_floats = "nan_greatest"
    rounds_integers = True
    xp = torch

    def index_type(self) -> Any:
        return torch.int64

    def checked(self, x: Any) -> Any:
        if x.dtype not in SORTABLE:
            raise unsortable(x.dtype)
        if x.layout is not torch.strided or x.is_nested:
            raise TypeError("can't sort a sparse or nested tensor")
        if not x.is_cuda and not x.is_cpu:
            raise TypeError(f"can't sort a tensor on {x.device}; warpsort needs it on an NVIDIA GPU or on the host")
        return x

    def asarray(self, like: Any, items: object, dtype: Any = None) -> Any:
        is_inexact = like.is_floating_point() or like.is_complex()
        return torch.as_tensor(items, dtype=like.dtype if is_inexact else dtype, device=like.device)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        # PyTorch parses the shape much faster if it is named.
        return like.new_empty(size=shape, dtype=dtype)

    def positions(self, like: Any) -> Any:
        return torch.arange(like.shape[0], device=like.device)

    @allocating
    def as_type(self, x: Any, dtype: Any) -> Any:
        return x if dtype == x.dtype else x.to(dtype)

    @allocating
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

    def is_float(self, x: Any) -> bool:
        return bool(x.is_floating_point())

    def is_complex(self, x: Any) -> bool:
        return bool(x.is_complex())

    def integer_limits(self, x: Any) -> tuple[int, int] | None:
        if not self.is_integer(x):
            return (0, 1) if x.dtype is torch.bool else None
        limits = torch.iinfo(x.dtype)
        return limits.min, limits.max

    @allocating
    def take(self, x: Any, indices: Any, axis: int) -> Any:
        if x.dtype in SIGNED:
            return x.view(SIGNED[x.dtype]).gather(axis, indices).view(x.dtype)
        return x.gather(axis, indices)

    def first(self, x: Any, length: int) -> Any:
        is_small = not is_watched([x]) and x.nbytes <= MOST_SPARE_BYTES
        return x.resize_(length) if is_small else super().first(x, length)

    def without_gradient(self, x: Any) -> Any:
        if forward_ad._current_level >= 0 and has_tangent(x):
            raise TypeError("no gradient passes through this call, but the tensor has a tangent; detach it first")
        return x.detach() if x.requires_grad else x

    def run(self, call: Call, *inputs: Any) -> list[Any]:
        # Going through the dispatcher would add as much time as a small sort takes.
        try:
            outputs = None if is_any_mode_on() or call.is_in_place else EAGER.run_if_plain(call, inputs)
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            raise
        if outputs is not None:
            return outputs
        if not is_watched(inputs):
            return self.run_now(call, inputs, True)
        if any(type(x).__name__ == "DTensor" for x in inputs):
            from ._torch_sharded import run_sharded

            return run_sharded(self.run, call, inputs)
        return dispatch(call, *inputs)

    def run_now(self, call: Call, inputs: Sequence[Any], may_keep: bool) -> list[Any]:
        try:
            arrays = [readable(inputs[0], call.takes_strides), *[readable(x, False) for x in inputs[1:]]]
            return self.run_with(eager_runner(arrays[0], may_keep), call, arrays)
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            raise


TORCH = Torch()

for kind in CALLS:
    define_operator(TORCH, kind)
