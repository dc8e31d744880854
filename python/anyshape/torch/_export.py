"""Exports a module so that its sizes stay dynamic."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.utils import _pytree as pytree

from .._errors import Error
from .._options import Input, input_bounds


def _example(value: object) -> object:
    if not isinstance(value, Input):
        return value
    shape = []
    for bounds in input_bounds("", value):
        # PyTorch treats an example of 0 or 1 as a constant.
        size = max(2, bounds.opt or bounds.max or bounds.min)
        shape.append(size if bounds.max is None else min(size, bounds.max))
    return torch.ones(
        shape, dtype=value.dtype if isinstance(value.dtype, torch.dtype) else torch.float32
    )


def _dynamic_axes(value: object) -> object:
    """A model may fix the size of a Dim.AUTO axis. For Dim.DYNAMIC, that is an error."""
    if isinstance(value, torch.Tensor):
        return dict.fromkeys(range(value.ndim), Dim.AUTO)
    if not isinstance(value, Input):
        return Dim.AUTO if type(value) is int else None
    axes = {}
    for axis, bounds in enumerate(input_bounds("", value)):
        if bounds.min != bounds.max:
            axes[axis] = Dim.DYNAMIC if bounds.min > 0 and bounds.max is not None else Dim.AUTO
    return axes


def export(
    module: torch.nn.Module,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    dynamic_shapes: Any,
) -> ExportedProgram:
    given = (tuple(args), dict(kwargs))
    example_args, example_kwargs = pytree.tree_map(_example, given)
    try:
        if dynamic_shapes is None:
            axes_of_args, axes_of_kwargs = pytree.tree_map(_dynamic_axes, given)
            dynamic_shapes = dict(
                inspect.signature(module.forward).bind(*axes_of_args, **axes_of_kwargs).arguments
            )
        with torch.no_grad():
            return torch.export.export(
                module, example_args, example_kwargs, dynamic_shapes=dynamic_shapes
            )
    except Exception as error:
        raise Error(
            f"PyTorch cannot export the module: {error}\n"
            '  torch.compile(module, backend="anyshape") takes code that cannot be exported.'
        ) from error
