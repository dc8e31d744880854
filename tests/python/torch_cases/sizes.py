"""Arithmetic on sizes."""

import torch
from torch import nn, randn, tensor
from torch.export import Dim
from torch.nn import functional
from torch_support import DYN, Case, random_calls


def case_min_with_int64_max() -> Case:
    """min(size, INT64_MAX) is the size, and an INT64_MAX slice end never overflows."""
    int64_max = 2**63 - 1

    class Model(nn.Module):
        def forward(self, x):
            n = torch.sym_min(x.shape[1], int64_max)
            return x[:, :n] + torch.arange(n), x[:, 1:int64_max:3] * 2, n

    torch.manual_seed(0)
    inputs = [(randn(*shape),) for shape in [(2, 9), (3, 14), (1, 2), (4, 1), (2, 0)]]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},))


def case_min_max_and_negation_of_sizes() -> Case:
    """sym_min, sym_max and negation follow the run-time sizes, whichever is larger."""

    class Model(nn.Module):
        def forward(self, a, b):
            low = torch.sym_min(a.shape[0], b.shape[0])
            high = torch.sym_max(a.shape[0], b.shape[0])
            return a[:low] + b[:low], torch.arange(-low, high), -high

    torch.manual_seed(0)
    inputs = [(randn(m), randn(n)) for m, n in [(3, 5), (8, 2), (4, 4), (1, 6), (5, 0)]]
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN}))


def case_reshape_with_size_of_int64_tensor() -> Case:
    """A size taken from an int64 tensor drives a -1 reshape of rows picked by a 0-d offset."""

    class Model(nn.Module):
        def forward(self, states, tokens, offset):
            batch, steps = tokens.shape
            rows = states[:, torch.arange(steps) + offset]
            return rows.reshape(batch, steps, -1, 4)

    def call(batch, length, steps, offset, token_batch=None):
        tokens = torch.randint(50, (token_batch or batch, steps))
        return randn(batch, length, 12), tokens, tensor(offset)

    torch.manual_seed(0)
    inputs = [
        call(3, 9, 2, 4),
        call(5, 6, 1, 5),
        call(1, 7, 7, 0),
        call(2, 8, 3, -3),
        call(1, 1, 1, 0),
    ]
    rejected = [call(3, 9, 2, 8), call(2, 9, 2, 0, token_batch=5), call(0, 4, 2, 0)]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN, 1: DYN}, None), rejected)


def case_symint_inputs() -> Case:
    """Integer arguments stay symbolic as sizes, as tensor operands and as results."""

    class Model(nn.Module):
        def forward(self, rows, x, shift):
            grid = x.reshape(rows, -1)
            return grid + shift, torch.arange(rows) + shift, rows * shift

    torch.manual_seed(0)
    calls = [(3, 12, 5), (2, 10, 0), (1, 7, 1), (6, 6, -4), (4, 8, 2**40)]
    inputs = [(rows, randn(size), shift) for rows, size, shift in calls]
    rejected = [(5, randn(12), 2), (0, randn(6), 2)]
    return Case(Model().eval(), inputs, (DYN, {0: DYN}, DYN), rejected)


def case_arange_uneven_step() -> Case:
    """The length of arange rounds up, for fractional and for negative steps."""

    class Model(nn.Module):
        def forward(self, x):
            n = x.shape[0]
            return torch.arange(0.25, n + 1, 0.75), torch.arange(n, 0, -3)

    torch.manual_seed(0)
    return Case(Model().eval(), random_calls(8, 3, 12, 1, 0), ({0: DYN},))


def case_floor_divide_negative_size_difference() -> Case:
    """Division and modulo of size expressions round toward minus infinity."""

    class Model(nn.Module):
        def forward(self, x):
            rows, cols = x.shape
            gap = rows - cols
            return x + gap // 3, gap % 4, gap // -2

    torch.manual_seed(0)
    inputs = random_calls((9, 2), (2, 9), (3, 4), (1, 7), (5, 5), (0, 1))
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},))


def case_pad_to_multiple() -> Case:
    """Padding by -n % 8 reaches the next multiple of 8 and adds nothing at a multiple."""

    class Model(nn.Module):
        def forward(self, x):
            padded = functional.pad(x, (0, -x.shape[1] % 8), value=-1.0)
            return padded.reshape(x.shape[0], -1, 8).sum(2)

    torch.manual_seed(0)
    inputs = random_calls((2, 19), (3, 16), (1, 9), (4, 7), (2, 1))
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},))


def case_size_is_a_multiple_of_the_batch() -> Case:
    """The batch is recovered exactly from a size declared as 49 times the batch."""

    class Model(nn.Module):
        def forward(self, patches):
            return patches.view(-1, 49, 3).mean(1)

    torch.manual_seed(0)
    inputs = random_calls(*[(49 * batch, 3) for batch in (5, 1, 2, 4, 16)])
    batch = Dim("batch", min=1, max=16)
    return Case(Model().eval(), inputs, ({0: 49 * batch},), random_calls((50, 3)))


def case_returns_sizes() -> Case:
    """Sizes come back as Python ints, next to tensors that were built from them."""

    class Model(nn.Module):
        def forward(self, x):
            rows, cols = x.shape
            return rows, x.sum(0) + torch.arange(cols), rows * cols + 1

    torch.manual_seed(0)
    return Case(Model().eval(), random_calls((3, 5), (8, 2), (1, 1), (0, 4)), ({0: DYN, 1: DYN},))
