"""The back end of torch.compile."""

import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._guards import detect_fake_mode, tracing
from torch.fx import GraphModule, Node
from torch.fx import traceback as fx_traceback
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import PropagateUnbackedSymInts

from .. import _native
from .._errors import Error
from .._options import compile_options
from ._lowering import lower
from ._settings import Settings

_log = logging.getLogger("anyshape")


def _trace(module: GraphModule) -> GraphModule:
    """Turns Dynamo's calls into ATen operators, without decomposing any.

    A decomposition would choose by sizes, and guard on its choice. Whatever choices are left,
    Dynamo made and guarded in running the same calls, so no further guard is needed.
    """
    examples = [node.meta["example_value"] for node in module.graph.find_nodes(op="placeholder")]
    with contextlib.ExitStack() as stack:
        # Dynamo's context offers back ends a fake mode that its own examples do not belong to.
        stack.enter_context(tracing(None))
        mode = detect_fake_mode([node.meta.get("example_value") for node in module.graph.nodes])
        stack.enter_context(fx_traceback.preserve_node_meta())
        stack.enter_context(torch.no_grad())
        if mode is not None and mode.shape_env is not None:
            mode.epoch += 1  # Sizes from data get new symbols, and not the remembered ones.
            stack.enter_context(mode)
            stack.enter_context(mode.shape_env.suppress_guards())
            stack.enter_context(mode.shape_env.ignore_fresh_unbacked_symbols())
        traced: GraphModule = make_fx(
            lambda *args: PropagateUnbackedSymInts(module).run(*args), pre_dispatch=True
        )(*examples)
    # No call needs gradients, so a change of their mode matters only if it outlasts the graph.
    changes = traced.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    for node in (
        changes[:-1] if changes and changes[-1].args[0] != torch.is_grad_enabled() else changes
    ):
        traced.graph.erase_node(node)
    for source, node in _placeholder_pairs(module, traced):
        # Errors name the inputs, and Dynamo's name for x is l_x_.
        node._rename(source.name.removeprefix("l_").removesuffix("_"))
    return traced


def _placeholder_pairs(module: GraphModule, traced: GraphModule) -> list[tuple[Node, Node]]:
    before, after = (list(each.graph.find_nodes(op="placeholder")) for each in (module, traced))
    return list(zip(before, after, strict=True))


def _is_weight(node: Node, value: object) -> bool:
    is_static = isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
    return is_static and all(isinstance(size, int) for size in node.meta["example_value"].shape)


def _bounded(
    run: Callable[..., Any], module: GraphModule, bounds: _native.CompileOptions
) -> Callable[..., Any]:
    """Checks the bounds of the arguments that this graph reads. Dynamo's guards are left alone."""
    checks = []
    by_input, by_dim = bounds.inputs, bounds.dims
    for position, node in enumerate(module.graph.find_nodes(op="placeholder")):
        name = getattr(node.meta["grapharg"].source, "local_name", "")
        axes = by_input.get(name, [])
        rank = getattr(node.meta["example_value"], "ndim", 0)
        if name in by_input and len(axes) != rank:
            raise Error(f'Input "{name}" has {rank} axes, but its bounds have {len(axes)}.')
        checks += [(position, name, axis, limits) for axis, limits in enumerate(axes)]
        checks += [
            (position, name, axis, by_dim[f"{name}.{axis}"])
            for axis in range(rank)
            if f"{name}.{axis}" in by_dim
        ]

    def checked(*values: Any) -> Any:
        for position, name, axis, limits in checks:
            size = values[position].shape[axis]
            if size < limits.min or (limits.max is not None and size > limits.max):
                allowed = (
                    f"{limits.min} and up"
                    if limits.max is None
                    else f"{limits.min} to {limits.max}"
                )
                raise Error(f'Axis {axis} of input "{name}" is bounded to {allowed}, not {size}.')
        return run(*values)

    return checked if checks else run


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(model, backend="anyshape", options={...})` calls for each graph.

    Inductor's `mode` has no meaning here, and is ignored.
    """
    options = dict(options or {})
    inputs = options.pop("inputs", None)
    settings = Settings.from_options(options)
    if settings.calibration:
        raise Error(
            "torch.compile gives a back end pieces of a model, which the feeds do not fit.\n"
            "  Use anyshape.torch.compile for calibration."
        )
    if settings.padding_mask is not None and not InstructionTranslator.current_tx().one_graph:
        raise Error("padding_mask needs fullgraph=True, as a piece of a model may read any row.")
    bounds = compile_options(settings.dims, inputs, settings.precision, settings.device, None)
    # Dynamo guards on the gradient mode and on requires_grad, so this holds for every call.
    outputs = module.graph.output_node().all_input_nodes
    if any(
        getattr(node.meta.get("example_value"), "requires_grad", False) and node.op != "placeholder"
        for node in module.graph.nodes
        if torch.is_grad_enabled() or node in outputs
    ):
        settings.fall_back_for_gradients()
        return _bounded(module.forward, module, bounds)

    try:
        traced = _trace(module)
    except Exception as error:
        problem = (
            f"a graph could not be traced to ATen operators, so it runs in PyTorch.\n  {error}"
        )
        if settings.pass_through_build_failures:
            raise Error(f"Cannot trace a graph to ATen operators: {error}") from error
        settings.fall_back(problem)
        return _bounded(module.forward, module, bounds)
    pairs = zip(_placeholder_pairs(module, traced), example_inputs, strict=True)
    weights = {node: value for (source, node), value in pairs if _is_weight(source, value)}
    lowered = lower(traced, weights, settings)
    _log.info("%s", lowered.report)
    return _bounded(lowered.run, module, bounds)
