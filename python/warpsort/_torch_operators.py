"""Each call as an operator of PyTorch, such as `torch.ops.warpsort.sort`, which its tracers and transforms can see."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch._C._dynamo import eval_frame
from torch.autograd import forward_ad

from ._calls import CALLS, Call
from ._library import Function

if TYPE_CHECKING:
    from ._torch import Torch

OPERATORS = torch.library.Library("warpsort", "DEF")

SCHEMA_TYPES: dict[object, str] = {
    int: "SymInt",
    bool: "bool",
    str: "str",
    Sequence[int]: "SymInt[]",
    Sequence[bool]: "bool[]",
}

OPTIONS = {kind.name: dataclasses.fields(kind) for kind in CALLS}  # type: ignore[arg-type]
OPTION_NAMES = {name: [option.name for option in options] for name, options in OPTIONS.items()}


def as_kernel(function: Function) -> Function:
    """Keeps `torch.compile` out of a function that the dispatcher calls, as it would after a graph break.

    `torch.compiler.disable` does that too, but adds microseconds to each call.
    """
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


def dispatch(call: Call, *inputs: Any) -> list[Any]:
    operator = getattr(torch.ops.warpsort, call.name).default
    return list(operator(list(inputs), *[getattr(call, name) for name in OPTION_NAMES[call.name]]))


def without_gradient(call: Call, *inputs: Any) -> list[Any]:
    with torch._C._AutoDispatchBelowAutograd():
        return dispatch(call, *inputs)


def has_tangent(x: Any) -> bool:
    return forward_ad.unpack_dual(x).tangent is not None


def define_operator(library: "Torch", kind: type[Call]) -> None:
    @as_kernel
    def run(inputs: list[Any], *options: Any) -> list[Any]:
        # It keeps no scratch, since the compiler's own CUDA graphs allow no allocation to outlive a call.
        return library.run_now(kind(*options), inputs, False)

    def shapes(inputs: list[Any], *options: Any) -> list[Any]:
        return [
            inputs[0].new_empty(shape, dtype=dtype) for shape, dtype in kind(*options).outputs(torch.int64, *inputs)
        ]

    @as_kernel
    def differentiate(inputs: list[Any], *options: Any) -> list[Any]:
        """Serves both modes and every order, since the rules only use PyTorch's own operators on the items."""
        call = kind(*options)
        if call.gives_items() and any((x.requires_grad and torch.is_grad_enabled()) or has_tangent(x) for x in inputs):
            return call.differentiably(library, without_gradient, inputs)
        return without_gradient(call, *inputs)

    def in_a_batch(info: Any, dims: Sequence[Any], inputs: list[Any], *options: Any) -> tuple[list[Any], int]:
        call = kind(*options)
        batch = []
        for position, (x, dim) in enumerate(zip(inputs, dims[0], strict=True)):
            if dim is not None:
                batch.append(x.movedim(dim, 0))
            else:
                batch.append(x if call.shares(position, x) else x.expand(info.batch_size, *x.shape))
        if call.takes_batches:
            return dispatch(call, *batch), 0
        if info.batch_size == 0:
            items = [x.new_empty(x.shape[1:]) for x in batch]
            return [output.new_empty([0, *output.shape]) for output in shapes(items, *options)], 0
        results = [dispatch(call, *[x[each] for x in batch]) for each in range(info.batch_size)]
        return [torch.stack(outputs) for outputs in zip(*results, strict=True)], 0

    parameters = [f"{SCHEMA_TYPES[option.type]} {option.name}" for option in OPTIONS[kind.name]]
    schema = f"{kind.name}(Tensor[] inputs, {', '.join(parameters)}) -> Tensor[]"
    OPERATORS.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    OPERATORS.impl(kind.name, run, "CompositeExplicitAutograd")
    OPERATORS.impl(kind.name, differentiate, "Autograd")
    torch.library.register_fake(f"warpsort::{kind.name}", shapes, lib=OPERATORS)
    torch.library.register_vmap(f"warpsort::{kind.name}", in_a_batch, lib=OPERATORS)
