"""Random graphs in which values lie inside concats, scatters and caches, against NumPy."""

import anyshape
import numpy as np
import pytest
from onnx_support import floats, parse

CONSTANTS = {"first": [0], "last": [-1], "far": [-(2**62)], "one": [1], "corner": [[0, 0]]}
CONSTANTS = {name: np.array(value) for name, value in CONSTANTS.items()}


def put(x):
    x = x.copy()
    x[0, 0] = 7
    return x


# Each keeps the two rows, and at least one column.
STEPS = [
    ("Neg({})", lambda a: -a),
    ("Abs({})", np.abs),
    ("Slice({}, last, far, one, last)", lambda a: a[:, ::-1]),
    ("Slice({}, first, one, one)", lambda a: a[:, :1]),
    ("ScatterND({}, corner, seven)", put),
    ("Concat<axis = 1>({}, {})", lambda *parts: np.concatenate(parts, 1)),
    ("Concat<axis = 1>({}, {}, {})", lambda *parts: np.concatenate(parts, 1)),
]


@pytest.mark.parametrize("seed", range(10))
def test_values_that_share_memory_stay_apart(seed):
    random = np.random.default_rng(seed)
    for _ in range(30):
        steps = []
        for number in range(2, 10):
            text, function = STEPS[random.integers(len(STEPS))]
            operands = np.maximum(number - random.geometric(0.4, text.count("{}")), 0)
            steps.append((text.format(*(f"v{i}" for i in operands)), function, operands))
        added, *outputs = (int(i) for i in random.choice(np.arange(2, 10), 3, replace=False))
        body = "  ".join(f"v{i} = {step[0]}" for i, step in enumerate(steps, 2))
        model = parse(
            f"""g (float[2, n] v0, float[2, m] v1) => (float v{outputs[0]}, float v{outputs[1]},
                float next) {{ {body}  next = Concat<axis = 1>(v0, v{added}) }}""",
            seven=np.array([7], np.float32),
            **CONSTANTS,
        )
        session, past = anyshape.compile(model).session({"next": "v0"}), floats(2, 3)
        for call in range(3):
            values = [past, floats(2, call + 1, stream=1)]
            for _, function, operands in steps:
                values.append(function(*(values[i] for i in operands)))
            got = session.run({"v1": values[1]} | ({} if call else {"v0": past}))
            for i in outputs:
                np.testing.assert_array_equal(got[f"v{i}"], values[i], body)
            past = np.concatenate([past, values[added]], 1)
