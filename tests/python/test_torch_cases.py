"""Every case through each PyTorch route, with no fallback."""

import anyshape
import pytest
import torch
from case_list import collect_cases
from torch_support import assert_same, observed

CASES = collect_cases("torch_cases")
each_case = pytest.mark.parametrize("make_case", CASES.values(), ids=CASES)


def export(make_case):
    case = make_case()
    return torch.export.export(case.module, case.inputs[0], dynamic_shapes=case.dynamic_shapes)


def check_within_guards(make_case, function, program):
    """A call outside the program's own guards may be refused, and is never answered wrongly."""
    eager, ours, guarded = make_case(), make_case(), make_case()
    for index, arguments in enumerate(ours.inputs):
        want = observed(eager.module, eager.inputs[index])
        try:
            got = observed(function, arguments)
        except anyshape.Error:
            with pytest.raises((AssertionError, ArithmeticError, RuntimeError)):
                observed(program.module(), guarded.inputs[index])
        else:
            assert_same(got, want)
    for arguments in ours.rejected:
        with pytest.raises(anyshape.Error):
            observed(function, arguments)


@each_case
def test_saved_program(make_case, reloaded, tmp_path):
    program = export(make_case)
    torch.export.save(program, tmp_path / "model.pt2")
    check_within_guards(make_case, reloaded(tmp_path / "model.pt2"), program)


@each_case
def test_decomposed_program(make_case):
    program = export(make_case).run_decompositions()
    check_within_guards(make_case, anyshape.compile(program), program)


@each_case
def test_compiled_module(make_case):
    program = export(make_case)
    module = anyshape.torch.compile(program, require_full_compilation=True)
    check_within_guards(make_case, module, export(make_case))


@each_case
@torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True)
def test_torch_compile(make_case):
    torch.compiler.reset()
    eager, ours = make_case(), make_case()
    options = {"require_full_compilation": True}
    compiled = torch.compile(ours.module, backend="anyshape", dynamic=True, options=options)
    for arguments, same_arguments in zip(ours.inputs, eager.inputs, strict=True):
        assert_same(observed(compiled, arguments), observed(eager.module, same_arguments))
        assert_same(list(ours.module.buffers()), list(eager.module.buffers()))
    for arguments in ours.rejected:
        with pytest.raises((anyshape.Error, RuntimeError, IndexError, ValueError)):
            observed(compiled, arguments)
