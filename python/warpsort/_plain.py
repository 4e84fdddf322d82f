"""Arguments that are no arrays: flags, and Python's own numbers as needles."""

import math
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any

PLAIN_TYPES = (int, float, complex, list, tuple, range)


def is_many(option: object) -> bool:
    """Whether an option has an item for each of several things: a list, a generator, or an array that isn't 0-d."""
    return (
        type(option) is not int
        and isinstance(option, Iterable)
        and not isinstance(option, str)
        and getattr(option, "ndim", 1) > 0
    )


def flag(name: str, option: object) -> bool:
    """An option as a bool. Python takes any list or word for true, even `[False]` or `"ascending"`, so those are refused."""
    if option is True or option is False:
        return option
    if isinstance(option, str) or is_many(option):
        raise TypeError(f"{name} must be True or False, not {option!r}")
    return bool(option)


def integer(option: Any) -> int:
    """An option as an int. A symbolic size of PyTorch stays one, where `operator.index` would fix it to its present value."""
    if type(option) is int or type(option).__name__ == "SymInt":
        return option  # type: ignore[no-any-return]
    return operator.index(option)


def integers(option: Any) -> list[int]:
    """An option that is one integer or several."""
    return [integer(each) for each in option] if is_many(option) else [integer(option)]


def are_integers_within(items: Any, least: int, greatest: int) -> bool:
    """Whether this is one such integer, or a flat list of them."""
    listed = items if isinstance(items, (list, tuple, range)) else [items]
    return all(isinstance(item, int) and least <= item <= greatest for item in listed)


def for_each_number(function: Callable[[Any], Any], items: Any) -> Any:
    """Applies the function to a number, or to each number in nested lists."""
    if hasattr(items, "tolist"):
        items = items.tolist()
    if isinstance(items, (list, tuple, range)):
        return [for_each_number(function, item) for item in items]
    if not isinstance(items, numbers.Number):
        raise TypeError(f"expected a number, but got {type(items).__name__}")
    return function(items)


def first_integer_from(needle: Any, is_right: bool, float_order: str) -> float:
    """The least integer that doesn't go before the needle, or an infinity. Ties go before a needle on the right side.

    For 2.5 it is 3. For 2 it is 2 on the left side, and 3 on the right.
    """
    if isinstance(needle, int):
        return needle + is_right
    real, imaginary = needle.real, needle.imag
    if math.isnan(real) and float_order == "total":
        return math.copysign(math.inf, real)
    if math.isnan(real) or (math.isnan(imaginary) and float_order != "total"):
        return math.inf
    if math.isinf(real):
        return float(real)
    # An imaginary part puts the needle just beside its real part.
    is_above = is_right if imaginary == 0 else math.copysign(1, imaginary) > 0
    integer: int = math.floor(real) + 1 if is_above else math.ceil(real)
    return integer
