"""Writes seeded tensors, and NumPy's answers for them, as JSON for `tests/tests/suite/numpy.rs`."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SEED = 1
# With whole weights, this share of a sum is exact.
SHARE = 0.875
TYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
# Each type gets these, on random axes.
SHAPES = [(1,), (33,), (7, 40), (3, 1, 5, 4), (2, 0, 3)]
# And these on their long axis, which takes selection and more than one block.
LONG_SHAPES = [(3, 600), (2600, 2)]


def floats(rng: np.random.Generator, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    """A third each of normal values, ties, and values at which some order has an edge."""
    info = np.finfo(dtype)
    edges = np.array([np.nan, 0.0, np.inf, info.max, info.smallest_subnormal], dtype)
    kinds = [rng.standard_normal(count), rng.integers(0, 3, count), rng.choice(edges, count)]
    magnitudes = np.choose(rng.integers(0, 3, count), [kind.astype(dtype) for kind in kinds])
    return np.asarray(np.copysign(magnitudes, rng.choice([-1, 1], count).astype(dtype)))


def values(rng: np.random.Generator, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    if dtype.kind == "c":
        return floats(rng, np.finfo(dtype).dtype, 2 * count).view(dtype)
    if dtype.kind == "f":
        return floats(rng, dtype, count)
    if dtype.kind == "b":
        return np.asarray(rng.random(count) < 0.5)
    info = np.iinfo(dtype)
    anything = rng.integers(info.min, info.max, count, dtype, endpoint=True)
    return np.where(rng.random(count) < 0.5, anything, rng.choice(np.array([info.min, 0, 1, info.max], dtype), count))


def view(rng: np.random.Generator, dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    """A buffer, and a view of it with this shape: transposed, stepped, reversed or broadcast."""
    steps = rng.choice([1, 1, 1, -1, 2, -2, 0], len(shape))
    whole = [length * abs(step) if step else min(length, 1) for length, step in zip(shape, steps, strict=True)]
    order = rng.permutation(len(shape))
    buffer = values(rng, dtype, int(np.prod(whole)))
    tensor = buffer.reshape([whole[index] for index in order]).transpose(np.argsort(order))
    return buffer, np.broadcast_to(tensor[tuple(slice(None, None, step or 1) for step in steps)], shape)


def nuclei(weights: NDArray[Any], axis: int) -> NDArray[Any]:
    """How many of each row's largest weights a top-p takes: each of them finds the sum still short."""
    falling = -np.sort(-weights, axis)
    before = np.cumsum(falling, axis) - falling
    return np.asarray((before < SHARE * weights.sum(axis, keepdims=True)).sum(axis))


def groups(keys: NDArray[Any], weights: NDArray[Any]) -> dict[str, Any]:
    """`unique` and its extras, and the sum of each key's weights. NumPy merges all complex NaNs, so those are dropped."""
    kept = ~np.isnan(keys) if keys.dtype.kind == "c" else np.full(keys.shape, True)
    _, firsts, inverse, counts = np.unique(keys[kept], return_index=True, return_inverse=True, return_counts=True)
    return {
        "keys": keys[kept].tobytes().hex(),
        "weights": weights[kept].tolist(),
        "firsts": firsts.tolist(),
        "inverse": inverse.tolist(),
        "counts": counts.tolist(),
        "offsets": np.cumulative_sum(counts, include_initial=True).tolist(),
        "sums": np.bincount(inverse, weights[kept]).tolist(),
    }


def case(rng: np.random.Generator, dtype: np.dtype[Any], shape: tuple[int, ...], axis: int) -> dict[str, Any]:
    buffer, tensor = view(rng, dtype, shape)
    reflected = -tensor if dtype.kind in "fc" else ~tensor
    kth = int(rng.integers(max(shape[axis], 1)))
    weights = rng.geometric(0.1, shape) - 1
    return {
        "type": dtype.name,
        "keys": buffer.tobytes().hex(),
        "shape": shape,
        "axis": axis,
        "strides": [stride // dtype.itemsize for stride in tensor.strides],
        "offset": (tensor.ctypes.data - buffer.ctypes.data) // dtype.itemsize if tensor.size else 0,
        "sorted": np.sort(tensor, axis, kind="stable").tobytes().hex(),
        "ascending": np.argsort(tensor, axis, kind="stable").ravel().tolist(),
        "descending": np.argsort(reflected, axis, kind="stable").ravel().tolist(),
        "kth": kth,
        "partitioned": np.partition(tensor, kth, axis).tobytes().hex(),
        "weights": weights.ravel().tolist(),
        "share": SHARE,
        "nuclei": nuclei(weights, axis).ravel().tolist(),
        "groups": groups(tensor.ravel(), weights.ravel()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    rng = np.random.default_rng(SEED)
    cases = []
    for dtype in map(np.dtype, TYPES):
        cases += [case(rng, dtype, shape, int(rng.integers(len(shape)))) for shape in SHAPES]
        cases += [case(rng, dtype, shape, int(np.argmax(shape))) for shape in LONG_SHAPES]
    parser.parse_args().out.write_text(json.dumps(cases, separators=(",", ":")))


if __name__ == "__main__":
    main()
