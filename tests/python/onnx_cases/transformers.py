"""Parts of transformers."""

import numpy as np
from onnx_support import Case, feeds, floats, parse


def case_attention_starts_from_empty_cache() -> Case:
    """A cache of length 0 is a valid input, and the cache returned grows by the new tokens."""
    model = parse("""
        g (float[batch, past, 4] cache, float[batch, new, 4] x)
            => (float[batch, new, 4] y, float[batch, total, 4] present) {
            present = Concat<axis = 1>(cache, x)
            keys = Transpose<perm = [0, 2, 1]>(present)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            y = MatMul(weights, present)
        }""")
    inputs = feeds(
        "cache x",
        ((2, 0, 4), (2, 5, 4)),
        ((2, 5, 4), (2, 1, 4)),
        ((1, 0, 4), (1, 1, 4)),
        ((1, 33, 4), (1, 3, 4)),
    )
    return Case(model, inputs, feeds("cache x", ((2, 3, 4), (1, 1, 4))))


def case_opset_11_softmax_spans_trailing_axes() -> Case:
    """Before opset 13, Softmax normalizes over all axes from its default axis 1 onward."""
    model = parse(
        """
        g (float[a, b, c] x) => (float[a, b, c] y) {
            y = Softmax(x)
        }""",
        opsets='"": 11',
    )
    return Case(model, feeds("x", (2, 3, 5), (1, 4, 1), (3, 1, 6), (1, 1, 1), (0, 2, 2)))


def case_rms_norm_squares_exceed_half_range() -> Case:
    """Squares above 65504 are summed in float32, also when the model is quantized to fp16."""
    model = parse("""
        g (float16[seq, width] x) => (float16[seq, width] y)
        <float two = {2}, float epsilon = {0.000001}, int64[1] last = {-1}> {
            wide = Cast<to = 1>(x)
            squares = Pow(wide, two)
            mean = ReduceMean(squares, last)
            shifted = Add(mean, epsilon)
            root = Sqrt(shifted)
            normalized = Div(wide, root)
            y = Cast<to = 10>(normalized)
        }""")
    values = (
        floats(3, 16),
        900 * floats(2, 64),
        30 * floats(1, 4096),
        np.float32([[-700]]),
        np.zeros((2, 8)),
    )
    return Case(model, [{"x": x.astype(np.float16)} for x in values], tolerance=2e-3)


def case_operators_from_onnx_runtimes_tools() -> Case:
    """Fused activations and norms from the com.microsoft domain."""
    model = parse(
        """g (float[b, s, 8] x, float[b, s, 8] skip)
            => (float[?, ?, ?] y, float[?, ?, ?] total, float[?, ?, ?] z) {
            a = com.microsoft.BiasGelu(x, bias)
            c = com.microsoft.FastGelu(a, bias)
            d = com.microsoft.Gelu(c)
            e = com.microsoft.QuickGelu<alpha = 1.5>(d)
            y, , , total = com.microsoft.SkipLayerNormalization(e, skip, gain, bias, bias)
            f = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.01>(y, skip, gain)
            z = SimplifiedLayerNormalization(f, gain)
        }""",
        opsets='"": 17, "com.microsoft": 1',
        gain=floats(8),
        bias=floats(8, stream=1),
    )
    shapes = (2, 3, 8), (1, 1, 8), (1, 40, 8), (5, 2, 8)
    return Case(model, feeds("x skip", *((shape, shape) for shape in shapes)))
