"""What is particular to PyTorch: views, gradients, compiling, streams and graphs."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import TORCH_HOMES, Home, capturing, needs_gpu

torch = pytest.importorskip("torch")
everywhere = pytest.mark.parametrize("home", TORCH_HOMES)


def normal(*shape: int, device: str = "cuda", dtype: Any = None) -> Any:
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape))).to(device)


@everywhere
def test_views_of_bfloat16(home: Home) -> None:
    x = normal(6, 500, 4, device=home.device).bfloat16()
    x[2, 7] = torch.nan
    for view in (x, x.permute(2, 1, 0), x[1:, ::3, 2], x[:1].expand(3, -1, -1)):
        expected = torch.sort(view, stable=True, dim=1, descending=True).indices
        assert torch.equal(warpsort.argsort(view, 1, descending=True), expected)


@everywhere
def test_lazy_conjugates(home: Home) -> None:
    z = torch.tensor([1 + 1j, 1 + 2j], device=home.device).conj()
    assert warpsort.sort(z).tolist() == [1 - 2j, 1 - 1j]
    assert warpsort.sort(z.imag).tolist() == [-2, -1]
    assert warpsort.sort(z._neg_view()).tolist() == [-1 + 1j, -1 + 2j]


@everywhere
def test_a_negated_view_that_is_contiguous(home: Home) -> None:
    x = normal(50, device=home.device)
    negated = torch._neg_view(x)
    assert torch.equal(warpsort.sort(negated), torch.sort(-x).values)
    assert torch.equal(warpsort.searchsorted(x.sort().values, negated), torch.searchsorted(x.sort().values, -x))


@everywhere
@pytest.mark.parametrize("shape", [(5,), (3, 0, 4), (2, 1, 6), (2, 3, 1, 2, 5)])
def test_outputs_are_ordinary_tensors(home: Home, shape: tuple[int, ...]) -> None:
    x = normal(*shape, device=home.device)
    for ours, theirs in zip(warpsort.topk(x, 2), torch.topk(x, 2), strict=True):
        assert torch.equal(ours, theirs)
        assert (ours.stride(), ours.device, ours.is_inference()) == (theirs.stride(), theirs.device, False)
        assert ours.resize_(1000).shape == (1000,)
    with torch.inference_mode():
        assert warpsort.sort(x).is_inference()


@everywhere
def test_a_repeated_call_sees_every_change(home: Home) -> None:
    x = normal(4, 60, device=home.device)
    haystack = x[0].sort().values
    variants = [x, -x, x.double(), x.view(torch.int32), x.reshape(60, 4), x.T, x[:3], x.cpu(), torch._neg_view(x)]
    for keys in variants * 2:
        assert torch.equal(warpsort.sort(keys), keys.sort().values)
        assert torch.equal(warpsort.argsort(keys), keys.argsort(stable=True))
        assert torch.equal(warpsort.sort(keys, 0), keys.sort(0).values)
        assert torch.equal(warpsort.sort(keys, None), keys.flatten().sort().values)
    for _ in range(2):
        for k, keywords in [(2, {}), (3, {}), (3, {"largest": False}), (3, {"dim": False}), (3, {"dim": 1})]:
            ours = warpsort.topk(x, k, **keywords)
            theirs = torch.topk(x, k, int(keywords.get("dim", -1)), keywords.get("largest", True))
            assert torch.equal(ours.values, theirs.values) and torch.equal(ours.indices, theirs.indices)
        for needles in (haystack, x, x.double(), 0, 1):
            for side in ("left", "right"):
                expected = torch.searchsorted(haystack, needles, side=side)
                assert torch.equal(warpsort.searchsorted(haystack, needles, side), expected)
        assert warpsort.sort(x[0, 0]).shape == ()
        assert warpsort.sort(x.clone().requires_grad_()).requires_grad
        with pytest.raises(ValueError, match="top 61"):
            warpsort.topk(x, 61)
    first, second = warpsort.sort(x), warpsort.sort(-x)
    assert torch.equal(first, -second.flip(-1))


@everywhere
def test_more_signatures_than_are_remembered(home: Home) -> None:
    x = normal(80, device=home.device)
    for length in [*range(1, 80)] * 2:
        assert torch.equal(warpsort.sort(x[:length]), x[:length].sort().values)


@everywhere
def test_gradients(home: Home) -> None:
    x = normal(3, 6, device=home.device, dtype=torch.float64).requires_grad_()
    for function in (
        lambda x: warpsort.sort(x, 0, descending=True),
        lambda x: warpsort.topk(x, 2).values,
        lambda x: warpsort.partition(x, 2)[:, 2],
        lambda x: warpsort.segmented_sort(x[0], [0, 2, 6], x[1]),
    ):
        assert torch.autograd.gradcheck(function, x)


@everywhere
def test_forward_gradients_follow_their_values(home: Home) -> None:
    from torch.autograd import forward_ad

    with forward_ad.dual_level():
        x = forward_ad.make_dual(*torch.tensor([[3.0, 1.0, 2.0], [30.0, 10.0, 20.0]], device=home.device))
        pair = warpsort.segmented_sort(x, [0, 3], -x)
        results = [warpsort.sort(x), warpsort.topk(x, 2).values, warpsort.partition(x, 1), *pair]
        tangents = [forward_ad.unpack_dual(result).tangent.tolist() for result in results]
        assert tangents == [[10, 20, 30], [30, 20], [10, 20, 30], [10, 20, 30], [-10, -20, -30]]
        with pytest.raises(TypeError, match="has a tangent"):
            warpsort.unique(x)


def every_call(x: Any, offsets: Any) -> list[Any]:
    values, indices = warpsort.topk(2 * x, 3)
    return [
        values + 1,
        indices,
        warpsort.argsort(x.t(), descending=True),
        warpsort.partition(x, 4)[:, 4],
        warpsort.searchsorted(warpsort.sort(x[0]), x),
        warpsort.lexsort([x[0], x[1] > 0]),
        *warpsort.segmented_sort(x[0], offsets, x[1]),
    ]


@everywhere
def test_compiles_with_no_graph_break(home: Home) -> None:
    def function(x: Any, offsets: Any) -> list[Any]:
        among_integers = warpsort.searchsorted(offsets, [2.5, 2**70])
        return [*every_call(x, offsets), among_integers, *warpsort.unique(x.long(), return_counts=True)]

    compiled = torch.compile(function, fullgraph=True)
    offsets = torch.tensor([0, 5, 20], device=home.device)
    for width in (30, 41):
        x = normal(4, width, device=home.device).requires_grad_()
        actual, expected = compiled(x, offsets), function(x, offsets)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
        torch.testing.assert_close(*[torch.autograd.grad(outputs[0].sum(), x) for outputs in (actual, expected)])


@everywhere
def test_true_is_one_value_when_compiled(home: Home) -> None:
    x = torch.tensor([7, 0, 1, 128, 0, 7], dtype=torch.uint8, device=home.device).view(torch.bool)
    assert torch.compile(warpsort.argsort, fullgraph=True)(x).tolist() == [1, 4, 0, 2, 3, 5]


@everywhere
@pytest.mark.filterwarnings("ignore:.*jit.trace", "ignore::torch.jit.TracerWarning")
def test_tracing_records_the_call(home: Home) -> None:
    from torch.fx.experimental.proxy_tensor import make_fx

    x, other = torch.tensor([[3.0, 1.0, 2.0], [10.0, 30.0, 20.0]], device=home.device)
    for pre_dispatch in (False, True):
        assert make_fx(lambda x: warpsort.topk(x, 2).values, pre_dispatch=pre_dispatch)(x)(other).tolist() == [30, 20]
    assert torch.jit.trace(lambda x: warpsort.topk(x, 2).values, x)(other).tolist() == [30, 20]

    rows, offsets = normal(4, 30, device=home.device), torch.tensor([0, 5, 20], device=home.device)
    traced = make_fx(every_call)(rows, offsets)
    torch.testing.assert_close(traced(-rows, offsets), every_call(-rows, offsets), rtol=0, atol=0)


@everywhere
@pytest.mark.filterwarnings("ignore:.*jit.script")
def test_torch_func_transforms(home: Home) -> None:
    from torch.func import functionalize, grad, hessian, jacfwd, jacrev, jvp, vmap

    x, tangent = normal(2, 3, 4, 5, device=home.device)
    pairs: list[tuple[Any, Any]] = [
        (lambda x: warpsort.sort(x, 0), lambda x: x.sort(0).values),
        (lambda x: warpsort.topk(x, 2).values, lambda x: x.topk(2).values),
    ]
    for pair in pairs:
        for transformed in (
            lambda f: vmap(f, 1)(x),
            lambda f: vmap(vmap(f, 1), 2)(x),
            lambda f: jvp(f, (x,), (tangent,)),
            lambda f: jacrev(f)(x[0]),
            lambda f: jacfwd(f)(x[0]),
            lambda f: vmap(grad(lambda x: f(x).cumsum(0).square().sum()))(x),
            lambda f: grad(lambda x: vmap(f)(x).cumsum(1).square().sum())(x),
            lambda f: hessian(lambda x: f(x).cumsum(0).square().sum())(x[0, 0]),
            lambda f: functionalize(f)(x),
        ):
            torch.testing.assert_close(*map(transformed, pair))


@everywhere
def test_vmap_of_every_call_is_its_loop(home: Home) -> None:
    x, offsets = normal(2, 4, 30, device=home.device), torch.tensor([0, 5, 20], device=home.device)
    rows = x.sort().values

    def function(x: Any, row: Any) -> list[Any]:
        searches = [warpsort.searchsorted(*pair) for pair in [(rows[0, 0], x), (row, rows[0]), (rows[0], x)]]
        return [*every_call(x, offsets), *searches, *warpsort.topk(x[1:], 2, lengths=offsets).indices]

    expected = [torch.stack(results) for results in zip(*map(function, x, rows[:, 0]), strict=True)]
    torch.testing.assert_close(torch.vmap(function)(x, rows[:, 0]), expected, rtol=0, atol=0)
    assert torch.vmap(warpsort.lexsort)(x[:0]).shape == (0, 30)


@everywhere
def test_symbolic_sizes_compile_once(home: Home) -> None:
    graphs = []

    def backend(graph: Any, _: object) -> Any:
        graphs.append(graph)
        return graph

    def function(x: Any, k: int, sorter: Any) -> list[Any]:
        middle = x.shape[0] // 2
        found = warpsort.searchsorted(x, x, sorter=sorter)
        return [warpsort.partition(x, middle)[middle], *warpsort.topk(x, k), found]

    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=True)
    for length, k in [(30, 4), (41, 7), (52, 9)]:
        x = normal(length, device=home.device)
        values, order = x.sort()
        expected = [values[length // 2], *x.topk(k), torch.searchsorted(values, x)]
        torch.testing.assert_close(compiled(x, k, order), expected, rtol=0, atol=0)
    assert len(graphs) == 1
    with pytest.raises(ValueError, match="of sorter lies outside"):
        compiled(x, k, order + 1)


@everywhere
def test_an_exported_program_takes_other_sizes_and_gradients(home: Home) -> None:
    class Halves(torch.nn.Module):  # type: ignore[name-defined, misc]
        def forward(self, x: Any) -> Any:
            return warpsort.topk(x, x.shape[1] // 2).values

    example = normal(3, 10, device=home.device)
    program = torch.export.export(Halves(), (example,), dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}])
    assert "warpsort.top_k" in str(program.graph)
    x = normal(3, 17, device=home.device).requires_grad_()
    results = [program.module()(x), x.topk(8).values]
    torch.testing.assert_close(*[(result, torch.autograd.grad(result.cumsum(1).sum(), x)) for result in results])


@everywhere
def test_tensors_without_data(home: Home) -> None:
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.distributed._functional_collectives import AsyncCollectiveTensor

    x = torch.tensor([3.0, 1.0, 2.0], device=home.device)
    assert warpsort.sort(AsyncCollectiveTensor(x)).tolist() == [1, 2, 3]
    assert warpsort.unique(AsyncCollectiveTensor(x)).tolist() == [1, 2, 3]
    assert warpsort.searchsorted(x[1:], AsyncCollectiveTensor(x)).tolist() == [2, 0, 1]
    with FakeTensorMode() as mode:
        fake = mode.from_tensor(x)
        ours, theirs = warpsort.topk(fake, 2), torch.topk(fake, 2)
    for actual, expected in zip(ours, theirs, strict=True):
        assert type(actual) is type(expected)
        assert (actual.shape, actual.dtype, actual.device) == (expected.shape, expected.dtype, expected.device)

    # Sharded training frees a parameter's memory between its uses.
    freed = x.clone()
    freed.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="no data of its own"):
        warpsort.sort(freed)
    assert warpsort.sort(torch.nn.Parameter(x)).tolist() == [1, 2, 3]


@needs_gpu
def test_an_unchecked_call_reports_to_the_next_that_does_not_wait() -> None:
    x = torch.tensor([3, 2, 1], device="cuda")
    assert warpsort.segmented_sort(x, [0, 3, 2], check=False).tolist() == [3, 2, 1]
    with pytest.raises(ValueError, match="^segment 0 "):
        warpsort.segmented_sort(x, [0, 4])
    assert warpsort.segmented_sort(x, [0, 3]).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="^in an earlier call.*segment 1 "):
        warpsort.sort(x)
    assert warpsort.sort(x).tolist() == [1, 2, 3]


@everywhere
def test_what_can_not_be_sorted_is_named(home: Home) -> None:
    x = torch.ones(3, device=home.device)
    for bad, cause in [(x.to_sparse(), "sparse"), (x.to("meta"), "on meta"), (x.to(torch.float8_e5m2), "float8_e5m2")]:
        with pytest.raises(TypeError, match=cause):
            warpsort.sort(bad)
    with pytest.raises(TypeError, match="both PyTorch's and NumPy's"):
        warpsort.searchsorted(x, np.ones(3))
    for call in (
        warpsort.sort,
        lambda x: warpsort.searchsorted(x, x),
        lambda x: warpsort.searchsorted(x, x[0].double()),
    ):
        with pytest.raises(MemoryError):
            call(x[:1].expand(1 << 50))


@needs_gpu
def test_two_devices_are_refused() -> None:
    x = torch.ones(3)
    for a, v in [(x, x.cuda()), (x.cuda(), x)]:
        with pytest.raises(ValueError, match="on the host"):
            warpsort.searchsorted(a, v)


@needs_gpu
def test_runs_on_the_current_stream() -> None:
    source, x = normal(1_000_000), torch.zeros(1_000_000, device="cuda")
    expected = source.sort().values
    warpsort.sort(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.copy_(source)
        assert torch.equal(warpsort.sort(x), expected)


@needs_gpu
def test_scratch_is_pytorchs() -> None:
    x = normal(10_000_000)
    # The stream's first call allocates the scratch that it keeps.
    warpsort.sort(x[:10])
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    warpsort.sort(x)
    assert torch.cuda.max_memory_allocated() >= before + 2 * x.nbytes
    assert torch.cuda.memory_allocated() == before


@needs_gpu
def test_threads_share_a_streams_scratch() -> None:
    arrays = [normal(50_000 + index) for index in range(400)]
    with ThreadPoolExecutor(8) as pool:
        orders = list(pool.map(warpsort.argsort, arrays))
    for x, order in zip(arrays, orders, strict=True):
        assert torch.equal(order, torch.argsort(x, stable=True))


@needs_gpu
def test_a_graph_replays_on_new_data() -> None:
    x, offsets = torch.zeros(4, 200_000, device="cuda"), torch.tensor([0, 5, 150_000], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with capturing(graph):
        outputs = every_call(x, offsets)
    for scale in (1, -1):
        x.copy_(scale * normal(*x.shape))
        graph.replay()
        torch.testing.assert_close(outputs, every_call(x, offsets), rtol=0, atol=0)
