"""The manual's snippets. `manual.rs` in the Rust suite checks that none is missing."""

from pathlib import Path

import numpy
import pytest
import warpsort


def test_topk_is_the_start_of_argsort() -> None:
    pytest.importorskip("torch")
    import torch
    import warpsort

    logits = torch.randn(8, 50_000, device="cuda" if torch.cuda.is_available() else "cpu")
    values, indices = warpsort.topk(logits, 50)
    order = warpsort.argsort(logits, axis=-1, descending=True)
    assert torch.equal(indices, order[:, :50])
    assert torch.equal(values, torch.topk(logits, 50).values)


def test_kernels_load_ahead() -> None:
    import warpsort

    warpsort.load_kernels("float32", "int64")
    assert warpsort.argsort(numpy.array([2, 1], "float32")).tolist() == [1, 0]


def test_one_line_for_pytorch() -> None:
    torch = pytest.importorskip("torch")
    logits = torch.randn(8, 50_000, device="cuda" if torch.cuda.is_available() else "cpu")
    expected = logits.topk(50).values
    try:
        warpsort.torch.enable()
        assert torch.equal(logits.topk(50).values, expected)
    finally:
        warpsort.torch.disable()

    with warpsort.torch.enable():
        values, indices = torch.topk(logits, 50)
    assert torch.equal(values, expected) and torch.equal(logits.gather(1, indices), expected)


def test_jitted() -> None:
    jax = pytest.importorskip("jax")
    logits = jax.random.normal(jax.random.key(0), (2, 500))

    top = jax.jit(lambda logits: warpsort.topk(logits, 50))
    values, indices = top(logits)
    assert [values.tolist(), indices.tolist()] == [each.tolist() for each in jax.lax.top_k(logits, 50)]


def test_a_csv_file_through_polars(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    polars = pytest.importorskip("polars")
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text("city,price\nOslo,9.5\nOslo,n/a\nLima,2\nOslo,10\n")

    sales = polars.read_csv("sales.csv", schema_overrides={"price": polars.Float64}, null_values="n/a")
    in_order = warpsort.sort_table(sales, ["city", ("price", "descending")])
    polars.DataFrame(in_order).write_csv("sorted.csv")
    assert Path("sorted.csv").read_text() == "city,price\nLima,2.0\nOslo,10.0\nOslo,9.5\nOslo,\n"
