"""The calls that finish a job: pairs, ragged top-k, top-p, quantiles, groups and joins. In every library, against NumPy."""

import importlib.metadata
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, HOMES, Home, assert_same, random_keys, stable_order
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

everywhere = pytest.mark.parametrize("home", HOMES)
LENGTH = 100_003 if HAS_GPU else 1_003
METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


def assert_all_same(home: Home, actual: Any, expected: Any) -> None:
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(home.get(ours), theirs)


@everywhere
@pytest.mark.parametrize(("shape", "axis"), [((LENGTH,), -1), ((50, 3), 0), ((5, 4), None)])
def test_keys_with_indices_and_with_values(home: Home, shape: tuple[int, ...], axis: int | None) -> None:
    keys = random_keys("int32", shape)
    order = stable_order(keys.ravel() if axis is None else keys, axis or 0, True)
    in_order = np.take_along_axis(keys if axis is not None else keys.ravel(), order, axis or 0)
    assert_all_same(home, warpsort.sort_with_indices(home.put(keys), axis, descending=True), [in_order, order])
    for dtype in ("uint16", "float32", "complex128"):
        values = random_keys(dtype, shape, 1)
        moved = np.take_along_axis(values if axis is not None else values.ravel(), order, axis or 0)
        pair = warpsort.sort_pairs(home.put(keys), home.put(values), dim=axis, descending=True)
        assert_all_same(home, pair, [in_order, moved])


@everywhere
def test_each_row_has_its_own_length_and_k(home: Home) -> None:
    x = random_keys("int16", (2, 300, 3))
    lengths, ks = np.array([[0, 2, 300], [17, 5, 299]]), np.array([[5, 5, 0], [1, 4, 5]], np.int8)
    for options in ({"lengths": lengths}, {"ks": ks}, {"lengths": lengths, "ks": ks}):
        values, indices = np.zeros((2, 5, 3), x.dtype), np.full((2, 5, 3), -1)
        for i, j in np.ndindex(2, 3):
            length = lengths[i, j] if "lengths" in options else 300
            top = stable_order(x[i, :length, j], -1, True)[: ks[i, j] if "ks" in options else 5]
            values[i, : len(top), j], indices[i, : len(top), j] = x[i, top, j], top
        given: Any = {name: home.put(numbers) for name, numbers in options.items()}
        assert_all_same(home, warpsort.topk(home.put(x), 5, axis=1, **given), [values, indices])


@everywhere
def test_top_p(home: Home) -> None:
    weights = np.random.default_rng(0).integers(0, 50, (4, 200)).astype("float32")
    for p, k in [([0.0, 0.25, 0.875, 1.0], None), (0.5, 7)]:
        values, indices, counts = np.zeros((4, k or 200), "float32"), np.full((4, k or 200), -1), []
        for row, share in enumerate(np.broadcast_to(p, 4)):
            order = stable_order(weights[row], -1, True)
            sums = list(accumulate(map(int, weights[row, order]), initial=0))
            counts.append(next(count for count, total in enumerate(sums) if total >= Fraction(share) * sums[-1]))
            top = order[: counts[-1]][:k]
            values[row, : len(top)], indices[row, : len(top)] = weights[row, top], top
        assert_all_same(home, warpsort.topp(home.put(weights), p, k), [values, indices, counts])
    assert_all_same(
        home, warpsort.topp(home.put(weights.T), home.put(np.array(0.5)), 7, 0), [values.T, indices.T, counts]
    )


@everywhere
def test_a_sum_that_just_reaches_p_is_enough(home: Home) -> None:
    tenths = [count / 10 for count in range(11)]
    equal = home.put(np.ones((11, 10), "float32"))
    for p in [tenths, home.put(np.array(tenths))]:
        assert_same(home.get(warpsort.topp(equal, p).counts), np.arange(11))
    assert_same(home.get(warpsort.topp(home.put(np.array([[0.5, 0.3, 0.2]], "float32")), 0.8).counts), [2])
    assert_same(home.get(warpsort.topp(home.put(np.array([[1, 1e-12, 0]], "float32")), 1).counts), [2])


@everywhere
def test_several_ranks(home: Home) -> None:
    x = random_keys("int64", (LENGTH, 3))
    assert_same(home.get(warpsort.select(home.put(x), [7, -1, 0, 7], 0)), np.sort(x, 0)[[7, -1, 0, 7]])
    assert_same(home.get(warpsort.select(home.put(x), 1)), np.sort(x)[:, 1])


@everywhere
def test_quantiles(home: Home) -> None:
    x = np.random.default_rng(0).normal(size=(4, 102, 3))
    x[1, 5, 2] = np.nan
    integers = random_keys("int8", (6, 5))
    options: Any
    for keys, q, options in [
        (x, [0.1, 0.5, 1], {"axis": 1}),
        (x[0], 0.3, {"keepdims": True}),
        (x.astype("float32"), 0.7, {"axis": -1, "keepdims": True, "method": "nearest"}),
        (integers, [0.5], {"axis": 0, "method": "higher"}),
    ]:
        actual, expected = home.get(warpsort.quantile(home.put(keys), q, **options)), np.quantile(keys, q, **options)
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)
    assert_same(home.get(warpsort.median(home.put(integers), 0)), np.median(integers, 0))
    ends = np.array([[1.7e308, 1.7e308], [-1.7e308, 1.7e308], [1, np.inf], [np.inf, np.inf]])
    assert_same(home.get(warpsort.median(home.put(ends), dim=1)), [1.7e308, 0, np.inf, np.inf])


@given(
    hnp.arrays("float64", hnp.array_shapes(max_side=6), elements=st.integers(-9, 9).map(float) | st.just(np.nan)),
    st.lists(st.floats(0, 1) | st.sampled_from([0.25, 0.5]), min_size=1, max_size=3),
    st.sampled_from(METHODS),
    st.sampled_from([None, 0, -1]),
    st.booleans(),
)
def test_any_quantile(x: Any, q: list[float], method: Any, axis: int | None, keepdims: bool) -> None:
    expected = np.quantile(x, q, axis, method=method, keepdims=keepdims)
    actual = warpsort.quantile(x, q, axis, method=method, keepdims=keepdims)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-13, strict=True)


@everywhere
@pytest.mark.parametrize("dtype", ["int8", "uint32", "float64"])
def test_reduce_by_key(home: Home, dtype: str) -> None:
    keys = random_keys("float32", (LENGTH,))
    values = np.random.default_rng(0).integers(1, 120, LENGTH).astype(dtype)
    distinct, groups = np.unique(keys, return_index=True, return_inverse=True)[1:]
    nothing = home.put(values[:0])
    reductions: Any = [("sum", np.add), ("min", np.minimum), ("max", np.maximum)]
    for name, function in reductions:
        wide = "int64" if name == "sum" and dtype != "float64" else dtype
        expected = [function.reduce(values[groups == group], dtype=wide) for group in range(len(distinct))]
        actual = warpsort.reduce_by_key(home.put(keys), home.put(values), name)
        assert_all_same(home, actual, [keys[distinct], expected])
        assert_all_same(home, warpsort.reduce_by_key(nothing, nothing, name), [values[:0], values[:0].astype(wide)])


@everywhere
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32"])
def test_sums_of_narrow_integers_do_not_wrap(home: Home, dtype: str) -> None:
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    keys, values = np.array([1, 0, 1, 0, 1]), np.array([most, least, most, least, most], dtype)
    assert_all_same(home, warpsort.reduce_by_key(home.put(keys), home.put(values)), [[0, 1], [2 * least, 3 * most]])


@everywhere
def test_join(home: Home) -> None:
    left, right = random_keys("float32", (400,)), random_keys("float32", (150,))
    for a, b in [(left, right), (left, right[:0]), (left[:0], right), (left[:1], right[:1] + 1)]:
        ties = (a[:, None] == b) | (np.isnan(a[:, None]) & np.isnan(b))
        assert_all_same(home, warpsort.join(home.put(a), home.put(b)), np.nonzero(ties))


@everywhere
def test_unique_along_an_axis(home: Home) -> None:
    rng = np.random.default_rng(0)
    floats = rng.choice([0.5, np.nan, 2], (20, 2))
    options: Any
    for x, options in [
        (rng.integers(0, 2, (2, 40, 2)).astype("uint16"), {"axis": 1}),
        (floats, {"axis": 0}),
        (floats[:, 0], {"axis": 0}),
        (floats[:0], {"axis": 0}),
        (np.array([[2, np.nan], [2, 1]]), {"equal_nan": False}),
    ]:
        expected = np.unique(x, True, True, True, **options)
        assert_all_same(home, warpsort.unique(home.put(x), True, True, True, **options), expected)


def test_unique_of_slices_wider_than_a_table(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(warpsort._groups, "MOST_COLUMNS", 2)
    x = np.random.default_rng(0).integers(0, 2, (60, 5))
    for actual, expected in zip(
        warpsort.unique(x, True, True, True, 0), np.unique(x, True, True, True, 0), strict=True
    ):
        assert_same(actual, expected)


def test_gradients() -> None:
    torch = pytest.importorskip("torch")
    x = torch.rand(3, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).requires_grad_()
    for function in (
        lambda x: warpsort.sort_with_indices(x).values,
        lambda x: warpsort.sort_pairs(x[0], x[1]),
        lambda x: warpsort.topk(x, 3, lengths=[0, 2, 6]).values,
        lambda x: warpsort.topp(x, 0.6).values,
        lambda x: warpsort.quantile(x, [0.3, 1], 0),
    ):
        assert torch.autograd.gradcheck(function, x, check_forward_ad=True, fast_mode=True)
    with pytest.raises(TypeError, match="no gradient passes through reduce"):
        warpsort.reduce_by_key(x[0].long(), x[1])


@everywhere
def test_bad_arguments_name_their_cause(home: Home) -> None:
    x, square = home.put(np.arange(4.0)), home.put(np.eye(2))
    wrong: Any = "wrong"
    for error, cause, call in [
        (TypeError, "give only one", lambda: warpsort.sort(x, -1, dim=0)),
        (ValueError, "values have the shape", lambda: warpsort.sort_pairs(x, square, None)),
        (ValueError, "`lengths` is out of range for row 1", lambda: warpsort.topk(square, 1, lengths=[2, 3])),
        (ValueError, "`ks` is out of range for row 0", lambda: warpsort.topk(square, 1, ks=[-1, 1])),
        (ValueError, r"in the shape \(2,\)", lambda: warpsort.topk(square, 1, ks=[1])),
        (TypeError, "lengths must be integers", lambda: warpsort.topk(square, 1, lengths=square[0])),
        (ValueError, "`p` is out of range for row 0", lambda: warpsort.topp(x, 1.5)),
        (ValueError, "`weights` is out of range", lambda: warpsort.topp(-x, 0.5)),
        (TypeError, "weights must be floats", lambda: warpsort.topp(x > 0, 0.5)),
        (ValueError, "rank 4 along an axis of length 4", lambda: warpsort.select(x, [0, 4])),
        (ValueError, "from 0 to 1", lambda: warpsort.quantile(x, 50)),
        (ValueError, "method must be", lambda: warpsort.quantile(x, 0.5, method=wrong)),
        (ValueError, "an empty row", lambda: warpsort.median(x[:0])),
        (ValueError, "reduction must be", lambda: warpsort.reduce_by_key(x, x, wrong)),
        (TypeError, "integers or floats", lambda: warpsort.reduce_by_key(x, x > 0)),
        (ValueError, "one dimension", lambda: warpsort.join(x, square)),
        (TypeError, "one type", lambda: warpsort.join(x, x > 0)),
        (ValueError, "compare by value", lambda: warpsort.unique(square, axis=0, float_order="total")),
        (ValueError, "no axis 2", lambda: warpsort.unique(square, axis=2)),
        (ValueError, "item 0 of sorter", lambda: warpsort.searchsorted(square, square, sorter=[[2, 0], [0, 1]])),
    ]:
        with pytest.raises(error, match=cause):
            call()  # type: ignore[no-untyped-call]


def test_the_version_is_the_packages() -> None:
    assert warpsort.__version__ == importlib.metadata.version("warpsort")
