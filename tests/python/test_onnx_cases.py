import anyshape
import pytest
from case_list import collect_cases
from onnx_support import assert_same, oracle

CASES = collect_cases("onnx_cases")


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
