"""NumPy, whose arrays are on the host."""

from typing import Any

import numpy as np

from ._array_api import NumPyLike
from ._calls import Call, Lexsort, TopK
from ._core import Runner
from ._library import is_sparse_in_memory


def lend(x: Any) -> object:
    # Earlier versions of DLPack can't describe an array that is read-only. NumPy doesn't export the type of `ml_dtypes`.
    if x.dtype.kind == "V":
        return x.view(np.uint16).__dlpack__(max_version=(1, 0)), x.dtype.name
    return x.__dlpack__(max_version=(1, 0))


RUNNER = Runner.on_host(lend)


class NumPy(NumPyLike):
    name = "NumPy"

    def checked(self, x: Any) -> Any:
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError("can't sort a masked array; fill or compress it first")
        x = np.asarray(x if is_time(x.dtype) else super().checked(x))
        return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))

    def has_layout(self, x: Any, takes_strides: bool) -> bool:
        is_sparse = is_sparse_in_memory(x.shape, [step // x.itemsize for step in x.strides])
        return super().has_layout(x, takes_strides) and x.flags.aligned and not is_sparse

    def axis_error(self, message: str) -> Exception:
        return np.exceptions.AxisError(message)

    def run(self, call: Call, *inputs: Any) -> list[Any]:
        if any(is_time(x.dtype) for x in inputs):
            return self.run_on_times(call, *inputs)
        return self.run_with(RUNNER, call, self.readable(call, inputs))

    def run_on_times(self, call: Call, *inputs: Any) -> list[Any]:
        """Dates and durations sort as integers. NaT is the least of those, so taking 1 from all makes it the greatest."""
        shifts = [0 if has_nat_least(call, position) else 1 for position in range(len(inputs))]
        numbers = [
            np.asarray(np.subtract(x.view(np.int64), shift)) if is_time(x.dtype) else x
            for x, shift in zip(inputs, shifts, strict=True)
        ]
        outputs = self.run(call, *numbers)
        for position, (_, dtype) in enumerate(call.outputs(np.dtype(np.int64), *inputs)):
            if is_time(dtype):
                # A blank stays zero.
                outputs[position] += shifts[0] * (outputs[1] >= 0) if isinstance(call, TopK) else shifts[0]
                outputs[position] = outputs[position].view(dtype)
        return outputs


def is_time(dtype: Any) -> bool:
    return dtype.kind in "mM"


def has_nat_least(call: Call, position: int) -> bool:
    """Whether NaT must be the least integer in this input, as it must to come last in a descending order."""
    options = vars(call)
    descends = (
        call.descending[position] if isinstance(call, Lexsort) else options.get("descending", options.get("largest"))
    )
    return bool(descends) and options["float_order"] == "nan_last"


NUMPY = NumPy(np)
