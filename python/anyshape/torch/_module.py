"""anyshape.torch.compile."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from .. import _native
from .._errors import Error
from .._options import Input, compile_options
from .._signature import Signature
from ._export import export
from ._lowering import lower
from ._serialize import graph_outputs, serialize_program
from ._settings import Settings

Place = tuple[Mapping[str, Any], str]
"""Where a weight is looked up on each call, so that replacing it is seen."""


def _place(
    module: torch.nn.Module, program: ExportedProgram, kind: InputKind, target: str
) -> Place:
    if kind not in (InputKind.PARAMETER, InputKind.BUFFER):
        return program.constants, target
    path, _, name = target.rpartition(".")
    owner = module.get_submodule(path)
    return owner._parameters if name in owner._parameters else owner._buffers, name


def _plain_graph(program: ExportedProgram) -> GraphModule:
    """A copy that updates its inputs itself, has no constant inputs, and gives only the results."""
    module = GraphModule(program.graph_module, copy.deepcopy(program.graph))
    graph, end = module.graph, module.graph.output_node()
    inputs: dict[tuple[bool, str], Node] = {}
    constants: dict[Node, Any] = {}
    for node, spec in zip(
        graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True
    ):
        inputs[spec.kind == InputKind.USER_INPUT, spec.target or node.name] = node
        if isinstance(spec.arg, ConstantArgument):
            constants[node] = spec.arg.value
    for node in graph.nodes:
        node.args, node.kwargs = torch.fx.map_arg(
            (node.args, node.kwargs), lambda x: constants.get(x, x)
        )
    for node in constants:
        graph.erase_node(node)
    results = []
    for output, role in zip(
        graph_outputs(module), program.graph_signature.output_specs, strict=True
    ):
        if role.kind == OutputKind.USER_OUTPUT:
            results.append(output)
            continue
        key = (role.kind == OutputKind.USER_INPUT_MUTATION, role.target or "")
        if key not in inputs:
            raise Error(
                f"The program has an output of the kind {role.kind.name}, which is not supported."
            )
        with graph.inserting_before(end):
            graph.call_function(torch.ops.aten.copy_.default, (inputs[key], output)).meta = inputs[
                key
            ].meta
    end.args = (tuple(results),)
    return module


class CompiledModule(torch.nn.Module):
    """Called as the module that it came from, whose parameters and buffers it shares."""

    __module__ = "anyshape.torch"

    def __init__(
        self,
        module: torch.nn.Module,
        program: ExportedProgram,
        bounds: Mapping[str, Input],
        settings: Settings,
    ) -> None:
        super().__init__()
        self.module = module
        self.training = self._was_training = module.training
        self._settings = settings
        options = compile_options(settings.dims, bounds, "fp32", "cpu", 1)
        self._guards = _native.compile_program(
            *serialize_program(program, only_guards=True), options
        )
        self._signature = Signature(self._guards.signature)
        self._results = program.call_spec.out_spec
        specs = [
            spec
            for spec in program.graph_signature.input_specs
            if spec.kind != InputKind.USER_INPUT
        ]
        self._places = [_place(module, program, spec.kind, spec.target or "") for spec in specs]

        plain = _plain_graph(program)
        values = zip(plain.graph.find_nodes(op="placeholder"), self._weights(), strict=False)
        lowered = lower(
            plain,
            {node: value for node, value in values if isinstance(value, torch.Tensor)},
            settings,
            map(self._checked_values, settings.calibration or ()),
        )
        self._run = lowered.run
        self.report = lowered.report
        """The partitions, why operators stay in PyTorch, and each engine's own report."""

    def _weights(self) -> list[Any]:
        return [values[name] for values, name in self._places]

    def _checked_values(self, feed: object) -> list[Any]:
        """What the graph takes for a calibration feed, which holds the module's arguments."""
        args, kwargs = (
            ((), feed)
            if isinstance(feed, Mapping)
            else (feed if isinstance(feed, tuple) else (feed,), {})
        )
        inputs = self._signature.flatten(args, dict(kwargs))
        self._guards.run(inputs, {}, None)
        return [*self._weights(), *inputs]

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = self._signature.flatten(args, kwargs)
        values = (*self._weights(), *inputs)
        if torch.is_grad_enabled() and any(
            getattr(value, "requires_grad", False) for value in values
        ):
            self._settings.fall_back_for_gradients()
            return self.module(*args, **kwargs)
        if self.module.training != self._was_training:
            self._settings.fall_back(
                "the module has changed between train() and eval(), so it runs in PyTorch."
            )
            return self.module(*args, **kwargs)
        self._guards.run(inputs, {}, None)
        return pytree.tree_unflatten(self._run(*values), self._results)


def compile(
    model: torch.nn.Module | ExportedProgram,
    inputs: Sequence[object] | Mapping[str, object] | None = None,
    *,
    kwarg_inputs: Mapping[str, object] | None = None,
    dynamic_shapes: Any = None,
    **options: Any,
) -> CompiledModule:
    """Compiles a module or a program, and leaves the operators that anyshape declines to PyTorch.

    Args:
        model: It is not changed.
        inputs: For each argument, an `anyshape.Input` with its bounds or an example value. A dict
            gives them by name. A program needs none.
        kwarg_inputs: The same for arguments that are passed by name.
        dynamic_shapes: As `torch.export.export` takes it. By default, every size that the module
            allows to vary does.
        options: See docs/pytorch.md.

    Raises:
        Error: If the model or an option is invalid, or an option forbids a fallback that it needs.
    """
    settings = Settings.from_options(options)
    if isinstance(inputs, torch.Tensor | Input):
        inputs = [inputs]
    args = () if inputs is None or isinstance(inputs, Mapping) else tuple(inputs)
    kwargs = {**(inputs if isinstance(inputs, Mapping) else {}), **(kwarg_inputs or {})}
    module: torch.nn.Module
    if isinstance(model, ExportedProgram):
        program, module = model, model.module()
        bounds = {name: value for name, value in kwargs.items() if isinstance(value, Input)}
        leaves = pytree.tree_leaves(args, lambda x: x is None)
    elif isinstance(model, torch.nn.Module):
        program, module = export(model, args, kwargs, dynamic_shapes), model
        bounds = {}
        leaves = pytree.tree_leaves((args, kwargs), lambda x: x is None)
    else:
        raise Error(
            f"compile takes a module or an ExportedProgram, but got {type(model).__name__}."
        )

    names = [
        spec.arg.name
        for spec in program.graph_signature.input_specs
        if spec.kind == InputKind.USER_INPUT
    ]
    if len(leaves) > len(names):
        raise Error(f"The program has {len(names)} inputs, but `inputs` has {len(leaves)}.")
    bounds |= {
        name: value for name, value in zip(names, leaves, strict=False) if isinstance(value, Input)
    }
    return CompiledModule(module, program, bounds, settings)
