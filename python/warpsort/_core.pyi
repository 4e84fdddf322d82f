from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

# An array of the runner's library.
_Array: TypeAlias = Any

VERSION: str

class Runner:
    @staticmethod
    def on_host(lend: Callable[[_Array], object]) -> Runner: ...
    @staticmethod
    def on_stream(
        device: int,
        stream: int,
        lend: Callable[[_Array], object],
        allocate: Callable[[int], tuple[int, object]],
        kept: tuple[int, Callable[[], bool]] | None = None,
    ) -> Runner: ...
    def run(self, name: str, options: dict[str, Any], inputs: Sequence[_Array], outputs: Sequence[_Array]) -> None: ...

class Eager:
    def __init__(
        self,
        *,
        tensor_type: type,
        index_type: object,
        on_host: Runner,
        runner_on: Callable[[int, int, bool], Runner],
        current_device: Callable[[], int] | None,
        empty_on_host: Callable[..., _Array],
        empty_on_device: Callable[..., _Array],
    ) -> None: ...
    def run_if_plain(self, call: object, inputs: tuple[_Array, ...]) -> list[_Array] | None: ...
    def call(self, function: Callable[..., object], arguments: tuple[object, ...], keywords: dict[str, Any]) -> Any: ...

# Arrow's capsules for the schema and the data of one array.
_Chunk: TypeAlias = tuple[object, object]
# A column's chunks, whether it descends, and whether its nulls come first.
_Key: TypeAlias = tuple[Sequence[_Chunk], bool, bool]

def sort_rows(keys: Sequence[_Key], float_order: str, limit: int) -> object: ...
def sorted_columns(
    keys: Sequence[_Key], float_order: str, limit: int, columns: Sequence[Sequence[_Chunk]]
) -> list[list[object]]: ...
def load_kernels(device: int, types: Sequence[str], float_order: str, tables: bool) -> None: ...
def xla_handlers() -> list[object]: ...
