"""Where PyTorch's calls run: on its current stream, with scratch from its allocator."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch.utils.dlpack import to_dlpack

from ._core import Runner

Function = TypeVar("Function", bound=Callable[..., Any])

# Each stream keeps this much scratch, since a small call takes longer to allocate it than to use it.
KEPT_BYTES = 1 << 20

# The handle that means another stream in each thread.
PER_THREAD_STREAM = 2

ON_HOST = Runner.on_host(to_dlpack)


class OutOfMemoryError(torch.OutOfMemoryError, MemoryError):  # type: ignore[misc]
    """Code that handles either of these handles this."""


def allocating(function: Function) -> Function:
    """Has the function raise our `OutOfMemoryError` in place of PyTorch's, and of the plain error of its CPU allocator."""

    @functools.wraps(function)
    def wrapped(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
                raise OutOfMemoryError(str(error)) from None
            raise

    return cast(Function, wrapped)


def allocate(size: int, device: int) -> tuple[int, object]:
    """The address of scratch for the device's current stream, and its owner."""
    storage = torch.UntypedStorage(size, device=torch.device("cuda", device))
    return storage.data_ptr(), storage


@functools.lru_cache(maxsize=64)
def runner_on(device: int, stream: int, kept_bytes: int) -> Runner:
    """A runner uses its stream only during a call, so it may outlive that."""
    return Runner.on_stream(device, stream, to_dlpack, lambda size: allocate(size, device), kept_bytes=kept_bytes)


def eager_runner(like: Any, may_keep: bool) -> Runner:
    device = like.get_device()
    if device < 0:
        return ON_HOST
    # The public forms of these three queries take as long as a small sort.
    stream = torch._C._cuda_getCurrentRawStream(device)
    # A graph may be replayed on any stream, so it needs scratch of its own.
    keeps = may_keep and device == torch._C._cuda_getDevice() and not torch._C._cuda_isCurrentStreamCapturing()
    return runner_on(device, stream, KEPT_BYTES if keeps and stream != PER_THREAD_STREAM else 0)
