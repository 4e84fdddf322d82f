"""The sort across ranks: local sorts, exact splits, one all-to-all, and merges.

Items rank by key, then rank, then position. So no two tie, and the splits are even however the keys repeat.
"""

import math
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from ._calls import Merge, Search, Sort
from ._library import float_order_or
from ._plain import flag
from ._torch import TORCH, readable

# Each round of the search for a split looks at about this many items, of all ranks together.
CANDIDATES = 4096

# Every collective and every gather takes these types.
WORDS = {8: torch.int64, 4: torch.int32, 1: torch.uint8}


class Order(NamedTuple):
    descending: bool
    float_order: str


def as_words(x: Any, size: int | None = None) -> Any:
    """The bytes of each row of a contiguous tensor, as words of this `size`, or of the widest that suits its type."""
    size = size or next(size for size in WORDS if x.element_size() % size == 0)
    row_bytes = math.prod(x.shape[1:]) * x.element_size()
    if x.numel() == 0:
        return x.new_empty([len(x), row_bytes // size], dtype=WORDS[size])
    # A contiguous tensor of one item can have any stride, which a view as another type refuses.
    return x.as_strided([x.numel()], [1]).view(WORDS[size]).reshape(len(x), row_bytes // size)


def from_words(words: Any, like: Any) -> Any:
    """The inverse of `as_words`, for rows like those of `like`."""
    result = like.new_empty([len(words), *like.shape[1:]])
    as_words(result, words.element_size()).copy_(words)
    return result


def rows_at(x: Any, indices: Any) -> Any:
    result = x.new_empty([len(indices), *x.shape[1:]])
    torch.index_select(as_words(x), 0, indices, out=as_words(result))
    return result


def all_gather(x: Any, group: Any) -> Any:
    """This tensor of every rank, end to end."""
    parts = [torch.empty_like(as_words(x)) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, as_words(x), group)
    return from_words(torch.cat(parts), x)


def sort_across_ranks(keys: Any, values: Any, group: Any, descending: bool, float_order: str | None) -> Any:
    if not dist.is_initialized() or dist.get_rank(group) < 0:
        raise ValueError("this process is in no such group; call torch.distributed.init_process_group first")
    outcome: object
    try:
        order = Order(flag("descending", descending), float_order_or(float_order, TORCH.sort_floats))
        keys, values = sort_locally(keys, values, order)
        kind = "no values" if values is None else f"{values.dtype} values in rows of {tuple(values.shape[1:])}"
        options = f"descending={order.descending}, float_order={order.float_order!r}"
        outcome = (len(keys), f"{keys.dtype} keys on {keys.device.type}, {kind}, {options}")
    except (TypeError, ValueError, MemoryError, RuntimeError) as error:
        outcome = error
    lengths = agree(outcome, group)

    cuts = find_cuts(keys, lengths, order, group)
    sent = torch.diff(cuts)
    received = all_gather(sent, group).reshape(len(lengths), -1)[:, dist.get_rank(group)].tolist()
    arrays = exchange([keys] if values is None else [keys, values], sent.tolist(), received, group)

    runs = [arrays[0].split(received)]
    if values is not None:
        runs.append(TORCH.positions(arrays[0]).split(received))
    merged = merge([list(run) for run in zip(*runs, strict=True)], order)
    return merged[0] if values is None else (merged[0], rows_at(arrays[1], merged[1]))


def sort_locally(keys: Any, values: Any, order: Order) -> tuple[Any, Any]:
    if not isinstance(keys, torch.Tensor) or not isinstance(values, torch.Tensor | None):
        raise TypeError(
            f"keys and values must be PyTorch tensors, not {type(keys).__name__} and {type(values).__name__}"
        )
    for x in [keys] if values is None else [keys, values]:
        if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise TypeError(f"can't sort a {type(x).__name__}, which has no data of its own; pass a plain tensor")
    if keys.ndim != 1:
        raise ValueError(f"keys must have one dimension, not {keys.ndim}")
    keys = TORCH.checked(keys.detach())
    if values is not None and (values.shape[:1] != keys.shape or values.device != keys.device):
        found = f"{tuple(values.shape)} on {values.device}"
        raise ValueError(f"values must have a row for each of the {len(keys)} keys on {keys.device}, but are {found}")
    outputs = TORCH.run(Sort(-1, True, values is not None, order.float_order, order.descending), keys)
    if values is None:
        return outputs[0], None
    return outputs[0], rows_at(readable(TORCH.checked(values.detach()), takes_strides=False), outputs[1])


def agree(outcome: object, group: Any) -> list[int]:
    """Each rank brings an error, or its length and a description of its call. Gives all lengths, or raises on every rank."""
    outcomes: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(outcomes, outcome, group)
    for rank, theirs in enumerate(outcomes):
        if isinstance(theirs, Exception):
            raise type(theirs)(f"on rank {rank}: {theirs}")
    for rank, (_, call) in enumerate(outcomes):
        if call != outcomes[0][1]:
            raise TypeError(f"the ranks disagree: rank 0 has {outcomes[0][1]}, but rank {rank} has {call}")
    return [length for length, _ in outcomes]


def find_cuts(keys: Any, lengths: list[int], order: Order, group: Any) -> Any:
    """Where each rank's share starts in this rank's sorted keys, and where the last ends.

    For each share, every rank keeps a window that its cut lies in, and offers evenly spaced candidates from it. Every rank
    counts its items before each candidate, and the sums are the candidates' places in the result. Those on either side of
    the share's start narrow all windows.
    """
    ranks = len(lengths)
    rank = dist.get_rank(group)
    each = max(16, CANDIDATES // ranks)
    numbers = torch.arange(max(ranks + 1, each), device=keys.device)
    starts = (numbers[: ranks + 1] * sum(lengths) // ranks).reshape(1, -1, 1)
    owners = numbers[:ranks].reshape(-1, 1, 1)
    has_items = torch.tensor(lengths, device=keys.device).reshape(-1, 1, 1) > 0

    low = torch.zeros_like(starts)
    high = low + len(keys)
    widest = max(lengths)
    while widest > 0:
        positions = (low + (high - low) * numbers[:each] // each).clamp(max=len(keys) - 1)
        offered = rows_at(keys, positions.reshape(-1)) if len(keys) > 0 else keys.new_zeros(positions.numel())
        candidates = all_gather(offered, group)
        lower, upper = (search(keys, candidates, order, side).reshape(ranks, ranks + 1, each) for side in (False, True))
        before = torch.where(owners == rank, positions, torch.where(owners > rank, upper, lower))
        places = before.clone()
        dist.all_reduce(places, group=group)

        through = before + (owners == rank)
        low = torch.where(has_items & (places < starts), through, low).maximum(low).amax((0, 2), keepdim=True)
        high = torch.where(has_items & (places >= starts), before, high).minimum(high).amin((0, 2), keepdim=True)
        widest = (widest - 1) // each
    return low.reshape(-1)


def search(haystack: Any, needles: Any, order: Order, is_upper: bool) -> Any:
    return TORCH.run(Search(is_upper, *order), haystack, needles)[0]


def exchange(arrays: list[Any], sent: list[int], received: list[int], group: Any) -> list[Any]:
    """Sends so many rows of the arrays to each rank. They travel side by side, in one all-to-all."""
    size = min(as_words(x).element_size() for x in arrays)
    parts = [as_words(x, size) for x in arrays]
    outgoing = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
    incoming = outgoing.new_empty([sum(received), outgoing.shape[1]])
    dist.all_to_all_single(incoming, outgoing, received, sent, group)
    columns = incoming.split([part.shape[1] for part in parts], 1)
    return [from_words(words, x) for words, x in zip(columns, arrays, strict=True)]


def merge(runs: list[list[Any]], order: Order) -> list[Any]:
    """Merges sorted runs in pairs. A run is its keys, and maybe their indices."""
    if len(runs) == 1:
        return runs[0]
    first = merge(runs[: len(runs) // 2], order)
    second = merge(runs[len(runs) // 2 :], order)
    inputs = [array for pair in zip(first, second, strict=True) for array in pair]
    return TORCH.run(Merge(len(first) == 2, *order), *inputs)
