"""A run of nodes as an engine, with its weights packed once and kept up to date."""

import dataclasses
import operator
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .. import _native
from .._signature import Signature, overlaps
from ._partition import inputs_of
from ._serialize import example_size, graph_outputs, is_subgraph, recorded, serialize_part
from ._settings import Settings

Picker = Callable[[Sequence[Any]], tuple[Any, ...]]


def _picker(positions: Sequence[int]) -> Picker:
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return lambda values: tuple(values[position] for position in positions)


def _memory_order(value: object) -> list[int] | None:
    """The axes of a traced tensor from the outermost in, unless that is their own order."""
    if not isinstance(value, torch.Tensor):
        return None
    strides = {
        axis: example_size(stride)
        for axis, stride in enumerate(value.stride())
        if example_size(value.shape[axis]) != 1
    }
    if not all(strides.values()):
        return None
    by_stride = iter(sorted(strides, key=lambda axis: -(strides[axis] or 0)))
    order = [next(by_stride) if axis in strides else axis for axis in range(value.ndim)]
    return order if order != sorted(order) else None


def _extract(inputs: Sequence[Node], run: Sequence[Node], outputs: Collection[Node]) -> GraphModule:
    graph = Graph()
    copies = {}
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta["val"] = recorded(node)
    for node in run:
        copies |= {
            source: graph.node_copy(source)
            for source in node.all_input_nodes
            if is_subgraph(source)
        }
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    return GraphModule(run[0].graph.owning_module or {}, graph)


@dataclasses.dataclass
class _Build:
    engine: _native.Engine
    signature: Signature
    pick_live: Picker
    pick_weights: Picker
    weights: list[int]
    watch: _native.WeightWatch
    is_fresh: bool = False
    """Whether the last call found its weights changed."""


class Segment:
    """`run` takes the values of `inputs`, and returns those of `outputs`."""

    def __init__(
        self, run: Sequence[Node], weights: Mapping[Node, torch.Tensor], settings: Settings
    ) -> None:
        inside = set(run)
        # With tensors first, each size is named after an axis.
        self.inputs = sorted(
            inputs_of(run), key=lambda x: not isinstance(recorded(x), torch.Tensor)
        )
        self.outputs = [node for node in run if not inside.issuperset(node.users)]
        self._settings = settings
        self._feeds: list[list[Any]] = []
        self._is_calibrating = bool(settings.calibration)
        self._module = _extract(self.inputs, run, self.outputs)
        # Later views may rely on the strides that PyTorch would have given.
        self._orders = [_memory_order(recorded(node)) for node in self.outputs]
        self._restoring = [
            (i, sorted(range(len(order)), key=order.__getitem__))
            for i, order in enumerate(self._orders)
            if order
        ]
        self._weights = [i for i, node in enumerate(self.inputs) if node in weights]
        self._builds: dict[int, _Build] = {}
        self._build([weights.get(node) for node in self.inputs], self._weights)

    @property
    def report(self) -> str:
        return next(iter(self._builds.values())).engine.report()

    def finish_calibration(self) -> None:
        """Builds the engine again, from the calls so far."""
        self._is_calibrating = False
        if self._feeds:
            self._build(self._feeds[-1], self._weights)

    def _key(self, values: Sequence[Any]) -> int:
        """Dynamo shares a graph among all instances of a module, and each needs its own engine."""
        return id(values[self._weights[0]]) if self._weights else 0

    def _build(self, values: Sequence[Any], weights: list[int]) -> _Build:
        graph = self._module.graph
        inputs = graph.find_nodes(op="placeholder")
        outputs = dict(zip(graph_outputs(self._module), self._orders, strict=True))
        text, _ = serialize_part(inputs, graph.nodes, outputs, {inputs[i] for i in weights})
        pick_weights = _picker(weights)
        watch = _native.WeightWatch(pick_weights(values), self._settings.trust_weight_versions)
        live = [i for i in range(len(inputs)) if i not in weights]
        options = self._settings.engine_options(
            [tuple(feed[i] for i in live) for feed in self._feeds]
        )
        engine = _native.compile_program(
            text, {inputs[i].name: values[i] for i in weights}, options
        )
        key = self._key(values)
        if self._weights and key not in self._builds:
            weakref.finalize(values[self._weights[0]], _forget, weakref.ref(self), key)
        build = _Build(
            engine, Signature(engine.signature), _picker(live), pick_weights, weights, watch
        )
        self._builds[key] = build
        return build

    def _current_build(self, values: Sequence[Any]) -> _Build:
        build = self._builds.get(self._key(values))
        if build is None:
            return self._build(values, self._weights)
        changed = build.watch.changed(build.pick_weights(values))
        if not changed:
            build.is_fresh = False
            return build
        # What changes on every call is state, and is better read as an input than packed again.
        state = {build.weights[i] for i in changed if build.is_fresh}
        build = self._build(values, [i for i in build.weights if i not in state])
        build.is_fresh = True
        return build

    def run(self, *values: Any) -> Any:
        if self._is_calibrating:
            is_kept = [i in self._weights or not torch.is_tensor(x) for i, x in enumerate(values)]
            self._feeds.append(
                [x if kept else x.clone() for x, kept in zip(values, is_kept, strict=True)]
            )
            return self._module.forward(*values)
        build = self._current_build(values) if self._weights else self._builds[0]
        live = build.pick_live(values) if self._weights else values
        if build.signature.mutated and overlaps(live, build.signature.mutated):
            self._settings.fall_back("this call updates an input that shares memory with another.")
            return self._module.forward(*values)
        results = build.signature.finish(live, build.engine.run(live, {}, torch.Tensor))
        for position, order in self._restoring:
            results[position] = results[position].permute(order)
        return results


def _forget(segment: "weakref.ref[Segment]", key: int) -> None:
    if (alive := segment()) is not None:
        alive._builds.pop(key, None)
