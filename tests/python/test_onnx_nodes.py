"""ONNX's own node tests, read from the installed package. Each passes or is refused."""

from pathlib import Path

import anyshape
import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

NOISY = {"test_dft_inverse", "test_dft_inverse_opset19"}


def load_tensors(folder, prefix, infos):
    paths = (folder / f"{prefix}_{index}.pb" for index in range(len(infos)))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def passes(test, symbolic):
    folder = Path(test.model_dir)
    model = onnx.load(folder / "model.onnx")
    for index, info in enumerate(model.graph.input if symbolic else []):
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            dim.dim_param = f"input{index}_dim{axis}"
    try:
        engine = anyshape.compile(model)
        for data in folder.glob("test_data_set_*"):
            outputs = engine.run(
                {
                    info.name: value
                    for info, value in zip(
                        model.graph.input,
                        load_tensors(data, "input", model.graph.input),
                        strict=True,
                    )
                }
            )
            for got, want in zip(
                outputs.values(), load_tensors(data, "output", model.graph.output), strict=True
            ):
                assert got.dtype == want.dtype, test.name
                if test.name in NOISY:
                    # These expect float32 noise of 2e-7, within 1e-7, where the true value is 0.
                    spectrum = load_tensors(data, "input", model.graph.input)[0].astype(np.float64)
                    exact = np.fft.ifft(spectrum.view(np.complex128), axis=1)
                    want = exact.view(np.float64).astype(np.float32)
                if want.dtype.kind == "V":  # NumPy cannot compare bfloat16.
                    got, want = got.astype(np.float32), want.astype(np.float32)
                Runner.assert_similar_outputs([want], [got], test.rtol, test.atol, test.name)
    except anyshape.Error:
        return False
    return True


@pytest.mark.parametrize(("symbolic", "least"), [(False, 1675), (True, 1675)])
def test_node_suite_has_no_wrong_values(symbolic, least):
    # The Bernoulli tests hold one draw of NumPy's. test_onnx_random.py checks the distribution.
    tests = [test for test in load_model_tests(kind="node") if "bernoulli" not in test.name]
    assert sum(passes(test, symbolic) for test in tests) >= least


def test_docs_list_every_operator(root):
    section = (root / "docs/onnx.md").read_text().split("## Operators")[1].split("\n\n")[1]
    assert section.replace(",", " ").split() == anyshape._native.onnx_operators()
