"""The contenders, each at its best ordinary settings.

Each imports its own library, so that a process that measures one loads no other.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anyshape
from method import Feed, Runner

AllOutputs = Callable[[Feed], Sequence[Any]]


def our_engine(engine: anyshape.Engine) -> Runner:
    first = engine.outputs[0].name
    return lambda feed: engine.run(feed)[first]


def ours(path: Path, threads: int, **options: Any) -> Runner:
    return our_engine(anyshape.compile(path, threads=threads, **options))


def onnx_runtime_session(path: Path, threads: int) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return ort.InferenceSession(path, options, ["CPUExecutionProvider"])


def onnx_runtime_outputs(path: Path, threads: int) -> AllOutputs:
    session = onnx_runtime_session(path, threads)
    return lambda feed: session.run(None, feed)


def onnx_runtime(path: Path, threads: int) -> Runner:
    run = onnx_runtime_outputs(path, threads)
    return lambda feed: run(feed)[0]


def openvino_model(model: Any, threads: int, **more: object) -> Any:
    """Compiles a file or an `openvino.Model`. Left alone, it would round float32 to bfloat16."""
    import openvino as ov

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    return ov.Core().compile_model(model, "CPU", settings | more)


def openvino_outputs(path: Path, threads: int) -> AllOutputs:
    request = openvino_model(path, threads).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True).to_tuple()


def openvino(path: Path, threads: int) -> Runner:
    run = openvino_outputs(path, threads)
    return lambda feed: run(feed)[0]


def pytorch(module: Any, threads: int, backend: Any = None) -> Runner:
    """Eager, or torch.compile with dynamic shapes. The module returns one tensor."""
    import torch

    torch.set_num_threads(threads)
    function = torch.compile(module, dynamic=True, backend=backend) if backend else module

    @torch.no_grad()
    def run(feed: Feed) -> object:
        return function(**{name: torch.from_numpy(value) for name, value in feed.items()})

    return run


FROM_FILE: dict[str, Callable[[Path, int], Runner]] = {
    "anyshape": ours,
    "ORT": onnx_runtime,
    "OpenVINO": openvino,
}
