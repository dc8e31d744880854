"""PyTorch's own samples for each operator, exported with dynamic dims.

A sample passes, or uses something that anyshape declines. By default each operator gets a few
samples. Set ANYSHAPE_OPINFO=all for every sample, in more types and decomposed too.
"""

import os
import re
import warnings

import anyshape
import pytest
import torch
from torch.export import Dim
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

THOROUGH = os.environ.get("ANYSHAPE_OPINFO") == "all"
DTYPES = [torch.float32, torch.int64, torch.bool] if THOROUGH else [torch.float32]
QUICK_SAMPLES = 3
GIVE_UP_AFTER = 4  # Samples in a row that use an operator with no converter.

# Their values are unspecified or random.
UNSPECIFIED = re.compile(r"(new_)?empty.*|resize_(as_)?|.*dropout.*|jiterator.*")
DECLINED = re.compile(
    "does not support|not supported|supported only|must be a constant|must hold integers"
    "|training mode|random|It works (on|along)|reinterprets|layout in memory|start its storage"
    "|boolean scalar|interpolates integers|It needs a matrix, and vectors"
)


class Call(torch.nn.Module):
    """Takes a sample's tensors, and holds the rest of it."""

    def __init__(self, op, sample):
        super().__init__()
        self.op = op.op
        self.leaves, self.tree = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.places = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, torch.Tensor)]
        self.example = [self.leaves[i] for i in self.places]
        self.leaves = [None if i in self.places else leaf for i, leaf in enumerate(self.leaves)]

    def forward(self, tensors):
        leaves = list(self.leaves)
        for place, tensor in zip(self.places, tensors, strict=True):
            leaves[place] = tensor
        args, kwargs = pytree.tree_unflatten(leaves, self.tree)
        return pytree.tree_leaves(self.op(*args, **kwargs))


def export(op, sample):
    """The program, its inputs and eager's results, or None if PyTorch cannot give them."""
    if op.name in ("sort", "argsort"):
        # Otherwise the order of equal elements is unspecified, and eager's is no oracle.
        sample.kwargs["stable"] = True
    call = Call(op, sample)
    example, call.example = call.example, None
    try:
        tensors = [tensor.clone(memory_format=torch.contiguous_format) for tensor in example]
        expected = call([tensor.clone() for tensor in tensors])
        axes = [dict.fromkeys(range(tensor.ndim), Dim.AUTO) for tensor in tensors]
        program = torch.export.export(call, (tensors,), dynamic_shapes=(axes,))
    except Exception:
        return None
    return program, tensors, expected


def decomposed(program):
    try:
        return [program.run_decompositions()]
    except Exception:
        return []


def agrees(program, tensors, expected):
    """Whether PyTorch's own run of a program gives eager's answer, as a decomposition may not."""
    try:
        assert_close(program.module()([tensor.clone() for tensor in tensors]), expected)
    except Exception:
        return False
    return True


def assert_close(got, expected):
    torch.testing.assert_close(
        list(map(torch.as_tensor, got)),
        list(map(torch.as_tensor, expected)),
        rtol=1e-4,
        atol=1e-4,
        equal_nan=True,
    )


def canonical(op, results):
    """Which of several equal elements topk picks is unspecified."""
    return results[:1] if op.name == "topk" else results


def check(op, program, tensors, expected):
    """Returns whether the operators are known, and whether the sample ran."""
    try:
        got = anyshape.compile(program)([tensor.clone() for tensor in tensors])
        assert_close(canonical(op, got), canonical(op, expected))
    except anyshape.Error as error:
        if DECLINED.search(str(error)):
            return "does not support" not in str(error), False
        if agrees(program, tensors, expected):
            raise
        return True, False
    except AssertionError:
        if agrees(program, tensors, expected):
            raise
        return True, False
    return True, True


def samples(op, dtype):
    torch.manual_seed(0)
    every = list(op.sample_inputs("cpu", dtype))
    return every if THOROUGH else every[:: -max(len(every) // QUICK_SAMPLES, 1)][:QUICK_SAMPLES]


def each_sample(op):
    for dtype in [dtype for dtype in DTYPES if op.supports_dtype(dtype, "cpu")] or [torch.int64]:
        for sample in samples(op, dtype) if op.supports_dtype(dtype, "cpu") else []:
            yield dtype, sample


@pytest.mark.parametrize(
    "op", [op for op in op_db if not UNSPECIFIED.fullmatch(op.name)], ids=lambda op: op.full_name
)
def test_samples(op, record_property):
    passed = unknown = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for dtype, sample in each_sample(op):
            if unknown >= GIVE_UP_AFTER:
                break
            if (exported := export(op, sample)) is None:
                unknown += not passed
                continue
            program, tensors, expected = exported
            try:
                is_known, ran = check(op, program, tensors, expected)
                for variant in decomposed(program) if THOROUGH and ran and passed < 3 else []:
                    check(op, variant, tensors, expected)
            except Exception as error:
                raise AssertionError(f"{dtype} {sample.summary()}\n{error}") from error
            passed += ran
            unknown = 0 if is_known else unknown + 1
    record_property("samples", passed)
    if not passed:
        pytest.skip("no sample is both exportable and accepted")
