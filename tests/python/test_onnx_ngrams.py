import itertools

import anyshape
import numpy as np
import pytest
from onnx_support import assert_same, integers, oracle, parse

TOKENS = [-7, 0, 3, 2**60, 2**60 + 1]


def vectorizer(shape, **attributes):
    text = ", ".join(f"{name} = {value}" for name, value in attributes.items())
    return parse(f"g (int64{shape} x) => (float[] y) {{ y = TfIdfVectorizer<{text}>(x) }}")


def random_pool():
    """Three tokens, 12 pairs and 40 triples, in a shuffled order of outputs."""
    random = np.random.default_rng(0)
    levels = [
        random.permutation(list(itertools.product(TOKENS, repeat=length)))[:count].ravel()
        for length, count in [(1, 3), (2, 12), (3, 40)]
    ]
    return {
        "pool_int64s": np.concatenate(levels).tolist(),
        "ngram_counts": [0, 3, 27],
        "ngram_indexes": random.permutation(55).tolist(),
        "weights": random.uniform(0.5, 2, 55).round(3).tolist(),
    }


@pytest.mark.parametrize(
    ("mode", "shortest", "longest", "skips"),
    [("TF", 1, 3, 0), ("TFIDF", 1, 2, 2), ("IDF", 2, 3, 1), ("TF", 3, 3, 50), ("TF", 1, 1, 3)],
)
def test_counts_match_onnx_runtime(mode, shortest, longest, skips, reloaded):
    model = vectorizer(
        "[batch, n]",
        mode=f'"{mode}"',
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=skips,
        **random_pool(),
    )
    engine, session = reloaded(model), oracle(model)
    for shape in (1, 1), (2, 2), (3, 40), (1, 300), (2, 0):
        feed = {"x": np.array([*TOKENS, 5])[integers(0, 6, shape)]}
        assert_same(engine.run(feed), session.run(None, feed), 1e-5)
    assert engine(np.zeros((0, 4), np.int64)).shape == (0, 55)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pool_int64s": [1, 2, 1, 2]}, "an n-gram twice"),
        ({"pool_int64s": [1, 2, 3]}, "whole n-grams"),
        ({"ngram_indexes": [0]}, "more n-grams than ngram_indexes"),
        ({"ngram_indexes": [0, -1]}, "places in the output"),
        ({"pool_strings": '["a"]'}, "strings"),
    ],
)
def test_bad_pools_are_refused(change, message):
    attributes = {
        "mode": '"TF"',
        "min_gram_length": 2,
        "max_gram_length": 2,
        "max_skip_count": 0,
        "pool_int64s": [1, 2, 2, 1],
        "ngram_counts": [0, 0],
        "ngram_indexes": [1, 0],
    }
    assert anyshape.compile(vectorizer("[n]", **attributes))([1, 2, 1, 2]).tolist() == [1, 2]
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(vectorizer("[n]", **attributes | change))
