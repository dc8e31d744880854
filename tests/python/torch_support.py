"""Small modules for tests, and eager PyTorch as their oracle."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.export import Dim
from torch.utils._pytree import tree_leaves

DYN = Dim.DYNAMIC


@dataclass(frozen=True)
class Case:
    """Eager PyTorch is the oracle for outputs, mutated inputs and buffers.

    Calls run in order on one module, so buffers carry over, and an output may alias
    a buffer. NaN equals NaN. Every case function is deterministic: call it again for
    a fresh copy with the same strides.
    """

    module: torch.nn.Module  # in eval mode, seeded
    inputs: list[tuple]  # inputs[0] is the export example; later ones add edge sizes
    dynamic_shapes: Any  # as torch.export.export takes it
    rejected: list[tuple] = ()  # eager raises on these, so the engine must too


class Function(torch.nn.Module):
    """A function as a module, whose arguments keep their names."""

    def __init__(self, function):
        super().__init__()
        self.forward = function


def ints(*values):
    return torch.tensor(values, dtype=torch.int64)


def random_calls(*shapes):
    """One single-argument call per shape."""
    return [(torch.randn(shape),) for shape in shapes]


def observed(function, arguments):
    """The results of a call, followed by its arguments, which it may have changed."""
    with torch.no_grad():
        values = [*tree_leaves(function(*arguments)), *arguments]
    return [v.clone() if isinstance(v, torch.Tensor) else v for v in values]


def assert_same(got, want):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4, equal_nan=True)
    for a, b in zip(got, want, strict=True):
        if isinstance(b, torch.Tensor) and not b.is_floating_point():
            assert torch.equal(a, b), "integer results differ"
        elif isinstance(b, torch.Tensor) and b.dtype == torch.float64:
            torch.testing.assert_close(a, b, rtol=1e-12, atol=1e-12, equal_nan=True)
        elif isinstance(b, int):
            assert a == b, f"{a} != {b}"
