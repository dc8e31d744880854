"""Rows that nothing reads are left out, and no answer changes."""

import anyshape
import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_support import DYN, assert_same

WIDTH, HEADS = 128, 4
LOWEST = torch.finfo(torch.float32).min


def added(scores, mask, fill=LOWEST):
    return scores + (1.0 - mask[:, None, None, :]) * fill


def filled(scores, mask):
    return scores.masked_fill(mask[:, None, None, :] == 0, -torch.inf)


def distance(scores):
    positions = torch.arange(scores.shape[-1])
    return positions[:, None] - positions


def causal(scores, mask):
    sees = (distance(scores) >= 0) & (mask[:, None, None, :] != 0)
    return scores + torch.where(sees, 0.0, LOWEST)


def windowed(scores, mask):
    return added(scores, mask).masked_fill(distance(scores).abs() > 3, LOWEST)


def ten_thousand(scores, mask):
    return added(scores, mask, -1e4)


def gentle(scores, mask):
    return added(scores, mask, -2.0)


def unmasked(scores, _):
    return scores


class Layer(nn.Module):
    def __init__(self, key_heads):
        super().__init__()
        keys = WIDTH // HEADS * key_heads
        self.project = nn.ModuleList(nn.Linear(WIDTH, width) for width in (WIDTH, keys, keys))
        self.up, self.down = nn.Linear(WIDTH, 2048), nn.Linear(2048, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x, mask, hide):
        q, k, v = (each(x).unflatten(2, (-1, 32)).transpose(1, 2) for each in self.project)
        k, v = (each.repeat_interleave(HEADS // each.shape[1], 1) for each in (k, v))
        weights = hide(q @ k.transpose(2, 3) / 4, mask).softmax(-1)
        x = self.norm(x + (weights @ v).transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(x.flatten(0, 1)))).view(x.shape)


class Encoder(nn.Module):
    def __init__(self, hide, read, key_heads=HEADS):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.ModuleList(Layer(key_heads) for _ in range(2))
        self.hide, self.read = hide, read

    def forward(self, x, mask):
        for layer in self.layers:
            x = layer(x, mask, self.hide)
        return self.read(x, mask)


def mean(x, mask):
    return (x * mask[..., None]).sum(1) / mask.abs().sum(1, keepdim=True).clamp(min=1e-9)


def by_matmul(x, mask):
    return mask[:, None, :] @ x


def largest(x, mask):
    return x.masked_fill(mask[..., None] == 0, -1e9).amax(1)


def first(x, _):
    return x[:, 0]


def last(x, _):
    return x[:, -1]


def last_real(x, mask):
    return x[torch.arange(x.shape[0]), (mask != 0).long().cumsum(1).argmax(1)]


def taken(x, mask):
    return x.gather(1, (mask != 0).long().argmax(1)[:, None, None].expand(-1, 1, WIDTH))


def everything(x, _):
    return x


def plain_mean(x, _):
    return x.mean(1)


def mean_and_everything(x, mask):
    return mean(x, mask), x


def mean_of_neighbours(x, mask):
    return mean(x + x.roll(1, 1), mask)


def masks():
    random = np.random.default_rng(0)
    for batch, length in [(5, 23), (1, 9), (3, 2), (2, 70), (4, 1)]:
        right = np.arange(length) < random.integers(1, length + 1, (batch, 1))
        holes = right & (random.random(right.shape) < 0.7)
        one_empty = right & (np.arange(batch) > 0)[:, None]
        kinds = [right, right[:, ::-1], holes, one_empty, right * 0, right * 0 + 1]
        kinds.append(right * random.choice([0.5, 1, 2, -1], right.shape))
        yield from (torch.tensor(kind.astype(np.float32)) for kind in kinds)


def example():
    return torch.randn(3, 5, WIDTH), torch.ones(3, 5)


def export(module):
    return torch.export.export(module.eval(), example(), dynamic_shapes=[{0: DYN, 1: DYN}] * 2)


def packed_layers(engine):
    """How many matmuls by weights the first plan runs on packed rows."""
    lines = engine.report.split("Plan 2")[0].splitlines()
    return sum(int(line.split()[0]) for line in lines if "linear" in line and "[tokens" in line)


def check(run, module, zeroes=False):
    for mask in masks():
        x = torch.randn(*mask.shape, WIDTH)
        with torch.no_grad():
            want, got = module(x, mask), run(x, mask)
        if zeroes:
            want = torch.where(mask[..., None] != 0, want, 0)
        assert_same(*(each if isinstance(each, tuple) else [each] for each in (got, want)))


@pytest.mark.parametrize(
    ("hide", "read", "key_heads"),
    [
        (added, mean, 4),
        (filled, mean, 4),
        (added, by_matmul, 2),
        (added, largest, 1),
        (added, first, 4),
        (causal, last, 2),
        (causal, last_real, 4),
        (causal, mean, 1),
        (added, taken, 4),
        (windowed, mean, 4),
        (windowed, first, 2),
    ],
)
def test_padding_that_no_output_depends_on_is_removed(hide, read, key_heads):
    module = Encoder(hide, read, key_heads)
    engine = anyshape.compile(export(module))
    assert packed_layers(engine) >= 4
    check(engine, module)


@pytest.mark.parametrize(
    ("hide", "read"),
    [
        (added, everything),
        (added, plain_mean),
        (added, mean_and_everything),
        (added, mean_of_neighbours),
        (gentle, mean),
        (ten_thousand, mean),
        (unmasked, mean),
        (causal, everything),
    ],
)
def test_padded_rows_that_matter_are_kept(hide, read):
    module = Encoder(hide, read)
    check(anyshape.compile(export(module)), module)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_what_is_not_finite_spreads_from_padding_as_in_the_model(poison):
    module = Encoder(added, mean)
    x, mask = torch.randn(2, 40, WIDTH), (torch.arange(40) < torch.tensor([[40], [3]])).float()
    x[1, 30, 5] = poison
    got = anyshape.compile(export(module))(x, mask)
    assert got[1].isnan().all()
    assert_same([got], [module(x, mask).detach()])


@pytest.mark.parametrize("hide", [added, ten_thousand, gentle, causal])
def test_padding_mask_zeroes_the_padded_rows_and_keeps_the_others(hide):
    module = Encoder(hide, everything)
    engine = anyshape.compile(export(module), padding_mask="mask")
    assert packed_layers(engine) == 6
    assert 'Padding mask "mask" zeroes: output' in engine.report
    check(engine, module, zeroes=True)


def test_padding_mask_on_both_pytorch_routes():
    module = Encoder(added, everything).eval()
    check(anyshape.torch.compile(module, example(), padding_mask="mask"), module, zeroes=True)
    options = {"padding_mask": "mask"}
    whole = torch.compile(module, backend="anyshape", fullgraph=True, options=options)
    x, mask = torch.randn(2, 6, WIDTH), torch.tensor([[1.0] * 6, [1, 1, 0, 0, 0, 0]])
    with torch.no_grad():
        assert_same([whole(x, mask)], [module(x, mask) * mask[..., None]])
        torch.compiler.reset()
        with pytest.raises(Exception, match="needs fullgraph=True"):
            torch.compile(module, backend="anyshape", options=options)(x, mask)
    with pytest.raises(anyshape.Error, match="whole model in one engine"):
        anyshape.torch.compile(module, example(), torch_executed_ops=["aten.gelu"], **options)


def test_packed_engines_quantize_save_and_take_empty_batches(tmp_path):
    module = Encoder(added, mean)
    anyshape.compile(export(module), precision="int16").save(tmp_path / "m.engine")
    engine = anyshape.load(tmp_path / "m.engine")
    assert packed_layers(engine) == 6
    x, mask = torch.randn(3, 150, WIDTH), torch.ones(3, 150)
    mask[0, 120:] = mask[1, :30] = mask[2, 20:] = 0
    torch.testing.assert_close(engine(x, mask), module(x, mask), rtol=0, atol=2e-3)
    for batch, length in [(0, 4), (2, 0)]:
        x, mask = torch.zeros(batch, length, WIDTH), torch.ones(batch, length)
        assert torch.equal(engine(x, mask), torch.zeros(batch, WIDTH))


@pytest.mark.parametrize("dims", [{"x.0": 1}, {"x.0": 5, "x.1": 23}])
def test_fixed_sizes_are_packed_too(dims):
    module = Encoder(added, mean).eval()
    mask = next(each for each in masks() if len(each) == dims["x.0"])
    x = torch.randn(*mask.shape, WIDTH)
    shapes = None if "x.1" in dims else [{1: DYN}] * 2
    engine = anyshape.compile(torch.export.export(module, (x, mask), dynamic_shapes=shapes))
    assert packed_layers(engine) == 6
    assert_same([engine(x, mask)], [module(x, mask).detach()])


def test_padding_mask_leaves_other_outputs_alone_and_names_mistakes():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 19]>
        g (float[b, n, 2] x, int64[b, n] mask) => (float[b, n, 2] y, float[b, 2] top) {
            y = Neg(x)
            axes = Constant<value = int64[1] {1}>()
            top = ReduceMax<keepdims = 0>(y, axes)
        }""")
    x = np.arange(4, dtype=np.float32).reshape(1, 2, 2) + 1
    y, top = anyshape.compile(model, padding_mask="mask")(x, np.array([[0, 1]]))
    assert (y.tolist(), top.tolist()) == ([[[0, 0], [-3, -4]]], [[-1, -2]])
    for name, message in [
        ("m", "inputs are"),
        ("x", r"\[batch, length\]"),
        (1, "name of an input"),
    ]:
        with pytest.raises(anyshape.Error, match=message):
            anyshape.compile(model, padding_mask=name)


def test_no_mask_or_score_is_stored_for_each_query_and_key():
    report = anyshape.compile(export(Encoder(causal, everything))).report.split("Plan 2")[0]
    length = anyshape.compile(export(Encoder(unmasked, everything))).inputs[0].shape[1]
    memory = report.split("Bytes of temporary tensors:")[1]
    assert length in memory
    assert f"{length} * {length}" not in memory
