"""Whole models through each PyTorch route, with no fallback."""

import anyshape
import pytest
import timm
import torch
import transformers
from anyshape import Input
from torch import nn, randn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from torch_support import DYN


class ConformerBlock(nn.Module):
    def __init__(self, width, heads, reach):
        super().__init__()
        self.heads, self.reach = heads, reach
        self.feed_forwards = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.SiLU(),
                nn.Linear(4 * width, width),
            )
            for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.positions = nn.Parameter(randn(heads, 2 * reach - 1, width // heads))
        self.expand = nn.Sequential(nn.Conv1d(width, 2 * width, 1), nn.GLU(1))
        self.convolve = nn.Sequential(
            nn.Conv1d(width, width, 15, padding=7, groups=width),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            nn.Conv1d(width, width, 1),
        )

    def attend(self, x, padding):
        batch, steps, _ = x.shape
        q, k, v = self.qkv(x).view(batch, steps, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        relative = nn.functional.pad(
            q @ self.positions[:, self.reach - steps : self.reach + steps - 1].mT, (1, 0)
        )
        relative = relative.view(batch, self.heads, -1, steps)[:, :, 1:].reshape(
            batch, self.heads, steps, -1
        )
        scores = (q @ k.mT + relative[..., :steps]).masked_fill(padding[:, None, None], -1e4)
        return self.out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))

    def forward(self, x, padding):
        x = x + self.feed_forwards[0](x) / 2
        x = x + self.attend(self.norms[0](x), padding)
        x = x + self.convolve(self.expand(self.norms[1](x).mT).masked_fill(padding[:, None], 0)).mT
        return self.norms[2](x + self.feed_forwards[1](x) / 2)


class Conformer(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.subsample = nn.Sequential(
            nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 16, 3, 2, 1), nn.ReLU()
        )
        self.embed = nn.Linear(16 * 20, width)
        self.blocks = nn.ModuleList(ConformerBlock(width, 4, reach=1000) for _ in range(2))

    def forward(self, features, lengths):
        x = self.embed(self.subsample(features[:, None]).transpose(1, 2).flatten(2))
        lengths = (lengths - 1) // 4 + 1
        for block in self.blocks:
            x = block(x, torch.arange(x.shape[1]) >= lengths[:, None])
        return x, lengths


def minilm():
    def call(batch, length):
        mask = torch.arange(length) < torch.linspace(length, 1, batch)[:, None]
        return torch.randint(30000, (batch, length)), mask.long()

    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return model, [call(2, 9), call(1, 33), call(5, 128), call(3, 1)], [{0: DYN, 1: DYN}] * 2


def resnet():
    shapes = [(2, 3, 96, 128), (1, 3, 224, 224), (3, 3, 65, 171)]
    return (
        timm.create_model("resnet18.a1_in1k", pretrained=True),
        [(randn(s),) for s in shapes],
        [{0: DYN, 2: DYN, 3: DYN}],
    )


def whisper():
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return model, [(randn(batch, 80, 3000),) for batch in (2, 1, 3)], [{0: DYN}]


def conformer():
    batches = [(200, 90), (3000,), (37, 36, 9), (1001, 4)]
    calls = [(randn(len(lengths), max(lengths), 80), torch.tensor(lengths)) for lengths in batches]
    return Conformer(), calls, [{0: DYN, 1: DYN, 2: Dim.STATIC}, {0: DYN}]


def assert_matches(compiled, model, calls):
    for arguments in calls:
        for got, want in zip(
            tree_leaves(compiled(*arguments)), tree_leaves(model(*arguments)), strict=True
        ):
            assert got.shape == want.shape
            assert (got - want).double().norm() <= 1e-4 * want.double().norm()


@pytest.mark.parametrize("make", [minilm, resnet, whisper, conformer])
@torch.no_grad()
def test_model(make, reloaded, tmp_path):
    torch.manual_seed(0)
    model, calls, axes = make()
    program = torch.export.export(model.eval(), calls[0], dynamic_shapes=axes)
    torch.export.save(program, tmp_path / "model.pt2")
    bounds = (
        {"features": Input((1, 16, 80), (4, 500, 80), (8, 3000, 80))} if make is conformer else {}
    )
    engine = reloaded(tmp_path / "model.pt2", inputs=bounds)
    assert_matches(engine, model, calls)
    if bounds:
        with pytest.raises(anyshape.Error, match="16 to 3000, not 3001"):
            engine(randn(1, 3001, 80), torch.tensor([5]))

    full = {"require_full_compilation": True}
    assert_matches(anyshape.torch.compile(model, calls[0], **full), model, calls)
    torch.compiler.reset()
    assert_matches(
        torch.compile(model, backend="anyshape", dynamic=True, options=full), model, calls[::2]
    )
