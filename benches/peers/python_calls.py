"""Times the Python package beside PyTorch and CuPy, in wall time until the result is ready."""

import statistics
import time
from collections.abc import Callable
from types import ModuleType

import torch
import warpsort

TOP = 50
# Each distinct key of `unique` and of the first column of `lexsort` occurs about this often.
REPEATS = 40

Call = Callable[[], object]


def median_ms(call: Call, calls: int) -> float:
    # Both libraries use the default stream. `torch.cuda.synchronize` would add microseconds of its own Python code.
    wait = torch.cuda.current_stream().synchronize
    times = []
    for _ in range(calls + 2):
        start = time.perf_counter()
        call()
        wait()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[2:])


def with_torch(name: str, scores: torch.Tensor, ids: torch.Tensor) -> tuple[Call, Call]:
    haystack = scores.sort().values
    calls: dict[str, tuple[Call, Call]] = {
        "sort": (lambda: warpsort.sort(scores), lambda: torch.sort(scores).values),
        "argsort": (lambda: warpsort.argsort(scores), lambda: torch.argsort(scores, stable=True)),
        "topk": (lambda: warpsort.topk(scores, TOP).values, lambda: torch.topk(scores, TOP).values),
        "unique": (lambda: warpsort.unique(ids), lambda: torch.unique(ids)),
        "searchsorted": (lambda: warpsort.searchsorted(haystack, scores), lambda: torch.searchsorted(haystack, scores)),
    }
    return calls[name]


def with_cupy(cupy: ModuleType, name: str, scores: torch.Tensor, ids: torch.Tensor) -> tuple[Call, Call]:
    floats = cupy.from_dlpack(scores)
    keys = cupy.stack([floats, cupy.from_dlpack(ids.float())])
    calls: dict[str, tuple[Call, Call]] = {
        "sort": (lambda: warpsort.sort(floats), lambda: cupy.sort(floats)),
        "lexsort": (lambda: warpsort.lexsort(keys), lambda: cupy.lexsort(keys)),
    }
    return calls[name]


def compare(name: str, library: str, length: int, seed: int, calls: int) -> tuple[float, float]:
    """Our time and the peer's, if our result equals theirs."""
    torch.manual_seed(seed)
    scores = torch.randn(length, device="cuda")
    ids = torch.randint(length // REPEATS, (length,), device="cuda")
    if library == "cupy":
        import cupy

        cupy.get_default_memory_pool().free_all_blocks()
        ours, theirs = with_cupy(cupy, name, scores, ids)
    else:
        ours, theirs = with_torch(name, scores, ids)
    if not torch.equal(torch.from_dlpack(ours()), torch.from_dlpack(theirs())):
        raise RuntimeError(f"the result of {name} differs from {library}'s")
    return median_ms(ours, calls), median_ms(theirs, calls)
