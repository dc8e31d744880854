"""Splits a graph into runs of nodes that become engines, and nodes that stay in PyTorch.

Nodes keep their order, so every side effect keeps its place.
"""

import collections
import dataclasses
import itertools
import operator
from collections.abc import Sequence

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from .. import _native
from .._errors import Error
from . import _aliasing
from ._serialize import is_subgraph, recorded, serialize_part, target_name
from ._settings import Settings


@dataclasses.dataclass
class Partition:
    runs: list[list[Node]]
    reasons: dict[Node, str]
    """Why each operator that stays in PyTorch does. Views and sizes there need no reason."""

    def describe(self) -> str:
        counts = [count_operators(run) for run in self.runs]
        left = len(self.reasons)
        lines = [f"Engines: {len(counts)}, with {sum(counts)} operators. In PyTorch: {left}."]
        for number, (count, run) in enumerate(zip(counts, self.runs, strict=True), 1):
            span = f"from {target_name(run[0])} to {target_name(run[-1])}"
            lines.append(f"  Engine {number}: {count} operators, {span}")
        return "\n".join([*lines, *self.describe_reasons()])

    def describe_reasons(self) -> list[str]:
        counts = collections.Counter(self.reasons.values())
        return [
            f"  {f'{count} x ' if count > 1 else ''}{reason}" for reason, count in counts.items()
        ]


def _tensors(node: Node) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(recorded(node)) if isinstance(leaf, torch.Tensor)]


def _does_work(node: Node) -> bool:
    """Unlike views, size arithmetic and assertions, which cost PyTorch next to nothing."""
    if node.target is operator.getitem or not _tensors(node):
        return False
    return (
        _aliasing.base_of(node) is None
        or bool(_aliasing.written_by(node))
        or target_name(node).startswith(("aten.contiguous", "aten.reshape", "aten.flatten"))
    )


def count_operators(run: Sequence[Node]) -> int:
    return sum(map(_does_work, run))


def inputs_of(run: Sequence[Node]) -> list[Node]:
    inside = set(run)
    read = (source for node in run for source in node.all_input_nodes)
    return [
        source for source in dict.fromkeys(read) if source not in inside and not is_subgraph(source)
    ]


def _find_objections(nodes: list[Node], settings: Settings) -> dict[Node, str]:
    text, sources = serialize_part(inputs_of(nodes), nodes, {})
    objections = {}
    for index, is_failure, message in _native.survey(text):
        if is_failure and settings.pass_through_build_failures:
            raise Error(f"Cannot compile {message}")
        objections[sources[index]] = message
    for node in sources:
        name = target_name(node)
        tensors = [tensor for near in (node, *node.all_input_nodes) for tensor in _tensors(near)]
        if settings.torch_executed_ops and settings.keeps_in_torch(name):
            objections[node] = f"{name}. It is in torch_executed_ops."
        elif any(
            tensor.device.type != "cpu" or is_traceable_wrapper_subclass(tensor)
            for tensor in tensors
        ):
            objections[node] = f"{name}. It works on a tensor subclass, or outside CPU memory."
    return objections


def partition(module: GraphModule, settings: Settings) -> Partition:
    """Rearranges the graph, without changing what it does."""
    for node in list(module.graph.nodes):
        # A list cannot cross a boundary, so it is taken apart at once.
        if node.target is operator.getitem and node.args[0].op != "placeholder":
            node.args[0].append(node)
    _aliasing.bypass_in_place_results(module)
    in_torch = _aliasing.remake_shared_outputs(module)
    nodes = [node for node in module.graph.nodes if node.op.startswith("call_")]
    reasons = _find_objections([node for node in nodes if node not in in_torch], settings)
    mutated = _aliasing.mutated_roots(nodes)

    while True:
        in_torch |= reasons.keys()
        for node in nodes:
            if node.target is operator.getitem and in_torch & {node, node.args[0]}:
                in_torch |= {node.args[0], *node.args[0].users}
        runs = [
            list(run) for stays, run in itertools.groupby(nodes, in_torch.__contains__) if not stays
        ]
        unsafe = [
            node for run in runs for node in _aliasing.unsafe_nodes(run, inputs_of(run), mutated)
        ]
        if not unsafe:
            break
        in_torch.update(unsafe)
        reasons |= {
            node: f"{target_name(node)}. It writes to memory that is shared across a boundary."
            for node in unsafe
            if _aliasing.written_by(node)
        }

    least = max(settings.min_block_size if reasons else 1, 1)
    for run in runs:
        if count_operators(run) < least:
            reasons |= {
                node: f"{target_name(node)}. Its block is under min_block_size."
                for node in run
                if _does_work(node)
            }
    return Partition([run for run in runs if count_operators(run) >= least], reasons)
