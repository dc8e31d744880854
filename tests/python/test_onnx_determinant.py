import anyshape
import numpy as np
import pytest
from onnx_support import floats, parse


def test_matrices_of_any_size(reloaded):
    engine = reloaded(parse("g (float[a, b, m, n] x) => (float[a, b] y) { y = Det(x) }"))
    for a, b, size in (1, 1, 1), (2, 3, 2), (4, 1, 7), (1, 2, 30), (2, 2, 0), (0, 3, 4):
        x = floats(a, b, size, size)
        want = np.linalg.det(x.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(engine(x), want, 1e-6, strict=True)
    with pytest.raises(anyshape.Error, match="square matrices, but got 2 by 3"):
        engine(floats(1, 1, 2, 3))


def test_pivots_that_are_zero_or_tiny():
    engine = anyshape.compile(parse("g (double[3, 3] x) => (double y) { y = Det(x) }"))
    assert engine(np.eye(3)[[1, 0, 2]]) == -1
    assert engine(np.eye(3)[[1, 2, 0]]) == 1
    assert engine([[0, 1, 2], [0, 3, 4], [0, 5, 7]]) == 0
    assert engine([[1e-20, 1, 1], [1, 1, 0], [1, 0, 1]]) == pytest.approx(-2)
    assert np.isnan(engine(np.diag([1, np.nan, 1])))
