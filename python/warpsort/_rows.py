"""The rows of an array along one axis."""

from types import EllipsisType
from typing import Any

from ._library import library_of
from ._plain import integer

# An axis, None for the flattened array, or an ellipsis if the argument was left out.
Axis = int | None | EllipsisType


def axis_or_dim(axis: Axis, dim: Axis, default: int | None) -> int | None:
    """NumPy's and PyTorch's names for one argument."""
    if dim is ...:
        return default if axis is ... else axis
    if axis is not ...:
        raise TypeError("axis and dim are two names for one argument, so give only one")
    return dim


class Rows:
    """A 0-d array is one row of one item, and with no axis, so is any array whole."""

    def __init__(self, x: object, axis: int | None) -> None:
        self.library = library = library_of(x)
        keys = library.checked(x)
        shape = keys.shape
        self.is_scalar = len(shape) == 0 and axis is not None
        if axis is None or self.is_scalar:
            keys = keys.reshape(-1)
            shape = keys.shape
        dimensions = len(shape)
        given = 0 if axis is None else integer(axis)
        if not -dimensions <= given < dimensions:
            found = 0 if self.is_scalar else dimensions
            raise library.axis_error(f"there is no axis {axis} in an array with {found} dimensions")
        self.keys = keys
        # It counts from the end.
        self.axis = given if given < 0 else given - dimensions
        self.length: int = shape[given]

    def shaped(self, output: Any) -> Any:
        """An output of a call on the rows, which is 0-d again if the array was."""
        return output.reshape(()) if self.is_scalar and output.shape[0] == 1 else output

    def other_lengths(self) -> tuple[int, ...]:
        """The shape without the axis, which has an item for each row."""
        shape = list(self.keys.shape)
        del shape[self.axis]
        return tuple(shape)

    def check_rank(self, rank: int, verb: str) -> None:
        if not -self.length <= rank < self.length:
            raise ValueError(f"can't {verb} {rank} along an axis of length {self.length}")
