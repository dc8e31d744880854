"""Released engines with packed tokens or Winograd weights keep their meaning, and never change.

To add those for a new format, run this file with the folder to write.
"""

import sys
from pathlib import Path

import anyshape
import numpy as np
import pytest
from onnx_support import parse, relative_error
from test_released_packings import DATA, wave


def winograd():
    x, w = wave(1, 32, 12, 13), wave(32, 32, 3, 3)
    model = parse("g (float[1, 32, m, n] x) => (float y) { y = Conv(x, w) }", w=w)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    return model, (x,), np.einsum("bcmnij,ocij->bomn", windows, w)


def tokens():
    first, second, third = wave(1, 64), wave(64, 80) / 8, wave(80, 1)
    model = parse(
        """g (float[b, n, 1] x, float[b, 1, n] mask) => (float y) {
            h = MatMul(x, first)
            g = MatMul(h, second)
            q = Tanh(g)
            sines = Sin(g)
            k = Transpose<perm = [0, 2, 1]>(sines)
            v = MatMul(g, third)
            scores = MatMul(q, k)
            penalty = Log(mask)
            masked = Add(scores, penalty)
            weights = Softmax(masked)
            mixed = MatMul(weights, v)
            y = MatMul(mask, mixed)
        }""",
        first=first,
        second=second,
        third=third,
    )
    x, mask = wave(2, 5, 1), np.array([[[0, 1, 1, 0, 0]], [[1, 1, 0, 1, 0]]], np.float32)
    g = x.astype(np.float64) @ first @ second
    weights = np.exp(np.tanh(g) @ np.sin(g).swapaxes(1, 2)) * mask
    return model, (x, mask), mask @ (weights / weights.sum(2, keepdims=True) @ g @ third)


@pytest.mark.parametrize(("case", "sign"), [(winograd, "linear"), (tokens, "unpack")])
def test_released_shortcut(case, sign):
    _, inputs, want = case()
    paths = list(DATA.glob(f"shortcuts-*/{case.__name__}.engine"))
    assert paths
    for engine in map(anyshape.load, paths):
        assert sign in engine.report
        assert relative_error(engine(*inputs), want) < 1e-5


if __name__ == "__main__":
    for each in (winograd, tokens):
        anyshape.compile(each()[0]).save(Path(sys.argv[1]) / f"{each.__name__}.engine")
