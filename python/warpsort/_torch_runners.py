"""Where PyTorch's calls run: at once on its current stream, or as operators that its tracers record."""

import functools
import re
from collections.abc import Callable
from typing import Any, cast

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


def define_operator(call: str, parameters: str) -> Any:
    """One of a runner's calls as an operator, which `torch.compile` and `make_fx` keep in their graphs.

    It returns nothing, so it needs no rule for shapes. It keeps no scratch, since the compiler's own graphs allow no
    allocation to outlive a call.
    """

    def run(*arguments: Any) -> None:
        like = arguments[0][0] if isinstance(arguments[0], list) else arguments[0]
        getattr(eager_runner(like, may_keep=False), call)(*arguments)

    outputs = re.findall(r"!\)\?? (\w+)", parameters)
    schema = f"({parameters}) -> ()"
    return torch.library.custom_op(f"warpsort::{call}_into", run, mutates_args=outputs, schema=schema)


# The parameters of each call, but for the `float_order` that all have last. A `!` marks an output.
PARAMETERS = {
    "sort": "Tensor keys, Tensor(a!)? keys_out, Tensor(b!)? indices, int axis, bool descending",
    "partition": "Tensor keys, Tensor(a!)? keys_out, Tensor(b!)? indices, int axis, SymInt kth",
    "top_k": "Tensor keys, Tensor(a!) keys_out, Tensor(b!) indices, int axis, SymInt k, bool largest, bool is_sorted",
    "search": "Tensor haystack, Tensor needles, Tensor(a!) positions, SymInt rows, bool is_upper, bool descending",
    "unique": (
        "Tensor keys, Tensor(a!) unique, Tensor(b!) count, "
        "Tensor(c!)? first_indices, Tensor(d!)? inverse, Tensor(e!)? counts"
    ),
    "lexsort": "Tensor[] columns, Tensor(a!) rows, bool[] descending",
    "segmented_sort": "Tensor(a!) keys, Tensor(b!)? values, Tensor offsets, bool check, bool descending",
    "merge": (
        "Tensor keys1, Tensor keys2, Tensor(a!) keys_out, "
        "Tensor? values1, Tensor? values2, Tensor(b!)? values_out, bool descending"
    ),
}
OPERATORS = {call: define_operator(call, f"{parameters}, str float_order") for call, parameters in PARAMETERS.items()}


def without_gradient(argument: Any) -> Any:
    if isinstance(argument, list):
        return [without_gradient(item) for item in argument]
    return argument.detach() if isinstance(argument, torch.Tensor) and argument.requires_grad else argument


class TracedRunner:
    """Has the calls of a `Runner`, and makes them through their operators."""

    def __getattr__(self, call: str) -> Callable[..., None]:
        return lambda *arguments, **named: OPERATORS[call](
            *[without_gradient(argument) for argument in arguments],
            **{name: without_gradient(argument) for name, argument in named.items()},
        )


TRACED = cast(Runner, TracedRunner())
