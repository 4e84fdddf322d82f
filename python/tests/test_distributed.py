"""`warpsort.distributed.sort`. Each test starts this same file with torchrun, on this machine alone."""

import os
import socket
import subprocess
import sys
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, assert_same, needs_gpu, random_keys, stable_order

torch = pytest.importorskip("torch")
dist = pytest.importorskip("torch.distributed")


@pytest.mark.parametrize(
    ("ranks", "backend", "device"),
    [
        pytest.param(4, "gloo", "cpu", marks=pytest.mark.skipif(HAS_GPU, reason="the same runs on the GPU")),
        pytest.param(4, "gloo", "cuda", marks=needs_gpu),
        pytest.param(1, "nccl", "cuda", marks=needs_gpu),
    ],
)
def test_across_ranks(ranks: int, backend: str, device: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*torchrun, f"--nproc-per-node={ranks}", __file__, backend, device], check=True, env=loopback, timeout=600
    )


def check(keys: Any, lengths: list[int], device: str, descending: bool, group: Any = None) -> None:
    """Every rank has all `keys`, and brings its own part of them."""
    rank, ranks = dist.get_rank(group), dist.get_world_size(group)
    keys = keys[: sum(lengths[:ranks])]
    values = np.arange(3 * len(keys), dtype=np.int16).reshape(-1, 3)
    mine = [torch.from_numpy(x[sum(lengths[:rank]) : sum(lengths[: rank + 1])]).to(device) for x in (keys, values)]
    order = stable_order(keys, -1, descending, nan_greatest=True)
    share = order[rank * len(keys) // ranks : (rank + 1) * len(keys) // ranks]

    assert_same(warpsort.distributed.sort(mine[0], None, group, descending=descending).cpu().numpy(), keys[share])
    pair = warpsort.distributed.sort(mine[0], mine[1], group, descending=descending)
    assert_same(pair[0].cpu().numpy(), keys[share])
    assert_same(pair[1].cpu().numpy(), values[share])


def check_the_manual(device: str) -> None:
    """The ranks hold falling keys, one each."""
    rank = dist.get_rank()
    opposite = dist.get_world_size() - 1 - rank
    keys = torch.tensor([opposite], device=device)
    ids = torch.tensor([rank], device=device)
    keys, ids = warpsort.distributed.sort(keys, ids)
    assert (keys.tolist(), ids.tolist()) == ([rank], [opposite])


def check_errors(device: str) -> None:
    is_odd_one = dist.get_rank() == 2
    keys = torch.zeros(3, device=device)
    with pytest.raises(TypeError, match="rank 2 has torch.float64 keys"):
        warpsort.distributed.sort(keys.double() if is_odd_one else keys)
    with pytest.raises(TypeError, match="disagree.*no values"):
        warpsort.distributed.sort(keys, None if is_odd_one else keys)
    with pytest.raises(ValueError, match="on rank 2: values must have a row for each"):
        warpsort.distributed.sort(keys, keys[1:] if is_odd_one else keys)


def check_a_sharded_tensor(device: str) -> None:
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

    x = torch.randn(9, 6, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    sharded = distribute_tensor(x.detach(), init_device_mesh(device, (dist.get_world_size(),)), [Shard(0)])
    sharded.requires_grad_()
    for dim, placement in [(1, Shard(0)), (0, Replicate())]:
        actual, expected = warpsort.topk(sharded, 2, dim), x.topk(2, dim)
        assert actual.values.placements == (placement,)
        torch.testing.assert_close([each.full_tensor() for each in actual], list(expected))
        (gradient,) = torch.autograd.grad(actual.values.square().sum(), sharded)
        torch.testing.assert_close(gradient.full_tensor(), *torch.autograd.grad(expected.values.square().sum(), x))
    assert torch.equal(warpsort.sort(sharded).full_tensor(), x.sort().values)
    with pytest.raises(TypeError, match="can't sort a DTensor"):
        warpsort.distributed.sort(sharded)


def check_one_strided_value(device: str) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    value = torch.full([2], rank, dtype=torch.bfloat16, device=device)[::2]
    keys, values = warpsort.distributed.sort(-value, value)
    assert values.tolist() == (-keys).tolist() == [ranks - 1 - rank]


def main(backend: str, device: str) -> None:
    dist.init_process_group(backend)
    check_the_manual(device)
    check_one_strided_value(device)
    if device == "cpu" or backend == "nccl":
        check_a_sharded_tensor(device)
    long = 1_500_000 if HAS_GPU else 3000
    if dist.get_world_size() == 4:
        check_errors(device)
        three = dist.new_group([0, 2, 3])
        if dist.get_rank() != 1:
            check(random_keys("uint16", (90,)), [40, 0, 50], device, False, three)
    check(random_keys("float32", (4 * long,)), [long, 17, long // 2, long + 1], device, True)
    check(np.zeros(2 * long, np.int64), [long, 0, 0, 5], device, False)
    check(np.arange(2 * long)[::-1].copy(), [0, long, long, 0], device, False)
    check(random_keys("complex128", (9,)), [2, 0, 1, 0], device, False)
    check(random_keys("bool", (9,)), [0, 0, 0, 0], device, False)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
