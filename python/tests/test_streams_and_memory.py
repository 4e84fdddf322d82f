"""Streams that others own, the card's memory, signals and processes."""

import ctypes
import os
import signal
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import warpsort
from arrays import HAS_GPU, assert_same, needs_gpu, run_alone

MIB = 1 << 20


@pytest.fixture
def torch() -> Any:
    return pytest.importorskip("torch")


@needs_gpu
def test_a_destroyed_stream_is_never_used(torch: Any) -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    x = torch.randn(30_000, device="cuda")
    torch.cuda.synchronize()
    results = []
    for _ in range(200):
        handle = ctypes.c_void_p()
        assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
        with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
            results.append(warpsort.sort(x, descending=True))
        assert driver.cuStreamSynchronize(handle) == driver.cuStreamDestroy_v2(handle) == 0
        assert torch.equal(warpsort.sort(results[len(results) // 2]), x.sort().values)


@needs_gpu
def test_unrelated_streams_stay_apart(torch: Any) -> None:
    busy, other = torch.cuda.Stream(), torch.cuda.Stream()
    x = torch.randn(30_000, device="cuda")
    on_host = x.cpu().numpy()
    torch.cuda.synchronize()
    with torch.cuda.stream(busy):
        results = [warpsort.sort(x) for _ in range(200)]
    with torch.cuda.stream(other):
        warpsort.sort(x)
    warpsort.sort(on_host)
    torch.cuda.synchronize()

    # Seconds of work, on the stream with those sorts and on the default one.
    for stream in (busy, torch.cuda.default_stream()):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(4_000_000_000)
    with torch.cuda.stream(other):
        again = warpsort.sort(results[100])
    other.synchronize()
    sorted_on_host = warpsort.sort(on_host)
    assert not busy.query() and not torch.cuda.default_stream().query()
    torch.cuda.synchronize()
    assert torch.equal(again, x.sort().values)
    assert_same(sorted_on_host, np.sort(on_host))

    with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=busy, capture_error_mode="relaxed"):
        x + 1
        with torch.cuda.stream(other):
            during_capture = warpsort.sort(results[100])
    other.synchronize()
    assert torch.equal(during_capture, again)


@needs_gpu
def test_a_first_call_inside_a_capture(torch: Any, tmp_path: Path) -> None:
    program = """
        import torch
        x, graph = torch.zeros(4, 200_000, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            parts, order = warpsort.partition(x, 4), warpsort.argsort(x)
        x.normal_()
        graph.replay()
        print(torch.equal(parts[:, 4], x.sort().values[:, 4]), torch.equal(order, x.argsort(stable=True)))
    """
    assert run_alone(program, CUDA_CACHE_PATH=str(tmp_path)) == "True True"


@needs_gpu
def test_a_green_context_is_the_one_that_runs_the_call(torch: Any) -> None:
    program = """
        import ctypes, torch
        driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
        source, x = torch.randn(100_000, device="cuda"), torch.zeros(100_000, device="cuda")
        expected = source.sort().values
        whole, part = ctypes.create_string_buffer(144), ctypes.create_string_buffer(144)
        description, green, context, stream = handle(), handle(), handle(), handle()
        assert not any([
            driver.cuDeviceGetDevResource(0, whole, 1),
            driver.cuDevSmResourceSplitByCount(part, ctypes.byref(ctypes.c_uint(1)), whole, None, 0, 16),
            driver.cuDevResourceGenerateDesc(ctypes.byref(description), part, 1),
            driver.cuGreenCtxCreate(ctypes.byref(green), description, 0, 1),
            driver.cuGreenCtxStreamCreate(ctypes.byref(stream), green, 1, 0),
            driver.cuCtxFromGreenCtx(ctypes.byref(context), green),
        ])

        def sort_after_a_delay():
            warpsort.sort(x.zero_())
            torch.cuda._sleep(200_000_000)
            print(torch.equal(warpsort.sort(x.copy_(source)), expected))

        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.value)):
            sort_after_a_delay()
        assert driver.cuCtxSetCurrent(context) == 0
        sort_after_a_delay()
    """
    assert run_alone(program).split() == ["True", "True"]


@needs_gpu
def test_host_calls_give_memory_back() -> None:
    program = """
        import ctypes, pyarrow
        driver, free = ctypes.CDLL("libcuda.so.1"), ctypes.c_size_t()

        def used():
            assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(ctypes.c_size_t())) == 0
            return -free.value

        warpsort.load_kernels("int8", lexsort=True)
        context = ctypes.c_void_p()
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == driver.cuCtxSetCurrent(context) == 0
        x = np.random.default_rng(1).integers(0, 1 << 40, 50_000_000)
        before = used()
        for call in (
            lambda: warpsort.lexsort([x, x]),
            lambda: warpsort.lexsort(pyarrow.table({"x": x}), sort_keys=["x"]),
            lambda: warpsort.argsort(x.astype("int8")),
        ):
            call()
            print(used() - before)
    """
    if "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("other processes would change the card's free memory")
    kept = [int(line) for line in run_alone(program).split()]
    assert len(kept) == 3 and max(kept) <= 64 * MIB, kept


@needs_gpu
def test_a_forked_child_is_told_why() -> None:
    program = """
        import os
        warpsort.sort(np.ones(3))
        if os.fork() == 0:
            try:
                warpsort.sort(np.ones(3))
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "start workers with `spawn`" in run_alone(program)


@needs_gpu
def test_calls_go_on_after_a_device_reset() -> None:
    program = """
        import ctypes
        for _ in range(2):
            print(warpsort.sort(np.array([3, 1, 2])))
            assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0
    """
    assert run_alone(program).splitlines() == ["[1 2 3]"] * 2


@pytest.mark.parametrize("shape", [(-1,), (4, -1)])
def test_a_long_host_sort_can_be_interrupted(shape: tuple[int, ...]) -> None:
    """The handler must run while the call is under way. It then finds that most of the output isn't written yet."""
    x = np.ones((1 << 30) if HAS_GPU else (1 << 20), "uint8").reshape(shape)
    warpsort.load_kernels(x.dtype)
    output = np.zeros_like(x)
    written = []

    def interrupt(*_: object) -> None:
        written.append(np.count_nonzero(output))
        raise KeyboardInterrupt

    def lend_and_set_alarm(array: Any) -> object:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        return array.__dlpack__(max_version=(1, 0))

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            call = warpsort._calls.Sort(-1, True, False, "nan_last", False)
            warpsort._core.Runner.on_host(lend_and_set_alarm).run(call.name, vars(call), [x], [output])
            time.sleep(1)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert written[0] < x.size
    assert_same(warpsort.sort(np.array([2, 1])), np.array([1, 2]))


@needs_gpu
def test_kernels_can_be_loaded_ahead(tmp_path: Path) -> None:
    program = """
        import os
        def compiled():
            return sum(len(files) for _, _, files in os.walk(os.environ["CUDA_CACHE_PATH"]))

        warpsort.load_kernels(np.float32)
        ahead = compiled()
        for length in (10, 5000, 300_000, 5_000_000):
            x = np.ones(length, "float32")
            warpsort.argsort(x), warpsort.topk(x, 5), warpsort.unique(x), warpsort.searchsorted(x, x)
        print(ahead > 40, compiled() - ahead)
    """
    assert run_alone(program, CUDA_CACHE_PATH=str(tmp_path)) == "True 0"


def test_loading_takes_each_librarys_types_and_names_others(torch: Any) -> None:
    warpsort.load_kernels("uint8", np.uint8, np.dtype("uint8"), torch.uint8, bool)
    with pytest.raises(TypeError, match="can't sort items of type <U1"):
        warpsort.load_kernels(np.dtype("U1"))
    with pytest.raises(ValueError, match="float_order must be"):
        warpsort.load_kernels("uint8", float_order="first")  # type: ignore[arg-type]
