"""What the calls need from an array's library, and the choice of that library. None is imported until its array is seen."""

import abc
import sys
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from ._core import Runner
from ._plain import PLAIN_TYPES

Array = TypeVar("Array")
FloatOrder = Literal["nan_last", "nan_greatest", "total"]
FLOAT_ORDERS = ["nan_last", "nan_greatest", "total"]

KEY_TYPES = [
    *["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"],
    *["float16", "bfloat16", "float32", "float64", "complex64", "complex128"],
]


class Library(abc.ABC):
    """One of PyTorch, CuPy, JAX and NumPy."""

    name: str
    # Where the library's own sort puts NaNs, and where its top-k does.
    sort_floats: FloatOrder = "nan_last"
    top_floats: FloatOrder = "nan_last"

    @abc.abstractmethod
    def index_type(self) -> Any:
        """The type of the indices that calls give."""

    @abc.abstractmethod
    def checked(self, x: Any) -> Any:
        """The same items in an array that the core can read, or an error that says why there is none.

        The core compares booleans as bytes, and any byte but 0 is true. So every true becomes a 1.
        """

    @abc.abstractmethod
    def asarray(self, like: Any, items: object, dtype: Any = None) -> Any:
        """A number or a list, as an array on the device of `like`."""

    @abc.abstractmethod
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        """A new, contiguous array on the device of `like`."""

    @abc.abstractmethod
    def positions(self, like: Any) -> Any:
        """A new array of the indices of a 1-d array."""

    @abc.abstractmethod
    def contiguous(self, x: Any, dtype: Any = None) -> Any:
        """The array, or a copy if it isn't contiguous or has another type."""

    @abc.abstractmethod
    def copy(self, x: Any) -> Any:
        """A new, contiguous copy that no gradient passes through."""

    @abc.abstractmethod
    def common_type(self, a: Any, b: Any) -> Any:
        """The type that the library would compare these arrays as."""

    @abc.abstractmethod
    def is_integer(self, x: Any) -> bool: ...

    @abc.abstractmethod
    def is_complex(self, x: Any) -> bool: ...

    @abc.abstractmethod
    def integer_limits(self, x: Any) -> tuple[int, int] | None:
        """The least and the greatest item that the array can hold, if it holds integers or booleans."""

    @abc.abstractmethod
    def take(self, x: Any, indices: Any, axis: int) -> Any:
        """The items at these indices along an axis. Gradients pass through it."""

    def has_tangent(self, x: Any) -> bool:
        """Whether the array has a gradient in forward mode."""
        return False

    def wants_gradient(self, x: Any) -> bool:
        """Whether a gradient has to follow the array's items, in either mode."""
        return False

    @abc.abstractmethod
    def runner(self, like: Any) -> Runner:
        """What runs the core's calls on the device of `like`, in order with the library's own work."""


def library_of(x: object) -> Library:
    # `torch.compile` traces this, and in PyTorch 2.11 it can't look a type up in a dict.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        import warpsort._torch

        return warpsort._torch.TORCH

    import warpsort._array_api

    return warpsort._array_api.library_of(x)


def checked_with(library: Library, x: object) -> Any:
    """A further array of a call, which must be of the first one's library."""
    other = library_of(x)
    if other is not library:
        raise TypeError(f"a call takes arrays of one library, but got both {library.name}'s and {other.name}'s")
    return library.checked(x)


def array_like(library: Library, like: Any, x: object) -> Any:
    """A further array of a call, which may be given as a Python number or list."""
    if type(x) is type(like):
        return library.checked(x)
    return checked_with(library, library.asarray(like, x) if isinstance(x, PLAIN_TYPES) else x)


def indices_like(library: Library, like: Any, x: object) -> Any:
    """The same, where plain numbers don't take the type of `like`."""
    if isinstance(x, PLAIN_TYPES):
        like = library.empty(like, [0], library.index_type())
    return array_like(library, like, x)


def unsortable(dtype: object) -> TypeError:
    return TypeError(f"can't sort items of type {dtype}; warpsort takes {', '.join(KEY_TYPES)}")


def float_order_or(float_order: str | None, default: FloatOrder) -> str:
    """A call's `float_order`, checked."""
    if float_order is not None and float_order not in FLOAT_ORDERS:
        raise ValueError(f"float_order must be one of {FLOAT_ORDERS}, not {float_order!r}")
    return float_order or default


def is_sparse_in_memory(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether a host array should be packed first. The core uploads all that lies between its items."""
    items = 1
    reach = 0
    for length, stride in zip(shape, strides, strict=True):
        items *= length
        reach += (length - 1) * abs(stride)
    return reach > 4 * items
