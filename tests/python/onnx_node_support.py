"""Models of one operator, compiled once and compared at several shapes."""

import anyshape
import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, oracle


def feed_of(inputs):
    return {f"x{i}": x for i, x in enumerate(inputs) if x is not None}


def one_node(op, calls, outputs=1, opset=22, symbolic=False, **attributes):
    """`calls` are lists of inputs, with None for those left out.

    A dim is fixed if all calls agree on it, unless `symbolic` gives each a name of its own.
    """
    domain, _, op_type = op.rpartition(".")
    feeds = [feed_of(call) for call in calls]

    def declare(name, x):
        dims = [
            size
            if not symbolic and all(feed[name].shape[axis] == size for feed in feeds)
            else f"{name}_{axis}"
            for axis, size in enumerate(x.shape)
        ]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), dims)

    results = [f"y{i}" for i in range(outputs)]
    names = ["" if x is None else f"x{i}" for i, x in enumerate(calls[0])]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, domain=domain, **attributes)],
        "g",
        [declare(name, x) for name, x in feeds[0].items()],
        [onnx.ValueInfoProto(name=name) for name in results],
    )
    opsets = [helper.make_opsetid(*pair) for pair in {domain: 1, "": opset}.items()]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def runtime(model, inputs):
    return oracle(model).run(None, feed_of(inputs))


def reference(model, inputs):
    return ReferenceEvaluator(model).run(None, feed_of(inputs))


def check(op, calls, expected=runtime, tolerance=1e-4, **options):
    """Compares all calls on an engine with some fixed dims, and on one with none.

    Returns the first of the two.
    """
    models = [one_node(op, calls, symbolic=symbolic, **options) for symbolic in (False, True)]
    engines = [anyshape.compile(model) for model in models]
    for call in calls:
        wanted = expected(models[0], call)
        for engine in engines:
            assert_same(engine.run(feed_of(call)), wanted, tolerance)
    return engines[0]


def int32(values):
    return np.array(values, np.int32)
