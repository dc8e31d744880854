"""The attention operators of com.microsoft against ONNX Runtime, and the standard ones' fusion."""

import re

import anyshape
import numpy as np
import pytest
from onnx import parser
from onnx_node_support import check, feed_of, int32, one_node, reference, runtime
from onnx_support import assert_same, floats, integers

ATTENTION = "com.microsoft.Attention"
MULTI_HEAD = "com.microsoft.MultiHeadAttention"
SIZES = [(1, 1, 0), (2, 5, 3), (3, 1, 7), (2, 19, 1)]  # Batch, new tokens and past tokens.

MASKS = {
    "none": lambda b, s, t: None,
    "ends": lambda b, s, t: integers(1, t + 1, (b,), np.int32),
    "ranges": lambda b, s, t: int32([t] * b + list(integers(0, t - s + 1, (b,)))),
    "offsets": lambda b, s, t: int32([*integers(1, t + 1, (b,))] + [1] * (2 * b + 2)),
    "keys": lambda b, s, t: integers(0, 2, (b, t), np.int32) | (np.arange(t) == 0),
    "pairs": lambda b, s, t: integers(0, 2, (b, s, t), np.int32) | (np.arange(t) == 0),
}


def assert_fused(engine):
    assert re.search(r"matmul \+ .*softmax.* \+ matmul", engine.report), engine.report


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", MASKS)
def test_attention_with_a_past(mask, unidirectional):
    calls = [
        [
            floats(b, s, 6),
            floats(6, 24),
            floats(24),
            MASKS[mask](b, s, p + s),
            floats(2, b, 2, p, 4),
        ]
        for b, s, p in SIZES
    ]
    assert_fused(check(ATTENTION, calls, outputs=2, num_heads=2, unidirectional=unidirectional))


def test_attention_with_other_widths_and_a_bias():
    calls = [
        [
            floats(b, s, 6),
            floats(6, 22),
            floats(22),
            MASKS["keys"](b, s, s),
            None,
            floats(1, 2, s, s),
        ]
        for b, s, _ in SIZES
    ]
    check(
        ATTENTION, calls, num_heads=2, qkv_hidden_sizes=[8, 8, 6], scale=0.3, mask_filter_value=-2.0
    )


def test_one_engine_takes_each_kind_of_mask_index():
    inputs = [floats(2, 5, 6), floats(6, 24), floats(24)]
    lists = [4, 2], [5, 4, 1, 2], [3, 5, 0, 5, 10, 0, 3, 8]
    engine = check(ATTENTION, [[*inputs, int32(mask)] for mask in lists], num_heads=2)
    with pytest.raises(anyshape.Error, match="3 mask indices for a batch of 2"):
        engine.run(feed_of([*inputs, int32([1, 2, 3])]))


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", ["none", "ends", "keys", "pairs"])
def test_multi_head_attention_with_a_past(mask, unidirectional):
    calls = [
        [floats(b, s, 8, stream=i) for i in range(3)]
        + [floats(24), MASKS[mask](b, s, p + s), floats(b, 1, s, p + s)]
        + [floats(b, 2, p, 4, stream=i) for i in range(2)]
        for b, s, p in SIZES
    ]
    assert_fused(check(MULTI_HEAD, calls, outputs=3, num_heads=2, unidirectional=unidirectional))


def test_multi_head_attention_across_sequences():
    sizes = [(1, 1, 1), (2, 3, 9), (3, 7, 2)]
    calls = [[floats(b, s, 8), floats(b, t, 8, stream=1), floats(b, t, 6)] for b, s, t in sizes]
    check(MULTI_HEAD, calls, num_heads=2, scale=0.7)
    cached = [
        [floats(b, s, 8), floats(b, 2, t, 4), floats(b, 2, t, 4, stream=1), floats(24)]
        for b, s, t in sizes
    ]
    check(MULTI_HEAD, cached, outputs=3, num_heads=2)


def test_multi_head_attention_of_packed_heads():
    # ONNX Runtime's CPU kernel takes only the unpacked form.
    def unpacked(_, inputs):
        parts = [x.reshape(*x.shape[:2], -1) for x in np.moveaxis(inputs[-1], 3, 0)]
        call = [*inputs[:-1], *parts]
        return runtime(one_node(MULTI_HEAD, [call], num_heads=2), call)

    check(MULTI_HEAD, [[floats(b, s, 2, 3, 4)] for b, s, _ in SIZES], unpacked, num_heads=2)
    calls = [[floats(b, s, 8), floats(b, p + 1, 2, 2, 4)] for b, s, p in SIZES]
    check(MULTI_HEAD, calls, unpacked, num_heads=2)


def test_empty_batches_and_sequences_flow_through():
    calls = [
        [floats(b, s, 6), floats(6, 24), floats(24), int32([s] * b)] for b, s in [(0, 3), (2, 0)]
    ]
    check(
        ATTENTION, calls, lambda _, x: [floats(*x[0].shape[:2], 8)], num_heads=2, unidirectional=1
    )


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("by_head", [False, True])
@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize("turned", [8, 4])
def test_rotary_embedding(interleaved, by_head, offset, turned):
    calls = [
        [
            floats(b, 3, s, 8) if by_head else floats(b, s, 24),
            np.array([p]) if offset else integers(0, 30, (b, s)),
            floats(30, turned // 2),
            floats(30, turned // 2, stream=1),
        ]
        for b, s, p in SIZES
    ]
    partial = {"num_heads": 3, "rotary_embedding_dim": turned} if turned < 8 else {}
    check("com.microsoft.RotaryEmbedding", calls, interleaved=interleaved, **partial)


def shared_heads():
    return [
        [floats(b, 6, s, 4), floats(b, 2, s + p, 4), floats(b, 2, s + p, 5)] for b, s, p in SIZES
    ]


def test_standard_attention_copies_no_shared_head():
    calls = [[*call, floats(6, call[0].shape[2], call[1].shape[2])] for call in shared_heads()]
    engine = check("Attention", calls, reference, opset=23, softcap=3.0)
    assert_fused(engine)
    assert "Kernels: 2\n" in engine.report
    assert "1 x visible_range" in engine.report


def test_flex_attention_fuses_its_graphs():
    graphs = {
        "score_mod": parser.parse_graph("g (float[] s) => (float[] t) { t = Tanh(s) }"),
        "prob_mod": parser.parse_graph("g (float[] p) => (float[] q) { q = Mul(p, p) }"),
    }
    for given in {}, graphs:
        assert_fused(check("ai.onnx.preview.FlexAttention", shared_heads(), reference, **given))


def test_half_precision():
    call = [floats(2, 5, 8, stream=i).astype(np.float16) for i in range(3)]
    wide = [x.astype(np.float32) for x in call]
    expected = runtime(one_node(MULTI_HEAD, [wide], num_heads=2), wide)[0].astype(np.float16)
    engine = anyshape.compile(one_node(MULTI_HEAD, [call], num_heads=2))
    assert_same(engine.run(feed_of(call)), [expected], 1e-3)
