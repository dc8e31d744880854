"""Element types, and values at the edges."""

import torch
from torch import nn, randn, tensor
from torch.nn import functional
from torch_support import DYN, Case, ints, random_calls


def case_quantized_linear() -> Case:
    """int8, float16 and bfloat16 conversions work on tensors whose sizes are dynamic."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", torch.randint(-127, 128, (6, 8), dtype=torch.int8))
            self.register_buffer("scale", torch.rand(6, 1) / 127)

        def forward(self, x):
            codes = (x * 64).round().clamp(-128, 127).to(torch.int8)
            y = nn.functional.linear(codes.float() / 64, self.weight.float() * self.scale)
            return y, codes, x.half().float(), x.bfloat16().float()

    torch.manual_seed(0)
    inputs = [
        (randn(batch, steps, 8),) for batch, steps in [(2, 5), (7, 3), (1, 1), (1, 33), (0, 4)]
    ]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},))


def case_attention_with_fully_masked_rows() -> Case:
    """A query that may attend to no key yields zeros, not NaN."""

    class Model(nn.Module):
        def forward(self, q, kv, allowed):
            return functional.scaled_dot_product_attention(q, kv, kv, attn_mask=allowed)

    def call(batch, queries, keys):
        allowed = torch.rand(batch, 1, queries, keys) < 0.7
        allowed[0, :, -1] = False
        return randn(batch, 2, queries, 8), randn(batch, 2, keys, 8), allowed

    torch.manual_seed(0)
    inputs = [call(3, 4, 6), call(2, 1, 9), call(1, 5, 1), call(1, 1, 1), call(2, 17, 33)]
    return Case(
        Model().eval(), inputs, ({0: DYN, 2: DYN}, {0: DYN, 2: DYN}, {0: DYN, 2: DYN, 3: DYN})
    )


def case_statistics_of_empty_rows() -> Case:
    """Over zero elements the mean and variance are NaN and the sum is 0."""

    class Model(nn.Module):
        def forward(self, x):
            variance, mean = torch.var_mean(x, dim=1)
            return variance, mean, x.sum(1)

    torch.manual_seed(0)
    return Case(
        Model().eval(), random_calls((3, 6), (1, 4), (2, 1), (4, 0), (0, 5)), ({0: DYN, 1: DYN},)
    )


def case_remainder_of_large_int64() -> Case:
    """Integer remainder and floor division are exact over the whole int64 range."""

    class Model(nn.Module):
        def forward(self, ids):
            return ids % 1_000_003, ids // 1_000_003, ids.fmod(1_000_003)

    torch.manual_seed(0)
    inputs = [(torch.randint(-(2**62), 2**62, (n,)),) for n in (5, 40, 1, 0)]
    inputs.append((ints(2**63 - 1, -(2**63), 2**53 + 1, -1),))
    return Case(Model().eval(), inputs, ({0: DYN},))


def case_float64_padding_and_comparison() -> Case:
    """float64 values that differ only beyond float32 precision stay distinct."""

    class Model(nn.Module):
        def forward(self, x):
            previous = functional.pad(x, (1, 0), value=0.1)[:, :-1]
            return x > previous, (x - previous) * 1e12

    torch.manual_seed(0)
    shapes = [(3, 6), (2, 17), (4, 1), (1, 2)]
    inputs = [(0.1 + 1e-12 * randn(shape, dtype=torch.float64),) for shape in shapes]
    return Case(Model().eval(), inputs, ({0: DYN, 1: DYN},))


def case_embedding_index_out_of_range() -> Case:
    """An embedding id outside the table, negative ones included, is an error."""
    torch.manual_seed(0)
    inputs = [(torch.randint(10, shape),) for shape in [(2, 5), (4, 3), (1, 1), (3, 0)]]
    rejected = [(tensor([[0, 1], [2, bad]]),) for bad in (10, -1, 2**32)]
    return Case(nn.Embedding(10, 4).eval(), inputs, ({0: DYN, 1: DYN},), rejected)
