"""What is particular to CuPy."""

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
