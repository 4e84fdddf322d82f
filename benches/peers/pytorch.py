"""Times PyTorch for the benchmark. It reads one case a line, and answers with its time and its outputs' digests."""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

PEERS = ctypes.CDLL(str(Path(__file__).with_name("libpeers.so")))
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
SETTLED_BYTES_PER_SECOND = 100e9

# A time in ms, and the digest of each output.
Answer = tuple[float, list[int]]


def check(code: int) -> None:
    if code != 0:
        raise RuntimeError(f"CUDA runtime error {code}")


def digest(tensor: torch.Tensor) -> int:
    packed, result = tensor.contiguous(), ctypes.c_uint64()
    torch.cuda.synchronize()
    address = ctypes.c_uint64(packed.data_ptr())
    check(PEERS.digest(ctypes.byref(address), ctypes.c_uint64(packed.nbytes), ctypes.byref(result)))
    return result.value


def median_ms(call: Callable[[], object], calls: int) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times = []
    for _ in range(calls + 1):
        torch.cuda.synchronize()
        start.record()
        call()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return float(statistics.median(times[1:]))


def generate(shape: list[int], dtype: torch.dtype, pattern: int, seed: int) -> torch.Tensor:
    keys = torch.empty(shape, dtype=dtype, device="cuda")
    address, items = ctypes.c_uint64(keys.data_ptr()), ctypes.c_uint64(keys.numel())
    check(PEERS.fill_input(address, items, keys.element_size(), pattern, ctypes.c_uint64(seed)))
    return keys


def along_axis(
    key_type: str, shape: list[int], axis: int, k: int | None, is_sorted: bool, pattern: int, seed: int, calls: int
) -> Answer:
    keys = generate(shape, TYPES[key_type], pattern, seed)
    if k is None:
        ms = median_ms(lambda: torch.sort(keys, dim=axis, stable=True), calls)
    elif k == 1:
        ms = median_ms(lambda: torch.max(keys, dim=axis), calls)
    else:
        ms = median_ms(lambda: torch.topk(keys, k, dim=axis, sorted=is_sorted), calls)
    # `topk` breaks ties as it likes, so the right answer comes from the stable sort.
    outputs = torch.sort(keys, dim=axis, stable=True, descending=k is not None)
    return ms, [digest(output.narrow(axis, 0, k or shape[axis])) for output in outputs]


def search(rows: int, length: int, count: int, pattern: int, seeds: list[int], calls: int) -> Answer:
    haystack = generate([rows, length], torch.float32, pattern, seeds[0]).sort().values
    needles = generate([rows, count], torch.float32, pattern, seeds[1])
    ms = median_ms(lambda: torch.searchsorted(haystack, needles), calls)
    return ms, [digest(torch.searchsorted(haystack, needles))]


def unique(length: int, pattern: int, seed: int, calls: int) -> Answer:
    keys = generate([length], torch.int64, pattern, seed)

    def call() -> tuple[torch.Tensor, ...]:
        return tuple(torch.unique(keys, return_inverse=True, return_counts=True))

    return median_ms(call, calls), [digest(output) for output in call()]


def beside_python(name: str, library: str, length: int, seed: int, calls: int) -> dict[str, object]:
    # Only these cases need the wheel.
    import python_calls

    our_ms, ms = python_calls.compare(name, library, length, seed, calls)
    return {"ms": ms, "our_ms": our_ms, "digests": []}


def give_back_memory() -> None:
    """For a while after a large free, everything on the card runs up to a fifth slower. No other side is timed then."""
    held = torch.cuda.memory_reserved()
    torch.cuda.empty_cache()
    time.sleep(held / SETTLED_BYTES_PER_SECOND)


CALLS: dict[str, Callable[..., Answer]] = {"along_axis": along_axis, "search": search, "unique": unique}

if __name__ == "__main__":
    for line in sys.stdin:
        case = json.loads(line)
        call = case.pop("call")
        if call == "python":
            answer = beside_python(**case)
        else:
            answer = dict(zip(["ms", "digests"], CALLS[call](**case), strict=True))
        give_back_memory()
        print(json.dumps({**answer, "version": torch.__version__}), flush=True)
