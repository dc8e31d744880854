"""Slices, splits and broadcasting."""

import torch
from torch import nn, randn, tensor
from torch_support import DYN, Case, random_calls


def case_slice_last_n() -> Case:
    """x[-n:] keeps the last n rows, and every row when n is 0 or exceeds the size."""

    class Model(nn.Module):
        def forward(self, x, window):
            return x[-window.shape[0] :] * 2

    torch.manual_seed(0)
    sizes = [(7, 3), (9, 1), (4, 4), (5, 0), (3, 8), (1, 1), (0, 2)]
    inputs = [(randn(rows, 2), randn(n)) for rows, n in sizes]
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN}))


def case_slice_drop_last_n() -> Case:
    """x[:, :-n] drops the last n columns, and is empty when n is 0 or reaches the size."""

    class Model(nn.Module):
        def forward(self, x, window):
            head = x[:, : -window.shape[0]]
            return head + 1, head.sum(1)

    torch.manual_seed(0)
    sizes = [(2, 8, 3), (3, 5, 4), (1, 6, 1), (2, 5, 0), (2, 4, 4), (4, 3, 9)]
    inputs = [(randn(rows, cols), randn(n)) for rows, cols, n in sizes]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN}))


def case_slice_between_negative_bounds() -> Case:
    """x[-n:-m] wraps and clamps each bound on its own, and is empty when they cross."""

    class Model(nn.Module):
        def forward(self, x, n, m):
            return x[-n:-m] * 2, x[-n:-m:2] * 3

    torch.manual_seed(0)
    sizes = [
        (11, 7, 2),
        (6, 2, 1),
        (5, 9, 2),
        (8, 0, 3),
        (7, 4, 0),
        (9, 2, 5),
        (3, 8, 6),
        (1, 1, 1),
    ]
    inputs = [(randn(rows, 3), n, m) for rows, n, m in sizes]
    return Case(Model().eval(), inputs, ({0: DYN}, DYN, DYN))


def case_slice_bound_from_tensor() -> Case:
    """A slice bound read from a tensor may have either sign and may lie outside the size."""

    class Model(nn.Module):
        def forward(self, x, count):
            n = count.item()
            tail, head = x[-n:], x[:-n]
            return torch.cat([tail, head]), tail.shape[0], head.shape[0]

    torch.manual_seed(0)
    sizes = [(7, 3), (5, 0), (4, 4), (3, 10), (6, -2), (2, -9), (1, 1), (0, 2)]
    inputs = [(randn(rows, 2), tensor(n)) for rows, n in sizes]
    return Case(Model().eval(), inputs, ({0: DYN}, None))


def case_slice_position_table() -> Case:
    """A weight is sliced to the input length; a longer input is an error."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter(randn(12, 4))

        def forward(self, x):
            return x * self.table[: x.shape[1]]

    torch.manual_seed(0)
    inputs = random_calls((2, 5, 4), (3, 11, 4), (1, 12, 4), (4, 1, 4), (2, 0, 4))
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},), random_calls((2, 13, 4)))


def case_assign_to_strided_slice() -> Case:
    """Assigning to a stepped slice writes its last element when the step divides unevenly."""

    class Model(nn.Module):
        def forward(self, x):
            y = x.clone()
            y[:, 1::3] = -x[:, 1::3]
            return y

    torch.manual_seed(0)
    inputs = random_calls((2, 11), (3, 9), (1, 10), (4, 2), (2, 1))
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},))


def case_split_by_input_sizes() -> Case:
    """split takes section lengths that are run-time sizes, including empty sections."""

    class Model(nn.Module):
        def forward(self, a, b):
            return torch.cat([a, b]).cumsum(0).split([b.shape[0], a.shape[0]])

    torch.manual_seed(0)
    inputs = [(randn(m, 2), randn(n, 2)) for m, n in [(3, 5), (6, 2), (1, 1), (0, 4), (4, 0)]]
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN}))


def case_chunk_with_short_last_piece() -> Case:
    """chunk rounds the piece size up and leaves the remainder to the last piece."""

    class Model(nn.Module):
        def forward(self, x):
            first, second, last = x.chunk(3, dim=1)
            return first * second, last + 1

    torch.manual_seed(0)
    inputs = random_calls((2, 11), (3, 12), (1, 7), (4, 5), (2, 3))
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},), random_calls((2, 4)))


def case_cat_with_empty_operands() -> Case:
    """cat ignores a 1-D empty operand despite its rank, and takes operands empty at run time."""

    class Model(nn.Module):
        def forward(self, past, new):
            return torch.cat([past.new_empty(0), past, new], dim=-2) * 2

    torch.manual_seed(0)
    sizes = [(2, 5, 3), (3, 0, 4), (1, 6, 1), (2, 3, 0), (2, 0, 0)]
    inputs = [(randn(batch, old, 4), randn(batch, new, 4)) for batch, old, new in sizes]
    rejected = [(randn(2, 0, 4), randn(3, 2, 4))]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN}, {0: DYN, 1: DYN}), rejected)


def case_broadcast_of_inferred_size_one() -> Case:
    """A dimension inferred by -1 broadcasts when it turns out to be 1."""

    class Model(nn.Module):
        def forward(self, a, b):
            return a.flatten().view(-1, 3) - b

    torch.manual_seed(0)
    sizes = [(2, 4), (3, 6), (1, 2), (4, 1), (0, 1)]
    inputs = [(randn(pairs, 6), randn(rows, 3)) for pairs, rows in sizes]
    rejected = [(randn(2, 6), randn(2, 3))]
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN}), rejected)


def case_expand_keeps_dynamic_size() -> Case:
    """-1 in expand keeps a dynamic size while another dimension grows to a dynamic size."""

    class Model(nn.Module):
        def forward(self, query, keys):
            return torch.cat([query[:, None].expand(-1, keys.shape[1], -1), keys], dim=2)

    torch.manual_seed(0)
    inputs = [
        (randn(batch, 3), randn(batch, steps, 2))
        for batch, steps in [(4, 6), (1, 5), (7, 1), (2, 0)]
    ]
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN, 1: DYN}))
