"""PyTorch."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode
from torch.utils.dlpack import to_dlpack

from ._core import Queue
from ._library import KEY_TYPES, Library, host_queue, is_sparse_in_memory, queue_of, unsortable

SORTABLE = {getattr(torch, name) for name in KEY_TYPES}

# PyTorch can't index its wider unsigned types, so they move as these.
SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}

# Each stream keeps this much scratch, since a small call takes longer to allocate it than to use it.
KEPT_BYTES = 1 << 20


class OutOfMemoryError(torch.OutOfMemoryError, MemoryError):  # type: ignore[misc]
    """Code that handles either of these handles this."""


def allocation_error(error: RuntimeError) -> RuntimeError:
    return OutOfMemoryError(str(error)) if "memory" in str(error) else error


def allocate(size: int, device: int) -> tuple[int, object]:
    """The address of scratch for the device's current stream, and its owner."""
    try:
        storage = torch.UntypedStorage(size, device=torch.device("cuda", device))
    except RuntimeError as error:
        raise allocation_error(error) from None
    return storage.data_ptr(), storage


@functools.lru_cache(maxsize=64)
def queue_with_scratch(device: int, stream: int) -> tuple[Queue, tuple[int, int], object]:
    """A queue, scratch that only it uses, and that scratch's owner. A queue takes the calls of several threads in turn."""
    address, owner = allocate(KEPT_BYTES, device)
    return queue_of(device, stream), (address, KEPT_BYTES), owner


def run_now(
    name: str, inputs: list[Any], outputs: list[Any], options: list[int], wait: bool, may_keep: bool = False
) -> None:
    lent_inputs = [to_dlpack(x) for x in inputs]
    lent_outputs = [to_dlpack(x) for x in outputs]
    device = inputs[0].get_device()
    if device < 0:
        host_queue().run(name, lent_inputs, lent_outputs, options)
        return

    # The public forms of these three queries take as long as a small sort. PyTorch never destroys a stream.
    stream = torch._C._cuda_getCurrentRawStream(device)
    # A graph may be replayed on any stream, so it needs scratch of its own.
    if may_keep and device == torch._C._cuda_getDevice() and not torch._C._cuda_isCurrentStreamCapturing():
        queue, kept, _owner = queue_with_scratch(device, stream)
    else:
        queue, kept = queue_of(device, stream), (0, 0)
    queue.enqueue(name, lent_inputs, lent_outputs, options, lambda size: allocate(size, device), wait, kept)


# The same as an operator, which `torch.compile` and `make_fx` keep in their graphs. It returns nothing, so it needs no
# rule for shapes. It keeps no scratch, since the compiler's own graphs allow no allocation to outlive a call.
run_compiled = torch.library.custom_op(
    "warpsort::run",
    run_now,
    mutates_args=["outputs"],
    schema="(str name, Tensor[] inputs, Tensor(a!)[] outputs, SymInt[] options, bool wait) -> ()",
)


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

    def run(self, name: str, inputs: list[Any], outputs: list[Any], options: list[int], wait: bool = False) -> None:
        # A tracer sees only operators. Without one, its graph would return outputs that nothing wrote.
        if torch.compiler.is_compiling() or is_in_torch_dispatch_mode():
            run_compiled(name, [x.detach() for x in inputs], outputs, options, wait)
        elif torch.jit.is_tracing():
            raise TypeError("torch.jit.trace can't record a call of warpsort; use torch.compile or torch.export")
        else:
            run_now(name, inputs, outputs, options, wait, may_keep=True)


TORCH = Torch()
