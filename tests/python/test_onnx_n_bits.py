"""Weights of a few bits, as ONNX Runtime's quantizer writes them."""

import anyshape
import numpy as np
import onnx
import pytest
from onnx_support import assert_same, feeds, floats, integers, oracle, parse
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization import matmul_nbits_quantizer as quantizer

OPSETS = '"": 21, "com.microsoft": 1'
COLUMNS = 7


def assert_matches_onnx_runtime(model, depth):
    engine, session = anyshape.compile(model), oracle(model)
    for feed in feeds("x", (1, 1, depth), (3, 9, depth), (2, 0, depth)):
        assert_same(engine.run(feed), session.run(None, feed))


def quantized(depth, config):
    model = parse(
        f"g (float[b, s, {depth}] x) => (float[b, s, {COLUMNS}] y) {{ y = MatMul(x, w) }}",
        OPSETS,
        w=floats(depth, COLUMNS),
    )
    tool = quantizer.MatMulNBitsQuantizer(model, config.bits, algo_config=config)
    tool.process()
    return tool.model.model


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("depth", [5, 64, 75])
def test_default_quantizer(bits, symmetric, depth):
    model = quantized(depth, quantizer.DefaultWeightOnlyQuantConfig(16, symmetric, bits=bits))
    assert [node.op_type for node in model.graph.node] == ["MatMulNBits"]
    assert_matches_onnx_runtime(model, depth)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("depth", [64, 75])
def test_quantizer_with_dequantize_nodes(symmetric, depth):
    config = quantizer.DefaultWeightOnlyQuantConfig(16, symmetric, quant_format=QuantFormat.QDQ)
    model = quantized(depth, config)
    assert [node.op_type for node in model.graph.node] == ["DequantizeLinear", "MatMul"]
    assert_matches_onnx_runtime(model, depth)


def test_whole_blocks_are_dequantized_when_compiling(command, tmp_path):
    config = quantizer.DefaultWeightOnlyQuantConfig(16, quant_format=QuantFormat.QDQ)
    onnx.save(quantized(1024, config), tmp_path / "model.onnx")
    graph = command("inspect", "model.onnx", "--graph")
    assert "linear(" in graph
    assert "gather(" not in graph


def matmul_n_bits(depth, bits, inputs, **initializers):
    return parse(
        f"""g (float[b, s, {depth}] x) => (float[b, s, {COLUMNS}] y) {{
            y = com.microsoft.MatMulNBits
                <K = {depth}, N = {COLUMNS}, bits = {bits}, block_size = 32>({inputs})
        }}""",
        OPSETS,
        **initializers,
    )


def unpacked(packed, bits):
    return (packed[..., None] >> np.arange(0, 8, bits)).reshape(COLUMNS, -1) % 2**bits


def assert_multiplies_by(model, weights, bias=0):
    engine = anyshape.compile(model)
    for feed in feeds("x", (1, 1, weights.shape[1]), (2, 3, weights.shape[1])):
        assert_same(engine.run(feed), [(feed["x"] @ weights.T + bias).astype(np.float32)])


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("depth", [64, 75])
def test_float_zero_points_and_bias(bits, depth):
    blocks = -(-depth // 32)
    packed = integers(0, 256, (COLUMNS, blocks, 4 * bits), np.uint8)
    scales = floats(COLUMNS, blocks) / 2**bits
    zeros = floats(COLUMNS, blocks, stream=1) * bits
    model = matmul_n_bits(
        depth,
        bits,
        'x, packed, scales, zeros, "", bias',
        packed=packed,
        scales=scales.ravel(),
        zeros=zeros.ravel(),
        bias=floats(COLUMNS),
    )
    if bits == 4:  # ONNX Runtime runs no other width with such zero points.
        assert_matches_onnx_runtime(model, depth)
    weights = (unpacked(packed, bits) - zeros.repeat(32, 1)) * scales.repeat(32, 1)
    assert_multiplies_by(model, weights[:, :depth], floats(COLUMNS))


def test_positions_name_their_blocks():
    packed = integers(0, 256, (COLUMNS, 3, 16), np.uint8)
    zeros = integers(0, 256, (COLUMNS, 2), np.uint8)
    scales, groups = floats(COLUMNS, 3) / 8, integers(0, 3, (96,), np.int32)
    shared = {"packed": packed, "scales": scales, "groups": groups}
    assert_matches_onnx_runtime(matmul_n_bits(96, 4, 'x, packed, scales, "", groups', **shared), 96)
    # With g_idx, ONNX Runtime's CPU kernel takes every packed zero point to be 8.
    assert_multiplies_by(
        matmul_n_bits(96, 4, "x, packed, scales, zeros, groups", zeros=zeros, **shared),
        (unpacked(packed, 4) - unpacked(zeros, 4)[:, groups]) * scales[:, groups],
    )
