"""Released engines with each packing of weights keep their meaning. Their files never change.

To add those for a new format, run this file with the folder to write.
"""

import sys
from pathlib import Path

import anyshape
import numpy as np
import pytest
from onnx_support import parse, relative_error

DATA = Path(__file__).parents[1] / "data"
# How to compile each, and the error that it had.
PACKINGS = {
    "fp16": ("dense", "fp16", 5e-4),
    "bf16": ("dense", "bf16", 5e-3),
    "int16": ("dense", "int16", 5e-4),
    "int8": ("dense", "int8", 2e-2),
    "int4": ("wide", "int4", 0.15),
    "fixed": ("convolution", "int8", 3e-2),
    "blocks": (0, "fp32", 1e-6),
    "integer-blocks": (4, "fp32", 2e-2),
}


def wave(*shape):
    """The same numbers in every release of NumPy."""
    return np.sin(np.arange(np.prod(shape)) ** 2 % 1009).reshape(shape).astype(np.float32)


def case(kind):
    """A model, an input and the exact result."""
    if kind == "convolution":
        x, w = wave(1, 12, 9), wave(32, 12, 3)
        model = parse("g (float[1, 12, n] x) => (float y) { y = Conv<pads = [1, 1]>(x, w) }", w=w)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0,), (0,), (1,)]), 3, 2)
        return model, x, np.einsum("bcnk,ock->bon", windows, w)
    if isinstance(kind, str):
        w = wave(384, 342) if kind == "wide" else wave(70, 33)
        model = parse(f"g (float[n, {len(w)}] x) => (float y) {{ y = MatMul(x, w) }}", w=w)
        return model, wave(5, len(w)), wave(5, len(w)) @ w
    codes, scales = (wave(20, 64) * 7 + 8).astype(np.uint8), wave(20, 2)
    model = parse(
        f"""g (float[n, 64] x) => (float y) {{ y = com.microsoft.MatMulNBits
            <K = 64, N = 20, block_size = 32, accuracy_level = {kind}>(x, w, s) }}""",
        opsets='"": 19, "com.microsoft": 1',
        w=codes[:, ::2] | codes[:, 1::2] << 4,
        s=scales,
    )
    return model, wave(5, 64), wave(5, 64) @ ((codes - 8.0) * scales.repeat(32, 1)).T


@pytest.mark.parametrize("name", PACKINGS)
def test_released_packing(name):
    kind, _, tolerance = PACKINGS[name]
    _, x, want = case(kind)
    paths = list(DATA.glob(f"packings-*/{name}.engine"))
    assert paths
    for path in paths:
        assert relative_error(anyshape.load(path)(x), want) < tolerance


if __name__ == "__main__":
    for name, (kind, precision, _) in PACKINGS.items():
        model, x, _ = case(kind)
        feeds = [x] if kind == "convolution" else None
        engine = anyshape.compile(model, precision=precision, calibration=feeds)
        engine.save(Path(sys.argv[1]) / f"{name}.engine")
