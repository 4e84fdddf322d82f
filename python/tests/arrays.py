"""Moves arrays between NumPy and each library, and says what the right order is."""

import gc
import importlib
import importlib.util
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

# `cargo xtask python` sets this where it built the emulator.
HAS_GPU = "WARPSORT_EMULATED" not in os.environ
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")

KEY_TYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


@dataclass(frozen=True)
class Home:
    """A library, and where its arrays are."""

    library: str
    device: str

    def __str__(self) -> str:
        return f"{self.library}-{self.device}"

    @property
    def nan_greatest(self) -> bool:
        """Whether the library's descending sort puts NaNs first."""
        return self.library in ("torch", "jax")

    def put(self, x: Any) -> Any:
        module = importlib.import_module(self.library)
        match self.library:
            case "torch":
                return module.from_numpy(x.copy()).to(self.device)
            case "cupy":
                return module.asarray(x.copy())
            case "jax":
                module.config.update("jax_enable_x64", True)
                return module.device_put(x.copy(), module.devices(self.device)[0])
        return x

    def get(self, x: Any) -> Any:
        """Also checks that the array is this library's, on this device."""
        like = self.put(np.zeros(1))
        assert type(x) is type(like) and x.device == like.device
        match self.library:
            case "torch":
                return x.cpu().numpy()
            case "cupy":
                return x.get()
        return np.asarray(x)


def home(library: str, device: str) -> Any:
    marks = [pytest.mark.skipif(importlib.util.find_spec(library) is None, reason=f"needs {library}")]
    place = Home(library, device)
    return pytest.param(place, marks=marks + [needs_gpu] * (device == "cuda"), id=str(place))


TORCH_HOMES = [home("torch", "cpu"), home("torch", "cuda")]
HOMES = [home("numpy", "cpu"), *TORCH_HOMES, home("cupy", "cuda"), home("jax", "cuda" if HAS_GPU else "cpu")]


def capturing(graph: Any) -> Any:
    """`torch.cuda.graph`. Other tests' garbage goes first, since freeing another library's memory or code would ruin a capture."""
    import torch

    gc.collect()
    return torch.cuda.graph(graph)


def run_alone(program: str, **environment: str) -> str:
    """Runs a program in a process of its own, which must succeed, and gives what it printed."""
    command = [sys.executable, "-c", "import numpy as np, warpsort\n" + textwrap.dedent(program)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def random_keys(dtype: str, shape: tuple[int, ...], seed: int = 0) -> Any:
    """Keys that often tie, with the extremes of their type."""
    rng = np.random.default_rng(seed)
    match np.dtype(dtype).kind:
        case "b":
            choices = np.array([False, True])
        case "i" | "u":
            limits = np.iinfo(dtype)
            choices = np.append(
                rng.integers(limits.min, limits.max, 50, dtype), np.array([limits.min, limits.max], dtype)
            )
        case "f":
            choices = np.append(rng.normal(size=50), [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0])
        case _:
            choices = np.append(rng.integers(-3, 3, 50) + 1j * rng.normal(size=50), complex(np.nan, 1))
    return np.asarray(rng.choice(choices.astype(dtype), shape))


def stable_order(x: Any, axis: int = -1, descending: bool = False, nan_greatest: bool = False) -> Any:
    """NumPy's order, with NaNs last in both directions unless they are the greatest."""
    if descending and nan_greatest:
        return np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable"), axis)
    if descending:
        x = -x if x.dtype.kind in "fc" else ~x
    return np.argsort(x, axis, kind="stable")


def assert_same(actual: Any, expected: Any) -> None:
    """Bit for bit."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)
    assert actual.tobytes() == expected.tobytes()
