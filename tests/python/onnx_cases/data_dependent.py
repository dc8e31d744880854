"""Sizes and control flow that depend on data."""

import numpy as np
from onnx_support import Case, feeds, floats, parse


def case_nonzero_feeds_gather_without_padding() -> Case:
    """NonZero returns exactly the matches, so later operators see no filler indices."""
    model = parse("""
        g (float[h, w] x) => (float[?] picked, float total) <float zero = {0}> {
            positive = Greater(x, zero)
            coordinates = NonZero(positive)
            indices = Transpose(coordinates)
            picked = GatherND(x, indices)
            total = ReduceSum<keepdims = 0>(picked)
        }""")
    values = (
        floats(3, 5),
        np.abs(floats(3, 5)),
        -np.abs(floats(2, 4)),
        np.float32([[7]]),
        floats(9, 2),
    )
    return Case(model, [{"x": x} for x in values])


def case_non_max_suppression_returns_only_kept_boxes() -> Case:
    """NonMaxSuppression has one row per kept box, and no rows when none is kept."""
    model = parse("""
        g (float[1, n, 4] boxes, float[1, classes, n] scores) => (int64[?, 3] kept)
        <int64[1] limit = {5}, float[1] overlap = {0.3}, float[1] least_score = {0}> {
            kept = NonMaxSuppression<center_point_box = 1>
                (boxes, scores, limit, overlap, least_score)
        }""")

    def feed(n, classes, offset=0):
        boxes = np.concatenate([floats(1, n, 2), np.full((1, n, 2), 2, np.float32)], axis=2)
        return {"boxes": boxes, "scores": floats(1, classes, n, stream=1) + offset}

    inputs = [feed(6, 1), feed(40, 3), feed(1, 1, offset=9), feed(6, 2, offset=-9), feed(0, 1)]
    return Case(model, inputs, [{"boxes": floats(1, 5, 4), "scores": floats(1, 1, 6)}])


def case_if_branches_differ_in_rank() -> Case:
    """If runs only the chosen branch, whose result may have another rank than the other's."""
    model = parse("""
        g (float[rows, columns] x) => (int64[?] dims, float[?] y)
            <int64[1] one = {1}, int64[1] flat = {-1}> {
            width = Shape<start = 1>(x)
            single = Equal(width, one)
            chosen = If(single) <
                then_branch = drop () => (float[?] squeezed) { squeezed = Squeeze(x, one) },
                else_branch = keep () => (float[?, ?] same) { same = Identity(x) }>
            dims = Shape(chosen)
            normalized = Softmax(chosen)
            y = Reshape(normalized, flat)
        }""")
    return Case(model, feeds("x", (4, 1), (4, 3), (1, 1), (1, 5), (6, 1)))


def case_loop_state_grows_each_iteration() -> Case:
    """A carried value may grow on each iteration while the body reads values of the outer graph."""
    model = parse(
        """
        g (float[n, 3] prefix, int64 steps) => (float[?, 3] y)
            <bool go = {1}, int64[1] rows = {0}> {
            y = Loop(steps, go, prefix) <body = step (int64 i, bool more, float[?, 3] so_far)
                    => (bool again, float[?, 3] longer) {
                again = Identity(more)
                summary = ReduceSum(so_far, rows)
                mixed = MatMul(summary, weights)
                next = Tanh(mixed)
                longer = Concat<axis = 0>(so_far, next)
            }>
        }""",
        weights=floats(3, 3) / 4,
    )
    sizes = (2, 3), (1, 1), (5, 0), (0, 2), (3, 9)
    return Case(
        model, [{"prefix": floats(n, 3), "steps": np.array(steps, np.int64)} for n, steps in sizes]
    )


def case_bidirectional_lstm_honours_sequence_lens() -> Case:
    """Each row stops, and reverses, at its own length; outputs beyond that length are 0."""
    model = parse(
        """
        g (float[seq, batch, 3] x, int32[batch] lengths)
            => (float[seq, 2, batch, 4] y, float[2, batch, 4] last) {
            y, last = LSTM<hidden_size = 4, direction = "bidirectional">(x, w, r, bias, lengths)
        }""",
        w=floats(2, 16, 3) / 2,
        r=floats(2, 16, 4) / 2,
        bias=floats(2, 32) / 2,
    )

    def feed(seq, *lengths):
        return {"x": floats(seq, len(lengths), 3), "lengths": np.int32(lengths)}

    inputs = [feed(5, 2, 5, 1), feed(1, 1), feed(3, 3, 3), feed(8, 1, 8, 4, 7, 2)]
    return Case(model, inputs, [feed(3, 2, 4)])
