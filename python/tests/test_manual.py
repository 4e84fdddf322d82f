"""The manual's snippets. `manual.rs` in the Rust suite checks that none is missing."""

import numpy
import pytest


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
