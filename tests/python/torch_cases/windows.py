"""Convolution, pooling and resizing."""

import torch
from torch import nn, randn
from torch.export import Dim
from torch.nn import functional
from torch_support import DYN, Case, ints, random_calls


def case_speech_encoder() -> Case:
    """A subsampling encoder with relative-position attention runs at any batch and length."""
    mels, width, heads, reach = 12, 16, 2, 64

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.subsample = nn.Sequential(
                nn.Conv2d(1, 4, 3, stride=2, padding=1),
                nn.ReLU(),
                nn.Conv2d(4, 4, 3, stride=2, padding=1),
                nn.ReLU(),
            )
            self.embed = nn.Linear(mels, width)
            self.qkv = nn.Linear(width, 3 * width)
            self.norm = nn.LayerNorm(width)
            self.positions = nn.Parameter(randn(heads, 2 * reach - 1, width // heads))

        def forward(self, features, feature_lengths):
            x = self.embed(self.subsample(features[:, None]).transpose(1, 2).flatten(2))
            lengths = (feature_lengths - 1) // 4 + 1
            batch, steps, _ = x.shape
            q, k, v = self.qkv(x).view(batch, steps, 3, heads, -1).permute(2, 0, 3, 1, 4)

            # Score every relative offset, then skew so that column j is offset j - i.
            offsets = self.positions[:, reach - steps : reach + steps - 1]
            relative = nn.functional.pad(q @ offsets.mT, (1, 0))
            relative = relative.view(batch, heads, 2 * steps, steps)[:, :, 1:]
            relative = relative.reshape(batch, heads, steps, -1)[..., :steps]

            valid = torch.arange(reach) >= reach - lengths[:, None]
            padding = ~valid[:, -steps:].flip(1)
            scores = (q @ k.mT + relative).masked_fill(padding[:, None, None], -1e4)
            context = (scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, steps, width)
            return self.norm(x + context).masked_fill(padding[..., None], 0), lengths

    torch.manual_seed(0)
    batches = [(37, 20, 9), (64, 61), (101,), (5, 5, 2, 1), (4, 3), (1,), (256, 130)]
    inputs = [(randn(len(lengths), max(lengths), mels), ints(*lengths)) for lengths in batches]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN, 2: Dim.STATIC}, {0: DYN}))


def case_interpolate_fractional_scale() -> Case:
    """The output size is floor(size * scale) in double precision, with no digit lost."""

    class Model(nn.Module):
        def forward(self, x):
            return functional.interpolate(x, scale_factor=1 / 3, mode="linear")

    torch.manual_seed(0)
    inputs = random_calls((2, 4, 20), (1, 4, 21), (3, 4, 300), (2, 4, 3), (1, 4, 5))
    return Case(Model().eval(), inputs, ({0: DYN, 2: DYN},), random_calls((2, 4, 2), (2, 4, 0)))


def case_max_pool_ceil_mode() -> Case:
    """ceil_mode keeps a partial last window at odd sizes only."""
    torch.manual_seed(0)
    inputs = random_calls((2, 3, 9, 12), (1, 3, 8, 7), (2, 3, 2, 3), (1, 3, 1, 1), (0, 3, 4, 5))
    return Case(nn.MaxPool2d(2, ceil_mode=True).eval(), inputs, ({0: DYN, 2: DYN, 3: DYN},))


def case_adaptive_average_pool() -> Case:
    """Adaptive pooling derives its windows from the run-time size, divisible or not."""
    torch.manual_seed(0)
    inputs = random_calls((2, 4, 7, 11), (1, 4, 6, 10), (3, 4, 2, 3), (1, 4, 1, 1), (1, 4, 40, 5))
    return Case(nn.AdaptiveAvgPool2d((3, 5)).eval(), inputs, ({0: DYN, 2: DYN, 3: DYN},))
