"""The com.microsoft operators around attention, alone and in a file that the optimizer wrote."""

import math
import warnings

import anyshape
import ml_dtypes
import numpy as np
import pytest
import torch
import transformers
from onnx_node_support import check, feed_of, runtime
from onnx_support import assert_same, floats, integers, oracle, parse, tokens
from onnxruntime.transformers import optimizer

NAMES = ["input_ids", "attention_mask", "token_type_ids"]


@pytest.mark.parametrize("given", ["words", "all", "shared positions"])
def test_embedding(given):
    def call(batch, length):
        def ids(count, rows=batch):
            return integers(0, count, (rows, length), np.int32)

        tables = [floats(50, 8), floats(12, 8)]
        norm = [floats(8), floats(8, stream=1)]
        if given == "words":
            return [ids(50), None, *tables, None, *norm]
        mask = (np.arange(length) < integers(0, length + 1, (batch, 1))).astype(np.int32)
        positions = ids(12, batch if given == "all" else 1)
        return [ids(50), ids(2), *tables, floats(2, 8), *norm, mask, positions]

    calls = [call(1, 1), call(3, 7), call(2, 12)]
    engine = check("com.microsoft.EmbedLayerNormalization", calls, outputs=3, epsilon=1e-5)
    calls[0][0][0, 0] = -1
    with pytest.raises(anyshape.Error, match="-1"):
        engine.run(feed_of(calls[0]))


@pytest.mark.parametrize("matrices", [(0, 0), (1, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("batches", [(0, 0), (1, 0), (1, 1)])
def test_fused_matmul(matrices, batches):
    def stored(x, side):
        x = x.swapaxes(-1, -2) if matrices[side] else x
        return np.ascontiguousarray(np.moveaxis(x, -2, 0) if batches[side] else x)

    sizes = [(1, 1, 1), (4, 5, 6), (7, 2, 3)]
    calls = [[stored(floats(2, 3, m, k), 0), stored(floats(2, 3, k, n), 1)] for m, k, n in sizes]
    flags = zip(["transA", "transB", "transBatchA", "transBatchB"], matrices + batches, strict=True)
    check("com.microsoft.FusedMatMul", calls, alpha=0.5, **dict(flags))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("blocks", [2, 3])
def test_gather_block_quantized(bits, has_zeros, blocks):
    table = integers(0, 256, (9, blocks * 2 * bits), np.uint8)
    zeros = integers(0, 256, (9, math.ceil(blocks * bits / 8)), np.uint8) if has_zeros else None
    calls = [
        [table, integers(-9, 9, n), floats(9, blocks), zeros] for n in [(1, 1), (2, 5), (3, 0)]
    ]

    def expected(model, inputs):
        if not has_zeros or bits == 8:
            return runtime(model, inputs)
        # ONNX Runtime 1.26 overlooks the half byte that pads a row of an odd number of zero points.
        halves = np.stack([zeros & 15, zeros >> 4], 2).reshape(9, -1)[:, :blocks]
        pairs = np.resize(halves, (*zeros.shape, 2))
        return runtime(model, [*inputs[:3], pairs[..., 0] | pairs[..., 1] << 4])

    check("com.microsoft.GatherBlockQuantized", calls, expected, bits=bits, block_size=16)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_block_quantized_from_an_unpacked_table(axis, has_zeros):
    def expected(_, inputs):
        table, ids, scales, zeros = inputs
        blocks = np.arange(table.shape[1 - axis]) // 16
        codes = table - (zeros.take(blocks, 1 - axis) if has_zeros else 0)
        return [(codes * scales.take(blocks, 1 - axis)).take(ids, axis)]

    shape = (20, 3) if axis == 0 else (2, 40)
    table = integers(-8, 8, (20, 40), np.int8)
    zeros = integers(-8, 8, shape, np.int8) if has_zeros else None
    calls = [[table, integers(-20, 20, n), floats(*shape), zeros] for n in [(1, 1), (2, 5), (3, 0)]]
    options = {"block_size": 16, "gather_axis": axis, "quantize_axis": 1 - axis}
    check("com.microsoft.GatherBlockQuantized", calls, expected, **options)


# ONNX Runtime has no CPU kernels for the three operators below, so PyTorch is their oracle.
def in_torch(formula):
    return lambda _, inputs: [formula(*map(torch.from_numpy, inputs)).numpy()]


@pytest.mark.parametrize(("channels_last", "activation"), [(1, 1), (0, 0)])
def test_group_norm(channels_last, activation):
    def formula(x, gamma, beta):
        axis = 3 if channels_last else 1
        y = torch.nn.functional.group_norm(x.movedim(axis, 1), 2, gamma, beta).movedim(1, axis)
        return y * y.sigmoid() if activation else y

    shapes = [(1, 1, 1), (2, 3, 5), (3, 8, 2)]
    images = [floats(n, h, w, 6) if channels_last else floats(n, 6, h, w) for n, h, w in shapes]
    calls = [[x, floats(6), floats(6, stream=1)] for x in images]
    options = {"groups": 2, "channels_last": channels_last, "activation": activation}
    check("com.microsoft.GroupNorm", calls, in_torch(formula), **options)


def test_bias_operators():
    def gated(x, bias):
        left, right = (x + bias).chunk(2, -1)
        return left * torch.nn.functional.gelu(right)

    calls = [[floats(n, s, d), floats(d)] for n, s, d in [(1, 1, 2), (2, 5, 12), (3, 0, 4)]]
    check("com.microsoft.BiasSplitGelu", calls, in_torch(gated))
    calls = [[x, bias, floats(*x.shape, stream=1)] for x, bias in calls]
    check("com.microsoft.BiasAdd", calls, in_torch(lambda x, bias, skip: x + bias + skip))


class Bert(torch.nn.Module):
    """A BERT that spells attention as the patterns of the optimizer expect."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        config = transformers.BertConfig(
            vocab_size=1000,
            hidden_size=32,
            num_hidden_layers=2,
            num_attention_heads=4,
            intermediate_size=64,
            initializer_range=0.2,
        )
        self.bert = transformers.BertModel(config).eval()

    def forward(self, ids, mask, types):
        x = self.bert.embeddings(ids, types)
        penalty = (1.0 - mask.unsqueeze(1).unsqueeze(2).float()) * -10000.0
        for layer in self.bert.encoder.layer:
            parts = layer.attention.self
            q, k, v = (f(x).view(*x.shape[:2], 4, 8) for f in (parts.query, parts.key, parts.value))
            scores = q.permute(0, 2, 1, 3) @ k.permute(0, 2, 3, 1) / math.sqrt(8) + penalty
            mixed = (scores.softmax(-1) @ v.permute(0, 2, 1, 3)).permute(0, 2, 1, 3)
            x = layer.attention.output(mixed.reshape(*x.shape[:2], 32), x)
            x = layer.output(layer.intermediate(x), x)
        return x


@pytest.mark.parametrize("multi_head", [False, True])
def test_bert_from_the_optimizer(multi_head, tmp_path, reloaded):
    path = str(tmp_path / "bert.onnx")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Bert().eval(),
            tuple(map(torch.from_numpy, tokens(2, 5, NAMES).values())),
            path,
            input_names=NAMES,
            dynamic_axes={name: {0: "batch", 1: "length"} for name in NAMES},
            opset_version=14,
            dynamo=False,
        )
    options = optimizer.FusionOptions("bert")
    options.use_multi_head_attention = multi_head
    model = optimizer.optimize_model(path, "bert", 4, 32, options, opt_level=0).model
    operators = [node.op_type for node in model.graph.node]
    assert operators.count("MultiHeadAttention" if multi_head else "Attention") == 2
    assert "EmbedLayerNormalization" in operators
    engine, expected = reloaded(model), oracle(model)
    assert "softmax + matmul" in engine.report
    for batch, length in (1, 1), (1, 40), (3, 17), (8, 2):
        feed = tokens(batch, length, NAMES)
        assert_same(engine.run(feed), expected.run(None, feed))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_gather_block_quantized_from_four_bit_types(dtype, zeros):
    model = parse(
        f"""g (int64[n] ids) => (float y)
            {{ y = com.microsoft.GatherBlockQuantized<block_size = 16>(table, ids, s{zeros}) }}""",
        opsets='"": 21, "com.microsoft": 1',
        table=integers(0, 16, (9, 48), np.int8).astype(dtype),
        zeros=integers(0, 16, (9, 3), np.int8).astype(dtype),
        s=floats(9, 3),
    )
    model.ir_version = 10
    feed = {"ids": integers(-9, 9, 7)}
    assert_same(anyshape.compile(model).run(feed), oracle(model).run(None, feed))
