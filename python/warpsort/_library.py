"""What the calls need from an array's library, and the choice of that library. None is imported until its array is seen."""

import abc
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, cast

from ._calls import Call
from ._core import Runner
from ._plain import PLAIN_TYPES

Array = TypeVar("Array")
Function = TypeVar("Function", bound=Callable[..., Any])
FloatOrder = Literal["nan_last", "nan_greatest", "total"]
FLOAT_ORDERS = ["nan_last", "nan_greatest", "total"]

KEY_TYPES = [
    *["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"],
    *["float16", "bfloat16", "float32", "float64", "complex64", "complex128"],
]


class Library(abc.ABC):
    """One of PyTorch, CuPy, JAX and NumPy."""

    name: str
    # Its module, for the functions that all four have under one name, such as `where`.
    xp: Any
    # Where the library's own sort puts NaNs, and where its top-k does.
    sort_floats: FloatOrder = "nan_last"
    top_floats: FloatOrder = "nan_last"
    # Whether the common type of integers and floats is that of the floats, however narrow.
    rounds_integers = False

    @abc.abstractmethod
    def index_type(self) -> Any:
        """The type of the indices that calls give."""

    @abc.abstractmethod
    def checked(self, x: Any) -> Any:
        """The array as one that `run` takes, or an error that says why it can't be sorted."""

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
    def as_type(self, x: Any, dtype: Any) -> Any:
        """The array, or a copy if it has another type."""

    @abc.abstractmethod
    def copy(self, x: Any) -> Any:
        """A new, contiguous copy that no gradient passes through."""

    @abc.abstractmethod
    def common_type(self, a: Any, b: Any) -> Any:
        """The type that the library would compare these arrays as."""

    @abc.abstractmethod
    def is_integer(self, x: Any) -> bool: ...

    @abc.abstractmethod
    def is_float(self, x: Any) -> bool: ...

    @abc.abstractmethod
    def is_complex(self, x: Any) -> bool: ...

    @abc.abstractmethod
    def integer_limits(self, x: Any) -> tuple[int, int] | None:
        """The least and the greatest item that the array can hold, if it holds integers or booleans."""

    @abc.abstractmethod
    def take(self, x: Any, indices: Any, axis: int) -> Any:
        """The items at these indices along an axis. Gradients pass through it."""

    @abc.abstractmethod
    def run(self, call: Call, *inputs: Any) -> list[Any]:
        """Makes the call on the inputs' device, in order with the library's own work, and gives its outputs.

        The core compares booleans as bytes, and any byte but 0 is true. So this first makes every true a 1.
        """

    def run_with(self, runner: Runner, call: Call, inputs: Sequence[Any]) -> list[Any]:
        """Allocates the outputs, and has the core fill them from inputs that it can read as they are."""
        if call.is_in_place:
            outputs = call.prefilled(self, inputs)
        else:
            outputs = [self.empty(inputs[0], *output) for output in call.outputs(self.index_type(), *inputs)]
        runner.run(call.name, call.__dict__, inputs, outputs)
        return outputs

    def widest_float(self) -> Any:
        return self.xp.float64

    def first(self, x: Any, length: int) -> Any:
        """The start of a new output. A slice would keep all of its memory."""
        return self.copy(x[:length])

    def without_gradient(self, x: Any) -> Any:
        """The input of a call whose results have no gradient, as the library's own `unique` treats it."""
        return x

    def axis_error(self, message: str) -> Exception:
        return ValueError(message)


def library_of(x: object) -> Library:
    # `torch.compile` traces this, and in PyTorch 2.11 it can't look a type up in a dict.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        import warpsort._torch

        return warpsort._torch.TORCH

    import warpsort._array_api

    return warpsort._array_api.library_of(x)


def memoised(function: Function) -> Function:
    """Lets a call on PyTorch's tensors skip the function, if one with the same options, types and shapes has been through it.

    The function must decide by nothing else.
    """

    @functools.wraps(function)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not arguments or type(arguments[0]) is not torch.Tensor:
            return function(*arguments, **keywords)
        import warpsort._torch

        return warpsort._torch.call_memoised(function, arguments, keywords)

    return cast(Function, wrapped)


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
