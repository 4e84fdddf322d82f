"""Kernels for ATen's own operators. They sit below autograd, so gradients, tracing and `vmap` stay PyTorch's.

Each has its operator's parameters. It gives None for a call that it leaves to PyTorch's kernel, as it does every call with
bad arguments, so that the errors are PyTorch's too.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._calls import Call, Partition, RunNumbers, Runs, Search, Select, Sort, TopK, Unique
from ._torch_operators import as_kernel
from ._torch_runners import eager_runner

FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
TYPES = FLOATS | {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
ORDER = "nan_greatest"

# PyTorch's CUDA kernels refuse more.
MOST_DIMENSIONS = 24

# The tensors that are given as `out=`, or for each a None.
Outs = Sequence[Any]


@dataclass(frozen=True)
class Thresholds:
    """The fewest items, needles or bytes that we take. With fewer, our time on the host outweighs what our kernels save."""

    sort: int = 1 << 8
    topk: int = 1 << 12
    # PyTorch gives each row one block, so a long row is enough for these two.
    kthvalue_bytes: int = 1 << 24
    median_bytes: int = 1 << 25
    rank_row_bytes: int = 1 << 18
    search: int = 1 << 23
    needles_in_a_row: int = 128
    unique_bytes: int = 1 << 19
    unique_floats: int = 1 << 22
    runs: int = 1 << 25
    runs_with_inverse: int = 1 << 23


@functools.cache
def is_supported(device: int) -> bool:
    return device < 0 or torch.cuda.get_device_capability(device) >= (7, 5)


def is_plain(x: Any) -> bool:
    # PyTorch 2.11 still has named dimensions, which its kernels hand on.
    return type(x) in (torch.Tensor, torch.nn.Parameter) and not any(getattr(x, "names", ()))


def can_sort(x: Any) -> bool:
    return is_plain(x) and x.dtype in TYPES and 0 < x.ndim <= MOST_DIMENSIONS and is_supported(x.get_device())


def row_length(x: Any, dim: int) -> int:
    """It is 0 if we can't sort such rows."""
    return x.shape[dim] if -x.ndim <= dim < x.ndim and can_sort(x) else 0


def places(inputs: Sequence[Any], shape: Sequence[int], dtypes: Sequence[Any], outs: Outs) -> Outs | None:
    """Contiguous tensors for the results: new ones, or the `outs` if those need no warning, error or copy."""
    like = inputs[0]
    if outs[0] is None:
        return [like.new_empty(size=shape, dtype=dtype) for dtype in dtypes]
    for position, (out, dtype) in enumerate(zip(outs, dtypes, strict=True)):
        fits = out.is_contiguous() if out.shape == tuple(shape) else out.numel() == 0
        is_shared = any(torch._C._is_alias_of(out, other) for other in [*inputs, *outs[:position]])
        if is_shared or not (fits and is_plain(out) and out.dtype == dtype and out.device == like.device):
            return None
    return [out if out.shape == tuple(shape) else out.resize_(shape) for out in outs]


def fill(call: Call, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    eager_runner(inputs[0], may_keep=False).run(call.name, call.__dict__, inputs, outputs)


def run(call: Call, x: Any) -> list[Any]:
    outputs = [x.new_empty(size=shape, dtype=dtype) for shape, dtype in call.outputs(torch.int64, x)]
    fill(call, [x], outputs)
    return outputs


def sort(
    x: Any, *, stable: bool | None, dim: int = -1, descending: bool = False, values: Any = None, indices: Any = None
) -> Any:
    if row_length(x, dim) < 2:
        return None
    if values is not None:
        outputs = places([x], x.shape, [x.dtype, torch.int64], [values, indices]) if x.is_contiguous() else None
        if outputs is None:
            return None
    else:
        # PyTorch lays these results out as the input is.
        outputs = [torch.empty_like(x), torch.empty_like(x, dtype=torch.int64)]

    if outputs[0].is_contiguous():
        fill(Sort(dim, True, True, ORDER, descending), [x], outputs)
    else:
        dims = sorted(range(x.ndim), key=outputs[0].stride, reverse=True)
        call = Sort(dims.index(dim % x.ndim), True, True, ORDER, descending)
        fill(call, [x.permute(dims)], [output.permute(dims) for output in outputs])
    return tuple(outputs)


def topk(
    x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, values: Any = None, indices: Any = None
) -> Any:
    if not 0 < k <= row_length(x, dim):
        return None
    call = TopK(dim, k, largest, sorted, ORDER)
    outputs = places([x], call.shape_with(x, k), [x.dtype, torch.int64], [values, indices])
    if outputs is None:
        return None
    fill(call, [x], outputs)
    return tuple(outputs)


def at_rank(x: Any, k: int, dim: int, keepdim: bool, outs: Outs, nans_win: bool) -> Any:
    """The item that a stable sort puts in place `k` of each row, from 1. With `nans_win`, a row's first NaN if it has one."""
    # In deterministic mode PyTorch refuses these calls, and warns or raises.
    if not 0 < k <= row_length(x, dim) or torch.are_deterministic_algorithms_enabled():
        return None
    shape = list(x.shape)
    shape[dim % x.ndim : dim % x.ndim + 1] = [1] * keepdim
    outputs = places([x], shape, [x.dtype, torch.int64], outs)
    if outputs is None:
        return None

    results = [row.narrow(dim, k - 1, 1).view(shape) for row in run(Partition(dim, True, True, ORDER, k - 1), x)]
    if nans_win and x.dtype in FLOATS:
        greatest = [result.view(shape) for result in run(TopK(dim, 1, True, True, ORDER), x)]
        has_nan = greatest[0].isnan()
        return tuple(
            torch.where(has_nan, *pair, out=out) for *pair, out in zip(greatest, results, outputs, strict=True)
        )
    return tuple(out.copy_(result) for result, out in zip(results, outputs, strict=True))


def has_short_rows(least: Thresholds, x: Any, dim: int) -> bool:
    return not -x.ndim <= dim < x.ndim or x.shape[dim] * x.itemsize < least.rank_row_bytes


def kthvalue(
    least: Thresholds, x: Any, k: int, dim: int = -1, keepdim: bool = False, *, values: Any, indices: Any
) -> Any:
    if x.nbytes < least.kthvalue_bytes and has_short_rows(least, x, dim):
        return None
    return at_rank(x, k, dim, keepdim, [values, indices], nans_win=False)


def median_along(least: Thresholds, x: Any, dim: int, keepdim: bool = False, *, values: Any, indices: Any) -> Any:
    if x.nbytes < least.median_bytes and has_short_rows(least, x, dim):
        return None
    return at_rank(x, (row_length(x, dim) + 1) // 2, dim, keepdim, [values, indices], nans_win=True)


def median(x: Any) -> Any:
    if not can_sort(x):
        return None
    middle, last = run(Select(0, [(x.numel() - 1) // 2, -1], ORDER), x.reshape(-1))[0].unbind()
    return torch.where(last.isnan(), last, middle) if x.dtype in FLOATS else middle.clone()


def searchsorted(
    least: Thresholds,
    haystack: Any,
    needles: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Any = None,
    out: Any = None,
) -> Any:
    if sorter is not None or side not in (None, "right", "right" if right else "left"):
        return None
    inputs = [haystack, needles]
    if not all(can_sort(x) and x.is_contiguous() for x in inputs) or not 0 < haystack.shape[-1] < 2**31 - 1:
        return None
    if haystack.dtype != needles.dtype or haystack.device != needles.device:
        return None
    if haystack.ndim > 1 and (haystack.shape[:-1] != needles.shape[:-1] or needles.shape[-1] < least.needles_in_a_row):
        return None
    outputs = places(inputs, needles.shape, [torch.int32 if out_int32 else torch.int64], [out])
    if outputs is None:
        return None
    fill(Search(right or side == "right", False, ORDER), inputs, outputs)
    return outputs[0]


def bucketize(least: Thresholds, needles: Any, boundaries: Any, **options: Any) -> Any:
    return searchsorted(least, boundaries, needles, **options) if boundaries.ndim == 1 else None


def unique(
    least: Thresholds, x: Any, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    if x.nbytes < least.unique_bytes or (x.dtype in FLOATS and x.numel() < least.unique_floats) or not can_sort(x):
        return None
    keys = x.contiguous().view(-1)
    count, distinct, *extras = run(Unique(False, return_inverse, return_counts, ORDER), keys)
    inverse = extras[0] if return_inverse else count.new_empty(0)
    counts = extras[-1] if return_counts else count.new_empty(0)
    length = count.item()

    if x.dtype in FLOATS and (last := distinct[length - 1].item()) != last:
        # Our last item stands for all NaNs, where PyTorch keeps each.
        nans = keys.isnan().nonzero().view(-1)
        first = length - 1
        length = first + len(nans)
        distinct[first:length] = keys[nans]
        counts[first:length] = 1
        if return_inverse:
            inverse[nans] = torch.arange(first, length, device=x.device)
    inverse = inverse.view(x.shape) if return_inverse else inverse
    return distinct.resize_(length), inverse, counts.resize_(length if return_counts else 0)


def unique_without_counts(least: Thresholds, *arguments: Any) -> Any:
    results = unique(least, *arguments)
    return None if results is None else results[:2]


def unique_consecutive(
    least: Thresholds, x: Any, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    # Our runs of floats would join NaNs.
    if dim is not None or not can_sort(x) or x.dtype in FLOATS or (x.numel() < least.runs and not return_inverse):
        return None
    x = x.contiguous()
    count, distinct, *counts = run(Runs(return_counts, ORDER), x.view(-1))
    inverse = run(RunNumbers(ORDER), x)[1] if return_inverse else count.new_empty(0)
    length = count.item()
    return distinct.resize_(length), inverse, counts[0].resize_(length) if return_counts else count.new_empty(0)


def with_fallback(ours: Callable[..., Any], theirs: Any, keys: Any, sized: int, least: int) -> Callable[..., Any]:
    """A kernel that tries ours if the argument at the position `sized` has at `least` so many items."""
    least = max(least, 1)
    call_theirs = theirs.call_boxed

    @as_kernel
    def kernel(*arguments: Any, **options: Any) -> Any:
        if arguments[sized].numel() >= least:
            try:
                results = ours(*arguments, **options)
            except (torch.OutOfMemoryError, MemoryError):
                # PyTorch's kernel may need less.
                results = None
            if results is not None:
                return results
        return call_theirs(keys, *arguments, **options)

    return kernel


def take_over(registrations: Any, device: str, least: Thresholds) -> None:
    """Registers our kernels for this dispatch key. The other forms of these operators call the ones here."""
    kernels: list[tuple[list[str], Callable[..., Any], int, int]] = [
        (["sort.stable", "sort.values_stable"], sort, 0, least.sort),
        (["topk", "topk.values"], topk, 0, least.topk),
        (["kthvalue.values"], functools.partial(kthvalue, least), 0, least.rank_row_bytes // 8),
        (["median.dim_values"], functools.partial(median_along, least), 0, least.rank_row_bytes // 8),
        # PyTorch's own sorts everything, so ours is never slower.
        (["median"], median, 0, 1),
        (["searchsorted.Tensor", "searchsorted.Tensor_out"], functools.partial(searchsorted, least), 1, least.search),
        (["bucketize.Tensor", "bucketize.Tensor_out"], functools.partial(bucketize, least), 0, least.search),
        (["_unique2"], functools.partial(unique, least), 0, least.unique_bytes // 8),
        (["_unique"], functools.partial(unique_without_counts, least), 0, least.unique_bytes // 8),
        (["unique_consecutive"], functools.partial(unique_consecutive, least), 0, least.runs_with_inverse),
    ]
    # No dispatch key is left below a device's own. Having the dispatcher pass them would add to every call.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, device))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for operators, ours, sized, fewest in kernels:
            for operator in operators:
                theirs = torch.library.get_kernel(f"aten::{operator}", device)
                registrations.impl(operator, with_fallback(ours, theirs, keys, sized, fewest), device)
