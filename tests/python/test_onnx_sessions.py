import anyshape
import numpy as np
import pytest
from onnx_support import floats, parse


@pytest.fixture(scope="module")
def engine():
    return anyshape.compile(
        parse(
            """g (float[batch, new, 2] x, float[batch, old, 2] past_0)
                => (float[?, ?, 2] present_0, float[?, 1, 2] total) <int64[1] time = {1}> {
                present_0 = Concat<axis = 1>(past_0, x)
                total = ReduceSum(present_0, time)
            }"""
        )
    )


@pytest.mark.parametrize("carry", ["auto", {"present_0": "past_0"}])
def test_a_cache_starts_empty_and_grows(engine, carry):
    session, x = engine.session(carry), floats(3, 6, 2)
    for start, end in (0, 4), (4, 5), (5, 6):
        outputs = session.run({"x": x[:, start:end]})
        assert list(outputs) == ["total"]
        np.testing.assert_allclose(outputs["total"], x[:, :end].sum(1, keepdims=True), atol=1e-5)


def test_copying_resetting_and_failing(engine):
    session, one = engine.session("auto"), np.ones((1, 1, 2), np.float32)
    session(one)
    fork = session.copy()
    with pytest.raises(anyshape.Error):
        session(np.ones((2, 1, 2), np.float32))
    assert [session(one).max(), fork(3 * one).max(), fork(one, past_0=9 * one).max()] == [2, 4, 10]
    session.reset()
    assert session(np.ones((2, 1, 2), np.float32)).max() == 1


def test_bad_carries(engine):
    for carry, message in (
        ({"future": "past_0"}, 'no output named "future"'),
        ({"present_0": "past_0", "total": "past_0"}, "Two outputs"),
        (["present_0"], "dict of names"),
    ):
        with pytest.raises(anyshape.Error, match=message):
            engine.session(carry)
