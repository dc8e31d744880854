"""Layers that take a faster way at some sizes give the same answer at all."""

import anyshape
import numpy as np
import pytest
import torch
from onnx_support import parse
from torch import nn
from torch.nn import functional
from torch_support import DYN, Function, assert_same


def compiled(module, example, shapes, **options):
    program = torch.export.export(module.eval(), example, dynamic_shapes=shapes)
    return anyshape.compile(program, **options)


class Residual(nn.Module):
    def __init__(self, channels, outputs):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Conv2d(channels, outputs, 3, padding=1)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1)

    def forward(self, x):
        y = self.first(x).relu()
        return functional.relu6(self.second(y) + y)


@pytest.mark.parametrize(
    ("channels", "outputs", "threads"), [(32, 48, 1), (48, 72, 2), (128, 256, 3)]
)
def test_winograd_convolution_at_every_edge(channels, outputs, threads):
    module = Residual(channels, outputs)
    example = (torch.randn(2, channels, 9, 10),)
    engine = compiled(module, example, [{0: DYN, 2: DYN, 3: DYN}], threads=threads)
    for batch, height, width in [
        (1, 8, 8),
        (3, 13, 7),
        (1, 3, 130),
        (2, 31, 18),
        (1, 2, 2),
        (0, 9, 9),
    ]:
        x = torch.randn(batch, channels, height, width)
        torch.testing.assert_close(engine(x), module(x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_what_is_not_finite_stays_within_its_windows(poison):
    module = nn.Conv2d(32, 32, 3, padding=1)
    x = torch.randn(2, 32, 16, 16)
    engine = compiled(module, (x,), [{0: DYN, 2: DYN, 3: DYN}])
    x[1, 3, 5, 6] = poison
    got = engine(x)
    assert (~got.isfinite()).sum() == 32 * 9
    assert_same([got], [module(x).detach()])


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_threads_share_the_keys_of_a_few_queries(threads):
    def attend(q, k, v, mask):
        return functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    def call(queries, keys):
        q, k, v = torch.randn(1, 3, queries, 24), *torch.randn(2, 1, 1, keys, 24)
        return q * 4, k, v, torch.ones(queries, keys, dtype=torch.bool)

    shapes = [{2: DYN}, {2: DYN}, {2: DYN}, {0: DYN, 1: DYN}]
    engine = compiled(Function(attend), call(3, 5), shapes, threads=threads)
    for queries, keys in [(1, 1), (1, 700), (4, 333), (5, 333), (70, 300)]:
        for hidden in [
            slice(0),
            slice(keys // 3),
            slice(5, -5),
            slice(keys // 2, None),
            slice(None),
        ]:
            arguments = call(queries, keys)
            arguments[3][0, hidden] = False
            assert_same([engine(*arguments)], [attend(*arguments)])


class Decoder(nn.Module):
    """Attention with a bias by distance, and logits for the last position."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.project = nn.ModuleList(nn.Linear(64, 64, bias=has) for has in (True, False, True))
        self.bias = nn.Embedding(9, 2)
        self.head = nn.Linear(64, 80)

    def forward(self, x, *, keeps=slice(-1, None)):
        x = functional.rms_norm(x, [64])
        q, k, v = (each(x).unflatten(2, (2, 32)).transpose(1, 2) for each in self.project)
        distance = torch.arange(x.shape[1])[:, None] - torch.arange(x.shape[1])
        scores = q @ k.transpose(2, 3) / 6 + self.bias(distance.clamp(0, 8)).permute(2, 0, 1)
        y = scores.masked_fill(distance < 0, -torch.inf).softmax(-1) @ v
        return self.head(y.transpose(1, 2).flatten(2))[:, keeps]


class WholeDecoder(Decoder):
    def forward(self, x):
        return super().forward(x, keeps=slice(None))


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-5), ("int16", 2e-3), ("int8", 0.05)])
def test_projections_merge_and_a_bias_by_distance_is_a_vector(precision, error):
    module = WholeDecoder()
    engine = compiled(module, (torch.randn(2, 5, 64),), [{0: DYN, 1: DYN}], precision=precision)
    length = engine.inputs[0].shape[1]
    assert f"{length}, 192]" in engine.report
    assert f"{length}, {length}" not in engine.report
    for batch, count in [(1, 1), (2, 17), (1, 130), (1, 700), (2, 0)]:
        x = torch.randn(batch, count, 64)
        torch.testing.assert_close(engine(x), module(x), rtol=0, atol=error)


def test_logits_that_are_cut_off_are_not_computed():
    module = Decoder()
    engine = compiled(module, (torch.randn(2, 5, 64),), [{0: DYN, 1: DYN}])
    assert f"{engine.inputs[0].shape[1]}, 80]" not in engine.report
    for batch, count in [(1, 1), (2, 17), (3, 130), (2, 0)]:
        x = torch.randn(batch, count, 64)
        assert_same([engine(x)], [module(x).detach()])


def test_weights_are_stored_once_where_one_plan_cannot_merge_them(tmp_path):
    # Only where the inputs may broadcast are the results read through views.
    weights = {
        name: np.random.default_rng(0).random((256, 256), np.float32) + len(name)
        for name in ("u", "vv")
    }
    model = parse(
        """g (float[n, 256] x, float[m, 256] z) => (float y, float t) {
            p = MatMul(x, u)
            q = MatMul(x, vv)
            y = Add(p, z)
            t = Add(q, z)
        }""",
        **weights,
    )
    engine = anyshape.compile(model)
    assert engine.report.count("\nPlan ") == 2
    engine.save(tmp_path / "m.engine")
    assert (tmp_path / "m.engine").stat().st_size < 1.1 * 2 * 256 * 256 * 4
