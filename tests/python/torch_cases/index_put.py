"""index_put with every kind of index and value."""

import torch
from torch import nn, randn
from torch_support import DYN, Case, ints


def case_index_put_rank_deficient_values() -> Case:
    """In x[:, index] = values, 1-D values run along the index and repeat over the rows."""

    class Model(nn.Module):
        def forward(self, x, index, values):
            return torch.ops.aten.index_put(x, [None, index], values)

    def call(rows, cols, index, count=None):
        return randn(rows, cols), ints(*index), randn(len(index) if count is None else count)

    torch.manual_seed(0)
    inputs = [
        call(5, 9, [7, 0, 3]),
        call(4, 6, [1, -1, 2, 0]),  # as many indices as rows
        call(1, 4, [3, 1]),
        call(3, 1, [0]),
        call(2, 5, []),
        call(0, 5, [4, 2]),
    ]
    rejected = [call(5, 9, [7, 0, 3], count=5), call(2, 4, [0, 4]), call(2, 4, [0, -5])]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN}, {0: DYN}), rejected)


def case_index_put_scalar_and_size_one_values() -> Case:
    """0-d values, and values with size-1 dimensions, fill every indexed position."""

    class Model(nn.Module):
        def forward(self, x, index, scalar, per_row):
            fills = scalar, scalar.reshape(1), per_row[:, None, None]
            return tuple(torch.ops.aten.index_put(x, [None, index], fill) for fill in fills)

    torch.manual_seed(0)
    calls = [(4, 7, [6, 2]), (3, 5, [0, 4, -2]), (1, 3, [1]), (2, 6, []), (5, 2, [1, 1, 0, 1])]
    inputs = [
        (randn(rows, cols, 3), ints(*index), randn(()), randn(rows)) for rows, cols, index in calls
    ]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN}, None, {0: DYN}))


def case_index_put_full_rank_values() -> Case:
    """Full-rank values match the indexed shape or are 1 at run time; other sizes are errors."""

    class Model(nn.Module):
        def forward(self, x, index, values):
            return torch.ops.aten.index_put(x, [None, index], values)

    def call(shape, index, values_shape):
        return randn(shape), ints(*index), randn(values_shape)

    torch.manual_seed(0)
    inputs = [
        call((4, 8, 5), [6, 1, 3], (4, 3, 5)),
        call((2, 5, 2), [4, -5], (2, 2, 2)),
        call((1, 3, 1), [2], (1, 1, 1)),
        call((3, 4, 2), [], (3, 0, 2)),
        call((3, 6, 4), [5, 0], (3, 1, 4)),
        call((3, 7, 4), [2, 6], (1, 2, 1)),
    ]
    rejected = [
        call((4, 8, 5), [6, 1, 3], (3, 4, 5)),
        call((4, 8, 5), [6, 1, 3], (4, 2, 5)),
        call((4, 8, 5), [6], (4, 3, 5)),
    ]
    every = {0: DYN, 1: DYN, 2: DYN}
    return Case(Model().eval(), inputs, (every, {0: DYN}, every), rejected)


def case_index_put_separated_indices() -> Case:
    """With a None between two indices, the index dimension of the values comes first."""

    class Model(nn.Module):
        def forward(self, x, first, second, values):
            indices = [None, first, None, second]
            full = torch.ops.aten.index_put(x, indices, values)
            return full, torch.ops.aten.index_put(x, indices, values.sum((0, 1)))

    def call(shape, first, second):
        return randn(shape), ints(*first), ints(*second), randn(len(first), shape[0], shape[2])

    torch.manual_seed(0)
    inputs = [
        call((2, 5, 4, 6), [4, 0, 2], [1, 5, 1]),
        call((3, 3, 3, 3), [0, 1, -1], [2, -3, 1]),  # equal sizes hide no transposition
        call((1, 2, 1, 2), [1], [0]),
        call((2, 3, 4, 2), [], []),
    ]
    x, first, second, values = inputs[0]
    rejected = [
        (x, first, second, values.transpose(0, 1).contiguous()),
        (x, first, ints(1, 5), values),
    ]
    shapes = ({0: DYN, 1: DYN, 2: DYN, 3: DYN}, {0: DYN}, {0: DYN}, {0: DYN, 1: DYN, 2: DYN})
    return Case(Model().eval(), inputs, shapes, rejected)


def case_index_put_accumulate() -> Case:
    """With accumulate=True every duplicate index adds its own broadcast value."""

    class Model(nn.Module):
        def forward(self, x, index, values):
            put = torch.ops.aten.index_put
            return put(x, [None, index], values, True), put(x, [None, index], values.sum(0), True)

    torch.manual_seed(0)
    calls = [
        (3, 6, [1, 4, 1, 1, 0]),
        (2, 3, [2, -1, 2, 0, -3, 1, 2]),
        (1, 1, [0, 0]),
        (4, 2, [1]),
        (2, 4, []),
    ]
    inputs = [
        (randn(rows, cols), ints(*index), randn(rows, len(index))) for rows, cols, index in calls
    ]
    rejected = [(randn(3, 6), ints(1, 4), randn(2, 3)), (randn(3, 6), ints(1, 6), randn(3, 2))]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN}, {0: DYN, 1: DYN}), rejected)
