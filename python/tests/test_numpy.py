"""What is particular to NumPy: any shape and strides, and arrays as files and other libraries give them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import KEY_TYPES, assert_same, random_keys, stable_order
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp


@st.composite
def views(draw: st.DrawFn) -> Any:
    """Any array, transposed and sliced."""
    x = draw(hnp.arrays(st.sampled_from(KEY_TYPES), hnp.array_shapes(max_dims=4, min_side=0, max_side=7)))
    x = x.transpose(draw(st.permutations(range(x.ndim))))
    return x[tuple(slice(None, None, draw(st.sampled_from([1, 1, -1, 2, -3]))) for _ in range(x.ndim))]


@given(views(), st.data(), st.booleans())
def test_any_view_along_any_axis(x: Any, data: st.DataObject, descending: bool) -> None:
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    order = stable_order(x, axis, descending)
    assert_same(warpsort.argsort(x, axis, descending=descending), order)
    assert_same(warpsort.sort(x, axis, descending=descending), np.take_along_axis(x, order, axis))
    k = data.draw(st.integers(0, x.shape[axis]))
    assert_same(warpsort.topk(x, k, axis, descending).indices, order.take(range(k), axis))


@given(views().filter(lambda x: x.dtype.kind != "c"))
def test_unique_and_searchsorted_of_any_view(x: Any) -> None:
    for actual, expected in zip(warpsort.unique(x, True, True, True), np.unique(x, True, True, True), strict=True):
        assert_same(actual, expected)
    assert_same(warpsort.searchsorted(np.unique(x), x), np.searchsorted(np.unique(x), x))


def test_awkward_arrays() -> None:
    x = random_keys("complex64", (50,))
    records = np.zeros(50, [("key", "complex64"), ("other", "int32")])
    records["key"] = x
    misaligned_and_read_only = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1)
    column = np.tile(x[:, None], 100)[:, 7]
    for awkward in (records["key"], misaligned_and_read_only, x.astype(">c8"), column, np.broadcast_to(x, (3, 50))):
        assert_same(warpsort.sort(awkward), np.sort(np.broadcast_to(x, awkward.shape), kind="stable"))
    assert_same(warpsort.searchsorted(np.arange(4), np.int8(2)), np.array(2))


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.array(["b", "a"]), "type <U1"),
        (np.array([None]), "type object"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ([2, 1], "got list"),
    ],
)
def test_other_types_are_named(x: Any, cause: str) -> None:
    with pytest.raises(TypeError, match=cause):
        warpsort.sort(x)


@pytest.mark.parametrize("dtype", ["datetime64[s]", ">m8[ns]", "bfloat16"])
def test_numpy_dates_and_bfloat16(dtype: Any) -> None:
    """The reference sorts floats of the same order, with NaN for NaT."""
    numbers = np.random.default_rng(0).choice([np.nan, -200, -1, 0, 1, 200], 300)
    if dtype == "bfloat16":
        x = numbers.astype(pytest.importorskip("ml_dtypes").bfloat16)
    else:
        counts = np.nan_to_num(numbers, nan=-(2.0**63)).astype(np.int64)
        x = np.where(abs(numbers) == 200, np.sign(counts) * (2**63 - 1), counts).astype(dtype)
    native = x.astype(x.dtype.newbyteorder("="))

    def assert_items(actual: Any, indices: Any) -> None:
        assert (actual.dtype, actual.tobytes()) == (native.dtype, native[indices].tobytes())

    for descending in (False, True):
        order = stable_order(numbers, -1, descending)
        assert_same(warpsort.argsort(x, descending=descending), order)
        assert_items(warpsort.sort(x, descending=descending), order)
        assert_items(warpsort.segmented_sort(x, [0, 300], descending=descending), order)
        assert_items(warpsort.topk(x, 290, largest=descending).values, order[:290])
        assert_same(
            warpsort.lexsort([x, x[::-1]], descending=[descending, False]),
            np.lexsort([np.argsort(order), numbers[::-1]]),
        )
    assert_same(warpsort.argsort(x, descending=True, float_order="nan_greatest"), stable_order(numbers, -1, True, True))
    assert warpsort.topk(x, 2, largest=False, lengths=0).values.tobytes() == bytes(2 * x.itemsize)
    assert_items(warpsort.unique(x), np.unique(numbers, return_index=True)[1])
    assert_same(warpsort.searchsorted(warpsort.sort(x), x), np.searchsorted(np.sort(numbers), numbers))


def test_a_bad_axis_is_numpys_error() -> None:
    with pytest.raises(np.exceptions.AxisError, match="no axis 2"):
        warpsort.sort(np.ones(3), 2)


def test_too_large_a_result() -> None:
    with pytest.raises(MemoryError):
        warpsort.sort(np.broadcast_to(np.float32(0), (1 << 50,)))


def test_threads() -> None:
    arrays = [random_keys("int32", (3, 2000), seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, actual in zip(arrays, pool.map(warpsort.sort, arrays), strict=True):
            assert_same(actual, np.sort(x))


def test_importing_needs_no_library() -> None:
    code = "import sys, warpsort; assert not {'numpy', 'torch', 'cupy', 'jax', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
