"""A model's own functions, and old opsets."""

import anyshape
import numpy as np
import pytest
from onnx_support import assert_same, floats, oracle, parse

OPSETS = '"": 19, "my": 1'


def function(text, opset=19, overload=""):
    extra = f', overload: "{overload}"' if overload else ""
    return f'<domain: "my", opset_import: ["": {opset}, "my": 1]{extra}> {text}\n'


def model_of(nodes, *functions):
    return parse(
        f"g (float[a, b] x) => (float[?, ?] y) {{ {nodes} }}\n{''.join(functions)}", OPSETS
    )


def check(model, expected=None):
    engine = anyshape.compile(model)
    for x in floats(2, 3), floats(1, 1), floats(0, 4), floats(5, 1):
        want = [expected(x)] if expected else oracle(model).run(None, {"x": x})
        assert_same(engine.run({"x": x}), want)


def test_nested_calls_pass_attributes_on():
    leaky = function("Leaky <slope> (v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }")
    twice = function("""Twice <first, second: float = 0.25> (x) => (y) {
        t = my.Leaky<slope: float = @first>(x) y = my.Leaky<slope: float = @second>(t) }""")
    model = model_of(
        "t = my.Twice<first=0.5>(x) u = my.Twice<second=3.0>(x) y = Add(t, u)", leaky, twice
    )
    check(model, lambda x: np.where(x < 0, x * np.float32(0.5 * 0.25 + 0.01 * 3), 2 * x))


def test_overloads():
    model = model_of(
        "t = my.F:negate(x) y = my.F(t)",
        function("F (v) => (w) { w = Exp(v) }"),
        function("F (v) => (w) { w = Neg(v) }", overload="negate"),
    )
    check(model, lambda x: np.exp(-x))


def test_function_keeps_its_own_opset():
    # Until opset 13, Softmax takes all axes from its own on together.
    model = model_of("y = my.Old(x)", function("Old (v) => (w) { w = Softmax<axis=0>(v) }", 11))
    check(model, lambda x: np.exp(x) / np.exp(x).sum())


def test_inputs_and_outputs_may_be_left_out():
    clip = function("Clipped (v, low, high) => (w, same) { w = Clip(v, low, high) same = Abs(v) }")
    nodes = """limit = Constant<value_float=0.5>() t = my.Clipped(x, "", limit)
        u, v = my.Clipped(t, limit) y = Add(u, v)"""
    check(model_of(nodes, clip), lambda x: 0.5 + np.abs(np.minimum(x, 0.5)))


def test_subgraphs_read_the_inputs_and_attributes_of_their_function():
    power = function("""Power <times, slope> (x) => (y) {
        n = Constant<value_int: int = @times>()
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[?, ?] t) => (bool d, float[?, ?] u) {
            product = Mul(t, x) u = my.Leaky<slope: float = @slope>(product)
            d = Identity(c) }> }""")
    leaky = function("Leaky <slope> (v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }")
    nodes = "t = my.Power<times=2, slope=0.5>(x) y = my.Power<times=1, slope=2.0>(t)"
    check(model_of(nodes, leaky, power))


def test_each_call_draws_its_own_random_numbers():
    noise = function("Noise (v) => (w) { w = RandomUniformLike(v) }")
    engine = anyshape.compile(model_of("t = my.Noise(x) u = my.Noise(x) y = Sub(t, u)", noise))
    assert engine(floats(4, 4)).any()


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F (v) => (w) { w = my.G(v) }", "G (v) => (w) { w = my.F(v) }"], '"F" calls itself'),
        (["F (v) => (w) { w = my.Unknown(v) }"], '"my.Unknown" at'),
        (["F () => (w) { w = Constant<value_int=1>() }"], "0 inputs and 1 outputs, but is called"),
        (["F (v) => (w) { w = Neg(x) }"], "nothing defines it"),
        (["F (v) => (w) { w = Neg(v) }"] * 2, '"F" twice'),
    ],
)
def test_bad_functions(functions, message):
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(model_of("y = my.F(x)", *map(function, functions)))


def test_old_opsets_where_they_mean_the_same():
    def old(nodes):
        return parse(f"g (float[a, b] x) => (float[?, ?] y) {{ {nodes} }}", '"": 5', k=floats(1))

    nodes = "t = Relu<consumed_inputs=[0]>(x) u = Add<broadcast=1>(t, k) y = Dropout<is_test=1>(u)"
    check(old(nodes), lambda x: np.maximum(x, 0) + floats(1))
    for nodes, message in {
        "y = Add<broadcast=1, axis=0>(x, k)": 'attribute "axis" is not supported',
        "y = Dropout(x)": "reads Dropout from opset 7 on",
        "y = PRelu(x, k)": "reads PRelu from opset 7 on",
    }.items():
        with pytest.raises(anyshape.Error, match=message):
            anyshape.compile(old(nodes))


def test_opset_that_is_too_new_in_a_function():
    model = model_of("y = my.F(x)", function("F (v) => (w) { w = Neg(v) }", 99))
    with pytest.raises(anyshape.Error, match="uses opset 99"):
        anyshape.compile(model)
