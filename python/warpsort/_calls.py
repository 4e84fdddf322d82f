"""The core's calls, each as a function from a list of arrays to a list of new arrays.

A class's fields are its call's options, and its methods are the rules for shapes, gradients and batches. From those,
`_torch_operators` makes an operator of PyTorch and `_jax` a custom call of XLA. `ops.rs` reads the same options and arrays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from ._library import Library

# The shape and the type of an output.
Output = tuple[Sequence[int], Any]

# Takes a call and its inputs, and makes it in such a way that no gradient passes through.
Run = Callable[..., list[Any]]


class Call:
    name: ClassVar[str]
    # Whether the first input may have any strides. The core needs all others contiguous.
    takes_strides: ClassVar[bool] = False
    # Whether it makes a batch of calls if all its arrays get one more dimension in front.
    takes_batches: ClassVar[bool] = False
    # Whether it works on its outputs in place.
    is_in_place: ClassVar[bool] = False

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        """What it gives for these inputs, if indices have the type `index`."""
        raise NotImplementedError

    def prefilled(self, library: "Library", inputs: Sequence[Any]) -> list[Any]:
        """The outputs of a call in place, as they must start."""
        raise NotImplementedError

    def gives_items(self) -> bool:
        """Whether it gives items of its inputs, or sums of them, and not only indices."""
        return True

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        """Its outputs, made in such a way that the library can differentiate them."""
        raise TypeError(f"no gradient passes through {self.name}; stop the gradient of its arguments first")

    def shares(self, position: int, array: Any) -> bool:
        """Whether a whole batch can use one copy of this input."""
        return False


@dataclass(unsafe_hash=True)
class AlongAxis(Call):
    """A call on each row of its first input. The axis is negative, so it stays right in a batch."""

    takes_strides = True
    takes_batches = True

    axis: int

    def shape_with(self, keys: Any, kept: int) -> list[int]:
        shape = list(keys.shape)
        shape[self.axis] = kept
        return shape

    def taken(self, library: "Library", keys: Any, indices: Any) -> Any:
        """The keys at these indices, and zero where one is -1."""
        return library.xp.where(indices >= 0, library.take(keys, indices.clip(0), self.axis), 0)


@dataclass(unsafe_hash=True)
class Rearrangement(AlongAxis):
    """Keys -> the keys in their new places, their old indices, or both."""

    wants_keys: bool
    wants_indices: bool
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        keys = inputs[0]
        return [(keys.shape, keys.dtype)] * self.wants_keys + [(keys.shape, index)] * self.wants_indices

    def gives_items(self) -> bool:
        return self.wants_keys

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        (indices,) = run(replace(self, wants_keys=False, wants_indices=True), *inputs)
        return [library.take(inputs[0], indices, self.axis)] + [indices] * self.wants_indices


@dataclass(unsafe_hash=True)
class Sort(Rearrangement):
    name = "sort"

    descending: bool


@dataclass(unsafe_hash=True)
class Partition(Rearrangement):
    name = "partition"

    kth: int


@dataclass(unsafe_hash=True)
class SortPairs(Call):
    """1-d keys, their values -> both, in the order of the keys."""

    name = "sort_pairs"

    descending: bool
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        return [(x.shape, x.dtype) for x in inputs]

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        (order,) = run(Sort(-1, False, True, self.float_order, self.descending), inputs[0])
        return [library.take(x, order, 0) for x in inputs]


@dataclass(unsafe_hash=True)
class Select(AlongAxis):
    """Keys -> those that sort to these ranks."""

    name = "select"

    ranks: Sequence[int]
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        return [(self.shape_with(inputs[0], len(self.ranks)), inputs[0].dtype)]

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        (order,) = run(Sort(self.axis, False, True, self.float_order, False), *inputs)
        indices = order[(..., list(self.ranks), *[slice(None)] * (-1 - self.axis))]
        return [library.take(inputs[0], indices, self.axis)]


@dataclass(unsafe_hash=True)
class TopK(AlongAxis):
    """Keys, and maybe each row's length and each row's k -> the top keys, their indices."""

    name = "top_k"

    k: int
    largest: bool
    is_sorted: bool
    float_order: str
    has_lengths: bool = False
    has_ks: bool = False
    check: bool = False

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        shape = self.shape_with(inputs[0], self.k)
        return [(shape, inputs[0].dtype), (shape, index)]

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        _, indices = run(self, *inputs)
        if self.has_lengths or self.has_ks:
            return [self.taken(library, inputs[0], indices), indices]
        return [library.take(inputs[0], indices, self.axis), indices]


@dataclass(unsafe_hash=True)
class TopP(AlongAxis):
    """Weights, each row's share -> the first k weights of each nucleus, their indices, each nucleus's size."""

    name = "top_p"

    k: int
    check: bool
    float_order: str = "nan_last"

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        weights, shares = inputs
        shape = self.shape_with(weights, self.k)
        return [(shape, weights.dtype), (shape, index), (shares.shape, index)]

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        _, indices, counts = run(self, *inputs)
        return [self.taken(library, inputs[0], indices), indices, counts]


@dataclass(unsafe_hash=True)
class Search(Call):
    """Sorted rows, as many equal shares of needles -> each needle's place in its row."""

    name = "search"
    takes_batches = True

    is_upper: bool
    descending: bool
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        return [(inputs[1].shape, index)]

    def gives_items(self) -> bool:
        return False

    def shares(self, position: int, array: Any) -> bool:
        return position == 0 and array.ndim == 1


@dataclass(unsafe_hash=True)
class Join(Call):
    """A sorted haystack, needles -> each pair's position in the one and in the other, the number of pairs as 8 bytes."""

    name = "join"

    pairs: int
    float_order: str
    check: bool = True

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        return [([self.pairs], index), ([self.pairs], index), ([2], index)]

    def gives_items(self) -> bool:
        return False


@dataclass(unsafe_hash=True)
class Gather(Call):
    """Values, indices -> the values at those indices of the flattened array. It fails for one that is out of range."""

    name = "gather"

    check: bool = True

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        values, indices = inputs
        return [(indices.shape, values.dtype)]

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        # Only searches use it, and their results have no gradient.
        return run(self, *inputs)


@dataclass(unsafe_hash=True)
class Unique(Call):
    """1-d keys -> the number of distinct ones, those, and whichever is wanted of their first indices, inverse and counts.

    Here and in the calls on runs, an output has room for as many items as there are keys.
    """

    name = "unique"

    wants_first_indices: bool
    wants_inverse: bool
    wants_counts: bool
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        keys = inputs[0]
        extras = self.wants_first_indices + self.wants_inverse + self.wants_counts
        return [((), index), (keys.shape, keys.dtype)] + [(keys.shape, index)] * extras


@dataclass(unsafe_hash=True)
class Runs(Call):
    """1-d keys -> the number of runs of keys that tie, each one's first key, and maybe each one's length."""

    name = "runs"

    wants_lengths: bool
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        keys = inputs[0]
        return [((), index), (keys.shape, keys.dtype)] + [(keys.shape, index)] * self.wants_lengths


@dataclass(unsafe_hash=True)
class RunNumbers(Call):
    """Keys -> the number of runs in the flattened array, each key's run."""

    name = "run_numbers"

    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        return [((), index), (inputs[0].shape, index)]

    def gives_items(self) -> bool:
        return False


@dataclass(unsafe_hash=True)
class Reduce(Call):
    """1-d keys, their values -> the number of runs, each one's first key, each one's sum, minimum or maximum."""

    name = "reduce"

    reduction: str
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        keys, values = inputs
        return [((), index), (keys.shape, keys.dtype), (keys.shape, values.dtype)]


@dataclass(unsafe_hash=True)
class Lexsort(Call):
    """Columns, from the most significant -> the first `limit` sorted rows."""

    name = "lexsort"

    descending: Sequence[bool]
    limit: int
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        return [([self.limit], index)]

    def gives_items(self) -> bool:
        return False


@dataclass(unsafe_hash=True)
class SegmentedSort(Call):
    """1-d keys, offsets -> the keys with each segment sorted, and maybe their old indices."""

    name = "segmented_sort"
    is_in_place = True

    wants_indices: bool
    descending: bool
    float_order: str
    check: bool

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        keys = inputs[0]
        return [(keys.shape, keys.dtype)] + [(keys.shape, index)] * self.wants_indices

    def prefilled(self, library: "Library", inputs: Sequence[Any]) -> list[Any]:
        keys = inputs[0]
        return [library.copy(keys), library.positions(keys)] if self.wants_indices else [library.copy(keys)]

    def differentiably(self, library: "Library", run: Run, inputs: Sequence[Any]) -> list[Any]:
        _, indices = run(replace(self, wants_indices=True), *inputs)
        return [library.take(inputs[0], indices, 0)] + [indices] * self.wants_indices


@dataclass(unsafe_hash=True)
class Merge(Call):
    """Two sorted arrays of keys, and maybe the values of each -> all the keys in order, and maybe their values."""

    name = "merge"

    has_values: bool
    descending: bool
    float_order: str

    def outputs(self, index: Any, /, *inputs: Any) -> list[Output]:
        length = inputs[0].shape[0] + inputs[1].shape[0]
        return [([length], first.dtype) for first in inputs[::2]]


CALLS: list[type[Call]] = [
    *[Sort, Partition, SortPairs, Select, TopK, TopP],
    *[Search, Join, Gather, Unique, Runs, RunNumbers, Reduce],
    *[Lexsort, SegmentedSort, Merge],
]
