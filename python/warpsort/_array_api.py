"""NumPy, CuPy and JAX, which share most names."""

import abc
import functools
import math
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ._core import Runner, own_stream
from ._library import KEY_TYPES, Library, is_sparse_in_memory, unsortable


@functools.cache
def can_sort(dtype: Any) -> bool:
    return getattr(dtype, "name", None) in KEY_TYPES


class NumPyLike(Library):
    def __init__(self, xp: Any) -> None:
        self.xp = xp

    @abc.abstractmethod
    def on_device_of(self, x: Any) -> AbstractContextManager[object]:
        """Makes new arrays go to this one's device."""

    def index_type(self) -> Any:
        return self.xp.int64

    def checked(self, x: Any) -> Any:
        if not can_sort(x.dtype):
            raise unsortable(x.dtype)
        # DLPack counts strides in items, so it can't describe one field of a record array.
        is_askew = any(stride % x.itemsize for stride in x.strides)
        return self.with_one_true(self.copy(x) if is_askew else x)

    def with_one_true(self, x: Any) -> Any:
        if x.dtype.kind != "b":
            return x
        with self.on_device_of(x):
            return self.xp.asarray(x.view(self.xp.uint8) != 0)

    def asarray(self, like: Any, items: object, dtype: Any = None) -> Any:
        with self.on_device_of(like):
            return self.xp.asarray(items, dtype)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        with self.on_device_of(like):
            return self.xp.empty(shape, dtype)

    def positions(self, like: Any) -> Any:
        with self.on_device_of(like):
            return self.xp.arange(len(like), dtype=self.index_type())

    def contiguous(self, x: Any, dtype: Any = None) -> Any:
        with self.on_device_of(x):
            return self.xp.asarray(x, dtype, order="C")

    def copy(self, x: Any) -> Any:
        with self.on_device_of(x):
            return x.copy(order="C")

    def common_type(self, a: Any, b: Any) -> Any:
        return self.xp.result_type(a, b)

    def is_integer(self, x: Any) -> bool:
        return x.dtype.kind in "iu"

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


class NumPy(NumPyLike):
    name = "NumPy"

    def on_device_of(self, x: Any) -> AbstractContextManager[object]:
        return nullcontext()

    def checked(self, x: Any) -> Any:
        if isinstance(x, self.xp.ma.MaskedArray):
            raise TypeError("can't sort a masked array; fill or compress it first")
        x = self.xp.asarray(super().checked(self.xp.asarray(x)), x.dtype.newbyteorder("="))
        is_readable = x.flags.aligned and not is_sparse_in_memory(x.shape, [step // x.itemsize for step in x.strides])
        return x if is_readable else self.copy(x)

    def runner(self, like: Any) -> Runner:
        # Earlier versions of DLPack can't describe an array that is read-only.
        return Runner.on_host(lambda x: x.__dlpack__(max_version=(1, 0)))


class CuPy(NumPyLike):
    name = "CuPy"

    def on_device_of(self, x: Any) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = x.device
        return device

    def runner(self, like: Any) -> Runner:
        device = like.device

        def lend(x: Any) -> object:
            # We use CuPy's own stream, so there is nothing for it to wait for.
            return x.__dlpack__(stream=-1)

        def allocate(size: int) -> tuple[int, object]:
            with device:
                memory = self.xp.cuda.alloc(size)
            return memory.ptr, memory

        return Runner.on_stream(device.id, self.xp.cuda.get_current_stream(device.id).ptr, lend, allocate)


class Jax(NumPyLike):
    """JAX has no current stream, and can't be told of our work. So each call fills new arrays, and waits."""

    name = "JAX"
    sort_floats = "nan_greatest"
    top_floats = "total"

    def __init__(self, jax: Any) -> None:
        super().__init__(jax.numpy)
        self.jax = jax

    def on_device_of(self, x: Any) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = self.jax.default_device(next(iter(x.devices())))
        return context

    def index_type(self) -> Any:
        return self.jax.dtypes.canonicalize_dtype(self.xp.int64)

    def checked(self, x: Any) -> Any:
        if isinstance(x, self.jax.core.Tracer):
            raise TypeError("warpsort needs a concrete array, so it can't run inside jax.jit, jax.grad or jax.vmap")
        if not can_sort(x.dtype):
            raise unsortable(x.dtype)
        if len(x.devices()) != 1:
            raise ValueError(f"the array is spread over {len(x.devices())} devices, but warpsort works on one")
        if x.device.platform not in ("cpu", "gpu"):
            raise TypeError(f"can't sort an array on {x.device}; warpsort needs it on an NVIDIA GPU or on the host")
        return self.with_one_true(x)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        # A copy is sure to have a buffer of its own, where a small constant may be shared.
        new = super().empty(like, shape, dtype)
        return self.copy(new) if math.prod(shape) <= 1 else new

    def contiguous(self, x: Any, dtype: Any = None) -> Any:
        return self.xp.asarray(x, dtype)

    def copy(self, x: Any) -> Any:
        return self.xp.array(x, copy=True)

    def runner(self, like: Any) -> Runner:
        if like.device.platform == "cpu":
            return Runner.on_host(lambda x: x.block_until_ready().__dlpack__())
        device = like.__dlpack_device__()[1]
        stream = own_stream(device)

        def lend(x: Any) -> object:
            return x.block_until_ready().__dlpack__(stream=stream)

        def allocate(size: int) -> tuple[int, object]:
            scratch = self.empty(like, [size], self.xp.uint8)
            return scratch.unsafe_buffer_pointer(), lend(scratch)

        return Runner.on_stream(device, stream, lend, allocate, waits=True)


@functools.cache
def library_named(module: str) -> Library:
    makers: dict[str, Any] = {"numpy": NumPy, "cupy": CuPy, "jax": Jax}
    library: Library = makers[module](sys.modules[module])
    return library


def library_of(x: object) -> Library:
    for name, array_type in [("cupy", "ndarray"), ("numpy", "ndarray"), ("numpy", "generic"), ("jax", "Array")]:
        if isinstance(x, getattr(sys.modules.get(name), array_type, ())):
            return library_named(name)
    raise TypeError(f"expected an array of PyTorch, CuPy, JAX or NumPy, but got {type(x).__name__}")
