"""What a file declares about its sizes, which is often wrong."""

import numpy as np
from onnx_support import Case, feeds, floats, parse


def case_dim_is_one_only_at_run_time() -> Case:
    """Either operand broadcasts along a dim that turns out to be 1; other mismatches fail."""
    model = parse("""
        g (float[a, b] x, float[c, 3] z) => (float[?, 3] y) {
            y = Min(x, z)
        }""")
    inputs = feeds(
        "x z",
        ((4, 3), (4, 3)),
        ((1, 3), (4, 3)),
        ((4, 3), (1, 3)),
        ((1, 1), (2, 3)),
        ((0, 1), (1, 3)),
    )
    return Case(model, inputs, feeds("x z", ((2, 3), (4, 3)), ((4, 2), (4, 3))))


def case_inputs_share_a_dim_name_but_not_its_size() -> Case:
    """Two dims with one name may differ, so long as no operator needs them equal."""
    model = parse("""
        g (float[seq, 4] query, float[seq, 4] memory) => (float[?, 4] y) {
            scores = Gemm<transB = 1>(query, memory)
            weights = Softmax(scores)
            y = MatMul(weights, memory)
        }""")
    inputs = feeds(
        "query memory", ((5, 4), (5, 4)), ((1, 4), (9, 4)), ((6, 4), (1, 4)), ((3, 4), (7, 4))
    )
    return Case(model, inputs)


def case_dim_name_is_an_expression() -> Case:
    """A name such as "past + 1" is only a label; the operators decide which sizes must agree."""
    model = parse("""
        g (float[past] old, float[new] fresh, float["past + 1"] mask) => (float["past + 1"] y) {
            joined = Concat<axis = 0>(old, fresh)
            y = Mul(joined, mask)
        }""")
    names = "old fresh mask"
    inputs = feeds(
        names, ((4,), (1,), (5,)), ((0,), (1,), (1,)), ((0,), (6,), (6,)), ((3,), (4,), (7,))
    )
    return Case(model, inputs, feeds(names, ((3,), (4,), (4,))))


def case_declared_shapes_are_stale() -> Case:
    """Fixed sizes left in value_info and outputs neither fold Shape nor size the results."""
    model = parse("""
        g (float[batch, seq] x) => (float[1, 8] hidden, float[1, 8] y) <float[1, 8] negated> {
            hidden = Relu(x)
            negated = Neg(hidden)
            dims = Shape(negated)
            twos = ConstantOfShape<value = float[1] {2}>(dims)
            y = Add(negated, twos)
        }""")
    return Case(model, feeds("x", (1, 8), (3, 8), (2, 13), (1, 1), (0, 8)))


def case_initializer_listed_as_input_is_a_default() -> Case:
    """An initializer that is also an input applies when omitted, and yields to any fed value."""
    model = parse(
        """
        g (float[n, 3] x, int64[k] columns) => (float[n, k] y) {
            y = Gather<axis = 1>(x, columns)
        }""",
        columns=np.int64([2, 0]),
    )
    return Case(
        model,
        [
            {"x": floats(2, 3)},
            {"x": floats(3, 3), "columns": np.int64([1, 1])},
            {"x": floats(1, 3), "columns": np.int64([0, -1, 1, 2, 0])},
            {"x": floats(4, 3)},
        ],
        [{"columns": np.int64([0])}],
    )
