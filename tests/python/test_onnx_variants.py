"""The less common forms of standard operators."""

import anyshape
import numpy as np
import pytest
from onnx_node_support import check, one_node
from onnx_support import floats, integers


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_slices(axis, is_sorted):
    shapes = [(1, 1, 1), (30, 2, 2), (2, 25, 1), (1, 3, 20)]
    calls = [[integers(-1, 2, shape).astype(np.float32)] for shape in shapes]
    check("Unique", calls, outputs=4, axis=axis, sorted=is_sorted)


def test_unique_of_empty_slices():
    def expected(_, inputs):
        y, *rest = np.unique(inputs[0], True, True, True, axis=0)
        return [y, *(x.ravel() for x in rest)]

    check("Unique", [[floats(0, 3)], [floats(3, 0)]], expected, outputs=4, axis=0)


def test_group_normalization_with_a_scale_for_each_group():
    def expected(_, inputs):
        x, scale, bias = inputs
        rows = x.reshape(len(x), 2, -1)
        normal = (rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 1e-5)
        return [(normal * scale[:, None] + bias[:, None]).reshape(x.shape)]

    shapes = [(1, 2, 3, 1), (2, 6, 3, 4), (3, 4, 1, 5)]
    calls = [[floats(*shape), floats(2), floats(2, stream=1)] for shape in shapes]
    check("GroupNormalization", calls, expected, opset=18, num_groups=2)


def recurrent_calls(gates):
    weights = [floats(2, gates * 4, 3), floats(2, gates * 4, 4) / 3, floats(2, gates * 8)]
    return [[floats(steps, batch, 3), *weights] for steps, batch in [(1, 1), (4, 2), (2, 5)]]


@pytest.mark.parametrize(
    "options",
    [
        {"activations": ["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid", "Elu", "Softplus"]},
        {
            "activations": [
                "HardSigmoid",
                "ScaledTanh",
                "Elu",
                "Sigmoid",
                "ThresholdedRelu",
                "Affine",
            ],
            "activation_alpha": [0.3, 1.2, 0.7, 0.4, 0.6],
            "activation_beta": [0.4, 0.8, 0.1],
        },
        {"input_forget": 1},
    ],
)
def test_lstm_activations(options):
    check(
        "LSTM", recurrent_calls(4), outputs=3, hidden_size=4, direction="bidirectional", **options
    )


@pytest.mark.parametrize(
    ("op", "gates", "names"),
    [("GRU", 3, ["HardSigmoid", "Softsign", "Sigmoid", "Elu"]), ("RNN", 1, ["LeakyRelu", "Elu"])],
)
def test_other_recurrent_activations(op, gates, names):
    options = {"activations": names, "activation_alpha": [0.3, 0.6], "activation_beta": [0.4, 0.0]}
    check(
        op, recurrent_calls(gates), outputs=2, hidden_size=4, direction="bidirectional", **options
    )


def test_multinomial_follows_its_chances():
    chances = np.float32([[0, 0.25, 0.7, 0.05, 0], [0.2] * 5])
    with np.errstate(divide="ignore"):
        logits = np.log(chances) + 100
    engine = anyshape.compile(
        one_node("Multinomial", [[logits]], symbolic=True, sample_size=50_000)
    )
    draws = engine(logits)
    assert draws.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=5) for row in draws]) / draws.shape[1]
    # The bound is ten standard errors wide.
    np.testing.assert_allclose(shares, chances, atol=0.021)
    assert shares[0, 0] == shares[0, 4] == 0
    assert (draws != engine(logits)).any()
    np.testing.assert_array_equal(engine(floats(3, 1)), np.zeros((3, 50_000)))


def test_multinomial_with_a_seed_repeats():
    logits = floats(4, 9)
    engine = anyshape.compile(one_node("Multinomial", [[logits]], sample_size=8, seed=3.0, dtype=7))
    np.testing.assert_array_equal(engine(logits), engine(logits), strict=True)
    assert len(np.unique(engine(logits))) > 1
