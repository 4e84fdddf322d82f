from collections.abc import Callable, Sequence

class Queue:
    def __init__(self, device: int, stream: int | None = None, owner: object = None) -> None: ...
    @property
    def stream(self) -> int: ...
    def enqueue(
        self,
        name: str,
        inputs: Sequence[object],
        outputs: Sequence[object],
        options: Sequence[int],
        allocate: Callable[[int], tuple[int, object]],
        wait: bool,
        kept: tuple[int, int] = (0, 0),
    ) -> None: ...
    def run(self, name: str, inputs: Sequence[object], outputs: Sequence[object], options: Sequence[int]) -> None: ...
    def sort_table(self, columns: Sequence[tuple[object, bool, bool]], floats: int, limit: int) -> bytes: ...
