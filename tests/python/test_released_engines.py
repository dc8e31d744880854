"""An engine of each released format still opens, whole. The files in tests/data never change.

To add one for a new format, run this file with the path to write.
"""

import sys
from pathlib import Path

import anyshape
import pytest
import torch
from torch.nn import functional
from torch_support import DYN, assert_same, observed

DATA = Path(__file__).parents[1] / "data"


class EveryPrimitive(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(64.0).reshape(8, 8).sin())
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, ids, steps):
        self.calls += 1
        h = functional.layer_norm(functional.gelu(x @ self.weight), [8]) + self.weight[ids]
        h = functional.scaled_dot_product_attention(h[None], h[None], x[None], is_causal=True)[0]
        h = h.index_put([ids[:1] * 0], self.calls, True).cumsum(0)
        h = torch.cond(x.sum() > 0, lambda a: a.sin(), lambda a: torch.cat([a, a]), [h])
        _, h = torch.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a / 2), [ids[0], h])
        return h.t().flatten() * steps, x.sort(1).indices, x[x[:, 0] > 0].sum(0)


@pytest.mark.parametrize("path", sorted(DATA.glob("*.engine")), ids=lambda path: path.stem)
def test_released_engine(path):
    engine, module = anyshape.load(path), EveryPrimitive()
    torch.manual_seed(0)
    for rows, shift in (2, 1), (9, -1), (30, 0):
        arguments = torch.randn(rows, 8) + shift, torch.arange(rows) % 8, rows + 3
        assert_same(observed(engine, arguments), observed(module, arguments))


if __name__ == "__main__":
    example = torch.ones(5, 8), torch.arange(5), 4
    program = torch.export.export(
        EveryPrimitive(), example, dynamic_shapes=({0: DYN}, {0: DYN}, DYN)
    )
    anyshape.compile(program).save(sys.argv[1])
