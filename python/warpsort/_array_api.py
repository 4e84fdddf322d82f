"""What NumPy, CuPy and JAX share, and CuPy itself."""

import functools
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ._calls import Call
from ._core import Runner
from ._library import KEY_TYPES, Library, unsortable


@functools.cache
def can_sort(dtype: Any) -> bool:
    return getattr(dtype, "name", None) in KEY_TYPES


class NumPyLike(Library):
    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def on_device_of(self, x: Any) -> AbstractContextManager[object]:
        """Makes new arrays go to this one's device."""
        return nullcontext()

    def index_type(self) -> Any:
        return self.xp.int64

    def checked(self, x: Any) -> Any:
        if not can_sort(x.dtype):
            raise unsortable(x.dtype)
        return x

    def readable(self, call: Call, inputs: Sequence[Any]) -> list[Any]:
        """The same items in arrays that the core can read."""
        arrays = []
        for position, x in enumerate(inputs):
            if not self.has_layout(x, call.takes_strides and position == 0):
                x = self.copy(x)
            if x.dtype.kind == "b":
                with self.on_device_of(x):
                    x = self.xp.asarray(x.view(self.xp.uint8) != 0)
            arrays.append(x)
        return arrays

    def has_layout(self, x: Any, takes_strides: bool) -> bool:
        """Whether the core can read the array where it is."""
        # DLPack counts strides in items, so it can't describe one field of a record array.
        return (takes_strides or x.flags.c_contiguous) and not any(stride % x.itemsize for stride in x.strides)

    def asarray(self, like: Any, items: object, dtype: Any = None) -> Any:
        with self.on_device_of(like):
            return self.xp.asarray(items, dtype)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        with self.on_device_of(like):
            return self.xp.empty(shape, dtype)

    def positions(self, like: Any) -> Any:
        with self.on_device_of(like):
            return self.xp.arange(len(like), dtype=self.index_type())

    def as_type(self, x: Any, dtype: Any) -> Any:
        with self.on_device_of(x):
            return self.xp.asarray(x, dtype)

    def copy(self, x: Any) -> Any:
        with self.on_device_of(x):
            return x.copy(order="C")

    def common_type(self, a: Any, b: Any) -> Any:
        return self.xp.result_type(a, b)

    def is_integer(self, x: Any) -> bool:
        return x.dtype.kind in "iu"

    def is_float(self, x: Any) -> bool:
        return bool(x.dtype.kind == "f" or x.dtype.name == "bfloat16")

    def is_complex(self, x: Any) -> bool:
        return bool(x.dtype.kind == "c")

    def integer_limits(self, x: Any) -> tuple[int, int] | None:
        if not self.is_integer(x):
            return (0, 1) if x.dtype.kind == "b" else None
        limits = self.xp.iinfo(x.dtype)
        return limits.min, limits.max

    def take(self, x: Any, indices: Any, axis: int) -> Any:
        with self.on_device_of(x):
            return self.xp.take_along_axis(x, indices, axis)


class CuPy(NumPyLike):
    name = "CuPy"

    def on_device_of(self, x: Any) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = x.device
        return device

    def run(self, call: Call, *inputs: Any) -> list[Any]:
        device = inputs[0].device

        def lend(x: Any) -> object:
            # We use CuPy's own stream, so there is nothing for it to wait for.
            return x.__dlpack__(stream=-1)

        def allocate(size: int) -> tuple[int, object]:
            with device:
                memory = self.xp.cuda.alloc(size)
            return memory.ptr, memory

        runner = Runner.on_stream(device.id, self.xp.cuda.get_current_stream(device.id).ptr, lend, allocate)
        return self.run_with(runner, call, self.readable(call, inputs))


@functools.cache
def library_named(module: str) -> Library:
    if module == "jax":
        from ._jax import JAX

        return JAX
    if module == "numpy":
        from ._numpy import NUMPY

        return NUMPY
    return CuPy(sys.modules[module])


def library_of(x: object) -> Library:
    for name, array_type in [("cupy", "ndarray"), ("numpy", "ndarray"), ("numpy", "generic"), ("jax", "Array")]:
        if isinstance(x, getattr(sys.modules.get(name), array_type, ())):
            return library_named(name)
    raise TypeError(f"expected an array of PyTorch, CuPy, JAX or NumPy, but got {type(x).__name__}")
