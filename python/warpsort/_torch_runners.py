"""Where PyTorch's calls run: on its current stream, with scratch from its allocator."""

import functools
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from ._core import Runner

# Each stream keeps this much scratch, since a small call takes longer to allocate it than to use it.
KEPT_BYTES = 1 << 20

# The handle that means another stream in each thread.
PER_THREAD_STREAM = 2

ON_HOST = Runner.on_host(to_dlpack)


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
