"""DFT, STFT and MelWeightMatrix."""

import anyshape
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, floats, oracle, parse, relative_error

OPSET = '"": 20'


def assert_matches_reference(engine, model, feed, bound=2e-6):
    got = engine(**feed)
    wide = {name: x.astype(np.float64) if x.dtype.kind == "f" else x for name, x in feed.items()}
    (want,) = ReferenceEvaluator(model).run(None, wide)
    assert got.dtype == feed["x"].dtype
    assert got.shape == want.shape
    assert got.size == 0 or relative_error(got, want) < bound


@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_dft_takes_axis_and_length_from_each_call(inverse, onesided, reloaded):
    model = parse(
        f"""g (float[a, b, c, parts] x, int64 length, int64 axis) => (float[] y) {{
            y = DFT<inverse = {inverse}, onesided = {onesided}>(x, length, axis)
        }}""",
        OPSET,
    )
    engine = reloaded(model)
    for shape, length, axis in [
        ((1, 1, 1), 1, 0),
        ((3, 5, 2), 2, 0),
        ((3, 5, 2), 7, -3),
        ((2, 3, 20), 16, 2),
        ((2, 1, 9), 130, -2),
        ((0, 4, 3), 4, 1),
    ]:
        for parts in [1 + inverse] if onesided else [1, 2]:
            feed = {"x": floats(*shape, parts), "length": np.array(length), "axis": np.array(axis)}
            assert_matches_reference(engine, model, feed)
    for parts, length, axis, message in [
        (3, 4, 0, "1 or 2 parts"),
        (2, 0, 0, "transform of 0 points"),
        (2, 4, 3, "cannot transform axis 3"),
        (2, 4, -1, "cannot transform axis -1"),
    ]:
        with pytest.raises(anyshape.Error, match=message):
            engine(floats(2, 2, 2, parts), length, axis)


@pytest.mark.parametrize("length", [1, 2, 20, 401, 1024, 1500])
@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 1), (2, 0, 0), (2, 1, 0), (2, 1, 1)]
)
def test_dft_of_a_fixed_length_pads_and_cuts(length, parts, inverse, onesided):
    model = parse(
        f"""g (float[batch, n, {parts}] x) => (float[] y) {{
            y = DFT<inverse = {inverse}, onesided = {onesided}>(x, length)
        }}""",
        OPSET,
        length=np.array(length),
    )
    engine = anyshape.compile(model)
    for shape in (1, length), (3, length + 5), (2, length // 3 + 1), (0, 4):
        assert_matches_reference(engine, model, {"x": floats(*shape, parts)})


def test_long_dft_keeps_float64_accuracy():
    # A basis for the last of these would take 160 GB.
    model = parse("g (double[1, n, 2] x) => (double[1, n, 2] y) { y = DFT(x) }", OPSET)
    engine = anyshape.compile(model)
    for length in 1, 3, 4096, 100_003:
        feed = {"x": floats(1, length, 2).astype(np.float64)}
        assert_matches_reference(engine, model, feed, 1e-13)


@pytest.mark.parametrize("length", ["20", "n"])
def test_real_signal_has_real_first_and_middle_bins(length):
    graph = f"g (float[3, {length}, 1] x) => (float[] y) {{ y = DFT<onesided = 1>(x) }}"
    assert not anyshape.compile(parse(graph, OPSET))(floats(3, 20, 1))[:, [0, 10], 1].any()


@pytest.mark.parametrize(("length", "step"), [(20, 5), (400, 160), (2048, 512)])
@pytest.mark.parametrize("last_axis", [(), (1,)])
def test_stft_of_a_front_end(length, step, last_axis, reloaded):
    model = parse(
        f"""g (float[batch, samples{", 1" * len(last_axis)}] x) => (float[] y) {{
            y = STFT(x, step, window, length)
        }}""",
        step=np.array(step),
        window=np.hanning(length).astype(np.float32),
        length=np.array(length),
    )
    engine = reloaded(model)
    for shape in (1, length), (2, length + step - 1), (3, length + 9 * step):
        x = floats(*shape)
        frames = np.lib.stride_tricks.sliding_window_view(x, length, 1)[:, ::step]
        want = np.fft.rfft(frames * np.hanning(length))
        got = engine(x.reshape(shape + last_axis))
        assert relative_error(got, np.stack([want.real, want.imag], -1)) < 2e-6
    assert engine(floats(0, length, *last_axis)).shape == (0, 1, length // 2 + 1, 2)
    with pytest.raises(anyshape.Error, match=f"frames of {length} from 7 samples"):
        engine(floats(1, 7, *last_axis))


def test_stft_takes_step_and_window_from_each_call():
    model = parse(
        """g (float[batch, samples, parts] x, int64 step, float[n] window) => (float[] y) {
            y = STFT<onesided = 0>(x, step, window)
        }"""
    )
    engine = anyshape.compile(model)
    for shape, step, length in ((1, 1, 1), 1, 1), ((2, 50, 1), 3, 16), ((3, 41, 2), 9, 7):
        feed = {"x": floats(*shape), "step": np.array(step), "window": floats(length)}
        assert_matches_reference(engine, model, feed)
    with pytest.raises(anyshape.Error, match="cannot step by 0"):
        engine(floats(1, 8, 1), 0, floats(4))


def test_mel_weight_matrix(reloaded):
    model = parse(
        """g (int64 bands, int64 length, int64 rate, float low, float high) => (float[m, n] y) {
            y = MelWeightMatrix(bands, length, rate, low, high)
        }"""
    )
    engine, session = reloaded(model), oracle(model)
    for sizes, edges in [
        ((80, 400, 16000), (0, 8000)),
        ((128, 2048, 44100), (27.5, 16000)),
        ((20, 15, 8000), (100, 3500)),
        ((1, 64, 8000), (0, 4000)),
    ]:
        values = [*map(np.array, sizes), *(np.array(edge, np.float32) for edge in edges)]
        feed = dict(zip(["bands", "length", "rate", "low", "high"], values, strict=True))
        assert_same(engine.run(feed), session.run(None, feed), 1e-6)
    with pytest.raises(anyshape.Error, match="half the sample rate"):
        engine(8, 64, 8000, 0.0, 6000.0)
