import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from . import _native
from ._engine import Engine, Path
from ._errors import Error
from ._options import DimBounds, Input, add_calibration, compile_options, input_name

if TYPE_CHECKING:
    from torch.export import ExportedProgram


@runtime_checkable
class ModelProto(Protocol):
    """What anyshape needs of `onnx.ModelProto`, so that the onnx package is not required."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


def _serialize(model: ModelProto) -> bytes:
    try:
        return model.SerializeToString()
    except Exception as error:
        raise Error(
            f"Cannot serialize the model: {error}\n"
            "  If it is over 2 GB, save it with external data and pass its path."
        ) from error


def compile(
    model: "Path | ModelProto | ExportedProgram",
    *,
    dims: Mapping[str, DimBounds] | None = None,
    inputs: Mapping[str, Input] | None = None,
    precision: str = "fp32",
    calibration: Iterable[object] | None = None,
    max_error: float | None = None,
    padding_mask: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> Engine:
    """Compiles a model once, for every shape that it allows.

    Args:
        model: The path of an .onnx or .pt2 file, an `onnx.ModelProto` or an `ExportedProgram`. It
            is not changed.
        dims: Bounds by dim name, as (min, opt, max), (min, max) or one size. None are needed.
        inputs: Bounds by input name.
        precision: "fp32", "fp16", "bf16", "int16", "int8" or "int4".
        calibration: Typical calls of any shapes, each a dict by input name or a tuple of inputs.
            None are needed.
        max_error: Keeps precise whichever layers it takes for each output's relative L2 error on
            those calls to stay within this.
        padding_mask: The name of a [batch, length] input. Outputs at its zero positions are not
            read, and come back as 0. Padded tokens then cost nothing.
        device: "cpu".
        threads: By default, the cores that affinity, the container and OMP_NUM_THREADS allow.

    Raises:
        Error: If the model or an option is invalid or not supported.
    """
    options = compile_options(dims, inputs, precision, device, threads)
    add_calibration(options, calibration, max_error)
    options.padding_mask = input_name("padding_mask", padding_mask)
    if isinstance(model, str | os.PathLike):
        return Engine(_native.compile_file(model, options))
    if isinstance(model, ModelProto):
        return Engine(_native.compile_onnx(_serialize(model), options))
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].export.ExportedProgram):
        from .torch._serialize import serialize_program

        return Engine(_native.compile_program(*serialize_program(model), options))
    hint = " For a module, use anyshape.torch.compile." if hasattr(model, "forward") else ""
    raise Error(
        "compile takes a path, an onnx.ModelProto or an ExportedProgram, "
        f"but got {type(model).__name__}.{hint}"
    )
