"""Which values share memory. An engine's outputs never do, so PyTorch has to make some views."""

import collections
import operator
from collections.abc import Iterable, Sequence

import torch
from torch.fx import GraphModule, Node

from ._serialize import graph_outputs, recorded, target_name


def written_by(node: Node) -> list[Node]:
    schema = getattr(node.target, "_schema", None)
    if schema is None or not schema.is_mutable or changes_shape_in_place(node):
        return []
    given = dict(
        zip((argument.name for argument in schema.arguments), node.args, strict=False)
    ) | dict(node.kwargs)
    written: list[Node] = []
    for argument in schema.arguments:
        if argument.alias_info is not None and argument.alias_info.is_write:
            torch.fx.map_arg(given.get(argument.name), written.append)
    return written


def changes_shape_in_place(node: Node) -> bool:
    return torch.Tag.inplace_view in getattr(node.target, "tags", ())


def base_of(node: Node) -> Node | None:
    """The value whose memory this one may share."""
    first = node.args[0] if node.args else None
    if not isinstance(first, Node):
        return None
    if node.target is operator.getitem:
        return first if base_of(first) is not None else None
    schema = getattr(node.target, "_schema", None)
    may_share = schema is not None and any(result.alias_info for result in schema.returns)
    if not may_share and target_name(node) not in ("aten.dropout.default", "aten.type_as.default"):
        return None
    dtype = getattr(recorded(first), "dtype", None)
    converts = getattr(recorded(node), "dtype", dtype) != dtype and ".view." not in target_name(
        node
    )
    return None if converts else first


def root_of(node: Node) -> Node:
    while (base := base_of(node)) is not None:
        node = base
    return node


def mutated_roots(nodes: Iterable[Node]) -> set[Node]:
    return {root_of(target) for node in nodes for target in written_by(node)}


def bypass_in_place_results(module: GraphModule) -> None:
    """An in-place operator returns its first argument, so its readers can read that instead."""
    for node in module.graph.nodes:
        if (base := base_of(node)) is not None and written_by(node) == [base]:
            node.replace_all_uses_with(base)


def remake_shared_outputs(module: GraphModule) -> set[Node]:
    """Makes outputs that are views of an input or of another output again at the end.

    The caller may write to them. Returns the new nodes, which must run in PyTorch.
    """
    graph, end = module.graph, module.graph.output_node()
    outputs = {output: None for output in graph_outputs(module) if isinstance(output, Node)}
    counts = collections.Counter(map(root_of, outputs))
    copies: dict[Node, Node] = {}

    def remake(node: Node) -> Node:
        base = base_of(node)
        if base is None or changes_shape_in_place(node):
            return node
        if node not in copies:
            new_base = remake(base)
            with graph.inserting_before(end):
                copies[node] = graph.node_copy(node, lambda x: new_base if x is base else x)
        return copies[node]

    for output in outputs:
        if counts[root_of(output)] > 1 or root_of(output).op == "placeholder":
            end.replace_input_with(output, remake(output))
    for node in reversed(copies):
        if not node.users:
            graph.erase_node(node)
    return set(copies.values())


def unsafe_nodes(run: Sequence[Node], inputs: Sequence[Node], mutated: set[Node]) -> list[Node]:
    """The nodes that would lose a write if this run became an engine."""
    inside = set(run)
    sharing = collections.Counter(map(root_of, inputs))
    return [
        node
        for node in run
        if (
            base_of(node) is not None
            and root_of(node) in mutated
            and not inside.issuperset(node.users)
        )
        or any(sharing[root_of(target)] > 1 for target in written_by(node))
        or (
            changes_shape_in_place(node)
            and node.args[0] not in inside
            and "detach" not in target_name(node)
        )
    ]
