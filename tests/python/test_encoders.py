"""Real text encoders against ONNX Runtime."""

import subprocess
import sys
import warnings

import anyshape
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx_support import oracle, relative_error, tokens

NAMES = ["input_ids", "attention_mask", "token_type_ids"]
SHAPES = [(1, 1), (1, 2), (1, 37), (1, 512), (2, 129), (3, 511), (7, 16), (64, 1), (64, 21)]


@pytest.fixture(scope="module")
def minilm():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def assert_matches(engine, expected, feed):
    for got, want in zip(engine.run(feed).values(), expected.run(None, feed), strict=True):
        assert relative_error(got, want) <= 1e-5


def test_minilm_matches_at_every_shape(minilm, reloaded):
    engine, expected = reloaded(minilm), oracle(minilm)
    for batch, length in SHAPES:
        for padded in False, True:
            assert_matches(engine, expected, tokens(batch, length, NAMES, 30522, padded))


def test_minilm_on_each_instruction_set(minilm, isa):
    engine = anyshape.compile(minilm)
    assert f"cpu ({isa})" in engine.report
    assert_matches(engine, oracle(minilm), tokens(2, 19, NAMES))


def test_minilm_from_the_command(minilm, command, tmp_path):
    command("compile", minilm, "-o", "model.engine")
    expected = oracle(minilm)
    for batch, length in (1, 1), (2, 512), (64, 9):
        feed = tokens(batch, length, NAMES)
        for name, value in feed.items():
            np.save(tmp_path / name, value)
        command(
            "run",
            "model.engine",
            *(f"--input={name}={name}.npy" for name in NAMES),
            "-o",
            "out.npz",
        )
        got = np.load(tmp_path / "out.npz")["last_hidden_state"]
        assert relative_error(got, expected.run(None, feed)[0]) <= 1e-5


def test_example_ranks_the_answer_first(root):
    output = subprocess.check_output(
        [sys.executable, root / "examples/sentence_similarity.py"], text=True
    )
    assert "Store a loaf" in output.splitlines()[1]


class Bert(torch.nn.Module):
    def __init__(self, attention):
        super().__init__()
        torch.manual_seed(0)
        config = transformers.BertConfig(
            vocab_size=1000,
            hidden_size=48,
            num_hidden_layers=2,
            num_attention_heads=4,
            intermediate_size=80,
            initializer_range=0.1,
            attn_implementation=attention,
        )
        self.bert = transformers.BertModel(config)

    def forward(self, input_ids, attention_mask, token_type_ids):
        return self.bert(input_ids, attention_mask, token_type_ids).to_tuple()


@pytest.mark.parametrize(
    ("attention", "dynamo", "opset"),
    [
        ("sdpa", True, None),
        ("sdpa", True, 23),
        ("sdpa", False, None),
        ("eager", True, None),
        ("eager", False, None),
    ],
)
def test_bert_in_each_spelling_of_attention(attention, dynamo, opset, tmp_path, reloaded):
    path = tmp_path / "bert.onnx"
    axes = {name: {0: "batch", 1: "seq"} for name in NAMES}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Bert(attention).eval(),
            tuple(map(torch.tensor, tokens(2, 7, NAMES).values())),
            path,
            input_names=NAMES,
            dynamo=dynamo,
            opset_version=opset,
            **{"dynamic_shapes" if dynamo else "dynamic_axes": axes},
        )
    engine, expected = reloaded(path), oracle(path)
    assert "softmax + matmul" in engine.report.split("Plan 2")[0]
    for batch, length in SHAPES:
        assert_matches(engine, expected, tokens(batch, length, NAMES))

    feed = tokens(3, 9, NAMES)
    feed["attention_mask"] = np.array([[0] * 9, [0, 0, 0, *[1] * 6], [1, 0] * 4 + [1]])
    assert_matches(engine, expected, feed)
