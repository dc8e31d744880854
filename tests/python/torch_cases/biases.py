"""Matmuls whose bias may broadcast."""

import torch
from torch import nn, randn
from torch_support import DYN, Case, ints


def case_baddbmm_bias_broadcast() -> Case:
    """Each baddbmm bias dimension broadcasts exactly when it is 1 at run time."""

    class Model(nn.Module):
        def forward(self, bias, a, b):
            return torch.baddbmm(bias, a, b, beta=0.5, alpha=2)

    def call(bias_shape, batch, m, k, n):
        return randn(bias_shape), randn(batch, m, k), randn(batch, k, n)

    torch.manual_seed(0)
    inputs = [
        call((2, 3, 5), 2, 3, 4, 5),
        call((1, 1, 1), 1, 1, 1, 1),
        call((3, 2, 4), 3, 2, 0, 4),
        call((0, 2, 4), 0, 2, 3, 4),
        call((1, 4, 2), 3, 4, 5, 2),
        call((3, 1, 2), 3, 4, 5, 2),
        call((1, 1, 1), 2, 6, 3, 7),
    ]
    rejected = [call((2, 4, 2), 3, 4, 5, 2), call((3, 4, 2), 3, 1, 5, 2)]
    every = {0: DYN, 1: DYN, 2: DYN}
    return Case(Model().eval(), inputs, (every, every, every), rejected)


def case_addmm_bias_broadcast() -> Case:
    """An addmm bias may be a matrix, a row, a column or one number, decided at run time."""

    class Model(nn.Module):
        def forward(self, bias, a, b):
            return torch.addmm(bias, a, b)

    def call(bias_shape, m, k, n):
        return randn(bias_shape), randn(m, k), randn(k, n)

    torch.manual_seed(0)
    inputs = [
        call((3, 5), 3, 4, 5),
        call((1, 6), 1, 2, 6),
        call((2, 3), 2, 0, 3),
        call((1, 4), 4, 3, 4),
        call((4, 1), 4, 3, 4),
        call((1, 1), 2, 7, 3),
    ]
    rejected = [call((2, 5), 3, 4, 5), call((3, 5), 3, 4, 1)]
    every = {0: DYN, 1: DYN}
    return Case(Model().eval(), inputs, (every, every, every), rejected)


def case_matmul_bias_with_sizes_from_tensor() -> Case:
    """baddbmm and addmm take full and broadcast biases when the sizes come from tensor values."""

    class Model(nn.Module):
        def forward(self, sizes, a, b):
            batch, rows = sizes.tolist()
            a, b = a.narrow(0, 0, batch).narrow(1, 0, rows), b.narrow(0, 0, batch)
            column = torch.arange(rows, dtype=a.dtype)[:, None]
            full = column.repeat(batch, 1, b.shape[2])
            return (
                torch.baddbmm(full, a, b),
                torch.baddbmm(column[None], a, b),
                torch.addmm(column, a.sum(0), b.sum(0)),
            )

    def call(used, batch, rows, cols):
        return ints(*used), randn(batch, rows, 4), randn(batch, 4, cols)

    torch.manual_seed(0)
    inputs = [
        call((2, 3), 5, 6, 7),
        call((1, 4), 3, 4, 2),
        call((4, 1), 4, 2, 1),
        call((0, 2), 2, 3, 3),
        call((2, 0), 3, 1, 5),
    ]
    rejected = [call((6, 3), 5, 6, 7), call((2, -1), 5, 6, 7)]
    return Case(Model().eval(), inputs, (None, {0: DYN, 1: DYN}, {0: DYN, 2: DYN}), rejected)
