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
    """The result of `enable`: a context manager that on exit restores the state from before that call."""

    def __init__(self, was_enabled: bool) -> None:
        self._was_enabled = was_enabled

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if not self._was_enabled:
            disable()


def enable() -> Enabled:
    """Replaces PyTorch's CUDA kernels for the functions below, in every thread, until `disable` or the end of a ``with``.

    The functions are `sort`, `argsort`, `msort`, `quantile`, `topk`, `kthvalue`, `median`, `searchsorted`, `bucketize`,
    `unique` and `unique_consecutive`. A call that is small, or that warpsort doesn't support, still uses PyTorch's own
    kernel. In a build of PyTorch without CUDA, every call does. Don't call `enable` or `disable` while another thread is
    inside one of these functions.
    """
    with _switch:
        was_enabled = is_enabled()
        if not was_enabled:
            _registrations.append(torch.library.Library("aten", "IMPL"))
            if torch.version.cuda is not None:
                take_over(_registrations[0], "CUDA", Thresholds())
        return Enabled(was_enabled)


def disable() -> None:
    """Restores PyTorch's own kernels."""
    with _switch:
        if is_enabled():
            _registrations.pop()._destroy()


def is_enabled() -> bool:
    """Returns whether `enable` is in effect."""
    return bool(_registrations)
