import numpy as np
from onnx_support import parse

X = np.zeros((400, 500), np.float32)


def test_distributions_and_independence(reloaded):
    engine = reloaded(
        parse(
            """g (float[m, n] x) => (float[m, n] a, float[m, n] b, float[m, n] u, float[m, n] s) {
                a = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
                b = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
                u = RandomUniformLike<low = -1.0, high = 5.0>(x)
                s = RandomNormalLike<seed = 7.0>(x)
            }"""
        )
    )
    (a, b, u, seeded), (again, _, _, seeded_again) = engine(X), engine(X)
    # Each bound is more than ten standard errors wide.
    np.testing.assert_allclose([a.mean(), a.std(), u.mean(), u.var()], [3, 2, 2, 3], atol=0.07)
    assert -1 <= u.min() < u.max() <= 5
    for other in b, again, np.roll(a, 1), u:
        assert abs(np.corrcoef(a.ravel(), other.ravel())[0, 1]) < 0.03
    np.testing.assert_array_equal(seeded, seeded_again)


def test_bernoulli_follows_its_probabilities(reloaded):
    engine = reloaded(parse("g (float[m, n] p) => (float[m, n] y) { y = Bernoulli(p) }"))
    chances = np.array([0, 0.25, 0.9, 1], np.float32)
    draws = engine(np.tile(chances, (100_000, 1)))
    assert set(np.unique(draws)) == {0, 1}
    assert draws[:, 0].max() == 0
    assert draws[:, 3].min() == 1
    np.testing.assert_allclose(draws.mean(0), chances, atol=0.02)
