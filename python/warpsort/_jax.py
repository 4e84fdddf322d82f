"""JAX. Each call is a custom call of XLA, which runs it on its own stream and with its own memory."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ._array_api import NumPyLike
from ._calls import Call
from ._core import xla_handlers

TARGET = "warpsort"

for platform, handler in zip(["cpu", "CUDA"], xla_handlers(), strict=True):
    jax.ffi.register_ffi_target(TARGET, handler, platform=platform)


class Jax(NumPyLike):
    name = "JAX"
    sort_floats = "nan_greatest"
    top_floats = "total"
    rounds_integers = True

    def index_type(self) -> Any:
        return jax.dtypes.canonicalize_dtype(jnp.int64)

    def widest_float(self) -> Any:
        return jax.dtypes.canonicalize_dtype(jnp.float64)

    def common_type(self, a: Any, b: Any) -> Any:
        # A weakly typed array would take the other's type, however narrow. Only a lone float should, as Python's own does.
        return jnp.result_type(a.dtype, b if b.ndim == 0 and self.is_float(b) else b.dtype)

    def copy(self, x: Any) -> Any:
        # Arrays never change. XLA copies one itself before a call works on it in place.
        return x

    def run(self, call: Call, *inputs: Any) -> list[Any]:
        if not getattr(call, "check", False):
            return list(compiled(call, *inputs))
        # Outside a transform, this waits for the call, whose error comes in one of XLA's.
        try:
            return list(jax.block_until_ready(compiled(call, *inputs)))
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            bad_data = re.search("ValueError in warpsort: (.*)", str(error))
            if bad_data is None:
                raise
            raise ValueError(bad_data[1]) from None


JAX = Jax(jnp)


@functools.partial(jax.jit, static_argnums=0)
def compiled(call: Call, *inputs: Any) -> Any:
    whole = [jax.reshard(x, whole_on_each(x)) if any(jax.typeof(x).sharding.spec) else x for x in inputs]
    return with_gradient(call, *whole) if call.gives_items() else without_gradient(call, *whole)


def without_gradient(call: Call, *inputs: Any) -> list[Any]:
    return with_batches(call, *map(jax.lax.stop_gradient, inputs))


def differentiate(call: Call, inputs: Sequence[Any], tangents: Sequence[Any]) -> Any:
    return jax.jvp(lambda *inputs: call.differentiably(JAX, without_gradient, inputs), inputs, tangents)


with_gradient = jax.custom_jvp(without_gradient, nondiff_argnums=(0,))
with_gradient.defjvp(differentiate)


def with_batches(call: Call, *inputs: Any) -> list[Any]:
    function = jax.custom_batching.custom_vmap(lambda *inputs: custom_call(call, inputs))

    def in_a_batch(size: int, are_batched: Sequence[bool], *inputs: Any) -> tuple[list[Any], list[bool]]:
        batch = [
            x if is_batched or call.shares(position, x) else jnp.broadcast_to(x, (size, *x.shape))
            for position, (x, is_batched) in enumerate(zip(inputs, are_batched, strict=True))
        ]
        outputs = with_batches(call, *batch) if call.takes_batches else jax.lax.map(lambda each: function(*each), batch)
        return outputs, [True] * len(outputs)

    function.def_vmap(in_a_batch)
    return list(function(*inputs))


def custom_call(call: Call, inputs: Sequence[Any]) -> list[Any]:
    inputs = [with_one_true(x) if x.dtype == bool else x for x in inputs]
    prefilled = call.prefilled(JAX, inputs) if call.is_in_place else []
    aliases = {len(inputs) + output: output for output in range(len(prefilled))}
    operands = varying_alike([*inputs, *prefilled])
    outputs = [
        jax.ShapeDtypeStruct(
            shape, dtype, sharding=whole_on_each(operands[0]), manual_axis_type=manual_type(operands[0])
        )
        for shape, dtype in call.outputs(JAX.index_type(), *inputs)
    ]
    options = {name: attribute(option) for name, option in vars(call).items()}
    function = jax.ffi.ffi_call(TARGET, outputs, input_output_aliases=aliases)
    return list(function(*operands, call=call.name, **options))


def manual_type(x: Any) -> Any:
    return jax.typeof(x).manual_axis_type


def whole_on_each(x: Any) -> Any:
    """The sharding in which each device of the array's mesh has all of it, or in a `shard_map`, all of its own part."""
    return jax.NamedSharding(jax.typeof(x).sharding.mesh, jax.P())


def varying_alike(arrays: Sequence[Any]) -> list[Any]:
    """In a `shard_map`, a custom call needs arrays that all vary along the same axes of the mesh."""
    axes = frozenset().union(*[manual_type(x).varying for x in arrays])
    return [jax.lax.pcast(x, tuple(axes - manual_type(x).varying), to="varying") for x in arrays]


def with_one_true(x: Any) -> Any:
    # Without the barrier, XLA would take this for the array itself.
    return jax.lax.optimization_barrier(x.view(jnp.uint8)) != 0


def attribute(option: Any) -> Any:
    """An option as the handler reads it: a string, or one or several of `int64`."""
    return option if isinstance(option, str) else np.asarray(option, np.int64)[()]
