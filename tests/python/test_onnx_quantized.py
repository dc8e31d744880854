"""Models that are already quantized keep their meaning, on the integer kernels."""

from types import SimpleNamespace

import anyshape
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, floats, integers, oracle, parse
from onnxruntime import quantization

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


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(("depth", "block"), [(128, 32), (1203, 16), (100, 128)])
def test_four_bit_weights_stay_packed(isa, depth, block, level):
    blocks = -(-depth // block)
    model = parse(
        f"""g (float[b, n, {depth}] x) => (float y) {{
            y = com.microsoft.MatMulNBits<K = {depth}, N = 70, block_size = {block},
                                          accuracy_level = {level}>(x, w, s, z)
        }}""",
        opsets='"": 19, "com.microsoft": 1',
        w=codes("uint8", 70, blocks, block // 2),
        s=floats(70 * blocks) / 50,
        z=codes("uint8", 70 * -(-blocks // 2)),
    )
    engine, expected = anyshape.compile(model), oracle(model)
    assert "narrow_linear" in engine.report
    assert ("quantize_rows" in engine.report) == (level == 4)
    for shape in (1, 1), (1, 3), (2, 9):
        feed = {"x": floats(*shape, depth)}
        assert_same(engine.run(feed), expected.run(None, feed))
    feed["x"][0, 0, -1] = np.nan
    assert np.isnan(engine(**feed)).sum() == 70


@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
def test_what_onnx_runtimes_quantizer_writes(form, tmp_path):
    model = parse(
        """g (float[b, 4, h, w] x) => (float[b, 9] y) {
            c = Conv<pads = [1, 1, 1, 1]>(x, k)  l = LeakyRelu(c)  s = Sigmoid(c)  m = Mul(l, s)
            a = Add(m, x)  j = Concat<axis = 1>(a, l)  p = GlobalAveragePool(j)  f = Flatten(p)
            y = Gemm<transB = 1>(f, head, bias)
        }""",
        k=floats(4, 4, 3, 3),
        head=floats(9, 8),
        bias=floats(9),
    )
    feeds = iter([{"x": floats(4, 4, 3, 3)}, {"x": floats(2, 4, 5, 9)}])
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        model,
        path,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quantization.QuantFormat[form],
        per_channel=True,
        reduce_range=True,  # Else ONNX Runtime saturates on some CPUs.
        activation_type=quantization.QuantType.QUInt8,
    )
    engine, expected = anyshape.compile(path), oracle(path)
    assert engine.report.count("narrow_linear") >= 2
    for shape in (1, 4, 1, 1), (3, 4, 6, 4):
        feed = {"x": floats(*shape)}
        assert_same(engine.run(feed), expected.run(None, feed))


@pytest.mark.parametrize(
    "node",
    ["DynamicQuantizeMatMul(x, w, s, z, bias)", "MatMulIntegerToFloat(q, w, t, s, u, z, bias)"],
)
def test_fused_dynamic_quantization(node):
    model = parse(
        f"""g (float[n, 40] x) => (float y)
            {{ q, t, u = DynamicQuantizeLinear(x)  y = com.microsoft.{node} }}""",
        opsets='"": 19, "com.microsoft": 1',
        w=codes("uint8", 40, 17),
        s=np.abs(floats(17)) / 100,
        z=codes("uint8", 17),
        bias=floats(17),
    )
    engine, feed = anyshape.compile(model), {"x": floats(7, 40)}
    assert "narrow_linear" in engine.report
    assert_same(engine.run(feed), oracle(model).run(None, feed))
