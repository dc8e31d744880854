"""Sizes and control flow that depend on data."""

import torch
from torch import nn, randn, tensor
from torch_support import DYN, Case, ints


def case_boolean_mask_selects_rows() -> Case:
    """A boolean index selects the true rows; it is not a list of zeros and ones."""

    class Model(nn.Module):
        def forward(self, x, keep):
            return x[keep] * 2, x.masked_select(keep[:, None])

    torch.manual_seed(0)
    masks = [[1, 0, 1, 1, 0], [0, 0, 0], [1, 1, 1, 1], [1], []]
    inputs = [(randn(len(mask), 3), ints(*mask).bool()) for mask in masks]
    rejected = [(randn(4, 3), ints(1, 0, 1).bool())]
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN}), rejected)


def case_mask_as_wide_as_longest_length() -> Case:
    """The largest value of a tensor sets the width of a result."""

    class Model(nn.Module):
        def forward(self, lengths):
            return lengths[:, None] > torch.arange(lengths.max().item())

    inputs = [(ints(*lengths),) for lengths in [(2, 6, 4), (9, 1, 3), (1,), (0, 0), (3, 70, 0, 5)]]
    return Case(Model().eval(), inputs, ({0: DYN},), [(ints(),), (ints(-3, -2),)])


def case_unique_with_inverse_and_counts() -> Case:
    """unique returns sorted values, with int64 positions and counts that match them."""

    class Model(nn.Module):
        def forward(self, x):
            values, inverse, counts = x.unique(return_inverse=True, return_counts=True)
            return values * counts, inverse, counts

    rows = [(3, -1, 3, 0, -1, 3), (2, 2, 2), (4, 1, -5, 0), (7,), ()]
    return Case(Model().eval(), [(ints(*row).float(),) for row in rows], ({0: DYN},))


def case_scatter_add_of_filtered_values() -> Case:
    """scatter_add sums a data-dependent number of values, with collisions or none at all."""

    class Model(nn.Module):
        def forward(self, values, bins):
            kept = (values > 0).nonzero()[:, 0]
            return values.new_zeros(4).scatter_add(0, bins[kept], values[kept])

    torch.manual_seed(0)
    inputs = [(randn(n), torch.randint(4, (n,))) for n in (9, 50, 1, 0)]
    inputs.append((-torch.ones(3), ints(0, 1, 2)))
    return Case(Model().eval(), inputs, ({0: DYN}, {0: DYN}), [(torch.ones(2), ints(0, 4))])


def case_cond_branches_differ_in_width() -> Case:
    """The branch taken decides the size of an inner dimension of the result."""

    class Model(nn.Module):
        def forward(self, narrow, a, b):
            y = torch.cond(narrow, lambda a, b: a.sin(), lambda a, b: torch.cat([a, b], 1), (a, b))
            return y + 1, y.sum(1)

    torch.manual_seed(0)
    calls = [(True, 2, 3, 5), (False, 2, 3, 5), (False, 4, 6, 1), (True, 1, 1, 7)]
    inputs = [(tensor(flag), randn(rows, m), randn(rows, n)) for flag, rows, m, n in calls]
    return Case(Model().eval(), inputs, (None, {0: DYN, 1: DYN}, {0: DYN, 1: DYN}))


def case_while_loop_may_not_run() -> Case:
    """A loop that runs zero times returns its start value; no run disturbs that value."""

    class Model(nn.Module):
        def forward(self, x, steps):
            start = x.tanh()
            _, end = torch.while_loop(
                lambda left, y: left > 0, lambda left, y: (left - 1, y * 0.5 + 1), (steps, start)
            )
            return end * 2, start + 1

    torch.manual_seed(0)
    inputs = [
        (randn(rows, 2), tensor(steps)) for rows, steps in [(4, 3), (5, 0), (1, 1), (0, 2), (3, 20)]
    ]
    return Case(Model().eval(), inputs, ({0: DYN}, None))
