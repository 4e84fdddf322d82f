"""Every call, in every library, against NumPy."""

from itertools import pairwise
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, HOMES, KEY_TYPES, Home, assert_same, random_keys, stable_order

pytestmark = pytest.mark.parametrize("home", HOMES)
LENGTH = 100_003 if HAS_GPU else 1_003


@pytest.mark.parametrize("dtype", KEY_TYPES)
def test_every_type(home: Home, dtype: str) -> None:
    x = random_keys(dtype, (LENGTH,))
    for descending in (False, True):
        order = stable_order(x, -1, descending, home.nan_greatest)
        assert_same(home.get(warpsort.argsort(home.put(x), descending=descending)), order)
        assert_same(home.get(warpsort.sort(home.put(x), descending=descending)), x[order])
        top = warpsort.topk(
            home.put(x), 7, largest=descending, float_order="nan_greatest" if home.library == "jax" else None
        )
        assert_same(home.get(top.indices), order[:7])
        assert_same(home.get(top.values), x[order[:7]])


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_along_an_axis(home: Home, axis: int | None) -> None:
    x = random_keys("float32", (5, 300, 4))
    assert_same(home.get(warpsort.sort(home.put(x), axis)), np.sort(x, axis, kind="stable"))
    assert_same(home.get(warpsort.argsort(home.put(x), axis)), np.argsort(x, axis, kind="stable"))


@pytest.mark.parametrize("kth", [0, 150, -1, [2, 200]])
def test_partition(home: Home, kth: Any) -> None:
    x = random_keys("int16", (300, 3))
    indices = home.get(warpsort.argpartition(home.put(x), kth, 0))
    assert_same(np.sort(indices, 0), np.indices(x.shape)[0])
    for result in (home.get(warpsort.partition(home.put(x), kth, 0)), np.take_along_axis(x, indices, 0)):
        parts = np.split(result, sorted({cut for rank in np.atleast_1d(kth) % 300 for cut in (rank, rank + 1)}))
        assert_same(np.concatenate([np.sort(part, 0) for part in parts]), np.sort(x, 0))


def test_unsorted_topk_has_the_same_items(home: Home) -> None:
    x = random_keys("int32", (LENGTH, 2))
    values, indices = map(home.get, warpsort.topk(home.put(x), 100, 0, sorted=False))
    assert_same(np.sort(indices, 0), np.sort(stable_order(x, 0, True)[:100], 0))
    assert_same(values, np.take_along_axis(x, indices, 0))


def test_float_orders(home: Home) -> None:
    x = home.put(np.array([0.0, np.nan, -0.0, -np.nan, 1.0]))
    orders: dict[warpsort.FloatOrder, list[int]] = {
        "nan_last": [4, 0, 2, 1, 3],
        "nan_greatest": [1, 3, 4, 0, 2],
        "total": [1, 4, 0, 2, 3],
    }
    for float_order, expected in orders.items():
        assert_same(home.get(warpsort.argsort(x, descending=True, float_order=float_order)), expected)
        assert_same(home.get(warpsort.topk(x, 3, float_order=float_order).indices), expected[:3])
        assert_same(home.get(warpsort.lexsort([x], descending=True, float_order=float_order)), expected)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (1,)])
def test_empty_and_single(home: Home, shape: tuple[int, ...]) -> None:
    x = np.ones(shape, np.float32)
    assert_same(home.get(warpsort.sort(home.put(x))), x)
    assert_same(home.get(warpsort.argpartition(home.put(x), 0)), np.zeros(shape, np.int64))
    assert_same(home.get(warpsort.topk(home.put(x), 0).values), x[..., :0])
    assert_same(home.get(warpsort.unique(home.put(x))), np.unique(x))
    assert_same(home.get(warpsort.searchsorted(home.put(x), home.put(x), "right")), np.ones(shape, np.int64))
    assert_same(home.get(warpsort.lexsort([home.put(x.ravel())])), np.arange(x.size))
    assert_same(home.get(warpsort.segmented_sort(home.put(x.ravel()), [0, x.size])), x.ravel())


def test_zero_dimensions(home: Home) -> None:
    x = np.array(2.5)
    assert_same(home.get(warpsort.sort(home.put(x))), x)
    assert_same(home.get(warpsort.argsort(home.put(x))), np.array(0))
    assert_same(home.get(warpsort.topk(home.put(x), 1).values), x)
    assert_same(home.get(warpsort.unique(home.put(x))), [2.5])
    assert_same(home.get(warpsort.searchsorted(home.put(np.arange(5.0)), home.put(x))), np.array(3))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(home: Home, side: Any) -> None:
    unsorted, v = random_keys("float32", (LENGTH,)), random_keys("float32", (7, 30))
    a, sorter = np.sort(unsorted), np.argsort(unsorted)
    expected = np.searchsorted(a, v, side)
    assert_same(home.get(warpsort.searchsorted(home.put(a), home.put(v), side)), expected)
    assert_same(home.get(warpsort.searchsorted(home.put(unsorted), home.put(v), side, home.put(sorter))), expected)

    rows = np.sort(random_keys("float32", (7, 50)))
    expected = np.stack([np.searchsorted(row, needles, side) for row, needles in zip(rows, v, strict=True)])
    assert_same(home.get(warpsort.searchsorted(home.put(rows), home.put(v), side)), expected)

    small = home.put(np.arange(5, dtype=np.int8))
    assert_same(home.get(warpsort.searchsorted(small, [-1000, 1000], side)), [0, 5])
    assert_same(home.get(warpsort.searchsorted(small, 2.5, side)), np.array(3))


@pytest.mark.parametrize(
    "extras", [(True, False, False), (False, True, False), (False, True, True), (True, True, True)]
)
def test_unique(home: Home, extras: Any) -> None:
    x = random_keys("int64", (LENGTH // 10, 10))
    for actual, expected in zip(warpsort.unique(home.put(x), *extras), np.unique(x, *extras), strict=True):
        assert_same(home.get(actual), expected)


def test_lexsort(home: Home) -> None:
    keys = [
        random_keys(dtype, (LENGTH,), seed) for seed, dtype in enumerate(["complex128", "float16", "uint64", "bool"])
    ]
    there = [home.put(key) for key in keys]
    assert_same(home.get(warpsort.lexsort(there)), np.lexsort(keys))
    expected = np.lexsort([keys[0], -keys[1], ~keys[2], keys[3]])
    rows = warpsort.lexsort(there, descending=[False, True, True, False], limit=5, float_order="nan_last")
    assert_same(home.get(rows), expected[:5])
    matrix = random_keys("int8", (3, LENGTH))
    assert_same(home.get(warpsort.lexsort(home.put(matrix))), np.lexsort(matrix))


def test_segmented_sort(home: Home) -> None:
    keys, values = random_keys("float32", (LENGTH,)), random_keys("uint16", (LENGTH,))
    offsets = np.array([3, 3, 10, 500, LENGTH - 2], np.int32)
    order = np.arange(LENGTH)
    for begin, end in pairwise(offsets):
        order[begin:end] = begin + stable_order(keys[begin:end], -1, True, home.nan_greatest)
    there = home.put(keys)
    assert_same(home.get(warpsort.segmented_sort(there, home.put(offsets), descending=True)), keys[order])
    pair = warpsort.segmented_sort(there, home.put(offsets), home.put(values), descending=True)
    assert_same(home.get(pair[0]), keys[order])
    assert_same(home.get(pair[1]), values[order])
    assert_same(home.get(there), keys)


def test_bad_arguments_name_their_cause(home: Home) -> None:
    x, square = home.put(np.arange(4.0)), home.put(np.eye(2))
    wrong: Any = "wrong"
    for error, cause, call in [
        (ValueError, "no axis 1", lambda: warpsort.sort(x, 1)),
        (ValueError, "no axis", lambda: warpsort.sort(x, 2**70)),
        (TypeError, "integer", lambda: warpsort.sort(x, wrong)),
        (ValueError, "float_order must be", lambda: warpsort.sort(x, float_order=wrong)),
        (ValueError, "top 5 along an axis of length 4", lambda: warpsort.topk(x, 5)),
        (ValueError, "top -1", lambda: warpsort.topk(x, -1)),
        (ValueError, "partition at -5", lambda: warpsort.partition(x, [0, -5])),
        (ValueError, "side must be", lambda: warpsort.searchsorted(x, x, wrong)),
        (ValueError, "last dimension", lambda: warpsort.searchsorted(square, x)),
        (
            ValueError,
            "item 3 of sorter lies outside",
            lambda: warpsort.searchsorted(x, x, sorter=home.put(np.arange(1, 5))),
        ),
        (TypeError, "got str", lambda: warpsort.searchsorted(x, wrong)),
        (ValueError, "at least one key", lambda: warpsort.lexsort([])),
        (ValueError, "one length", lambda: warpsort.lexsort([x, x[1:]])),
        (ValueError, "descending has 2 items", lambda: warpsort.lexsort([x], descending=[True, False])),
        (TypeError, "null_placement is for a table", lambda: warpsort.lexsort([x], null_placement="at_start")),
        (ValueError, "segment 1 has offsets that fall", lambda: warpsort.segmented_sort(x, [0, 3, 2])),
        (TypeError, "offsets must be integers", lambda: warpsort.segmented_sort(x, x)),
        (ValueError, "values have the shape", lambda: warpsort.segmented_sort(x, [0, 4], square)),
    ]:
        with pytest.raises(error, match=cause):
            call()  # type: ignore[no-untyped-call]
    assert_same(home.get(warpsort.segmented_sort(x, [0, 4], descending=True)), [3.0, 2.0, 1.0, 0.0])
