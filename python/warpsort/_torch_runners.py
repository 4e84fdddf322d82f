"""Where PyTorch's calls run: on its current stream, with scratch from its allocator."""

import functools
from typing import Any, cast

import torch
from torch._C._dynamo.guards import _empty_strided_cpu, _empty_strided_cuda
from torch.utils.dlpack import to_dlpack

from ._core import Eager, Runner
from ._library import Function

# Each stream keeps this much scratch, since a small call takes longer to allocate it than to use it.
KEPT_BYTES = 1 << 20

# The handle that means another stream in each thread.
PER_THREAD_STREAM = 2

ON_HOST = Runner.on_host(to_dlpack)


class OutOfMemoryError(torch.OutOfMemoryError, MemoryError):  # type: ignore[misc]
    """Code that handles either of these handles this."""


def raise_if_out_of_memory(error: RuntimeError) -> None:
    """Raises our `OutOfMemoryError` in place of PyTorch's, and of the plain error of its CPU allocator."""
    if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
        raise OutOfMemoryError(str(error)) from None


def allocating(function: Function) -> Function:
    """Has the function raise that error."""

    @functools.wraps(function)
    def wrapped(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            raise

    return cast(Function, wrapped)


def allocate(size: int, device: int) -> tuple[int, object]:
    """The address of scratch for the device's current stream, and its owner."""
    storage = torch.UntypedStorage(size, device=torch.device("cuda", device))
    return storage.data_ptr(), storage


@functools.lru_cache(maxsize=64)
def runner_on(device: int, stream: int, may_keep: bool) -> Runner:
    """A runner uses its stream only during a call, so it may outlive that."""

    def is_outside_a_graph() -> bool:
        """A graph may be replayed on any stream, so it needs scratch of its own. Only the current device can be asked."""
        return device == torch._C._cuda_getDevice() and not torch._C._cuda_isCurrentStreamCapturing()

    kept = (KEPT_BYTES, is_outside_a_graph) if may_keep and stream != PER_THREAD_STREAM else None
    return Runner.on_stream(device, stream, to_dlpack, lambda size: allocate(size, device), kept)


def eager_runner(like: Any, may_keep: bool) -> Runner:
    device = like.get_device()
    # The public form of this query takes as long as a small sort.
    return ON_HOST if device < 0 else runner_on(device, torch._C._cuda_getCurrentRawStream(device), may_keep)


EAGER = Eager(
    tensor_type=torch.Tensor,
    index_type=torch.int64,
    on_host=ON_HOST,
    runner_on=runner_on,
    # A build without CUDA lacks this, and has no tensor to ask it for.
    current_device=getattr(torch._C, "_cuda_getDevice", None),
    # PyTorch's compiled code allocates with these. The dispatcher would take longer than the allocation.
    empty_on_host=_empty_strided_cpu,
    empty_on_device=_empty_strided_cuda,
)
