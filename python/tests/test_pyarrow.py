"""`lexsort` of tables, against pyarrow's own stable sort."""

from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import random_keys

pa = pytest.importorskip("pyarrow")
pc = pytest.importorskip("pyarrow.compute")


def table() -> Any:
    """A slice of several chunks."""
    rng = np.random.default_rng(0)
    words = ["", "a", "a\0", "Köln", "a rather long name, which no code holds", None]
    columns = {
        "word": pa.array([words[index] for index in rng.integers(0, len(words), 900)]),
        "price": pa.array(random_keys("float64", (900,)), mask=rng.random(900) < 0.1),
        "day": pa.array(rng.integers(0, 4, 900, np.int32), pa.date32()),
        "flag": pa.array(rng.random(900) < 0.5),
    }
    return pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=200)).slice(11, 850)


@pytest.mark.parametrize("direction", ["ascending", "descending"])
def test_tables_and_batches(direction: Any) -> None:
    sort_keys: Any = [("flag", direction), ("word", direction), ("day", "descending"), ("price", direction)]
    for data in (table(), table().to_batches()[0], table().slice(0, 0)):
        expected = pc.sort_indices(data, sort_keys).cast(pa.uint32())
        assert warpsort.lexsort(data, sort_keys=sort_keys).equals(expected)
        assert warpsort.lexsort(data, sort_keys=sort_keys, limit=5).equals(expected[:5])


def test_dictionaries_and_nulls_first() -> None:
    prices = pa.array([1.0, None, float("nan"), 2.0, 1.0]).dictionary_encode()
    rows = warpsort.lexsort(pa.table({"price": prices}), sort_keys=[("price", "descending")], null_placement="at_start")
    assert rows.to_pylist() == [1, 3, 0, 4, 2]


def test_bad_arguments_name_their_cause() -> None:
    data = pa.table({"a": [1], "b": [[1]]})
    with pytest.raises(ValueError, match=r"named 'c', but its columns are \['a', 'b'\]"):
        warpsort.lexsort(data, sort_keys=["c"])
    with pytest.raises(TypeError, match="column 1, whose type is List"):
        warpsort.lexsort(data, sort_keys=["a", "b"])
    with pytest.raises(TypeError, match="sort_keys="):
        warpsort.lexsort(data)
