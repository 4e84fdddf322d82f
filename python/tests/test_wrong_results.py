"""Ordinary inputs on which a call could give a wrong result and no error, in every library."""

import bisect
import importlib
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, HOMES, KEY_TYPES, Home, assert_same, random_keys

pytestmark = pytest.mark.parametrize("home", HOMES)


def test_true_is_one_value(home: Home) -> None:
    raw = np.array([7, 0, 1, 128, 0, 7], np.uint8)
    # JAX's own view of bytes as booleans converts them.
    boolean = importlib.import_module("torch").bool if home.library == "torch" else np.bool_
    x = home.put(raw.view(bool)) if home.library == "jax" else home.put(raw).view(boolean)
    order = [1, 4, 0, 2, 3, 5]
    assert [home.get(part).tolist() for part in warpsort.unique(x, return_counts=True)] == [[False, True], [2, 4]]
    assert_same(home.get(warpsort.argsort(x)), order)
    assert_same(home.get(warpsort.lexsort([x])), order)
    assert_same(home.get(warpsort.segmented_sort(x, [0, 6], home.put(np.arange(6)))[1]), order)
    assert_same(home.get(warpsort.topk(x, 3).indices), [0, 2, 3])
    assert_same(home.get(warpsort.searchsorted(warpsort.sort(x), x)), [2, 0, 2, 2, 0, 2])


def test_nan_follows_the_array_library(home: Home) -> None:
    logits = home.put(np.array([1, np.nan, 3, 2]))
    assert_same(home.get(warpsort.topk(logits, 2).values), [np.nan, 3] if home.nan_greatest else [3.0, 2.0])

    keys = random_keys("float32", (300,))
    x = home.put(keys)
    library = importlib.import_module(home.library)
    match home.library:
        case "torch":
            order = top = library.from_numpy(keys).argsort(descending=True, stable=True).numpy()
        case "jax":
            order, top = library.numpy.argsort(x, descending=True), library.lax.top_k(x, 300)[1]
        case _:
            order = top = np.argsort(-keys, kind="stable")
    assert home.get(warpsort.argsort(x, descending=True)).tolist() == order.tolist()
    assert home.get(warpsort.lexsort([x], descending=True)).tolist() == order.tolist()
    assert_same(home.get(warpsort.sort(x, descending=True)), keys[order])
    assert_same(home.get(warpsort.segmented_sort(x, [0, 300], descending=True)), keys[order])
    assert home.get(warpsort.topk(x, 300).indices).tolist() == top.tolist()


def test_complex_nans_are_one_value(home: Home) -> None:
    nans = [complex(np.nan, 3), complex(4, np.nan), complex(np.nan, np.nan)]
    x = np.array([nans[0], 5, nans[1], nans[2], 5])
    assert home.get(warpsort.unique(home.put(x), return_counts=True)[1]).tolist() == [2, 3]
    assert home.get(warpsort.unique(home.put(x), return_counts=True, float_order="total")[1]).tolist() == [1, 2, 1, 1]
    for keys in (x, np.array(nans), x[1:2], x[:0]):
        actual, expected = warpsort.unique(home.put(keys), True, True, True), np.unique(keys, True, True, True)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(home.get(ours), theirs)


@pytest.mark.parametrize("dtype", [name for name in KEY_TYPES if np.dtype(name).kind in "biu"])
def test_plain_needles_compare_exactly(home: Home, dtype: str) -> None:
    """Python compares its own integers and floats exactly."""
    keys = np.sort(np.append(random_keys(dtype, (300,)), np.arange(5).astype(dtype)))
    listed = keys.tolist()
    ends = [end + step for end in (listed[0], listed[-1]) for step in (-1, -0.5, 0, 0.5, 1)]
    needles = [*ends, float(listed[-2]), 2, 2.0, 2.5, True, 200, -1, 2**70, -(2**70), math.inf, -math.inf]
    x = home.put(keys)
    sides: Any = [("left", bisect.bisect_left), ("right", bisect.bisect_right)]
    for side, reference in sides:
        expected = [reference(listed, needle) for needle in needles]
        assert_same(home.get(warpsort.searchsorted(x, [needles, needles], side)), [expected, expected])
        for needle in (2, 200, -1, 2**70):
            assert_same(home.get(warpsort.searchsorted(x, needle, side)), reference(listed, needle))
        others = [math.nan, 1 + 1j, 1 - 1j, 1 + 0j]
        expected = [len(listed), bisect.bisect_right(listed, 1), bisect.bisect_left(listed, 1), reference(listed, 1)]
        assert_same(home.get(warpsort.searchsorted(x, others, side)), expected)


def test_options_of_any_sequence(home: Home) -> None:
    keys = [random_keys("int8", (200,), seed) for seed in range(2)]
    there = [home.put(key) for key in keys]
    flags = np.array([True, False])
    for descending in ((flag for flag in [True, False]), flags, home.put(flags), list(flags)):
        assert_same(home.get(warpsort.lexsort(iter(there), descending=descending)), np.lexsort([~keys[0], keys[1]]))
    assert_same(home.get(warpsort.lexsort(there, descending=flags[0])), np.lexsort([~keys[0], ~keys[1]]))
    assert_same(home.get(warpsort.partition(there[0], iter([3, 9])))[[3, 9]], np.sort(keys[0])[[3, 9]])

    wrong: Any
    for wrong in ([False], "ascending"):
        with pytest.raises(TypeError, match="descending must be True or False"):
            warpsort.sort(there[0], descending=wrong)
        with pytest.raises(TypeError, match="descending must be True or False"):
            warpsort.lexsort(there, descending=[wrong, wrong])
        with pytest.raises(TypeError, match="largest must be True or False"):
            warpsort.topk(there[0], 1, largest=wrong)


def test_reports_stay_with_their_call(home: Home) -> None:
    """The threads share a stream."""
    keys = home.put(np.array([3, 2, 1]))
    turns = range(1000 if HAS_GPU else 100)

    def bad() -> None:
        for _ in turns:
            with pytest.raises(ValueError, match="^segment 1 has offsets that fall"):
                warpsort.segmented_sort(keys, [0, 3, 2])

    def good() -> None:
        for _ in turns:
            assert warpsort.segmented_sort(keys, [0, 3]).tolist() == warpsort.sort(keys).tolist() == [1, 2, 3]

    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(work) for work in (bad, good, good)]:
            future.result()


@pytest.mark.parametrize(
    "types",
    [("uint64", "int64"), ("uint64", "int8"), ("int32", "float32"), ("int16", "float16"), ("int64", "float16")],
    ids="-".join,
)
def test_promotion_keeps_integers_apart(home: Home, types: tuple[str, str]) -> None:
    if home.library == "torch" and "uint64" in types:
        pytest.skip("PyTorch has no common type for these")

    def around_powers(dtype: str) -> Any:
        limits: Any = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
        powers = [0, 7, 11, 15, 24, 31, *[60, 63, 64] * ("uint64" in types)]
        numbers = {sign * 2**power + step for sign in (-1, 1) for power in powers for step in range(-2, 3)}
        return np.array(sorted(number for number in numbers if int(limits.min) <= number <= int(limits.max)), dtype)

    sides: Any = [("left", bisect.bisect_left), ("right", bisect.bisect_right)]
    for a, v in [map(around_powers, types), map(around_powers, types[::-1])]:
        for side, reference in sides:
            expected = [reference(a.tolist(), needle) for needle in v.tolist()]
            assert_same(home.get(warpsort.searchsorted(home.put(a), home.put(v), side)), expected)
            assert_same(home.get(warpsort.searchsorted(home.put(a), home.put(v[-1, ...]), side)), expected[-1])


def test_quantiles_of_halves_round_once(home: Home) -> None:
    rows = np.array([[-1000, 1000], [2**-24, 5 * 2**-24], [-65504, 65504]], np.float16)
    shares = [0.5, 0.5 + 2**-12]
    expected = np.quantile(rows.astype(np.float64), shares, 1).astype(np.float16)
    assert_same(home.get(warpsort.quantile(home.put(rows), shares, 1)), expected)
    endless = home.put(np.array([[-np.inf, 1], [1, np.inf]], np.float16))
    assert home.get(warpsort.quantile(endless, [1e-9, 1 - 1e-9], 1)).tolist() == [[-math.inf, math.inf]] * 2


def test_p_is_rounded_down_and_no_further(home: Home) -> None:
    """The first weight falls just short of `p`, or just reaches it."""
    for p in (0.5, 0.75, 0.8, 0.9, 0.95, 0.99):
        floor = math.floor(p * 2**24) / 2**24
        firsts = [floor, floor - 2**-24 * (p > 0.5) - 2**-25 * (p == 0.5)]
        weights = home.put(np.array([[first, (1 - first) / 2, (1 - first) / 2] for first in firsts]))
        for given in (p, [p, p], home.put(np.array([p, p]))):
            assert_same(home.get(warpsort.topp(weights, given).counts), [1, 2])


def test_directions_need_an_order(home: Home) -> None:
    keys = [home.put(np.arange(2))] * 2
    wrong: Any
    for wrong in ({0: True, 1: True}, {True, False}):
        with pytest.raises(TypeError, match="one flag or a sequence"):
            warpsort.lexsort(keys, descending=wrong)
