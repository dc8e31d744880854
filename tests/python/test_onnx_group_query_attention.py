"""com.microsoft.GroupQueryAttention against ONNX Runtime."""

import re

import anyshape
import numpy as np
import pytest
from onnx_node_support import check, feed_of, int32, one_node, runtime
from onnx_support import assert_same, floats, integers, oracle, parse

OP = "com.microsoft.GroupQueryAttention"
HEADS = {"outputs": 3, "num_heads": 6, "kv_num_heads": 2}
WIDTH = 16

# New tokens, rows of the past, each example's last position, and the total.
STEPS = [
    (1, 0, [0], 1),
    (7, 0, [6, 6], 7),
    (1, 7, [7, 7], 8),
    (1, 7, [7, 2, 0], 8),  # Examples of different lengths.
    (4, 5, [8], 9),  # A second prompt.
    (3, 12, [2, 2], 3),  # A prompt into a buffer of fixed length.
    (1, 12, [5, 3], 6),
]


def inputs(fresh, past, last, total, packed=False):
    batch = len(last)
    new = [floats(batch, fresh, heads * WIDTH, stream=i) for i, heads in enumerate([6, 2, 2])]
    if packed:
        new = [np.concatenate(new, 2), None, None]
    caches = [floats(batch, 2, past, WIDTH, stream=i) for i in (3, 4)]
    return [*new, *caches, int32(last), int32(total)]


def angles(pairs):
    return [f(floats(20, pairs)) for f in (np.cos, np.sin)]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"local_window_size": 3, "scale": 0.2}, {"softcap": 1.5}, {"smooth_softmax": 1}],
    ids=str,
)
def test_prompts_and_steps(packed, options):
    engine = check(OP, [inputs(*step, packed) for step in STEPS], **HEADS, **options)
    assert re.search(r"matmul \+ .*softmax.* \+ matmul", engine.report), engine.report


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary(packed, interleaved):
    calls = [inputs(*step, packed) + angles(8) for step in STEPS]
    check(OP, calls, do_rotary=1, rotary_interleaved=interleaved, **HEADS)


def test_position_ids_bias_and_sinks():
    calls = [
        inputs(fresh, past, last, total)
        + angles(8)
        + [integers(0, 10, (len(last), fresh)), floats(1, 6, fresh, total), floats(6)]
        for fresh, past, last, total in STEPS
    ]
    check(OP, calls, do_rotary=1, softcap=2.0, **HEADS)


def test_no_past():
    calls = [inputs(*step) for step in STEPS[:2]]
    check(OP, [[*call[:3], None, None, *call[5:]] for call in calls], **HEADS)


def test_padded_prompt():
    call = inputs(6, 0, [5, 2], 6)
    model = one_node(OP, [call], symbolic=True, local_window_size=2, **HEADS)
    got, want = anyshape.compile(model).run(feed_of(call)), runtime(model, call)
    assert np.isfinite(got["y0"]).all()
    # What ONNX Runtime gives for the padding depends on memory that it never wrote.
    got["y0"][1, 3:] = want[0][1, 3:] = 0
    assert_same(got, want)


def test_empty_batch_and_no_new_tokens():
    def unchanged(_, call):
        shape = len(call[0]), 2, int(call[6]), WIDTH
        return [call[0], *(np.resize(past, shape) for past in call[3:5])]

    check(OP, [inputs(2, 3, [], 5), inputs(0, 4, [3], 4)], unchanged, **HEADS)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((1, 2, [3], 3), "seqlens_k of 3 for a total of 3"),
        ((1, 2, [2, -1], 3), "seqlens_k of -1 for 1 new"),
        ((1, 2, [4], 5), "only 2 past and 1 new"),
        ((3, 2, [1], 2), "3 new tokens in a total of 2"),
    ],
)
def test_lengths_that_do_not_fit_are_refused(step, message):
    call = inputs(*step)
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(one_node(OP, [call], symbolic=True, **HEADS)).run(feed_of(call))


def decoder():
    """Two layers, with their lengths taken from a mask as in published files."""
    cache = "float[batch, 2, past, 16]"
    layer = """
        qkv{n} = MatMul({x}, w)
        {y}, present_key{n}, present_value{n} = com.microsoft.GroupQueryAttention
            <num_heads = 6, kv_num_heads = 2, do_rotary = 1>
            (qkv{n}, "", "", past_key{n}, past_value{n}, last, total, cos, sin)"""
    names = [f"{kind}{n}" for n in (0, 1) for kind in ("key", "value")]
    cos, sin = angles(8)
    return parse(
        f"""g (float[batch, new, 96] x, int64[batch, all] mask,
               {", ".join(f"{cache} past_{name}" for name in names)})
            => (float[?, ?, ?] y, {", ".join(f"float[?, ?, ?, ?] present_{n}" for n in names)}) {{
            counts = ReduceSum(mask, one)
            wide_last = Sub(counts, one)
            last = Cast<to = 6>(wide_last)
            shape = Shape(mask)
            wide_total = Gather(shape, axis)
            total = Cast<to = 6>(wide_total)
            {layer.format(n=0, x="x", y="h")}
            {layer.format(n=1, x="h", y="y")}
        }}""",
        '"": 19, "com.microsoft": 1',
        w=floats(96, 160) / 10,
        cos=cos,
        sin=sin,
        one=np.array([1]),
        axis=np.array(1),
    ), names


def test_decoding_from_an_empty_cache(reloaded):
    model, names = decoder()
    engine, expected = reloaded(model), oracle(model)
    session = engine.session(carry={f"present_{name}": f"past_{name}" for name in names})
    caches = {f"past_{name}": floats(2, 2, 0, WIDTH) for name in names}
    for total in range(5, 12):
        is_prompt = total == 5
        feed = {
            "x": floats(2, total if is_prompt else 1, 96, stream=total),
            "mask": np.ones((2, total), np.int64),
        }
        wanted = expected.run(None, feed | caches)
        assert_same(engine.run(feed | caches), wanted)
        assert_same({"y": session.run(feed | caches if is_prompt else feed)["y"]}, wanted[:1])
        caches = dict(zip(caches, wanted[1:], strict=True))
