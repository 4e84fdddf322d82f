"""Calls on a `DTensor`, whose items are spread over ranks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Replicate, Shard

from ._calls import AlongAxis, Call


def run_sharded(run: Callable[..., list[Any]], call: Call, inputs: Sequence[Any]) -> list[Any]:
    """Each rank makes the call on its own rows if it has them whole. Any other shards are gathered first."""
    first = next(x for x in inputs if isinstance(x, DTensor))

    def stays(placement: Any) -> bool:
        has_rows = isinstance(call, AlongAxis) and len(inputs) == 1 and type(placement) is Shard
        return has_rows and (placement.dim - call.axis) % first.ndim != 0  # type: ignore[attr-defined]

    mesh = first.device_mesh
    placements = [placement if stays(placement) else Replicate() for placement in first.placements]
    local = run(call, *[x.redistribute(mesh, placements).to_local() if isinstance(x, DTensor) else x for x in inputs])
    wholes = [torch.empty(shape, device="meta") for shape, _ in call.outputs(torch.int64, *inputs)]
    return [
        DTensor.from_local(part, mesh, placements, shape=whole.shape, stride=whole.stride())
        for part, whole in zip(local, wholes, strict=True)
    ]
