"""Mutation and memory layout."""

import torch
from torch import nn, randn
from torch_support import DYN, Case, ints, random_calls


def case_cache_update_at_positions() -> Case:
    """index_copy_ writes a run-time number of steps into the caller's cache."""

    class Model(nn.Module):
        def forward(self, cache, positions, new):
            cache.index_copy_(2, positions, new)
            return cache.sum(2)

    def call(batch, capacity, positions):
        return randn(batch, 2, capacity, 4), ints(*positions), randn(batch, 2, len(positions), 4)

    torch.manual_seed(0)
    inputs = [call(5, 8, [0, 1, 2]), call(1, 9, [8]), call(2, 2, [1, 0]), call(3, 6, [])]
    shapes = ({0: DYN, 2: DYN}, {0: DYN}, {0: DYN, 2: DYN})
    return Case(Model().eval(), inputs, shapes, [call(2, 6, [6])])


def case_shift_input_in_place() -> Case:
    """Shifting an input through a clone reads the old values, though the ranges overlap."""

    class Model(nn.Module):
        def forward(self, history, newest):
            history[:, 1:] = history[:, :-1].clone()
            history[:, 0] = newest
            return history.mean(1)

    torch.manual_seed(0)
    inputs = [(randn(rows, cols), randn(rows)) for rows, cols in [(3, 6), (2, 70), (1, 2), (4, 1)]]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN}))


def case_returns_mutated_buffer() -> Case:
    """A buffer updated in place keeps its value between calls and may also be returned."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            centred = x - self.total
            return centred, self.total.add_(x.sum(0))

    torch.manual_seed(0)
    return Case(Model().eval(), random_calls((4, 3), (1, 3), (0, 3), (9, 3)), ({0: DYN},))


def case_strided_inputs() -> Case:
    """Transposed, stepped and expanded inputs give the same result as contiguous ones."""

    class Model(nn.Module):
        def forward(self, x):
            return (x * torch.arange(x.shape[1])).sum(1), x.reshape(-1) + 1

    torch.manual_seed(0)
    views = [
        randn(3, 5),
        randn(5, 3).T,
        randn(8, 12)[::2, ::3],
        randn(1, 6).expand(2, 6),
        randn(7, 1).T,
    ]
    return Case(Model().eval(), [(x,) for x in views], ({0: DYN, 1: DYN},))
