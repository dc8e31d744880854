"""Lists of integers whose length changes from call to call, and the ranks that follow from them."""

import anyshape
import numpy as np
import onnx
import pytest
from onnx_support import assert_same, floats, oracle, parse


def ints(*values):
    return np.array(values, np.int64)


def model_of(node, lists, x="float[a, b, c] x", outputs="y"):
    inputs = [x] * bool(x) + [f"int64[{name}_length] {name}" for name in lists.split()]
    model = parse(f"g ({', '.join(inputs)}) => ({outputs}) {{ {node} }}")
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def check(engine, model, rows):
    session = oracle(model)
    for row in rows:
        feed = {info.name: value for info, value in zip(model.graph.input, row, strict=True)}
        assert_same(engine.run(feed), session.run(None, feed))


def count_plans(engine):
    return engine.report.count("\nPlan ")


X = floats(2, 3, 4)


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("noop", [0, 1])
def test_reduce(reloaded, keepdims, noop):
    model = model_of(
        f"y = ReduceSum<keepdims={keepdims}, noop_with_empty_axes={noop}>(x, axes)", "axes"
    )
    engine = reloaded(model)
    lists = [ints(), ints(1), ints(-1, 0), ints(2, 0, 1)]
    check(engine, model, [(x, axes) for x in (X, floats(1, 5, 1)) for axes in lists])
    assert not engine(floats(2, 0, 3), ints(1, 2)).any()
    assert count_plans(engine) == (1 if keepdims else 4)
    for axes, message in [
        (ints(0, 1, 2, 0), "at most 3 integers, but got 4"),
        (ints(1, -2), "axis 1 twice"),
        (ints(0, 3), "axis 3 for a rank of 3"),
    ]:
        with pytest.raises(anyshape.Error, match=message):
            engine(X, axes)


def test_slice_needs_one_plan():
    model = model_of("y = Slice(x, starts, ends, axes, steps)", "starts ends axes steps")
    engine = anyshape.compile(model)
    rows = [
        (X, ints(1), ints(9), ints(-1), ints(2)),
        (X, ints(-1, 0), ints(-9, 1), ints(1, 0), ints(-1, 1)),
        (floats(1, 0, 5), ints(0, 0, 3), ints(1, 4, 1), ints(0, 1, 2), ints(1, 1, 1)),
    ]
    check(engine, model, rows)
    np.testing.assert_array_equal(engine(X, *[ints()] * 4), X, strict=True)
    assert count_plans(engine) == 1
    with pytest.raises(anyshape.Error, match="of one length, but got 1 and 2"):
        engine(X, ints(0), ints(1, 1), ints(0), ints(1))


def test_slice_of_leading_axes():
    model = model_of("y = Slice(x, starts, ends)", "starts ends")
    rows = [(X, ints(1), ints(2)), (X, ints(0, 1), ints(1, -1)), (X, ints(0, 0, 2), ints(2, 2, 9))]
    check(anyshape.compile(model), model, rows)


@pytest.mark.parametrize("mode", ["constant", "edge"])
def test_pad_needs_one_plan(mode):
    model = model_of(f'y = Pad<mode="{mode}">(x, pads, "", axes)', "pads axes")
    engine = anyshape.compile(model)
    rows = [
        (X, ints(1, 2), ints(-1)),
        (X, ints(1, 0, -1, 2), ints(2, 0)),
        (floats(1, 1, 1), ints(1, 2, 3, 0, 1, 2), ints(1, 2, 0)),
    ]
    check(engine, model, rows)
    assert count_plans(engine) == 1
    with pytest.raises(anyshape.Error, match="3 pads for 1 axes"):
        engine(X, ints(1, 2, 3), ints(0))


def test_pad_of_many_axes():
    model = model_of("y = Pad(x, pads)", "pads", x="float[a, b, c, d, e, f] x")
    pads = np.arange(12) % 3
    check(
        anyshape.compile(model), model, [(floats(1, 2, 3, 2, 1, 2), p) for p in (pads, pads // 2)]
    )


def test_branches_give_shapes_of_different_lengths():
    model = model_of(
        """size = Size(x) ten = Constant<value_int=10>() big = Greater(size, ten)
        shape = If(big) <
            then_branch = t () => (int64[?] flat) { flat = Constant<value_ints=[-1]>() },
            else_branch = e () => (int64[?] rows) { rows = Constant<value_ints=[0, -1]>() }>
        y = Reshape(x, shape)""",
        "",
    )
    check(anyshape.compile(model), model, [(X,), (floats(2, 2, 1),)])


def test_split_needs_a_length_for_each_output():
    model = model_of("y, z = Split<axis=2>(x, split)", "split", outputs="y, z")
    engine = anyshape.compile(model)
    check(engine, model, [(X, ints(1, 3)), (X, ints(4, 0))])
    with pytest.raises(anyshape.Error, match="3 lengths for 2 outputs"):
        engine(X, ints(1, 1, 2))


@pytest.mark.parametrize(
    ("op", "rows"),
    [
        (
            "Reshape",
            [
                (floats(1, 1, 1), ints()),
                (X, ints(-1)),
                (X, ints(0, -1)),
                (X, ints(1, 0, 2, 1, -1, 1, 2, 1)),
            ],
        ),
        ("Expand", [(X, ints()), (floats(2, 1, 1), ints(3)), (X, ints(2, 0, 1, 1, 4))]),
        ("Unsqueeze", [(X, ints(-1)), (X, ints(4, 0)), (floats(0, 1, 2), ints(1, 5, -3))]),
        ("Squeeze", [(floats(1, 2, 1), ints(-1)), (floats(1, 0, 1), ints(2, 0))]),
    ],
)
def test_rank_follows_the_length(op, rows):
    model = model_of(f"y = {op}(x, list)", "list")
    engine = anyshape.compile(model)
    check(engine, model, rows)
    with pytest.raises(anyshape.Error, match=f'{op} "y" takes a list of .* but got 9'):
        engine(X, np.ones(9, np.int64))


def test_constant_of_shape():
    model = model_of("y = ConstantOfShape(shape)", "shape", x="")
    check(anyshape.compile(model), model, [(ints(),), (ints(0),), (ints(2, 1, 3),)])


def test_gather_nd():
    model = model_of("y = GatherND(x, at)", "", x="float[a, b, c] x, int64[n, k] at")
    engine = anyshape.compile(model)
    check(engine, model, [(X, ints([1], [0])), (X, ints([1, -1])), (X, ints([1, 2, 3], [0, 0, 1]))])
    with pytest.raises(anyshape.Error, match="1 to 3 integers, but got 4"):
        engine(X, ints([0, 0, 0, 0]))


def test_col2im():
    model = model_of("y = Col2Im(x, image, block)", "image block")
    rows = [
        (floats(2, 8, 6), ints(3, 4), ints(2, 2)),
        (floats(1, 4, 8), ints(2, 3, 3), ints(1, 2, 2)),
    ]
    check(anyshape.compile(model), model, rows)


TRANSPOSED = model_of("r = Reshape(x, shape) y = Transpose<perm=[1, 0]>(r)", "shape")


def test_way_that_cannot_compile_fails_only_its_own_calls(reloaded):
    engine = reloaded(TRANSPOSED)
    for shape in ints(24), ints(2, 3, 4):
        with pytest.raises(anyshape.Error, match=r'ranks that these sizes give\. .* Transpose "y"'):
            engine(X, shape)
        check(engine, TRANSPOSED, [(X, ints(6, 4))])
    with pytest.raises(anyshape.Error, match="cannot make 25 elements out of 24"):
        engine(X, ints(5, 5))


def test_rank_from_data_is_refused():
    model = model_of("kept = Unique(shape) y = Reshape(x, kept)", "shape")
    with pytest.raises(anyshape.Error, match=r'Reshape "y"\. Its rank would depend on data'):
        anyshape.compile(model)


def test_rank_from_data_compiles_if_the_model_can_take_only_one():
    model = model_of(
        "kept = Unique(shape) r = Reshape(x, kept) y = Transpose<perm=[1, 0]>(r)", "shape"
    )
    engine = anyshape.compile(model)
    check(engine, model, [(X, ints(4, 6)), (X, ints(3, 8, 3))])
    with pytest.raises(anyshape.Error, match='Reshape "r" gives a rank on this data'):
        engine(X, ints(2, 3, 4))


def test_too_many_ways_are_refused_until_a_length_is_fixed():
    model = model_of("y = Expand(x, s) z = Expand(x, t)", "s t", x="float[1] x", outputs="y, z")
    with pytest.raises(anyshape.Error, match='more than 64 ways, at Expand "y", Expand "z"'):
        anyshape.compile(model)
    check(anyshape.compile(model, dims={"s_length": 1}), model, [(floats(1), ints(2), ints(3, 1))])


def test_verify_checks_every_rank(command, tmp_path):
    onnx.save(model_of("y = Squeeze(x)", "", x="float[m, n] x"), tmp_path / "model.onnx")
    command("compile", "model.onnx")
    for path in "model.onnx", "model.engine":
        text = command("verify", path, "--samples", 8)
        assert "8 of 8 samples match" in text
        sizes = [line.split()[1:3] for line in text.splitlines() if line.startswith("ok")]
        assert len({(m == "m=1", n == "n=1") for m, n in sizes}) == 4
    assert "calls" in command("bench", "model.engine", "--seconds", 0.01)
