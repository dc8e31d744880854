"""Models that are already quantized."""

import numpy as np
from onnx_support import Case, feeds, floats, integers, parse


def case_qdq_convolution_takes_any_batch_and_size() -> Case:
    """An int8 convolution with per-channel scales is right for every batch and image size."""
    # The scales are powers of two, so float and integer kernels round alike.
    model = parse(
        """
        g (float[n, 2, h, w] x) => (float[n, 3, h, w] y)
        <float x_scale = {0.03125}, int8 x_zero = {-5}, float y_scale = {0.0625}, int8 y_zero = {3},
         float[3] w_scale = {0.015625, 0.0078125, 0.00390625}, int8[3] w_zero = {0, 0, 0}> {
            x_int = QuantizeLinear(x, x_scale, x_zero)
            x_real = DequantizeLinear(x_int, x_scale, x_zero)
            w_real = DequantizeLinear<axis = 0>(w_int, w_scale, w_zero)
            sums = Conv<pads = [1, 1, 1, 1]>(x_real, w_real)
            y_int = QuantizeLinear(sums, y_scale, y_zero)
            y = DequantizeLinear(y_int, y_scale, y_zero)
        }""",
        w_int=integers(-127, 128, (3, 2, 3, 3), np.int8),
    )
    return Case(model, feeds("x", (1, 2, 6, 6), (2, 2, 6, 6), (5, 2, 3, 9), (1, 2, 1, 1)))


def case_dynamic_quantization_rescales_each_call() -> Case:
    """The activation scale comes from each call's values, and an all-zero input gives zeros,
    not NaN."""
    # The weights keep to 7 bits: ONNX Runtime saturates wider products on x86 processors without
    # VNNI.
    model = parse(
        """
        g (float[batch, seq, 8] x) => (float[batch, seq, 5] y) <float w_scale = {0.02}> {
            x_int, x_scale, x_zero = DynamicQuantizeLinear(x)
            sums = MatMulInteger(x_int, w_int, x_zero)
            real_sums = Cast<to = 1>(sums)
            scale = Mul(x_scale, w_scale)
            y = Mul(real_sums, scale)
        }""",
        w_int=integers(-63, 64, (8, 5), np.int8),
    )
    values = (
        floats(2, 3, 8),
        40 * floats(1, 1, 8),
        np.zeros((1, 4, 8), np.float32),
        1 + np.abs(floats(3, 2, 8)),
    )
    return Case(model, [{"x": x} for x in values])


def case_int4_matmul_with_partial_last_block() -> Case:
    """MatMulNBits ignores the filler in a partial last block, for one row and for many."""
    model = parse(
        """
        g (float[batch, seq, 40] x) => (float[batch, seq, 6] y) {
            y = com.microsoft.MatMulNBits<K = 40, N = 6, bits = 4, block_size = 16>
                (x, packed, scales, zeros)
        }""",
        opsets='"": 19, "com.microsoft": 1',
        packed=integers(0, 256, (6, 3, 8), np.uint8),
        scales=np.abs(floats(6, 3)) / 8,
        zeros=integers(0, 256, (6, 2), np.uint8),
    )
    inputs = feeds("x", (1, 1, 40), (1, 17, 40), (3, 2, 40), (2, 0, 40))
    return Case(model, inputs, feeds("x", (1, 1, 48)))
