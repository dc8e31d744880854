"""LinearAttention and CausalConvWithState, in the standard domain and in com.microsoft."""

import anyshape
import pytest
from onnx_node_support import check, one_node, reference, runtime
from onnx_support import floats

DOMAINS = pytest.mark.parametrize(
    ("domain", "options"),
    [("", {"expected": reference, "opset": 27}), ("com.microsoft.", {"expected": runtime})],
    ids=["standard", "microsoft"],
)
HEADS = {"outputs": 2, "q_num_heads": 4, "kv_num_heads": 2}


def inputs(batch, length, rule, decays=2, rates=2):
    return [
        floats(batch, length, 12),
        floats(batch, length, 6) / 2,
        floats(batch, length, 10),
        floats(batch, 2, 3, 5),
        -abs(floats(batch, length, decays, stream=1)) if "gated" in rule else None,
        abs(floats(batch, length, rates, stream=2)) / 3 if "delta" in rule else None,
    ]


@DOMAINS
@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_linear_attention(domain, options, rule):
    calls = [inputs(1, 1, rule), inputs(2, 9, rule, 6, 1), inputs(3, 4, rule, 2, 1)]
    check(domain + "LinearAttention", calls, update_rule=rule, **HEADS, **options)


def test_linear_attention_of_nothing():
    calls = [inputs(2, 0, "gated_delta"), inputs(0, 3, "gated_delta")]
    check("LinearAttention", calls, reference, opset=27, scale=0.5, **HEADS)


def test_a_rule_needs_its_inputs():
    with pytest.raises(anyshape.Error, match="needs a decay"):
        anyshape.compile(one_node("LinearAttention", [inputs(1, 1, "delta")], opset=27, **HEADS))


@DOMAINS
@pytest.mark.parametrize("has_past", [False, True])
def test_causal_convolution(domain, options, has_past):
    calls = [
        [floats(b, 3, n), floats(3, 1, k), floats(3), floats(b, 3, k - 1) if has_past else None]
        for b, n, k in [(1, 1, 4), (2, 2, 4), (2, 21, 3), (1, 5, 1)]
    ]
    check(domain + "CausalConvWithState", calls, outputs=2, activation="silu", **options)


def test_causal_convolution_of_nothing_keeps_its_state():
    calls = [[floats(2, 3, 0), floats(3, 1, 4), None, floats(2, 3, 3)]]
    check("CausalConvWithState", calls, lambda _, x: [x[0], x[3]], outputs=2, opset=27)
