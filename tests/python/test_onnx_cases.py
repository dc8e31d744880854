import importlib
import pkgutil

import anyshape
import onnx_cases
import pytest
from onnx_support import assert_same, oracle

CASES = {
    name.removeprefix("case_"): make
    for module in pkgutil.iter_modules(onnx_cases.__path__)
    for name, make in vars(importlib.import_module(f"onnx_cases.{module.name}")).items()
    if name.startswith("case_")
}


@pytest.mark.parametrize("name", CASES)
def test_case(name, reloaded):
    case = CASES[name]()
    engine, expected = reloaded(case.model), oracle(case.model)
    # Refusals come first: the engine must still be right after them.
    for feed in case.rejected:
        with pytest.raises(anyshape.Error):
            engine.run(feed)
    for feed in case.inputs:
        assert_same(engine.run(feed), expected.run(None, feed), case.tolerance)
