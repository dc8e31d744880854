"""Small ONNX models for tests, and ONNX Runtime as their oracle."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime as ort


@dataclass(frozen=True)
class Case:
    """One model, compiled once, and the feeds it must run or refuse."""

    model: onnx.ModelProto
    # At least four feeds of different shapes, edge sizes (0, 1) included where legal.
    inputs: list[dict[str, np.ndarray]]
    # Feeds that are invalid for the model: the engine must raise, never return values.
    rejected: list[dict[str, np.ndarray]] = ()
    # Relative and absolute bound on float outputs. Shapes, types and integers match exactly.
    tolerance: float = 1e-4


def parse(graph, opsets='"": 19', **initializers):
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]> {graph}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(v, k) for k, v in initializers.items()
    )
    return model


def floats(*shape, stream=0):
    """Normal float32 values that depend only on the arguments."""
    return np.random.default_rng([stream, *shape]).standard_normal(shape, np.float32)


def integers(low, high, shape, dtype=np.int64):
    """Values in [low, high) that depend only on the arguments."""
    return np.random.default_rng(shape).integers(low, high, shape, dtype)


def feeds(names, *rows):
    """One feed of floats per row; a row holds one shape for each of the space-separated names."""
    names = names.split()
    rows = rows if len(names) > 1 else [(shape,) for shape in rows]
    return [{name: floats(*row[i], stream=i) for i, name in enumerate(names)} for row in rows]


def oracle(model):
    """A session for a path or a ModelProto, with no optimizations."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return ort.InferenceSession(source, options)


def assert_same(outputs, expected, tolerance=1e-4):
    for got, want in zip(outputs.values(), expected, strict=True):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


def relative_error(got, want):
    assert got.shape == want.shape
    return np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want)


def tokens(batch, length, names, vocabulary=1000, padded=True):
    """A feed for a text encoder. With `padded`, rows after the first end in padding."""
    random = np.random.default_rng([batch, length])
    lengths = random.integers(1, length + 1, batch) if padded else np.full(batch, length)
    lengths[0] = length
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    values = {
        "input_ids": random.integers(0, vocabulary, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, mask.shape) * mask,
    }
    return {name: values[name] for name in names}
