"""Models as OpenVINO's own tools prepare them. Those are slow to import, and seldom needed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from model_set import Graph, Member
from models import ModelFile, cached


def _saved(name: str, make: Callable[[], Any]) -> Path:
    def write(folder: Path) -> None:
        import openvino as ov

        ov.save_model(make(), folder / "model.xml", compress_to_fp16=False)

    return cached(f"{name}-openvino", write) / "model.xml"


def static_int8(model: ModelFile) -> Path:
    def make() -> Any:
        import nncf
        import openvino as ov

        return nncf.quantize(
            ov.Core().read_model(model.path),
            nncf.Dataset(model.calibration),
            model_type=nncf.ModelType.TRANSFORMER if model.family else None,
            subset_size=len(model.calibration),
        )

    return _saved(f"{model.name}-int8", make)


def _keep_cache_inside(model: Any) -> None:
    """Gives the cache the form that OpenVINO fuses with attention, and appends to in place."""
    from openvino import opset13 as ops
    from openvino._offline_transformations import apply_make_stateful_transformation

    beams = ops.parameter([-1], np.int32, name="beam_idx")
    beams.output(0).set_names({"beam_idx"})
    model.add_parameters([beams])
    pasts = [port for port in model.inputs if port.any_name.startswith("past")]
    for past in pasts:
        readers = past.get_target_inputs()
        chosen = ops.gather(past, beams, 0)
        for reader in readers:
            reader.replace_source_output(chosen.output(0))
    model.validate_nodes_and_infer_types()
    pairs = {a.any_name: b.any_name for a, b in zip(pasts, model.outputs[1:], strict=True)}
    apply_make_stateful_transformation(model, pairs)

    batch = ops.gather(ops.shape_of(model.input("input_ids")), [0], 0)
    for node in model.get_ops():
        if node.get_type_name() == "ReadValue":
            sizes = [dim.min_length for dim in node.get_output_partial_shape(0)]
            empty = ops.concat([batch, ops.constant(np.array(sizes[1:]))], 0)
            node.set_arguments([ops.broadcast(ops.constant(np.float32(0)), empty)])
    model.validate_nodes_and_infer_types()


def _stateful(member: Member) -> Any:
    """From PyTorch, because OpenVINO fuses its cache only with attention that is still whole."""
    import openvino as ov

    feed = member.feed(*member.sizes[0])
    shapes = [
        [-1 if axis in member.dynamic_axes(name) else size for axis, size in enumerate(x.shape)]
        for name, x in feed.items()
    ]
    model = ov.convert_model(
        Graph(member.load(), member.function, list(feed)).eval(),
        example_input=tuple(map(torch.from_numpy, feed.values())),
        input=list(map(ov.PartialShape, shapes)),
    )
    names = [*feed, *member.source(feed)]
    for port, name in zip([*model.inputs, *model.outputs], names, strict=True):
        port.get_tensor().set_names({name})
    _keep_cache_inside(model)
    return model


def stateful_decoder(member: Member, precision: str) -> Path:
    exact = _saved(f"{member.name}-fp32", lambda: _stateful(member))

    def compress() -> Any:
        import nncf
        import openvino as ov

        modes = nncf.CompressWeightsMode
        options: dict[str, Any] = (
            {"mode": modes.INT4_ASYM, "group_size": 64}
            if precision == "int4"
            else {"mode": modes.INT8_ASYM}
        )
        return nncf.compress_weights(ov.Core().read_model(exact), **options)

    return exact if precision == "fp32" else _saved(f"{member.name}-{precision}", compress)


def last_position(path: Path) -> Any:
    """The model in a file, with its head on the last position alone."""
    import openvino as ov
    from openvino import opset13 as ops

    model = ov.Core().read_model(path)
    states = model.output(0).node.input_value(0).node.input(0)
    last = ops.slice(states.get_source_output(), [-1], [np.iinfo(np.int64).max], [1], [1])
    states.replace_source_output(last.output(0))
    model.validate_nodes_and_infer_types()
    return model
