"""ONNX files that are made from others."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from models import ModelFile, cached
from onnx import helper, numpy_helper


def _edited(name: str, source: Path, edit: Callable[[onnx.GraphProto], None]) -> Path:
    def write(path: Path) -> None:
        model = onnx.load(source)
        edit(model.graph)
        onnx.save(model, path)

    return cached(f"{name}.onnx", write)


def fused(model: ModelFile) -> ModelFile:
    """After ONNX Runtime's transformer optimizer."""

    def write(path: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(str(model.path), model.family, opt_level=0).save_model_to_file(str(path))

    name = f"{model.name}-fused"
    return ModelFile(name, cached(f"{name}.onnx", write), model.calibration)


def mean_pooled(model: ModelFile) -> ModelFile:
    """Ends as `models.mean_pool` does. The file's opset must be 11 or 12."""
    pooling = onnx.parser.parse_graph("""
        pool (float[b, n, d] last_hidden_state, int64[b, n] attention_mask) => (float[b, d] pooled)
        {
            pool_column = Unsqueeze<axes = [-1]>(attention_mask)
            pool_shape = Shape(last_hidden_state)
            pool_expanded = Expand(pool_column, pool_shape)
            pool_mask = Cast<to = 1>(pool_expanded)
            pool_masked = Mul(last_hidden_state, pool_mask)
            pool_sum = ReduceSum<axes = [1], keepdims = 0>(pool_masked)
            pool_count = ReduceSum<axes = [1], keepdims = 0>(pool_mask)
            pool_least = Constant<value = float {1e-9}>()
            pool_divisor = Clip(pool_count, pool_least)
            pooled = Div(pool_sum, pool_divisor)
        }""")

    def edit(graph: onnx.GraphProto) -> None:
        for node in pooling.node:
            node.name = node.output[0]
        graph.node.extend(pooling.node)
        graph.output[0].name = "pooled"
        del graph.output[0].type.tensor_type.shape.dim[1]

    name = f"{model.name}-pooled"
    return ModelFile(name, _edited(name, model.path, edit), model.calibration, model.family)


def last_position(model: ModelFile) -> ModelFile:
    """Slices the input of a language model's head, as `logits_to_keep=1` does in transformers."""

    def edit(graph: onnx.GraphProto) -> None:
        head = next(node for node in graph.node if graph.output[0].name in node.output)
        bounds = {"last_start": -1, "last_stop": np.iinfo(np.int64).max, "last_axis": 1}
        graph.initializer.extend(
            numpy_helper.from_array(np.array([value]), name) for name, value in bounds.items()
        )
        node = helper.make_node("Slice", [head.input[0], *bounds], ["last_state"], "last_state")
        head.input[0] = "last_state"
        graph.node.insert(list(graph.node).index(head), node)
        graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1

    name = f"{model.name}-last"
    return ModelFile(name, _edited(name, model.path, edit))
