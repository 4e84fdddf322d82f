"""What is particular to JAX: its transforms, through XLA's foreign function interface. Its own calls are the reference."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, assert_same, needs_gpu, random_keys, run_alone

jax = pytest.importorskip("jax")
jnp = jax.numpy

# Each of our calls, and JAX's own.
PAIRS: dict[str, tuple[Any, Any]] = {
    "sort": (lambda x: warpsort.sort(x, 0, descending=True), lambda x: jnp.sort(x, 0, descending=True)),
    "argsort": (warpsort.argsort, jnp.argsort),
    "topk": (lambda x: tuple(warpsort.topk(x, 3)), lambda x: tuple(jax.lax.top_k(x, 3))),
    "searchsorted": (
        lambda x: warpsort.searchsorted(jnp.sort(x.ravel()), x, "right"),
        lambda x: jnp.searchsorted(jnp.sort(x.ravel()), x, "right"),
    ),
}


@pytest.fixture(autouse=True)
def with_default_types() -> Iterator[None]:
    jax.config.update("jax_enable_x64", False)
    yield


def normal(*shape: int) -> Any:
    return jnp.asarray(np.random.default_rng(sum(shape)).normal(size=shape), jnp.float32)


def assert_trees_same(actual: Any, expected: Any) -> None:
    jax.tree.map(lambda ours, theirs: assert_same(np.asarray(ours), np.asarray(theirs)), actual, expected)


@pytest.mark.parametrize("name", PAIRS)
def test_under_jit_and_vmap(name: str) -> None:
    x = normal(3, 4, 50).round(1) + 10
    for transformed in (jax.jit, lambda f: jax.vmap(f, 1), lambda f: jax.jit(jax.vmap(jax.vmap(f), 2))):
        assert_trees_same(*[transformed(function)(x) for function in PAIRS[name]])


@pytest.mark.parametrize("name", PAIRS)
def test_gradients(name: str) -> None:
    x, tangent = normal(2, 4, 6)

    def results(function: Any) -> Any:
        def loss(x: Any) -> Any:
            first = jax.tree.leaves(function(x))[0]
            return (first * x[..., : first.shape[-1]] ** 2).sum()

        return jax.jvp(loss, [x], [tangent]), jax.grad(loss)(x), jax.vmap(jax.hessian(loss))(x)

    ours, theirs = (jax.jit(results, static_argnums=0)(function) for function in PAIRS[name])
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5), ours, theirs)


def test_vmap_of_every_call_is_its_loop() -> None:
    x, offsets = normal(2, 3, 30), jnp.array([0, 5, 20])
    rows = jnp.sort(x)

    def function(x: Any, row: Any) -> list[Any]:
        return [
            *[warpsort.searchsorted(*pair) for pair in [(rows[0, 0], x), (row, rows[0]), (rows[0], x)]],
            warpsort.searchsorted(x, x, sorter=jnp.argsort(x)),
            warpsort.partition(x, 4)[:, 4],
            warpsort.lexsort([x[0], x[1] > 0]),
            *warpsort.segmented_sort(x[0], offsets, x[1]),
            *warpsort.topk(x, 2, lengths=offsets),
        ]

    expected = [np.stack(results) for results in zip(*map(function, x, rows[:, 0]), strict=True)]
    assert_trees_same(jax.jit(jax.vmap(function))(x, rows[:, 0]), expected)


def test_a_loop_of_calls_with_scratch() -> None:
    """Each turn's scratch and outputs reuse the memory of the last."""
    x = random_keys("int32", (3_000_000 if HAS_GPU else 20_000,))
    expected = x
    for _ in range(3):
        expected = np.sort(expected * np.int32(-1640531535))
    assert_trees_same(jax.lax.fori_loop(0, 3, lambda _, x: warpsort.sort(x * -1640531535), jnp.asarray(x)), expected)


def test_bfloat16_and_32_bit_indices() -> None:
    x = jnp.array([2.0, -1.0, 2.0], jnp.bfloat16)
    assert_same(np.asarray(warpsort.argsort(x, descending=True)), np.array([0, 2, 1], np.int32))
    assert [part.tolist() for part in warpsort.unique(x, return_counts=True)] == [[-1, 2], [1, 2]]
    assert [part.tolist() for part in warpsort.segmented_sort(x, [0, 2], -x)] == [[-1, 2, 2], [1, -2, -2]]
    assert [part.tolist() for part in warpsort.join(x, x)] == [[0, 0, 1, 2, 2], [0, 2, 1, 0, 2]]


def test_what_a_transform_can_not_do_is_an_error() -> None:
    x = jnp.arange(3.0)
    with pytest.raises(jax.errors.ConcretizationTypeError):
        jax.jit(warpsort.unique)(x)
    with pytest.raises(TypeError, match="no gradient passes through unique"):
        jax.grad(lambda x: warpsort.unique(x).sum())(x)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="segment 1 has offsets that fall"):
        jax.jit(warpsort.segmented_sort)(x, jnp.array([0, 3, 2])).block_until_ready()
    assert warpsort.sort(-x).tolist() == [-2, -1, 0]


def test_results_stay_on_their_devices() -> None:
    program = """
        import jax
        x = jax.device_put(np.array([[3, 1, 3], [9, 8, 7]]), jax.devices()[1])
        results = [warpsort.unique(x), *warpsort.topk(x, 1), warpsort.searchsorted(x[0, :1], [2.5])]
        print({result.device.id for result in results})

        mesh, rows = jax.sharding.Mesh(jax.devices(), ["rows"]), jax.sharding.PartitionSpec("rows")
        x = jax.device_put(x, jax.sharding.NamedSharding(mesh, rows))
        print(warpsort.sort(x, None).tolist())
        print(jax.shard_map(warpsort.sort, mesh=mesh, in_specs=rows, out_specs=rows)(x).tolist())

        def least(rows):
            return warpsort.segmented_sort(rows[0], [0, 3])[:1]

        least = jax.shard_map(least, mesh=mesh, in_specs=rows, out_specs=rows)
        print(jax.grad(lambda x: least(x).sum())(1.0 * x).tolist())

        x = jax.device_put(x, jax.NamedSharding(jax.make_mesh([2], ["rows"]), rows))
        with jax.set_mesh(x.sharding.mesh):
            print(jax.grad(lambda x: warpsort.sort(x)[:, 0].sum())(1.0 * x).tolist())
    """
    printed = run_alone(program, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2").splitlines()
    assert printed == [
        "{1}",
        "[1, 3, 3, 7, 8, 9]",
        "[[1, 3, 3], [7, 8, 9]]",
        *["[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]"] * 2,
    ]


@needs_gpu
def test_a_call_does_not_wait() -> None:
    @jax.jit
    def busy(x: Any) -> Any:
        for _ in range(20):
            x = jnp.sin(jnp.matmul(x, x, precision="highest"))
        return x

    function = jax.jit(lambda x: warpsort.topk(x, 50).values)
    x = jnp.ones((8192, 8192))
    function(busy(x)).block_until_ready()
    late = busy(x)
    result = function(late)
    assert not late.is_ready()
    assert_trees_same(result, jax.lax.top_k(late, 50)[0])


def test_promotion_without_64_bits_keeps_integers_apart() -> None:
    unsigned, signed = np.array([1, 2**31 + 5], np.uint32), np.array([-1, 7], np.int32)
    with jax.enable_x64(False):
        for a, v in [(unsigned, signed), (signed, unsigned)]:
            assert jax.jit(warpsort.searchsorted)(a, v).tolist() == np.searchsorted(a, v).tolist()
        weak = jnp.full(2, 300)
        assert warpsort.searchsorted(weak, jnp.array([100], jnp.int8)).tolist() == [0]
        assert warpsort.searchsorted(jnp.array([100], jnp.int8), weak).tolist() == [1, 1]
