"""A drop-in for PyTorch: after `enable`, its own sorts, selections and searches of CUDA tensors use warpsort's kernels.

Importing this module also defines the operators `torch.ops.warpsort`, which a program from `torch.export` may need.
"""

import threading

import torch

from ._torch_drop_in import Thresholds, take_over

__all__ = ["Enabled", "disable", "enable", "is_enabled"]

_switch = threading.RLock()

# What undoes the drop-in, while it is on.
_registrations: list[torch.library.Library] = []


class Enabled:
    """What `enable` gives. At the end of a ``with`` block, it puts back the state from before that call."""

    def __init__(self, was_enabled: bool) -> None:
        self._was_enabled = was_enabled

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if not self._was_enabled:
            disable()


def enable() -> Enabled:
    """Takes over PyTorch's CUDA kernels for the calls below, in every thread, until `disable` or the end of a ``with`` block.

    They are `sort`, `argsort`, `msort`, `quantile`, `topk`, `kthvalue`, `median`, `searchsorted`, `bucketize`, `unique` and
    `unique_consecutive`. A call that is small, or that warpsort can't make, still goes to PyTorch's own kernel. In a build of
    PyTorch without CUDA, every call does. Don't switch while another thread is in one of those calls.
    """
    with _switch:
        was_enabled = is_enabled()
        if not was_enabled:
            _registrations.append(torch.library.Library("aten", "IMPL"))
            if torch.version.cuda is not None:
                take_over(_registrations[0], "CUDA", Thresholds())
        return Enabled(was_enabled)


def disable() -> None:
    """Gives the calls back to PyTorch's own kernels."""
    with _switch:
        if is_enabled():
            _registrations.pop()._destroy()


def is_enabled() -> bool:
    """Whether the drop-in is on."""
    return bool(_registrations)
