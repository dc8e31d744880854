import json
import re

import numpy as np
import onnx
import pytest
from onnx_support import floats, parse

X = floats(3, 5)


@pytest.fixture
def negate(tmp_path):
    onnx.save(
        parse("g (float[m, n] x) => (float[m, n] y, int64 size) { y = Neg(x) size = Size(x) }"),
        tmp_path / "négate it.onnx",
    )
    return "négate it.onnx"


@pytest.mark.parametrize("value", [X, np.asfortranarray(X), X.astype(">f4"), X[:0], X.astype("f2")])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_run_reads_npy_as_numpy_writes_it(command, negate, tmp_path, value, version):
    with open(tmp_path / "a=b.npy", "wb") as file:
        np.lib.format.write_array(file, value, version)
    command("run", negate, "--input", "x=a=b.npy", "-o", "out.npz")
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["y"], -value.astype(np.float32), strict=True)
        np.testing.assert_array_equal(outputs["size"], np.int64(value.size), strict=True)


def test_bad_input_leaves_the_old_output(command, negate, tmp_path):
    (tmp_path / "out.npz").write_text("old")
    np.save(tmp_path / "objects.npy", np.array([None]))
    np.savez(tmp_path / "many.npz", x=X)
    np.save(tmp_path / "cut.npy", X)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-1])
    for name, message in {
        "objects.npy": "not a plain number",
        "many.npz": ".npz archive",
        "cut.npy": "needs 60 bytes",
        "none.npy": "No such file",
    }.items():
        assert message in command("run", negate, "-i", f"x={name}", "-o", "out.npz", status=1)
    assert (tmp_path / "out.npz").read_text() == "old"


def test_compile_keeps_bounds_and_the_model(command, negate, tmp_path):
    command("compile", "--dim", "m=1:2:2", "--dim", "n=5", negate)
    assert "y: float32[m, 5]" in command("inspect", "négate it.engine")
    assert "neg(x0)" in command("inspect", "négate it.engine", "--graph")
    np.save(tmp_path / "x.npy", X)
    assert "1 to 2, not 3" in command(
        "run", "négate it.engine", "-i", "x=x.npy", "-o", "o", status=1
    )
    assert "y: float32[4, n]" in command("inspect", negate, "--shape", "x=4x1:4x9")
    assert "would replace" in command("compile", negate, "-o", negate, status=1)


@pytest.mark.parametrize(
    "arguments", [[], ["compile"], ["compile", "m", "--dim", "n=1:x"], ["fly"]]
)
def test_usage_errors_exit_with_2(command, arguments):
    assert "--help" in command(*arguments, status=2)


def test_verify_and_bench(command, tiny_model):
    command("compile", tiny_model)
    for path in tiny_model, "tiny.engine":
        assert "4 of 4 samples match" in command("verify", path, "--samples", 4)
    assert "FAIL" in command("verify", tiny_model, "--tolerance", 0, status=1)
    assert "Found no sizes" in command("verify", "tiny.engine", "--dim", "seq=600", status=1)
    assert "of the measured peak" in command(
        "bench", "tiny.engine", "--seconds", 0.05, "--dim", "seq=4:64"
    )


def test_bench_profiles_each_kernel(command, tiny_model, tmp_path):
    text = command("bench", tiny_model, "--seconds", 0.05, "--profile", "--trace", "trace.json")
    shares = [float(share) for share in re.findall(r"^ +[\d.]+ +([\d.]+)%", text, re.MULTILINE)]
    assert sum(shares) == pytest.approx(100, abs=1)
    events = json.loads((tmp_path / "trace.json").read_text())
    attention = [event for event in events if "softmax" in event["name"]]
    assert attention
    assert all(event["args"]["matmul flops"] > 0 and event["dur"] > 0 for event in attention)
