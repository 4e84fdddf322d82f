"""The manual's reference is made from the package's signatures and docstrings. `UPDATE_EXPECT=1` rewrites it."""

import ast
import inspect
import os
from collections.abc import Callable
from pathlib import Path

import pytest
import warpsort

PAGE = Path(__file__).parents[2] / "docs/python-reference.md"
LONGEST_LINE = 100

HEAD = """# Python reference

This page is made from the package's docstrings. [Python](python.md) is the guide.

`Array` is an array of PyTorch, CuPy, JAX or NumPy. An `Axis` is a number, or None for the flattened array. A default of `...`
means that the argument isn't given. `FloatOrder` is `"nan_last"`, `"nan_greatest"` or `"total"`: see [NaNs](python.md#nans).
"""


def signature(name: str, function: Callable[..., object]) -> str:
    """As the source has it, where aliases of types keep their names."""
    [definition] = ast.parse(inspect.getsource(function)).body
    assert isinstance(definition, ast.FunctionDef) and definition.returns is not None
    arguments = ast.unparse(definition.args).replace("=", " = ")
    result = ast.unparse(definition.returns)
    if len(f"{name}({arguments}) -> {result}") <= LONGEST_LINE:
        return f"{name}({arguments}) -> {result}"

    lines = [""]
    for part in arguments.split(", "):
        is_inside_a_type = lines[-1].count("[") > lines[-1].count("]")
        if len(lines[-1] + part) > LONGEST_LINE - 5 and not is_inside_a_type:
            lines.append("")
        lines[-1] += f"{part}, "
    return f"{name}(\n" + "".join(f"    {line.rstrip()}\n" for line in lines) + f") -> {result}"


def page() -> str:
    text = HEAD
    for module in [warpsort, warpsort.distributed, warpsort.torch]:
        for name in module.__all__:
            item = getattr(module, name)
            full_name = f"{module.__name__}.{name}"
            if inspect.isfunction(item):
                assert item.__doc__, f"{full_name} has no docstring"
                text += f"\n## `{full_name}`\n\n```py\n{signature(name, item)}\n```\n\n{inspect.getdoc(item)}\n"
            elif hasattr(item, "_fields"):
                fields = ", ".join(item._fields)
                text += f"\n## `{full_name}`\n\n{inspect.getdoc(item)} It is a named tuple: `{fields}`.\n"
    return text


def test_the_reference_is_up_to_date() -> None:
    pytest.importorskip("torch")
    if os.environ.get("UPDATE_EXPECT"):
        PAGE.write_text(page())
    assert PAGE.read_text() == page()
