"""What is particular to CuPy and to JAX."""

import numpy as np
import pytest
import warpsort
from arrays import assert_same, needs_gpu, random_keys


@needs_gpu
def test_cupy_views_on_streams_that_come_and_go() -> None:
    cupy = pytest.importorskip("cupy")
    x = random_keys("float32", (300, 3000))
    for _ in range(70):
        with cupy.cuda.Stream(non_blocking=True):
            actual = warpsort.sort(cupy.asarray(x).copy()[::-2, ::3].T).get()
    assert_same(actual, np.sort(x[::-2, ::3].T, kind="stable"))


def test_jax_has_bfloat16_and_32_bit_indices() -> None:
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", False)
    x = jax.numpy.array([2.0, -1.0, 2.0], jax.numpy.bfloat16)
    assert_same(np.asarray(warpsort.argsort(x, descending=True)), np.array([0, 2, 1], np.int32))
    assert [part.tolist() for part in warpsort.unique(x, return_counts=True)] == [[-1, 2], [1, 2]]
    assert [part.tolist() for part in warpsort.segmented_sort(x, [0, 2], -x)] == [[-1, 2, 2], [1, -2, -2]]


def test_jax_can_not_trace_a_call() -> None:
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match="jax.jit"):
        jax.jit(warpsort.sort)(jax.numpy.ones(3))
