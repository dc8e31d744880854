"""Models as ONNX Runtime's own tools quantize them."""

from collections.abc import Callable
from pathlib import Path

import onnx
from method import Feed
from models import ModelFile, cached
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from quality import Task

Source = Task | ModelFile
Writer = Callable[[onnx.ModelProto, Path], None]
# The quantizer cannot infer the types that ONNX Runtime's fused operators give.
OPTIONS = {"DefaultTensorType": onnx.TensorProto.FLOAT}
PER_CHANNEL_OPSET = 13


def _make(name: str, source: Source, kind: str, write: Writer) -> Path:
    def load_and_write(path: Path) -> None:
        model = onnx.load(source.path)
        del model.graph.value_info[:]  # The quantizer trips over those of the dynamo exporter.
        write(model, path)

    return cached(f"{name}-{kind}.onnx", load_and_write)


def dynamic_int8(name: str, source: Source, operators: list[str] | None = None) -> Path:
    def write(model: onnx.ModelProto, path: Path) -> None:
        quantization.quantize_dynamic(model, path, operators, extra_options=OPTIONS)

    return _make(name, source, "dynamic", write)


def static_int8(name: str, source: Source, operators: list[str] | None = None) -> Path:
    feeds = iter(source.calibration)

    class Reader:
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    def write(model: onnx.ModelProto, path: Path) -> None:
        if model.opset_import[0].version < PER_CHANNEL_OPSET:
            model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
        quantization.quantize_static(
            model,
            path,
            Reader(),
            op_types_to_quantize=operators,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )

    return _make(name, source, "static", write)


def blocks_of_int4(name: str, source: Source) -> Path:
    def write(model: onnx.ModelProto, path: Path) -> None:
        quantizer = MatMulNBitsQuantizer(model, block_size=32, accuracy_level=4)
        quantizer.process()
        onnx.save(quantizer.model.model, path)

    return _make(name, source, "int4", write)
