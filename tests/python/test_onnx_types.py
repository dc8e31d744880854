"""The 8-bit floats, the 4- and 2-bit types, and BitCast."""

import sys

import anyshape
import ml_dtypes
import numpy as np
import onnx
import pytest
from anyshape._arrays import numpy_dtype
from onnx.reference import ReferenceEvaluator
from onnx_support import floats, integers, parse

FLOAT8 = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
NARROW = [*FLOAT8, "float8e8m0", "float4e2m1", *INTEGERS]


def code(name):
    return getattr(onnx.TensorProto, name.upper())


def dtype(name):
    return onnx.helper.tensor_dtype_to_np_dtype(code(name))


def model(graph, **initializers):
    return parse(graph, '"": 26', **initializers)


def cast(source, target, attributes="saturate = 1"):
    return model(
        f"g ({source}[n] x) => ({target}[n] y) {{ y = Cast<to = {code(target)}, {attributes}>(x) }}"
    )


def every_value(name):
    describe = ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo
    return np.arange(2 ** describe(dtype(name)).bits, dtype=np.uint8).view(dtype(name))


def some_values(name, *shape):
    values = every_value(name)
    return values[integers(0, len(values), shape)]


def values_and_ties(name):
    """Each value of a float type, each tie between two, their neighbours, and the extremes."""
    values = np.unique(every_value(name).astype(np.float64))
    values = values[np.isfinite(values)]
    beyond = values[[0, -1]] + np.diff(values)[[0, -1]] * [-0.5, 0.5]
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2, beyond]).astype(np.float32)
    special = np.float32([np.nan, np.inf, -np.inf, -0.0, 1e30, -1e30, 1e-30, -1e-30])
    return np.concatenate([points, *(np.nextafter(points, end) for end in special[1:3]), special])


def assert_same_bits(got, want):
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), want.view(f"u{got.itemsize}"))
    assert got.shape == want.shape


def assert_matches_reference(engine, source, feed):
    expected = ReferenceEvaluator(source).run(None, feed)
    for got, want in zip(engine.run(feed).values(), expected, strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("wide", ["float", "double", "bfloat16"])
def test_every_value_widens_exactly(name, wide):
    x = np.tile(every_value(name), 5)
    got = anyshape.compile(cast(name, wide))(x)
    assert got.dtype == dtype(wide)
    np.testing.assert_array_equal(got.astype(np.float32), x.astype(np.float32))


@pytest.mark.parametrize("name", [*FLOAT8, "float4e2m1"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_floats_round_to_even_and_saturate(name, saturate, reloaded):
    source = cast("float", name, f"saturate = {saturate}")
    engine = reloaded(source)
    for x in values_and_ties(name), floats(0), floats(1):
        assert_matches_reference(engine, source, {"x": x})


def test_float64_is_rounded_once():
    engine = anyshape.compile(cast("double", "float8e4m3fn"))
    assert engine(np.array([17, 17 + 1e-12])).astype(np.float32).tolist() == [16, 18]


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_powers_of_two_follow_the_round_mode(mode, saturate):
    source = cast("float", "float8e8m0", f'saturate = {saturate}, round_mode = "{mode}"')
    engine = anyshape.compile(source)
    x = values_and_ties("float8e8m0")
    assert_matches_reference(engine, source, {"x": x[(x >= 2.0**-126) & (x <= 2.0**127)]})
    # ONNX's evaluator departs from the specification's table for these.
    extremes = engine(np.float32([0, 1e-42, 3.4e38, np.inf, np.nan])).view(np.uint8)
    assert extremes.tolist() == ([0, 0, 254, 254, 255] if saturate else [255] * 5)


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap_around(name):
    x = np.concatenate([np.arange(-300, 300), [2**62 + 1, -(2**62) - 1]])
    narrow = anyshape.compile(cast("int64", name))(x)
    assert_same_bits(narrow, x.astype(np.int8).astype(dtype(name)))
    widened = anyshape.compile(cast(name, "int64"))(narrow)
    np.testing.assert_array_equal(widened, narrow.astype(np.int64), strict=True)


def test_sizes_are_narrowed_like_data():
    source = model(
        """g (float[n] x) => (int64 i, float f) {
            size = Size(x)
            small = Cast<to = 22>(size)
            i = Cast<to = 7>(small)
            rough = Cast<to = 19>(size)
            f = Cast<to = 1>(rough)
        }"""
    )
    engine = anyshape.compile(source)
    for size in 0, 7, 9, 27:
        assert_matches_reference(engine, source, {"x": floats(size)})


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("storage", ["raw", "listed", "external"])
def test_initializers_are_unpacked(name, storage, reloaded, tmp_path):
    values = {"few": some_values(name, 1, 3), "many": some_values(name, 131, 131)}
    source = model(
        f"g () => ({name}[] a, {name}[] b) {{ a = Identity(few) b = Identity(many) }}", **values
    )
    for tensor in source.graph.initializer if storage == "listed" else []:
        tensor.int32_data.extend(tensor.raw_data)
        tensor.ClearField("raw_data")
    path = tmp_path / "model.onnx"
    onnx.save(source, path, save_as_external_data=storage == "external", size_threshold=0)
    for got, want in zip(reloaded(path)(), values.values(), strict=True):
        assert_same_bits(got, want)


def test_initializer_that_is_not_packed_is_refused():
    source = model("g () => (int4[6] y) { y = Identity(w) }", w=some_values("int4", 6))
    source.graph.initializer[0].raw_data = bytes(6)
    with pytest.raises(anyshape.Error, match="has 6 bytes, but its shape needs 3"):
        anyshape.compile(source)


@pytest.mark.parametrize("name", ["float8e5m2", "float8e8m0", "float4e2m1", "int4", "uint2"])
def test_layout_keeps_the_bits(name, reloaded):
    source = model(
        f"""g ({name}[m, n] x, int64[k] at) => ({name}[] y, {name}[] picked) {{
            turned = Transpose(x)
            padded = Pad(turned, pads, fill)
            both = Concat<axis = 0>(padded, padded)
            y = Reshape(both, flat)
            picked = Gather(y, at)
        }}""",
        pads=np.array([1, 0, 0, 2]),
        fill=every_value(name)[3],
        flat=np.array([-1]),
    )
    engine = reloaded(source)
    for shape in (1, 1), (3, 5), (0, 2), (70, 41):
        feed = {"x": some_values(name, *shape), "at": np.array([3, -1, 0])}
        assert_matches_reference(engine, source, feed)


@pytest.mark.parametrize("name", [*FLOAT8, "float4e2m1", *INTEGERS])
@pytest.mark.parametrize("block", [0, 4])
def test_quantize_and_dequantize(name, block, reloaded):
    shape = "[m, blocks]" if block else "[n]"
    source = model(
        f"""g (float[m, n] x, float{shape} scale, {name}{shape} zero) => ({name}[] q, float[] y) {{
            q = QuantizeLinear<block_size = {block}>(x, scale, zero)
            y = DequantizeLinear<block_size = {block}>(q, scale, zero)
        }}"""
    )
    engine = reloaded(source)
    for m, n in (1, 1), (3, 8), (2, 11):
        shape = (m, -(-n // block)) if block else (n,)
        zero = some_values(name, *shape) if name in INTEGERS else np.zeros(shape, dtype(name))
        feed = {"x": floats(m, n), "scale": floats(*shape, stream=1) ** 4, "zero": zero}
        assert_matches_reference(engine, source, feed)
    empty = {key: value[:0] if value.ndim == 2 else value for key, value in feed.items()}
    assert [y.shape for y in engine.run(empty).values()] == [(0, 11), (0, 11)]


def test_blocks_with_scales_that_are_powers_of_two():
    source = model(
        """g (float4e2m1[m, n] x, float8e8m0[m, blocks] scale) => (float[m, n] y) {
            y = DequantizeLinear<block_size = 32, output_dtype = 1>(x, scale)
        }"""
    )
    engine = anyshape.compile(source)
    scale = np.abs(floats(3, 2)).astype(dtype("float8e8m0"))
    x = some_values("float4e2m1", 3, 40)
    want = x.astype(np.float32) * scale.astype(np.float32).repeat(32, 1)[:, :40]
    assert_same_bits(engine(x, scale), want)
    with pytest.raises(anyshape.Error, match="has 2 blocks of 32 for 20 elements"):
        engine(some_values("float4e2m1", 3, 20), scale)


def test_quantized_matmul_of_float8():
    engine = anyshape.compile(
        model(
            """g (float8e4m3fn[m, k] a, float8e4m3fn[k, n] b) => (float8e4m3fn[m, n] y) {
                y = QLinearMatMul(a, half, zero, b, half, zero, half, zero)
            }""",
            half=np.float32(0.5),
            zero=np.zeros((), dtype("float8e4m3fn")),
        )
    )
    for m, k, n in (1, 1, 1), (3, 0, 2), (4, 9, 5):
        # Sums of these are exact in any order.
        a, b = integers(-16, 16, (m, k)) / 4, integers(-4, 4, (k, n)) * 32.0
        want = np.clip(a @ b / 2 + 0.0, -448, 448).astype(dtype("float8e4m3fn"))
        assert_same_bits(engine(a.astype(want.dtype), b.astype(want.dtype)), want)


@pytest.mark.parametrize("name", FLOAT8)
def test_nan_and_infinity_are_found(name):
    source = model(f"g ({name}[n] x) => (bool[n] a, bool[n] b) {{ a = IsNaN(x) b = IsInf(x) }}")
    assert_matches_reference(anyshape.compile(source), source, {"x": every_value(name)})


@pytest.mark.parametrize("name", ["float8e4m3fn", "int4"])
@pytest.mark.parametrize("node", ["Add(x, x)", "ArgMax(x)"])
def test_arithmetic_is_refused(name, node):
    with pytest.raises(anyshape.Error, match="element types"):
        anyshape.compile(model(f"g ({name}[n] x) => ({name}[n] y) {{ y = {node} }}"))


@pytest.mark.parametrize(
    ("source", "target"),
    [("float", "int32"), ("uint16", "bfloat16"), ("int64", "double"), ("int4", "float4e2m1")],
)
def test_bit_cast_reads_the_same_bits(source, target, reloaded):
    engine = reloaded(
        model(
            f"""g ({source}[m, n] x) => ({target}[n, m] y) {{
                turned = Transpose(x)
                y = BitCast<to = {code(target)}>(turned)
            }}"""
        )
    )
    for m, n in (0, 3), (1, 1), (67, 45):
        x = integers(0, 16 if source == "int4" else 256, (m, n * dtype(source).itemsize), np.uint8)
        assert_same_bits(engine(x.view(dtype(source))), x.view(dtype(target)).T)


def test_bit_cast_of_constants_and_of_other_widths(reloaded):
    bits = np.int32([-1, 0x7FC12345, 0x3F800000])
    engine = reloaded(model("g () => (float[3] y) { y = BitCast<to = 1>(w) }", w=bits))
    assert_same_bits(engine(), bits.view(np.float32))
    with pytest.raises(anyshape.Error, match="the 4 bits of int4 as the 8 of int8"):
        anyshape.compile(model("g (int4[n] x) => (int8[n] y) { y = BitCast<to = 3>(x) }"))


def test_inputs_are_converted_only_if_no_value_is_lost():
    for name, fits, overflows in ("int4", [-8, 7], [8]), ("float4e2m1", [-6.0, 0.5], [9.0]):
        engine = anyshape.compile(cast(name, "float"))
        assert engine(fits).tolist() == fits
        for value in overflows, np.int8([1]):
            with pytest.raises(anyshape.Error, match="has type"):
                engine(value)
    engine = anyshape.compile(cast("float16", "float"))
    assert engine(np.array([448], dtype("float8e4m3fn"))).tolist() == [448]
    with pytest.raises(anyshape.Error, match="has type float8_e8m0fnu"):
        engine(every_value("float8e8m0"))


@pytest.mark.parametrize("name", [*FLOAT8, "float8e8m0"])
def test_float8_comes_from_torch(name):
    torch = pytest.importorskip("torch")
    x = torch.arange(256).to(torch.uint8).view(getattr(torch, dtype(name).name))
    got = anyshape.compile(cast(name, "float"))(x)
    np.testing.assert_array_equal(got, every_value(name).astype(np.float32), strict=True)


def test_ml_dtypes_is_asked_for(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert numpy_dtype("uint8") == np.uint8
    with pytest.raises(anyshape.Error, match="needs the ml_dtypes package for uint4"):
        numpy_dtype("uint4")


@pytest.mark.parametrize("name", ["float8e5m2", "float8e8m0", "int4"])
def test_command_verifies_but_refuses_npy(name, command, tmp_path):
    onnx.save(cast(name, "float"), tmp_path / "from.onnx")
    onnx.save(cast("float", name), tmp_path / "to.onnx")
    np.save(tmp_path / "narrow.npy", every_value(name))
    np.save(tmp_path / "wide.npy", floats(3))
    for path in "from.onnx", "to.onnx":
        assert "3 of 3 samples match" in command("verify", path, "--samples", 3)
    assert "add a Cast" in command("run", "from.onnx", "-i", "x=narrow.npy", "-o", "o", status=1)
    assert "cannot hold" in command("run", "to.onnx", "-i", "x=wide.npy", "-o", "o", status=1)
    assert not (tmp_path / "o").exists()
