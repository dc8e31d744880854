"""The contenders, each at its best ordinary settings for float32."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anyshape
import onnxruntime as ort
import openvino as ov
import torch
from method import Feed, Runner

AllOutputs = Callable[[Feed], Sequence[Any]]


def our_engine(engine: anyshape.Engine) -> Runner:
    first = engine.outputs[0].name
    return lambda feed: engine.run(feed)[first]


def onnx_runtime_outputs(path: Path, threads: int) -> AllOutputs:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def onnx_runtime(path: Path, threads: int) -> Runner:
    run = onnx_runtime_outputs(path, threads)
    return lambda feed: run(feed)[0]


def optimize_for_onnx_runtime(path: Path, target: Path) -> Path:
    """Applies ONNX Runtime's transformer optimizer."""
    from onnxruntime.transformers.optimizer import optimize_model

    if not target.exists():
        optimize_model(str(path), "bert", opt_level=0).save_model_to_file(str(target))
    return target


def openvino_outputs(path: Path, threads: int) -> AllOutputs:
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = ov.Core().compile_model(str(path), "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True).to_tuple()


def openvino(path: Path, threads: int) -> Runner:
    run = openvino_outputs(path, threads)
    return lambda feed: run(feed)[0]


def pytorch(module: torch.nn.Module, threads: int, backend: Any = None) -> Runner:
    """Eager, or torch.compile with dynamic shapes. The module returns one tensor."""
    torch.set_num_threads(threads)
    function = torch.compile(module, dynamic=True, backend=backend) if backend else module

    @torch.no_grad()
    def run(feed: dict[str, object]) -> object:
        return function(**{name: torch.from_numpy(value) for name, value in feed.items()})

    return run  # type: ignore[return-value]
