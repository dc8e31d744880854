import os
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import anyshape
import ml_dtypes
import numpy as np
import pytest
import torch
from onnx_support import floats, parse, tokens
from thread_support import worker_states

NAMES = ["input_ids", "attention_mask"]


def identity(dtype):
    return anyshape.compile(
        parse(f"g ({dtype}[m, n] x) => ({dtype}[m, n] y) {{ y = Identity(x) }}")
    )


def test_describes_inputs_and_outputs():
    engine = anyshape.compile(
        parse(
            """g (float[time, 80] x) => (float[?, ?] y, int64 count)
            <int64[1] zero = {0}, int64[1] end = {9223372036854775807}, int64[1] four = {4}>
            { y = Slice(x, zero, end, zero, four) count = Size(x) }"""
        )
    )
    assert engine.inputs == (anyshape.TensorInfo("x", np.dtype("float32"), ("time", 80)),)
    assert [output.shape for output in engine.outputs] == [("(time + 3) // 4", 80), ()]
    assert list(engine.run({"x": floats(5, 80)})) == ["y", "count"]
    assert engine(floats(5, 80))[1] == 400


def test_shape_arithmetic_leaves_no_kernel():
    model = parse(
        """g (float[a, b, 8] x) => (float[?, ?] y) <int64[1] zero = {0}, int64[1] rest = {-1}> {
        dims = Shape(x) first = Gather(dims, zero) target = Concat<axis = 0>(first, rest)
        flat = Reshape(x, target) y = Relu(flat) }"""
    )
    assert "Kernels: 1\n" in anyshape.compile(model).report


X = floats(6, 4)


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        X.astype(">f4"),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
        X.tolist(),
        torch.tensor(X),
        torch.tensor(X.T.copy()).T,
        torch.tensor(X, requires_grad=True),
    ],
    ids=[
        "fortran",
        "strided",
        "reversed",
        "big-endian",
        "unaligned",
        "list",
        "torch",
        "torch-strided",
        "torch-parameter",
    ],
)
def test_takes_arrays_in_any_layout(value):
    np.testing.assert_array_equal(identity("float")(value), X, strict=True)


def test_converts_only_what_loses_nothing():
    np.testing.assert_array_equal(
        identity("int64")(np.int32([[-5]])), np.int64([[-5]]), strict=True
    )
    assert identity("int8")([[100]]).dtype == np.int8
    for engine, value in (
        (identity("int8"), [[300]]),
        (identity("int64"), [[0.5]]),
        (identity("float"), X.astype(np.float64)),
    ):
        with pytest.raises(anyshape.Error, match="has type"):
            engine(value)


def test_bfloat16_comes_from_numpy_and_torch():
    want = X.astype(ml_dtypes.bfloat16)
    for value in want, torch.tensor(X).bfloat16():
        np.testing.assert_array_equal(identity("bfloat16")(value), want, strict=True)


def test_contiguous_inputs_are_not_copied():
    engine = anyshape.compile(parse("g (float[n] x) => (float[1] y) { y = ReduceSum(x) }"))
    x = np.ones(1 << 20, np.float32)
    tracemalloc.start()
    total = engine(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == x.size
    assert peak < x.nbytes / 10


def test_outputs_belong_to_the_caller():
    engine, x = identity("float"), X.copy()
    first = engine(x)
    x += 1
    second = engine(x)
    second[:] = 0
    del engine
    np.testing.assert_array_equal(first, X)
    np.testing.assert_array_equal(x, X + 1)


def test_many_threads_share_an_engine(tiny_engine):
    feeds = [tokens(1 + i % 3, 1 + 7 * i % 90, NAMES) for i in range(200)]
    expected = [tiny_engine(**feed) for feed in feeds]
    with ThreadPoolExecutor(6) as pool:
        for got, want in zip(pool.map(tiny_engine.run, feeds), expected, strict=True):
            np.testing.assert_array_equal(got["states"], want)


def test_thread_count_does_not_change_answers(tiny_model):
    feed = tokens(3, 100, NAMES)
    one, many = (anyshape.compile(tiny_model, threads=threads)(**feed) for threads in (1, 5))
    np.testing.assert_array_equal(one, many)


def test_default_threads_follow_affinity_and_omp(tiny_model, command):
    assert "threads: 1\n" in command(
        "inspect", tiny_model, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    core = min(os.sched_getaffinity(0))
    assert "threads: 1\n" in command(
        "inspect", tiny_model, preexec_fn=lambda: os.sched_setaffinity(0, {core})
    )


def test_idle_workers_sleep(tiny_model):
    engine = anyshape.compile(tiny_model, threads=2)
    engine.run(tokens(8, 200, NAMES))

    deadline = time.monotonic() + 10
    while set(worker_states()) != {"S"}:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_works_after_fork(tiny_model):
    script = f"""
import os, numpy as np, anyshape
engine = anyshape.compile({str(tiny_model)!r}, threads=2)
ones = np.ones((4, 100), np.int64)
before = engine(ones, ones)
if os.fork() == 0:
    same = np.array_equal(engine(ones, ones), before)
    del engine
    os._exit(0 if same else 1)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
