import anyshape
import numpy as np
import pytest
from onnx_support import assert_same, floats, parse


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


GROWING = {
    "along the first axis": ("[n, 2] x, float[m, 2] past", "Concat<axis = 0>(past, x)", 0),
    "along the last axis": ("[2, n] x, float[2, m] past", "Concat<axis = 1>(past, x)", 1),
    "by a computed part": ("[2, n, 2] x, float[2, m, 2] past", "Concat<axis = 1>(past, y, x)", 1),
    "at the front": ("[2, n, 2] x, float[2, m, 2] past", "Concat<axis = 1>(x, past)", 1),
}


@pytest.mark.parametrize(("inputs", "present", "axis"), GROWING.values(), ids=GROWING)
def test_sessions_match_calls_that_pass_the_cache(inputs, present, axis):
    engine = anyshape.compile(
        parse(
            f"""g (float{inputs}, int64[1] at) => (float present, float flat, float old, float one)
                <int64[1] any = {{-1}}> {{
                y = Neg(x)
                present = {present}
                flat = Reshape(present, any)
                old = Identity(past)
                one = Gather(flat, at)
            }}"""
        )
    )
    random = np.random.default_rng(0)

    def part(length):
        shape = [2] * len(engine.inputs[0].shape)
        shape[axis] = length
        return random.standard_normal(shape, np.float32)

    pairs = [[engine.session("auto"), part(0)]]
    for step in range(120):
        pair = pairs[random.integers(len(pairs))]
        session, past = pair
        feed = {"x": part(random.choice([0, 1, 1, 2, 30]) if step else 1), "at": np.array([0])}
        if step % 7 == 3:
            with pytest.raises(anyshape.Error, match="must be in"):
                session.run({"x": part(1), "at": np.array([10**9])})
        if step % 25 == 9:
            pairs.append([session.copy(), past])
        if step % 40 == 39:
            feed["past"] = part(3)
        want = engine.run({"past": past} | feed)
        pair[1] = want.pop("present")
        assert_same(session.run(feed), want.values(), 0)


def test_a_cache_passes_between_plans():
    engine = anyshape.compile(
        parse(
            """g (float[2, n] x, float[2, k] shift, float[2, m] past) => (float present, float all)
            { y = Add(x, shift)  present = Concat<axis = 1>(past, y)  all = Neg(present) }"""
        )
    )
    session, parts = engine.session("auto"), []
    for length, shifts in (2, 2), (3, 1), (1, 1), (1, 4), (40, 40), (2, 1):
        x, shift = floats(2, length), floats(2, shifts, stream=1)
        parts.append(x + shift)
        np.testing.assert_array_equal(session(x, shift), -np.concatenate(parts, 1))
