"""Times unedited PyTorch code with and without the drop-in, and JAX's jitted calls beside ours. It needs a GPU.

    python benches/python_programs.py [programs] [jax] [tables] [operators]

`operators` has the drop-in take every size, and so shows where its thresholds belong. Times are medians of wall time until
the result is ready. Each part has a process of its own. They start side by side, and measure in turn.
"""

import dataclasses
import functools
import importlib.util
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import warpsort

Call = Callable[[], object]


def median_us(call: Call, wait: Call, seconds: float) -> float:
    call()
    wait()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def report(name: str, theirs: float, ours: float, note: str = "") -> None:
    print(f"{name:52} {theirs:9.1f} us, ours {ours:9.1f} us: {theirs / ours:5.2f}x {note}", flush=True)


def wait_for_turn() -> None:
    """Says that this part is set up, and waits until no other is at work."""
    print("ready", flush=True)
    sys.stdin.readline()


def operator_cases() -> Iterator[tuple[str, Call]]:
    import torch

    partial = functools.partial
    for shape in [(1, 32), (32, 32), (1, 1024), (1, 4096), (128, 32), (64, 256), (1, 16384), (2048, 32)]:
        x = torch.randn(shape, device="cuda")
        yield f"sort {shape}", x.sort
        yield f"topk {shape}", partial(x.topk, min(8, shape[1]))
    for shape in [
        (1, 1 << 14),
        (64, 256),
        (64, 1024),
        (1, 1 << 16),
        (256, 1024),
        (8192, 32),
        (1024, 1024),
        (2048, 32768),
    ]:
        x = torch.randn(shape, device="cuda")
        yield f"kthvalue {shape}", partial(x.kthvalue, shape[1] // 2)
        yield f"median {shape} along", partial(x.median, 1)
    for shape in [(256, 16384), (132, 151936), (1024, 4096), (4096, 4096), (16384, 1024)]:
        x = torch.randn(shape, device="cuda")
        yield f"kthvalue {shape}", partial(x.kthvalue, shape[1] // 2)
    x = torch.randn(64, 151936, device="cuda")
    yield "topk (64, 151936), unsorted half", partial(x.topk, 75968, sorted=False)
    yield "topk (9496, 1024), unsorted half", partial(x.view(-1, 1024).topk, 512, sorted=False)
    yield "topk (64, 151936), dim 0", partial(x.topk, 8, 0)
    yield "sort (4861952, 2)", x.view(-1, 2).sort

    for log in (10, 15, 17, 19, 21, 23, 25):
        x = torch.randn(1 << log, device="cuda")
        ids = torch.randint(1 << (log - 5), x.shape, device="cuda")
        runs, haystack = ids.sort().values, x.sort().values
        yield f"median 2^{log}", x.median
        yield f"unique 2^{log} int64", ids.unique
        yield f"unique 2^{log} int64, all", partial(ids.unique, return_inverse=True, return_counts=True)
        yield f"unique 2^{log} float32", x.unique
        if log >= 19:
            yield f"sort 2^{log} uint8", ids.byte().sort
            yield f"sort 2^{log} int64, sorted", runs.sort
            yield f"unique 2^{log} uint8", ids.byte().unique
            yield f"consecutive 2^{log}", runs.unique_consecutive
            yield f"consecutive 2^{log}, counts", partial(runs.unique_consecutive, return_counts=True)
            yield f"consecutive 2^{log}, inverse", partial(runs.unique_consecutive, return_inverse=True)
            yield f"searchsorted 2^{log}", partial(torch.searchsorted, haystack, x)
            yield f"searchsorted 2^{log}, sorted needles", partial(torch.searchsorted, haystack, haystack)
            rows = x.view(-1, 256)
            yield f"searchsorted 2^{log}, rows of 256", partial(torch.searchsorted, rows.sort().values, rows)
            for count in (16, 4096, 1 << 17):
                bounds = haystack[:: len(x) // count].contiguous()
                yield f"bucketize 2^{log} in {count}", partial(torch.bucketize, x, bounds)
                yield f"bucketize 2^{log} in {count}, sorted needles", partial(torch.bucketize, haystack, bounds)


def operators() -> None:
    import torch
    from warpsort._torch_drop_in import Thresholds, take_over

    wait = torch.cuda.current_stream().synchronize
    x = torch.randn(1000, device="cuda")
    ids, haystack = (x * 5).long(), x.sort().values
    warpsort.load_kernels("float32", "int64", "uint8")
    wait_for_turn()

    small: dict[str, tuple[Call, Call]] = {
        "sort": (lambda: torch.sort(x), lambda: warpsort.sort(x)),
        "topk": (lambda: torch.topk(x, 50), lambda: warpsort.topk(x, 50)),
        "unique": (lambda: torch.unique(ids), lambda: warpsort.unique(ids)),
        "searchsorted": (lambda: torch.searchsorted(haystack, x), lambda: warpsort.searchsorted(haystack, x)),
    }
    for name, (theirs, ours) in small.items():
        plain = median_us(theirs, wait, 0.04)
        report(f"warpsort.{name} of 1000", plain, median_us(ours, wait, 0.04))
        with warpsort.torch.enable():
            report(f"torch.{name} of 1000, handed back", plain, median_us(theirs, wait, 0.04))

    long = torch.randn(100_000_000, device="cuda")
    plain = median_us(long.sort, wait, 0)
    report("warpsort.sort_with_indices of 10^8", plain, median_us(lambda: warpsort.sort_with_indices(long), wait, 0))
    report("warpsort.sort_pairs of 10^8", plain, median_us(lambda: warpsort.sort_pairs(long, long), wait, 0))

    every_size = Thresholds(*[0] * len(dataclasses.fields(Thresholds)))
    for name, call in operator_cases():
        plain = median_us(call, wait, 0.005)
        registrations = torch.library.Library("aten", "IMPL")
        take_over(registrations, "CUDA", every_size)
        report(name, plain, median_us(call, wait, 0.005))
        registrations._destroy()


def programs() -> None:
    import torch
    from torch_geometric.utils import coalesce
    from torchmetrics.functional.classification import binary_auroc
    from transformers.generation.logits_process import TopPLogitsWarper

    torch.manual_seed(0)
    logits = 3 * torch.randn(256, 151_936, device="cuda")
    edges = torch.randint(1_000_000, (2, 20_000_000), device="cuda")
    scores = torch.rand(20_000_000, device="cuda")
    labels = (torch.rand_like(scores) < scores).long()
    cases: dict[str, Call] = {
        "transformers: top-p warper, 256 x 151,936": lambda: TopPLogitsWarper(0.9)(None, logits),
        "torch_geometric: coalesce, 20 million edges": lambda: coalesce(edges, num_nodes=1_000_000),
        "torchmetrics: binary_auroc, 20 million scores": lambda: binary_auroc(scores, labels),
    }
    wait_for_turn()
    for name, call in cases.items():
        expected, plain = call(), median_us(call, torch.cuda.synchronize, 0.1)
        with warpsort.torch.enable():
            note = "" if torch.equal(call(), expected) else "THE RESULTS DIFFER"
            report(name, plain, median_us(call, torch.cuda.synchronize, 0.1), note)


def jitted() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy as np

    x = jax.numpy.asarray(np.random.default_rng(0).normal(size=(64, 151_936)), "float32")
    cases: dict[str, tuple[Any, Any]] = {
        "top 50": (lambda x: jax.lax.top_k(x, 50), lambda x: warpsort.topk(x, 50)),
        "sort": (jax.numpy.sort, warpsort.sort),
        "argsort": (jax.numpy.argsort, warpsort.argsort),
    }
    compiled = {name: [jax.jit(function) for function in pair] for name, pair in cases.items()}
    results = {name: [np.asarray(function(x)) for function in pair] for name, pair in compiled.items()}
    wait_for_turn()
    for name, pair in compiled.items():
        theirs, ours = (median_us(lambda: jax.block_until_ready(each(x)), lambda: None, 0.1) for each in pair)  # noqa: B023
        report(
            f"jax.jit: {name}, 64 x 151,936",
            theirs,
            ours,
            "" if np.array_equal(results[name][0], results[name][1]) else "THE RESULTS DIFFER",
        )


def tables() -> None:
    import numpy as np
    import pyarrow as pa

    rng, rows = np.random.default_rng(0), 20_000_000
    words = pa.array([f"customer {number:x}" for number in rng.integers(0, 1 << 40, 100_000)])
    columns = {"shop": rng.integers(0, 100, rows), "name": words.take(rng.integers(0, len(words), rows))}
    table = pa.table({**columns, "price": rng.normal(size=rows)})
    forms = {
        "one chunk": table,
        "20 chunks": pa.Table.from_batches(table.to_batches(rows // 20)),
        "string views": table.set_column(1, "name", table["name"].cast(pa.string_view())),
    }
    keys = table.column_names
    warpsort.sort_table(table[:100_000], keys)
    wait_for_turn()
    for form, each in forms.items():
        for call in (warpsort.lexsort, warpsort.sort_table):
            ours = median_us(functools.partial(call, each, sort_keys=keys), lambda: None, 0)
            print(f"{call.__name__}, 20 million rows by three keys, {form}: {ours / 1000:.0f} ms")
    if importlib.util.find_spec("polars"):
        import polars

        frame = polars.DataFrame(table)
        theirs = median_us(lambda: frame.sort(keys), lambda: None, 0)
        report(
            "polars: sort",
            theirs,
            median_us(lambda: polars.DataFrame(warpsort.sort_table(frame, keys)), lambda: None, 0),
        )


PARTS = {"programs": programs, "jax": jitted, "tables": tables, "operators": operators}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        PARTS[sys.argv[2]]()
    else:
        commands = [[sys.executable, __file__, "--part", part] for part in sys.argv[1:] or PARTS]
        processes = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for command in commands
        ]
        for process in processes:
            assert process.stdout is not None
            process.stdout.readline()
        for process in processes:
            print(process.communicate("\n")[0], flush=True)
        sys.exit(any(process.returncode for process in processes))
