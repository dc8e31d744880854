"""Padding, resizing and convolution."""

import numpy as np
from onnx_support import Case, feeds, floats, parse


def case_pad_to_window_multiple() -> Case:
    """Pad amounts may come from Mod on the input's sizes and pass through 2-D integer tensors."""
    model = parse("""
        g (float[h, w] x) => (float[?, ?] y)
        <int64 window = {4}, int64[2] column = {-1, 1}, int64[1] flat = {-1}> {
            dims = Shape(x)
            negated = Neg(dims)
            missing = Mod(negated, window)
            after = Reshape(missing, column)
            column_dims = Shape(after)
            before = ConstantOfShape<value = int64[1] {0}>(column_dims)
            pairs = Concat<axis = 1>(before, after)
            rows = Transpose(pairs)
            pads = Reshape(rows, flat)
            y = Pad(x, pads)
        }""")
    return Case(model, feeds("x", (5, 7), (4, 8), (1, 1), (8, 2), (0, 3)))


def case_resize_by_scale_given_at_run_time() -> Case:
    """A float input may set the output size, which is floor(size * scale)."""
    model = parse("""
        g (float[1, 2, h, w] x, float[1] ratio) => (float[1, 2, ?, ?] y) <float[2] ones = {1, 1}> {
            scales = Concat<axis = 0>(ones, ratio, ratio)
            y = Resize<mode = "linear">(x, , scales)
        }""")

    def feed(h, w, ratio):
        return {"x": floats(1, 2, h, w), "ratio": np.float32([ratio])}

    inputs = [feed(8, 12, 0.25), feed(8, 12, 1.5), feed(7, 5, 0.5), feed(1, 1, 3), feed(3, 2, 1)]
    return Case(model, inputs, [feed(4, 4, -1)])


def case_same_padding_follows_input_size() -> Case:
    """With a stride, SAME padding depends on each call's size; the odd cell goes on the named
    side."""
    model = parse(
        """
        g (float[n, 2, h, w] x) => (float[n, 3, ?, ?] upper, float[n, 3, ?, ?] lower) {
            upper = Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, kernel)
            lower = Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, kernel)
        }""",
        kernel=floats(3, 2, 3, 4),
    )
    return Case(
        model,
        feeds("x", (1, 2, 8, 9), (2, 2, 7, 10), (1, 2, 1, 1), (3, 2, 2, 11)),
        feeds("x", (1, 3, 8, 9)),
    )
