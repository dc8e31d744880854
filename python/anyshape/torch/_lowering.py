"""Replaces what it can of a graph of ATen operators with engines."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .._errors import Error
from . import _aliasing
from ._partition import partition
from ._segment import Segment
from ._serialize import attribute_of, graph_outputs, is_subgraph, target_name
from ._settings import Settings

_LOOKUPS = ("aten.embedding", "aten._embedding_bag")


@dataclasses.dataclass(frozen=True)
class Lowered:
    run: Callable[..., Any]
    report: str


def _inline_no_grad_blocks(module: GraphModule) -> None:
    """No call needs gradients, and one declined node must not keep a whole block in PyTorch."""
    graph = module.graph
    target = torch.ops.higher_order.wrap_with_set_grad_enabled
    for block in graph.find_nodes(op="call_function", target=target):
        body = attribute_of(block.args[1])
        if any(node.op == "get_attr" for node in body.graph.nodes):
            continue
        values = dict(zip(body.graph.find_nodes(op="placeholder"), block.args[2:], strict=True))
        with graph.inserting_before(block):
            graph.graph_copy(body.graph, values)
        results = [values.get(output, output) for output in graph_outputs(body)]
        for item in list(block.users):
            item.replace_all_uses_with(results[item.args[1]])
            graph.erase_node(item)
        graph.erase_node(block)


def _packable(
    module: GraphModule, weights: Mapping[Node, torch.Tensor]
) -> dict[Node, torch.Tensor]:
    """A table of embeddings gains nothing from packing, so it is read in place."""
    nodes = module.graph.nodes
    constants = {
        node: attribute_of(node)
        for node in nodes
        if node.op == "get_attr" and not is_subgraph(node)
    }
    mutated = _aliasing.mutated_roots(nodes)
    return {
        node: tensor
        for node, tensor in (constants | dict(weights)).items()
        if node not in mutated
        and not all(target_name(user).startswith(_LOOKUPS) for user in node.users)
    }


def _substitute(module: GraphModule, run: Sequence[Node], segment: Segment) -> None:
    graph, inside = module.graph, set(run)
    with graph.inserting_before(run[-1]):
        call = graph.call_function(segment.run, tuple(segment.inputs))
        for position, output in enumerate(segment.outputs):
            item = graph.call_function(operator.getitem, (call, position))
            item.meta = output.meta
            output.replace_all_uses_with(item, lambda user: user not in inside)
    for node in reversed(run):
        graph.erase_node(node)


def lower(
    module: GraphModule,
    weights: Mapping[Node, torch.Tensor],
    settings: Settings,
    feeds: Iterable[Sequence[Any]] = (),
) -> Lowered:
    """Changes `module`. `weights` are the placeholders that seldom change, and their values.

    `feeds` are the calibration feeds, as arguments of the module.
    """
    _inline_no_grad_blocks(module)
    parts = partition(module, settings)
    report = parts.describe()
    if settings.padding_mask is not None and (parts.reasons or len(parts.runs) != 1):
        raise Error(f"padding_mask needs the whole model in one engine.\n{report}")
    if settings.dryrun:
        print(report)
        parts.runs = []
    elif parts.reasons:
        settings.fall_back(
            "\n".join(["these operators run in PyTorch:", *parts.describe_reasons()])
        )

    packable = _packable(module, weights)
    mutated = _aliasing.mutated_roots(module.graph.nodes)
    changes = [node in mutated for node in module.graph.find_nodes(op="placeholder")]
    segments = {}
    for number, run in enumerate(parts.runs, 1):
        try:
            segment = Segment(run, packable, settings)
        except Error as error:
            if settings.pass_through_build_failures or settings.padding_mask is not None:
                raise
            failure = f"engine {number} failed to build, so its part runs in PyTorch.\n  {error}"
            settings.fall_back(failure)
            report += f"\n\n{failure}"
            continue
        segments[number] = segment
        _substitute(module, run, segment)
    module.recompile()
    with torch.no_grad():
        for feed in feeds:
            module.forward(
                *(
                    x.clone() if is_changed else x
                    for x, is_changed in zip(feed, changes, strict=True)
                )
            )
    for number, segment in segments.items():
        segment.finish_calibration()
        report += f"\n\nEngine {number}\n{segment.report}"
    return Lowered(module.forward, report)
