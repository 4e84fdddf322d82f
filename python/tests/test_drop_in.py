"""`warpsort.torch.enable`, against PyTorch's own kernels.

Most tests have it take calls of every size. With no GPU, they register the same kernels for tensors on the CPU.
"""

import contextlib
import dataclasses
import sys
import types
import unittest
import warnings
from collections.abc import Iterator
from typing import Any

import pytest
import warpsort
from arrays import HAS_GPU, capturing, needs_gpu, random_keys, run_alone

torch = pytest.importorskip("torch")
drop_in = pytest.importorskip("warpsort._torch_drop_in")

DEVICE = "cuda" if HAS_GPU else "cpu"
EVERY_SIZE = drop_in.Thresholds(*[0] * len(dataclasses.fields(drop_in.Thresholds)))


@pytest.fixture
def ran(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """The names of the calls that the drop-in has made of warpsort."""
    names: list[str] = []
    fill = drop_in.fill
    monkeypatch.setattr(drop_in, "fill", lambda call, *arrays: (names.append(call.name), fill(call, *arrays)))
    return names


@contextlib.contextmanager
def taken_over() -> Iterator[None]:
    registrations = torch.library.Library("aten", "IMPL")
    drop_in.take_over(registrations, DEVICE.upper(), EVERY_SIZE)
    try:
        yield
    finally:
        registrations._destroy()


def outcome(function: Any) -> Any:
    """Its results as a list, or its error."""
    try:
        results = function()
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        return type(error), str(error).splitlines()[0]
    return [results] if isinstance(results, torch.Tensor) else list(results)


def both_outcomes(function: Any) -> tuple[Any, Any]:
    theirs = outcome(function)
    with taken_over():
        return outcome(function), theirs


def assert_equal(ours: Any, theirs: Any) -> None:
    if isinstance(ours, tuple) or isinstance(theirs, tuple):
        assert ours == theirs
    else:
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True, check_stride=True)


def keys(dtype: str, *shape: int) -> Any:
    """With ties and NaNs. Those are positive, since PyTorch's CUDA sort of long rows puts the others first."""
    x = torch.from_numpy(random_keys(dtype, shape)).to(DEVICE)
    return torch.where(x.isnan(), torch.nan, x) if x.is_floating_point() else x


def op_db() -> Any:
    """PyTorch's own samples. Their module only derives a class from `expecttest`, which PyTorch doesn't install."""
    sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))  # type: ignore[arg-type]
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def assert_same_sample(op: Any, sample: Any) -> None:
    x, arguments, options = sample.input, sample.args, sample.kwargs
    ours, theirs = both_outcomes(lambda: op(x, *arguments, **options))
    if isinstance(theirs, list) and op.name in ("sort", "topk", "kthvalue", "median") and len(theirs) == 2:
        # Ties are open, so an index need only lead to its value.
        position = {"sort": 0, "median": 0}.get(op.name, 1)
        dim = arguments[position] if len(arguments) > position else options.get("dim", -1)
        values, indices = (result if result.ndim == x.ndim else result.unsqueeze(dim) for result in ours)
        torch.testing.assert_close(x.gather(dim, indices), values, rtol=0, atol=0, equal_nan=True)
        assert (ours[1].shape, ours[1].stride()) == (theirs[1].shape, theirs[1].stride())
        if not options.get("stable"):
            ours, theirs = ours[:1], theirs[:1]
        if op.name == "topk" and arguments[3:] == (False,):
            ours, theirs = ([results[0].sort(dim).values] for results in (ours, theirs))
    elif isinstance(theirs, list) and op.name == "argsort" and not options.get("stable"):
        dim = arguments[0] if arguments else options.get("dim", -1)
        ours, theirs = ([x.gather(dim, results[0])] for results in (ours, theirs))
    assert_equal(ours, theirs)


@pytest.mark.filterwarnings("ignore")
def test_pytorchs_own_samples(ran: list[str]) -> None:
    """It is one test because the samples take seconds to import."""
    names = ["sort", "argsort", "msort", "topk", "kthvalue", "median", "quantile"]
    names += ["searchsorted", "bucketize", "unique", "unique_consecutive"]
    ops = [op for op in op_db() if op.name in names]
    assert {op.name for op in ops} == set(names)
    failures = []
    for op in ops:
        ran.clear()
        torch.manual_seed(0)
        dtypes = [torch.float32, torch.int64, *([torch.bfloat16, torch.uint8] if HAS_GPU else [])]
        samples = [bad.sample_input for bad in op.error_inputs(DEVICE)] if op.error_inputs_func else []
        for dtype in op.supported_dtypes(DEVICE).intersection(dtypes):
            samples += [each for each in op.sample_inputs(DEVICE, dtype) if HAS_GPU or each.input.numel() < 2000]
        for sample in samples:
            try:
                assert_same_sample(op, sample)
            except AssertionError as error:
                failures.append(f"{op.name} of {sample.summary()}: {error}")
        assert ran, op.name
    assert not failures, "\n".join(failures[:: len(failures) // 20 + 1])


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_ties_are_stable_and_layouts_are_pytorchs(dtype: str, ran: list[str]) -> None:
    whole = keys(dtype, 4, 3000 if HAS_GPU else 60, 6)
    for x in (whole, whole.permute(2, 1, 0), whole[1:, ::2].transpose(0, 2), whole[:1].expand(2, -1, -1)):
        for dim, descending in [(1, True), (-1, False)]:
            expected = x.sort(dim=dim, descending=descending, stable=True)
            with taken_over():
                assert_equal(list(x.sort(dim, descending)), list(expected))
                assert_equal(
                    list(x.topk(3, dim, descending)), [each.narrow(dim, 0, 3).contiguous() for each in expected]
                )
        ascending = x.sort(dim=1, stable=True)
        with taken_over():
            assert_equal(list(x.kthvalue(20, 1)), [each[:, 19].contiguous() for each in ascending])
    assert ran == ["sort", "top_k", "sort", "top_k", "partition"] * 4


def test_a_median_with_a_nan_is_the_first_nan(ran: list[str]) -> None:
    x = torch.tensor([[1, torch.nan, 0, torch.nan], [5, 7, 5, 9], [2, 2, 2, 2]], device=DEVICE)
    with taken_over():
        results = [*x.median(1), x.median(), x[1:].median(), x[1:].long().median()]
    expected = [[torch.nan, 5, 2], [1, 2, 1], torch.nan, 2.0, 2]
    assert_equal(results, [torch.tensor(each, device=DEVICE) for each in expected])
    assert ran == ["partition", "top_k", "select", "select", "select"]


@pytest.mark.parametrize("wanted", [(False, False), (True, False), (False, True), (True, True)])
def test_unique_keeps_every_nan(wanted: tuple[bool, bool], ran: list[str]) -> None:
    x = torch.tensor([[torch.nan, 2, 1], [2, torch.nan, torch.nan]], device=DEVICE)
    expected = [[1, 2, torch.nan, torch.nan, torch.nan], [[2, 1, 0], [1, 3, 4]], [1, 2, 1, 1, 1]]
    expected = [torch.tensor(each, device=DEVICE) for each, keep in zip(expected, [True, *wanted], strict=True) if keep]
    ours, theirs = both_outcomes(lambda: torch.unique(x, True, *wanted))
    assert_equal(ours, expected)
    assert len(theirs[0]) == 5
    assert_equal(*both_outcomes(lambda: torch.unique_consecutive(x, *wanted)))
    assert ran == ["unique"]


def test_needles_that_are_nans_or_zeros(ran: list[str]) -> None:
    needles = keys("float32", 3, 200)
    haystack = needles.nan_to_num(0, torch.inf, -torch.inf).sort().values
    for options in ({}, {"right": True, "out_int32": True}, {"side": "right"}, {"side": "left", "right": True}):
        for rows in (haystack, haystack[0]):
            assert_equal(*both_outcomes(lambda: torch.searchsorted(rows, needles, **options)))  # noqa: B023
    assert ran == ["search"] * 6


OUT_FORMS: dict[str, Any] = {
    "sort": lambda x, **out: torch.sort(x, stable=True, **out),
    "topk": lambda x, **out: torch.topk(x, 3, **out),
    "kthvalue": lambda x, **out: torch.kthvalue(x, 3, 0, **out),
    "median": lambda x, **out: torch.median(x, 1, True, **out),
    "searchsorted": lambda x, **out: torch.searchsorted(torch.arange(9.0, device=DEVICE), x, **out),
    "bucketize": lambda x, **out: torch.bucketize(x, torch.arange(9.0, device=DEVICE), **out),
}


@pytest.mark.parametrize("name", OUT_FORMS)
def test_out_forms(name: str, ran: list[str]) -> None:
    x = torch.randperm(24, generator=torch.Generator().manual_seed(0)).view(4, 6).float().to(DEVICE)
    results = outcome(lambda: OUT_FORMS[name](x))

    def into(make: Any) -> Any:
        source = x.clone()
        outs = [make(result, source) for result in results]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            returned = OUT_FORMS[name](source, out=outs if len(outs) > 1 else outs[0])
        assert all(a is b for a, b in zip(returned if len(outs) > 1 else [returned], outs, strict=True))
        return [*outs, torch.tensor([sum("resized" in str(each.message) for each in caught), outs[0]._version])]

    for is_ours, make in [
        (True, lambda result, _: torch.zeros_like(result)),
        (True, lambda result, _: result.new_empty(0)),
        (False, lambda result, _: result.new_zeros(100)),
        (False, lambda result, _: result.new_zeros(*result.shape, 2)[..., 0]),
        (False, lambda result, _: torch.zeros_like(result, dtype=torch.int16)),
        (None, lambda result, source: source if name == "sort" and result.is_floating_point() else result.clone()),
    ]:
        ran.clear()
        assert_equal(*both_outcomes(lambda: into(make)))  # noqa: B023
        assert is_ours in (None, bool(ran))


@pytest.mark.filterwarnings("ignore:.*jit.script")
def test_gradients_vmap_and_inference_mode(ran: list[str]) -> None:
    x = torch.randn(3, 5, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).to(DEVICE)

    def function(x: Any) -> Any:
        results = [x.sort(0).values, x.topk(2).values, x.kthvalue(2).values, x.median(0).values, x.median()]
        return torch.cat([result.flatten() for result in [*results, x.quantile(0.3, 1)]])

    def transforms() -> list[Any]:
        with torch.inference_mode():
            inferred = function(x)
        parameter = torch.nn.Parameter(x[0])
        return [
            inferred,
            *torch.autograd.grad(function(parameter).cumsum(0).sum(), parameter),
            *torch.func.jvp(function, (x,), (x.flip(0),)),
            torch.vmap(lambda x: x.sort(0).values)(x),
        ]

    assert_equal(*both_outcomes(transforms))
    assert set(ran) == {"sort", "top_k", "partition", "select"}


def test_after_a_graph_break(ran: list[str]) -> None:
    """The compiler must not take our kernels for part of the program."""
    graphs = []
    x = keys("int32", 100)

    def function(x: Any) -> Any:
        return torch.unique(x + 1).sort(descending=True).values

    with taken_over():
        actual = torch.compile(function, backend=lambda graph, _: graphs.append(graph.code) or graph)(x)
    assert_equal([actual], [function(x)])
    assert ran == ["unique", "sort"] and not any("empty" in code for code in graphs)


def test_pytorchs_limit_on_dimensions_stays(ran: list[str]) -> None:
    x = torch.zeros([1] * 23 + [2, 1], device=DEVICE)
    assert_equal(*both_outcomes(lambda: x.median(-1)))
    assert not ran


def test_too_little_memory_goes_to_pytorch(monkeypatch: pytest.MonkeyPatch) -> None:
    def fail(*_: object) -> None:
        raise torch.OutOfMemoryError

    monkeypatch.setattr(drop_in, "fill", fail)
    assert_equal(*both_outcomes(lambda: torch.arange(9.0, device=DEVICE).kthvalue(3)))


def test_switching() -> None:
    assert not warpsort.torch.is_enabled()
    with warpsort.torch.enable():
        with warpsort.torch.enable():
            pass
        assert warpsort.torch.is_enabled()
        assert torch.tensor([2, 1]).sort().values.tolist() == [1, 2]
    assert not warpsort.torch.is_enabled()


@pytest.mark.skipif(torch.version.cuda is None, reason="needs a build of PyTorch with CUDA")
def test_only_enable_changes_pytorch() -> None:
    program = """
        import torch, warnings
        warnings.simplefilter("error")
        kernels = lambda: torch._C._dispatch_dump_table("aten::topk")
        before = kernels()
        import warpsort.torch
        print(kernels() == before)
        warpsort.torch.enable()
        print(kernels() == before)
        warpsort.torch.disable()
        print(kernels() == before)
    """
    assert run_alone(program).split() == ["True", "False", "True"]


@needs_gpu
def test_large_calls_are_ours_and_small_ones_pytorchs(ran: list[str]) -> None:
    def calls(x: Any) -> list[Any]:
        rows = x.view(4, -1)
        return [
            *rows.sort(stable=True),
            rows.topk(5).values,
            rows.kthvalue(9).values,
            rows.median(1).values,
            torch.bucketize(x, torch.arange(0, 1000, 7, device="cuda")),
            *x.unique(return_inverse=True, return_counts=True),
            *x.unique_consecutive(return_inverse=True, return_counts=True),
        ]

    every_call = {"sort", "top_k", "partition", "search", "unique", "runs", "run_numbers"}
    for length, expected in [(100, set()), (1 << 25, every_call)]:
        x = torch.randint(1000, (length,), device="cuda")
        with warpsort.torch.enable():
            ours = calls(x)
        assert_equal(ours, calls(x))
        assert set(ran) == expected


@needs_gpu
def test_in_a_graph_on_another_stream(ran: list[str]) -> None:
    x, graph = torch.zeros(4, 200_000, device="cuda"), torch.cuda.CUDAGraph()
    with warpsort.torch.enable(), capturing(graph):
        results = [*x.sort(), x.topk(50).values]
    x.normal_()
    graph.replay()
    assert_equal(results, [*x.sort(stable=True), x.topk(50).values])
    assert ran == ["sort", "top_k"]
