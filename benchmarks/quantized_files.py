"""Models as ONNX Runtime's own tools quantize them."""

from collections.abc import Callable
from pathlib import Path

import onnx
from method import Feed
from models import CACHE
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from quality import Task


def _make(name: str, task: Task, kind: str, write: Callable[[onnx.ModelProto, Path], None]) -> Path:
    path = CACHE / f"{name}-{kind}.onnx"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        model = onnx.load(task.path)
        del model.graph.value_info[:]  # The quantizer trips over those of the dynamo exporter.
        write(model, path)
    return path


def dynamic_int8(name: str, task: Task) -> Path:
    return _make(name, task, "dynamic", quantization.quantize_dynamic)


def static_int8(name: str, task: Task) -> Path:
    feeds = iter(task.calibration)

    class Reader:
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    def write(model: onnx.ModelProto, path: Path) -> None:
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            model, path, Reader(), per_channel=True, activation_type=unsigned
        )

    return _make(name, task, "static", write)


def blocks_of_int4(name: str, task: Task) -> Path:
    def write(model: onnx.ModelProto, path: Path) -> None:
        quantizer = MatMulNBitsQuantizer(model, block_size=32, accuracy_level=4)
        quantizer.process()
        onnx.save(quantizer.model.model, path)

    return _make(name, task, "int4", write)
