"""Narrow precisions on small models, against the same models in float32."""

import anyshape
import numpy as np
import onnx
import pytest
from onnx_support import floats, integers, parse, relative_error

TOLERANCES = {"fp16": 1e-3, "bf16": 8e-3, "int16": 1e-3, "int8": 3e-2, "int4": 0.2}
each_precision = pytest.mark.parametrize("precision", TOLERANCES)
K, N = 389, 343  # Neither fills its last block, and together they are large enough for int4.


def weights(*shape, stream=0):
    return floats(*shape, stream=stream) / np.float32(np.sqrt(shape[0]))


def linear(w, dims="n"):
    return parse(f"g (float[{dims}, {len(w)}] x) => (float y) {{ y = MatMul(x, w) }}", w=w)


def layers(engine):
    """The precision of each layer in the report."""
    return [line.split()[0] for line in engine.report.splitlines() if "weights off by" in line]


def check(model, precision, feeds, compile=anyshape.compile, **options):
    exact, engine = anyshape.compile(model), compile(model, precision=precision, **options)
    for feed in feeds:
        for got, want in zip(engine.run(feed).values(), exact.run(feed).values(), strict=True):
            assert got.shape == want.shape
            assert want.size == 0 or 0 < relative_error(got, want) < TOLERANCES[precision]
    return engine


@each_precision
@pytest.mark.parametrize(
    ("dims", "shapes"),
    [
        ("a", [(0,), (1,), (2,), (3,), (4,), (7,), (37,), (300,)]),
        ("a, b", [(1, 1), (2, 0), (3, 11)]),
        ("a, b, c", [(1, 1, 1), (0, 2, 2), (2, 3, 5)]),
    ],
)
def test_any_number_of_dynamic_dims(isa, precision, dims, shapes, reloaded):
    feeds = [{"x": floats(*shape, K)} for shape in shapes]
    assert layers(check(linear(weights(K, N), dims), precision, feeds, reloaded)) == [precision]


@each_precision
def test_inside_if_and_loop(isa, precision):
    model = parse(
        f"""g (float[n, {K}] x, bool flag, int64 steps) => (float y, float z) {{
            y = If(flag) <then_branch = a () => (float t) {{ t = MatMul(x, w) }},
                          else_branch = b () => (float e) {{ e = MatMul(x, v) }}>
            z = Loop(steps, , x) <body = c (int64 i, bool g, float[?, ?] h) => (bool on, float o) {{
                on = Identity(g)
                o = MatMul(h, v)
            }}>
        }}""",
        w=weights(K, N),
        v=weights(K, K),
    )
    feeds = [
        {"x": floats(n, K), "flag": np.array(n > 1), "steps": np.array(steps)}
        for n, steps in [(1, 2), (9, 1)]
    ]
    assert layers(check(model, precision, feeds)) == [precision] * 3


def convolutions():
    return parse(
        """g (float[b, 3, h, w] x) => (float y) {
            a = Conv<pads = [2, 2, 2, 2], strides = [2, 1]>(x, first)
            r = Relu(a)
            c = Conv<pads = [1, 1, 1, 1]>(r, second)
            d = Conv<dilations = [2, 1], pads = [2, 1, 2, 1]>(c, third)
            y = Conv(d, last)
        }""",
        first=floats(36, 3, 5, 5) / 9,
        second=floats(40, 36, 3, 3) / 18,
        third=floats(33, 40, 3, 3) / 18,
        last=floats(50, 33, 1, 1) / 6,
    )


IMAGES = [{"x": floats(*shape)} for shape in [(1, 3, 12, 5), (2, 3, 9, 30), (0, 3, 4, 4)]]
OTHER_IMAGES = [{"x": floats(*shape)} for shape in [(3, 3, 20, 17), (1, 3, 8, 8), (0, 3, 2, 2)]]


@each_precision
@pytest.mark.parametrize("calibration", [None, OTHER_IMAGES], ids=["plain", "calibrated"])
def test_convolutions(isa, precision, calibration):
    # One pixel gives values far below those that a fixed scale was made for.
    feeds = IMAGES if calibration else [*IMAGES, {"x": floats(1, 3, 1, 1)}]
    engine = check(convolutions(), precision, feeds, calibration=calibration)
    is_fixed = calibration and precision in ("int8", "int4")
    assert engine.report.count("with a fixed scale") == (2 if is_fixed else 0)


def test_int16_attention(isa):
    model = parse(
        """g (float[h, m, 33] q, float[h, 33, n] k, float[h, n, w] v, bool[m, n] keep) => (float y)
            <float hidden = {-inf}, float scale = {0.2}> {
            p = MatMul(q, k)  s = Mul(p, scale)  t = Where(keep, s, hidden)
            a = Softmax(t)  y = MatMul(a, v)
        }"""
    )
    feeds = [
        {"q": floats(2, m, 33), "k": floats(2, 33, n), "v": floats(2, n, w) + 1}
        | {"keep": np.tri(m, n, n // 2, dtype=bool)}
        for m, n, w in [(200, 97, 20), (500, 1301, 64)]
    ]
    engine, feed = check(model, "int16", feeds, threads=1), feeds[1]
    feed["k"][0, 5, -1] = np.nan  # No query sees it.
    feed["q"][0, 7, 0] = feed["v"][1, 0, 3] = np.nan
    exact = anyshape.compile(model)
    np.testing.assert_array_equal(np.isnan(engine(**feed)), np.isnan(exact(**feed)))


@pytest.mark.parametrize("precision", ["fp16", "int16", "int8", "int4"])
def test_kernels_match_the_reference_evaluator(isa, precision, command, tmp_path):
    anyshape.compile(linear(weights(2400, 70)), precision=precision).save(tmp_path / "a.engine")
    # The two may round int16's scale differently, and so its codes.
    tolerance = 1e-3 if precision == "int16" else 1e-6
    arguments = ["--dim", "n=1:8", "--samples", 5, "--tolerance", tolerance]
    assert "5 of 5 samples match" in command("verify", "a.engine", *arguments)


@each_precision
def test_sums_of_aligned_extremes_do_not_overflow(isa, precision):
    signs = np.sign(floats(4096, 40))
    x = np.concatenate([signs.T, np.ones((1, 4096), np.float32)]) * np.float32(1e30)
    got = anyshape.compile(linear(signs), precision=precision)(x)
    assert relative_error(got, x.astype(np.float64) @ signs) < TOLERANCES[precision]


@each_precision
def test_a_row_does_not_depend_on_the_others(isa, precision):
    engine, x = anyshape.compile(linear(weights(K, N)), precision=precision), floats(50, K)
    x[1], x[2], x[3, 5], x[4, 6], x[5] = 0, 1e20, np.nan, np.inf, x[5] * 1e-25
    y = engine(x)
    assert not y[1].any()
    assert np.isnan(y[3]).all()
    assert not np.isfinite(y[4]).any()
    assert relative_error(y[5], x[5].astype(np.float64) @ weights(K, N)) < TOLERANCES[precision]
    for row in 0, 5, 49:
        np.testing.assert_array_equal(engine(x[row : row + 1])[0], y[row])


@pytest.mark.parametrize("calibration", [None, OTHER_IMAGES], ids=["plain", "calibrated"])
def test_a_nan_in_an_image_reaches_just_what_it_should(calibration):
    x = floats(2, 3, 30, 30)
    x[0, 1, 12, 4] = np.nan
    engine = anyshape.compile(convolutions(), precision="int8", calibration=calibration)
    np.testing.assert_array_equal(
        np.isnan(engine(x)), np.isnan(anyshape.compile(convolutions())(x))
    )


@each_precision
@pytest.mark.parametrize("value", [np.nan, -np.inf, -3e38, 7e4])
def test_weights_beyond_the_narrow_range_stay_float32(precision, value):
    w = weights(64, 64)
    w[3, 4] = value
    x = floats(3, 64) / 10
    engine = anyshape.compile(linear(w), precision=precision)
    np.testing.assert_array_equal(engine(x), anyshape.compile(linear(w))(x))


def test_float16_weights_round_to_nearest():
    w = (floats(64, 64) * 10.0 ** integers(-9, 4, (64, 64))).astype(np.float32)
    got = anyshape.compile(linear(w), precision="fp16")(np.eye(64, dtype=np.float32))
    np.testing.assert_array_equal(got, w.astype(np.float16).astype(np.float32))


@pytest.mark.parametrize("precision", ["int16", "int8"])
def test_outlier_channels_after_a_norm(precision):
    gain, w = np.ones(768, np.float32), weights(768, 64)
    gain[[5, 400]], w[[5, 400]] = 300, w[[5, 400]] / 300
    text = "g (float[n, 768] x) => (float y) { h = LayerNormalization(x, gain)  y = MatMul(h, w) }"
    check(parse(text, gain=gain, w=w), precision, [{"x": floats(9, 768)}])


@each_precision
@pytest.mark.parametrize("head", ["Transpose(table)", "Identity(copy)", "Identity(other)"])
def test_tables_shrink_and_tied_weights_are_stored_once(precision, head, tmp_path):
    table = weights(4099, 130)
    model = parse(
        f"""g (int64[b, n] ids) => (float h, float y)
            {{ h = Gather(table, ids)  w = {head}  y = MatMul(h, w) }}""",
        table=table,
        copy=table.T.copy(),
        other=weights(130, 4099),
    )
    feeds = [{"ids": integers(-4099, 4099, shape)} for shape in [(1, 1), (3, 20), (2, 0)]]
    engine = check(model, precision, feeds)
    with pytest.raises(anyshape.Error, match='Input "ids" holds the value 4099'):
        engine(np.array([[4099]]))
    engine.save(tmp_path / "a.engine")
    # 130 is padded to 192 for a rotation.
    size = (tmp_path / "a.engine").stat().st_size / table.nbytes
    once = 0.42 if precision in ("int8", "int4") else 0.55
    assert size < (2 * once if "other" in head else once)


def sensitive_middle():
    """The second layer's result is a small difference of large numbers."""
    large = weights(64, 32, stream=1) * 30
    return parse(
        """g (float[n, 64] x) => (float y)
            { a = MatMul(x, u)  b = MatMul(a, v)  l, r = Split<axis = 1, num_outputs = 2>(b)
              c = Sub(l, r)  y = MatMul(c, w) }""",
        u=weights(64, 64),
        v=np.concatenate([large + weights(64, 32), large], 1),
        w=weights(32, 48),
    )


@pytest.mark.parametrize(
    ("bound", "expected"),
    [(0.9, ["int8"] * 3), (0.03, ["int8", "int16", "int8"]), (1e-6, ["fp32"] * 3)],
)
def test_max_error_keeps_precise_the_layers_that_need_it(bound, expected, reloaded):
    model, feeds = sensitive_middle(), (floats(n, 64) for n in (5, 40))
    engine = reloaded(model, precision="int8", calibration=feeds, max_error=bound)
    assert layers(engine) == expected
    assert "on 2 calibration feeds" in engine.report
    unseen = floats(23, 64)
    assert relative_error(engine(unseen), anyshape.compile(model)(unseen)) <= bound


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_error": 0.1}, "needs calibration feeds"),
        ({"max_error": 0.1, "calibration": []}, "needs calibration feeds"),
        ({"max_error": float("nan"), "calibration": [floats(1, 64)]}, "above 0"),
        ({"max_error": "small"}, "must be a number"),
        ({"calibration": {"x": floats(1, 64)}}, "list of feeds"),
        ({"calibration": [floats(1, 64), floats(1, 63)]}, "feed 2 fails. Input"),
        ({"calibration": [{"z": floats(1, 64)}]}, 'no input named "z"'),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(sensitive_middle(), precision="int8", **options)


def test_from_the_command(command, tmp_path):
    onnx.save(sensitive_middle(), tmp_path / "m.onnx")
    np.savez(tmp_path / "a.npz", x=floats(5, 64))
    np.savez_compressed(tmp_path / "b.npz", x=np.asfortranarray(floats(40, 64)))
    options = ["--precision", "int8", "--max-error", 0.03, "--calibration"]
    command("compile", "m.onnx", *options, "a.npz", "b.npz")
    assert layers(anyshape.load(tmp_path / "m.engine")) == ["int8", "int16", "int8"]
    assert "not an .npz archive" in command("compile", "m.onnx", *options, "m.onnx", status=1)
    assert "are set" in command("bench", "m.engine", "--precision", "int8", status=1)


def test_conversions_are_exact(isa):
    def cast(x, to):
        kind = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(x.dtype)).lower()
        return anyshape.compile(parse(f"g ({kind}[n] x) => (float y) {{ y = {to}(x) }}"))(x)

    halves = np.arange(2**16 - 3, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(cast(halves, "Cast<to = 1>"), halves.astype(np.float32))
    x = np.concatenate([np.arange(-300, 300) / 2, [-0.3, 2**23 - 0.5, 2**23 + 1, 1e30]]).astype(
        "f4"
    )
    assert cast(x, "Round").tobytes() == np.round(x).tobytes()
    np.testing.assert_array_equal(cast(x[:-1], "Cast<to = 3>"), x[:-1].astype(int).astype(np.int8))
