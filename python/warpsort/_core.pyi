from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

# An array of the runner's library.
_Array: TypeAlias = Any

class Runner:
    @staticmethod
    def on_host(lend: Callable[[_Array], object]) -> Runner: ...
    @staticmethod
    def on_stream(
        device: int,
        stream: int,
        lend: Callable[[_Array], object],
        allocate: Callable[[int], tuple[int, object]],
        *,
        waits: bool = False,
        kept_bytes: int = 0,
    ) -> Runner: ...
    def sort(
        self,
        keys: _Array,
        keys_out: _Array | None,
        indices: _Array | None,
        axis: int,
        descending: bool,
        float_order: str,
    ) -> None: ...
    def partition(
        self, keys: _Array, keys_out: _Array | None, indices: _Array | None, axis: int, kth: int, float_order: str
    ) -> None: ...
    def top_k(
        self,
        keys: _Array,
        keys_out: _Array,
        indices: _Array,
        axis: int,
        k: int,
        largest: bool,
        is_sorted: bool,
        float_order: str,
    ) -> None: ...
    def search(
        self,
        haystack: _Array,
        needles: _Array,
        positions: _Array,
        rows: int,
        is_upper: bool,
        descending: bool,
        float_order: str,
    ) -> None: ...
    def unique(
        self,
        keys: _Array,
        unique: _Array,
        count: _Array,
        first_indices: _Array | None,
        inverse: _Array | None,
        counts: _Array | None,
        float_order: str,
    ) -> None: ...
    def lexsort(
        self, columns: Sequence[_Array], rows: _Array, descending: Sequence[bool], float_order: str
    ) -> None: ...
    def segmented_sort(
        self, keys: _Array, values: _Array | None, offsets: _Array, check: bool, descending: bool, float_order: str
    ) -> None: ...
    def merge(
        self,
        keys1: _Array,
        keys2: _Array,
        keys_out: _Array,
        values1: _Array | None,
        values2: _Array | None,
        values_out: _Array | None,
        descending: bool,
        float_order: str,
    ) -> None: ...

def sort_table(columns: Sequence[tuple[object, bool, bool]], float_order: str, limit: int) -> bytes: ...
def load_kernels(device: int, keys: Sequence[tuple[str, str]], tables: bool) -> None: ...
def own_stream(device: int) -> int: ...
