import dataclasses
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import torch

from .. import _native
from .._errors import Error
from .._options import DimBounds, add_calibration, compile_options, input_name, list_feeds


class FallbackWarning(UserWarning):
    """Some work runs in PyTorch, and not in an engine."""

    __module__ = "anyshape.torch"


@dataclasses.dataclass(frozen=True)
class Settings:
    """The options of both routes. docs/pytorch.md describes them."""

    dims: Mapping[str, DimBounds] | None = None
    precision: str = "fp32"
    calibration: Iterable[object] | None = None
    max_error: float | None = None
    padding_mask: str | None = None
    device: str = "cpu"
    threads: int | None = None
    min_block_size: int = 1
    torch_executed_ops: Collection[object] = ()
    require_full_compilation: bool = False
    pass_through_build_failures: bool = False
    dryrun: bool = False
    trust_weight_versions: bool = False

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise Error(
                f'There is no option "{unknown[0]}". The options: inputs, {", ".join(known)}.'
            )
        settings = cls(**{**options, "calibration": list_feeds(options.get("calibration"))})
        if not isinstance(settings.min_block_size, int):
            raise Error(f"min_block_size must be an integer, but is {settings.min_block_size!r}.")
        if not isinstance(settings.torch_executed_ops, list | tuple | set | frozenset):
            raise Error("torch_executed_ops must be a list or a set of operators or their names.")
        _native.check_options(settings.engine_options([()] if settings.calibration else []))
        if settings.max_error is not None and not settings.calibration:
            raise Error("max_error needs calibration feeds to measure the error on.")
        return settings

    def engine_options(self, feeds: Sequence[tuple[object, ...]] = ()) -> _native.CompileOptions:
        """`feeds` are what the calibration feeds bring to this engine."""
        threads = torch.get_num_threads() if self.threads is None else self.threads
        options = compile_options(None, None, self.precision, self.device, threads)
        options.use_openmp = True
        options.padding_mask = input_name("padding_mask", self.padding_mask)
        add_calibration(options, feeds, self.max_error if feeds else None)
        return options

    def keeps_in_torch(self, target: str) -> bool:
        """An entry names one overload, as in "aten.add.Tensor", or all, as in "aten.add"."""
        names = {
            str(op).removeprefix("torch.ops.").replace("::", ".") for op in self.torch_executed_ops
        }
        return target in names or target.rpartition(".")[0] in names

    def fall_back(self, message: str) -> None:
        if self.require_full_compilation:
            raise Error(f"require_full_compilation is set, but {message}")
        warnings.warn(f"anyshape: {message}", FallbackWarning, stacklevel=3)

    def fall_back_for_gradients(self) -> None:
        self.fall_back(
            "this call needs gradients, so it runs in PyTorch.\n"
            "  For inference, call the model under torch.no_grad() or torch.inference_mode()."
        )
