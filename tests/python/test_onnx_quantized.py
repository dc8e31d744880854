"""Models that are already quantized keep their meaning, on the integer kernels."""

import anyshape
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, floats, integers, oracle, parse

TYPES = pytest.mark.parametrize(
    ("left", "right"), [("uint8", "int8"), ("uint8", "uint8"), ("int8", "int8")]
)


def codes(dtype, *shape):
    return integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape, dtype)


def check(model, feeds, tolerance=1e-4):
    engine, expected = anyshape.compile(model), ReferenceEvaluator(model)
    assert "narrow_linear" in engine.report
    for feed in feeds:
        assert_same(engine.run(feed), expected.run(None, feed), tolerance)


@TYPES
@pytest.mark.parametrize("depth", [7, 64, 2503])
def test_matmul_integer_is_exact(isa, left, right, depth):
    w = codes(right, depth, 70)
    # A pair of these products is past the range of int16.
    w[:, 0], w[:, 1] = np.iinfo(right).max, np.iinfo(right).min
    model = parse(
        f"g ({left}[b, n, {depth}] x, {left} z) => (int32 y) {{ y = MatMulInteger(x, w, z, zw) }}",
        w=w,
        zw=codes(right, 70),
    )
    feeds = [{"x": codes(left, 2, n, depth), "z": np.array(n, left)} for n in (1, 13)]
    feeds[0]["x"][0] = np.iinfo(left).max
    check(model, feeds)


@TYPES
@pytest.mark.parametrize("channels", [3, 8])
def test_convolution_between_quantizers(isa, left, right, channels):
    model = parse(
        f"""g (float[b, {channels}, h, w] x) => (float y) {{
            q = QuantizeLinear(x, s, z)
            d = DequantizeLinear(q, s, z)
            k = DequantizeLinear<axis = 0>(kq, ks, kz)
            y = Conv<pads = [1, 2, 1, 0], strides = [1, 2]>(d, k, bias)
        }}""",
        s=np.array(0.03, np.float32),
        z=np.array(100, left),
        kq=codes(right, 20, channels, 3, 3),
        ks=np.abs(floats(20)) / 100,
        kz=codes(right, 20) // 2,
        bias=floats(20),
    )
    check(model, [{"x": floats(b, channels, h, w)} for b, h, w in [(1, 1, 1), (2, 7, 10)]])


def test_dynamic_quantization(isa):
    model = parse(
        """g (float[n, 40] x) => (float y) {
            q, s, z = DynamicQuantizeLinear(x)
            sums = MatMulInteger(q, w, z)
            f = Cast<to = 1>(sums)
            y = Mul(f, s)
        }""",
        w=codes("int8", 40, 17),
    )
    check(model, [{"x": floats(n, 40)} for n in (1, 30)])


def test_a_scale_along_the_depth_stays_in_floats():
    model = parse(
        """g (uint8[n, 8] x) => (float y) {
            a = DequantizeLinear(x, s)  b = DequantizeLinear<axis = 0>(w, each)  y = MatMul(a, b)
        }""",
        s=np.array(0.1, np.float32),
        w=codes("int8", 8, 8),
        each=np.abs(floats(8)),
    )
    feed = {"x": codes("uint8", 5, 8)}
    assert_same(anyshape.compile(model).run(feed), oracle(model).run(None, feed), 1e-3)


@pytest.mark.parametrize(("depth", "block"), [(128, 32), (1203, 16), (100, 128)])
def test_four_bit_weights_stay_packed(isa, depth, block):
    blocks = -(-depth // block)
    model = parse(
        f"""g (float[b, n, {depth}] x) => (float y) {{
            y = com.microsoft.MatMulNBits<K = {depth}, N = 70, block_size = {block}>(x, w, s, z)
        }}""",
        opsets='"": 19, "com.microsoft": 1',
        w=codes("uint8", 70, blocks, block // 2),
        s=floats(70 * blocks) / 50,
        z=codes("uint8", 70 * -(-blocks // 2)),
    )
    engine, expected = anyshape.compile(model), oracle(model)
    assert "narrow_linear" in engine.report
    for shape in (1, 1), (1, 3), (2, 9):
        feed = {"x": floats(*shape, depth)}
        assert_same(engine.run(feed), expected.run(None, feed))
