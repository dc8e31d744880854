"""A bad model, option or call raises anyshape.Error in the model's own names."""

import anyshape
import numpy as np
import onnx
import pytest
from onnx_support import floats, parse, tokens

NAMES = ["input_ids", "attention_mask"]
GOOD = tokens(2, 128, NAMES)
IDS, MASK = GOOD.values()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"attention_mask": MASK[:, :96]},
            'Input "attention_mask" has shape [2, 96], but must be [batch, seq] = [2, 128].\n'
            '  seq = 128 comes from axis 1 of input "input_ids".\n'
            "  Pad both inputs to the same length.",
        ),
        ({"input_ids": IDS[0]}, 'Input "input_ids" has shape [128], but must be [batch, seq].'),
        ({"input_ids": IDS * 1.0}, 'Input "input_ids" has type float64, but must be int64.'),
        ({"input_ids": IDS.astype(str)}, 'Input "input_ids" has type <U21, but must be int64.'),
        ({"input_ids": None}, 'Input "input_ids" has type object'),
        ({"input_ids": [[1, 2], [3]]}, "Pad its rows to one length."),
        (tokens(1, 513, NAMES), "has shape [1, 513], but seq (axis 1) must be at most 512."),
        ({"input_ids": IDS * 0 + 1000}, 'Input "input_ids" holds the value 1000, but its values'),
        ({"input_ids": IDS * 0 - 1001}, "must be in [-1000, 999]"),
        ({"ids": IDS}, 'no input named "ids". Its inputs are "input_ids", "attention_mask".'),
    ],
)
def test_bad_call_is_explained_and_the_next_is_right(tiny_engine, change, message):
    before = tiny_engine(**GOOD)
    with pytest.raises(anyshape.Error) as raised:
        tiny_engine.run(GOOD | change)
    assert message in str(raised.value)
    np.testing.assert_array_equal(tiny_engine(**GOOD), before)


def test_missing_and_repeated_inputs(tiny_engine):
    with pytest.raises(anyshape.Error, match='"attention_mask" is missing'):
        tiny_engine(IDS)
    with pytest.raises(anyshape.Error, match='"input_ids" is given twice'):
        tiny_engine(IDS, input_ids=IDS)
    with pytest.raises(anyshape.Error, match="has 2 inputs, but got 3"):
        tiny_engine(IDS, MASK, MASK)


@pytest.mark.parametrize(
    "options",
    [
        {"dims": {"seq": (4, 8, 16), "batch": 2}},
        {"inputs": {"input_ids": anyshape.Input((2, 4), (2, 8), (2, 16))}},
    ],
)
def test_bounds_are_enforced_after_saving(tiny_model, tiny_engine, reloaded, options):
    engine = reloaded(tiny_model, **options)
    assert engine.outputs[0].shape == (2, "seq", 64)
    for length in 4, 16:
        feed = tokens(2, length, NAMES)
        np.testing.assert_allclose(engine(**feed), tiny_engine(**feed), atol=1e-6)
    for shape, message in ((2, 3), "in 4 to 16, not 3"), ((2, 17), "not 17"), ((1, 8), "not 1"):
        with pytest.raises(anyshape.Error, match=message):
            engine.run(tokens(*shape, NAMES))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"length": 4}}, 'no dim named "length". Its dims are: "batch", "seq"'),
        ({"dims": {"seq": (8, 4, 16)}}, "min <= opt <= max"),
        ({"dims": {"seq": 2.5}}, "one size"),
        ({"dims": {"seq": (1, 2, 2**63)}}, "at most 64 bits"),
        ({"dims": ["seq"]}, "must be a dict"),
        ({"inputs": {"input_ids": anyshape.Input((1,), (1,), (1,))}}, "bounds have 1 axes"),
        ({"inputs": {"input_ids": anyshape.Input((1,), (1, 2))}}, "shapes of one rank"),
        ({"precision": "fp8"}, 'precision "fp8" is not one of'),
        ({"device": "tpu"}, 'device "tpu" is not supported'),
        ({"threads": 0}, "threads must be from 1"),
    ],
)
def test_bad_options(tiny_model, options, message):
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(tiny_model, **options)


def test_all_unsupported_operators_are_listed_at_once():
    model = parse(
        "g (float[n] x) => (float[n] z) { a = my.Foo(x) b = my.Foo(a) c = Relu(b) z = my.Bar(c) }",
        '"": 19, "my": 1',
    )
    with pytest.raises(anyshape.Error, match=r'"my.Bar" at "z"\n  "my.Foo" at "a" and 1 more'):
        anyshape.compile(model)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "not an ONNX model"),
    ],
)
def test_files_that_are_not_models(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(tmp_path / "model.onnx")


def test_missing_external_data_is_named(tmp_path):
    model = parse("g (float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }", w=floats(64, 64))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    engine = anyshape.compile(tmp_path / "model.onnx")
    (tmp_path / "weights.bin").unlink()
    np.testing.assert_allclose(engine(np.eye(64, dtype=np.float32)), floats(64, 64))
    with pytest.raises(anyshape.Error, match=r"weights\.bin"):
        anyshape.compile(tmp_path / "model.onnx")


def test_impossible_sizes_are_errors():
    engine = anyshape.compile(
        parse("g (float[1] x, int64[2] s) => (float[?, ?] y) { y = Expand(x, s) }")
    )
    for shape, message in (
        ([2**40, 2**40], "overflows"),
        ([2**25, 2**25], "Out of memory"),
        ([-2, 1], "size -2"),
    ):
        with pytest.raises(anyshape.Error, match=message):
            engine([1.0], shape)
    assert engine([1.0], [2, 3]).shape == (2, 3)
