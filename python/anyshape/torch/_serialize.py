"""Writes FX graphs of ATen operators as the JSON of a .pt2 file, which the native reader takes.

PyTorch's own writer would pickle the weights, and cannot write a part of a graph.
"""

import json
import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from .._errors import Error

Json = Any

_TYPES = "uint8 int8 int16 int32 int64 float16 float32 float64".split()  # noqa: SIM905
_TYPE_CODES = {getattr(torch, name): code for code, name in enumerate(_TYPES, 1)} | {
    torch.bool: 12,
    torch.bfloat16: 13,
    torch.uint16: 28,
    torch.uint32: 34,
    torch.uint64: 35,
}
_STRIDED = 7
_NUMBER_TABLES = {
    "sym_bool_values": (bool, torch.SymBool),
    "sym_int_values": (int, torch.SymInt),
    "sym_float_values": (float, torch.SymFloat),
}


def target_name(node: Node) -> str:
    target: Any = node.target
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"higher_order.{target.__name__}"
    if isinstance(target, torch._ops.OpOverload | str):
        return str(target)
    return f"{getattr(target, '__module__', '')}.{getattr(target, '__name__', target)}".lstrip("_")


def example_size(size: int | torch.SymInt) -> int | None:
    """Without the guard that int() would add."""
    hint = size if isinstance(size, int) else size.node.hint
    return hint if isinstance(hint, int) else None


def attribute_of(node: Node) -> Any:
    return operator.attrgetter(str(node.target))(node.graph.owning_module)


def is_subgraph(node: Node) -> bool:
    return node.op == "get_attr" and isinstance(attribute_of(node), GraphModule)


def recorded(node: Node) -> Any:
    """The fake tensor or number that the node gave when it was traced."""
    return attribute_of(node) if node.op == "get_attr" else node.meta.get("val")


class GraphWriter:
    def __init__(self, spells_out_inputs: bool = False) -> None:
        self._spells_out_inputs = spells_out_inputs
        self._expressions: dict[object, str] = {}
        self._aliases: dict[Node, str] = {}
        self._lists: set[Node] = set()
        self.sources: list[Node] = []
        """The FX node behind each node that was written."""
        self.graph: Json = {"inputs": [], "nodes": [], "outputs": [], "tensor_values": {}}
        self.graph |= {table: {} for table in _NUMBER_TABLES}

    def _size(self, size: Any, spelled_out: bool) -> Json:
        if not isinstance(size, torch.SymInt):
            return {"as_int": size if type(size) is int else None}
        expression = size.node.expr
        if expression.is_Integer:
            return {"as_int": int(expression)}
        # Printing is slow, and for most sizes it only matters which are the same.
        number = self._expressions.setdefault(expression, f"e{len(self._expressions)}")
        text = sympy.srepr(expression) if spelled_out else number
        return {"as_expr": {"expr_str": text, "hint": {"as_int": example_size(size)}}}

    def _record(self, name: str, value: object, spelled_out: bool = False) -> Json:
        if isinstance(value, torch.Tensor):
            is_plain = value.layout == torch.strided and not value.is_nested
            self.graph["tensor_values"][name] = {
                "dtype": _TYPE_CODES.get(value.dtype, 0),
                "layout": _STRIDED if is_plain else 0,
                "sizes": [
                    self._size(size, spelled_out) for size in (value.shape if is_plain else ())
                ],
                "strides": [
                    self._size(stride, False) for stride in (value.stride() if is_plain else ())
                ],
                "storage_offset": self._size(value.storage_offset() if is_plain else 0, False),
            }
            return {"as_name": name}
        for table, types in _NUMBER_TABLES.items():
            if isinstance(value, types):
                self.graph[table][name] = self._size(value, spelled_out)
                return {"as_name": name}
        return {"as_none": True}

    def argument(self, value: object) -> Json:
        match value:
            case Node() if is_subgraph(value):
                return {"as_graph": {"graph": write_subgraph(attribute_of(value))}}
            case Node() if recorded(value) is not None:
                return {"as_name": self._aliases.get(value, value.name)}
            case Node() | None:
                return {"as_none": True}
            case bool():
                return {"as_bool": value}
            case int() if -(2**63) <= value < 2**63:
                return {"as_int": value}
            case float():
                return {"as_float": value if math.isfinite(value) else repr(value)}
            case str():
                return {"as_string": value}
            case list() | tuple():
                return {"as_items": [self.argument(item) for item in value]}
            case torch.dtype():
                return {"as_scalar_type": _TYPE_CODES.get(value, 0)}
            case torch.device() | torch.layout() | torch.memory_format():
                return {"as_device": None}
        return {f"as_{type(value).__name__}_object": None}

    def add_input(self, node: Node) -> None:
        self.graph["inputs"].append(
            self._record(node.name, recorded(node), self._spells_out_inputs)
        )

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            source = node.args[0] if node.target is operator.getitem else None
            if isinstance(source, Node) and isinstance(node.args[1], int) and source in self._lists:
                self._aliases[node] = f"{source.name}.{node.args[1] % len(recorded(source))}"
            elif node.op.startswith("call_"):
                self._add_call(node)

    def _add_call(self, node: Node) -> None:
        schema = getattr(node.target, "_schema", None)
        names = (
            [argument.name for argument in schema.arguments] if schema else [""] * len(node.args)
        )
        arguments = [*zip(names, node.args, strict=False), *node.kwargs.items()]
        value = recorded(node)
        if isinstance(value, list | tuple):
            outputs = [self._record(f"{node.name}.{i}", item) for i, item in enumerate(value)]
            self._lists.add(node)
        else:
            outputs = [] if value is None else [self._record(node.name, value)]
        self._add(target_name(node), arguments, outputs, node.meta.get("stack_trace") or "")
        self.sources.append(node)

    def _add(
        self, target: str, arguments: Iterable[tuple[str, object]], outputs: Json, trace: str
    ) -> None:
        inputs = [{"name": name, "arg": self.argument(value)} for name, value in arguments]
        node = {"target": target, "inputs": inputs, "outputs": outputs}
        self.graph["nodes"].append(node | {"metadata": {"stack_trace": trace}})

    def add_output(self, value: object, order: Sequence[int] | None = None) -> None:
        """With `order`, the output is the value with its axes in that order."""
        output = self.argument(value)
        if order is not None:
            tensors = self.graph["tensor_values"]
            source = tensors[output["as_name"]]
            output = {"as_name": f"{output['as_name']}.permuted"}
            permuted = {key: [source[key][axis] for axis in order] for key in ("sizes", "strides")}
            tensors[output["as_name"]] = source | permuted
            self._add("aten.permute.default", [("self", value), ("dims", order)], [output], "")
        self.graph["outputs"].append(output)


def graph_outputs(module: GraphModule) -> list[Any]:
    outputs: list[Any] = pytree.tree_leaves(module.graph.output_node().args[0], lambda x: x is None)
    return outputs


def write_subgraph(module: GraphModule) -> Json:
    writer = GraphWriter()
    for node in module.graph.find_nodes(op="placeholder"):
        writer.add_input(node)
    writer.add_nodes(module.graph.nodes)
    for output in graph_outputs(module):
        writer.add_output(output)
    return writer.graph


def _program(graph: Json, inputs: Json, outputs: Json, calls: Json = (), **rest: Json) -> str:
    signature = {"input_specs": inputs, "output_specs": outputs}
    module = {"graph": graph, "signature": signature, "module_call_graph": calls}
    module["treespec_namedtuple_fields"] = rest.pop("fields", {})
    return json.dumps(
        {"schema_version": {"major": 8}, "graph_module": module, "range_constraints": {}} | rest
    )


def serialize_part(
    inputs: Sequence[Node],
    nodes: Iterable[Node],
    outputs: Mapping[Node, Sequence[int] | None],
    weights: Collection[Node] = (),
) -> tuple[str, list[Node]]:
    """Returns the JSON, and the FX node behind each of its nodes. `weights` are among `inputs`."""
    writer = GraphWriter()
    for node in inputs:
        writer.add_input(node)
    writer.add_nodes(nodes)
    for output, order in outputs.items():
        writer.add_output(output, order)
    specs: Json = [
        {"parameter": {"parameter_name": node.name}} if node in weights else {"user_input": {}}
        for node in inputs
    ]
    return _program(writer.graph, specs, [{"user_output": {}}] * len(outputs)), writer.sources


def _limit(bound: Any) -> int | None:
    return int(bound) if isinstance(bound, sympy.Integer) else None


def _dump_tree(spec: Any, fields: dict[str, Json]) -> Json:
    """As pytree.treespec_dumps does, but for named tuples that were never registered too."""
    if spec.is_leaf():
        return {"type": None, "context": None, "children_spec": []}
    children = [_dump_tree(child, fields) for child in spec.children()]
    if names := getattr(spec.context, "_fields", None):
        fields[",".join(names)] = {"field_names": names}
        return {
            "type": "collections.namedtuple",
            "context": ",".join(names),
            "children_spec": children,
        }
    bare = pytree.TreeSpec(spec.type, spec.context, [pytree.tree_structure(0)] * len(children))
    try:
        return json.loads(pytree.treespec_dumps(bare))[1] | {"children_spec": children}
    except (NotImplementedError, TypeError) as error:
        raise Error(f"The program's arguments or results cannot be saved: {error}") from error


def serialize_program(
    program: ExportedProgram, only_guards: bool = False
) -> tuple[str, dict[str, Any]]:
    """Returns the JSON and the weights. With `only_guards`, it only checks its inputs."""
    writer = GraphWriter(spells_out_inputs=True)
    tensors = {**program.state_dict, **program.constants}
    weights: dict[str, Any] = {}
    input_specs: Json = []
    output_specs: Json = []
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if spec.kind == InputKind.USER_INPUT:
            input_specs.append({"user_input": {}})
        elif only_guards:
            continue
        elif isinstance(tensors.get(spec.target or ""), torch.Tensor):
            weights[str(spec.target)] = tensors[str(spec.target)].cpu()
            input_specs.append({"parameter": {"parameter_name": spec.target}})
        else:
            input_specs.append({spec.kind.name.lower(): {}})
        if isinstance(spec.arg, ConstantArgument):
            writer.graph["inputs"].append(writer.argument(spec.arg.value))
        else:
            writer.add_input(node)

    fields: dict[str, Json] = {}
    results = pytree.tree_structure(()) if only_guards else program.call_spec.out_spec
    call = {
        "in_spec": json.dumps([1, _dump_tree(program.call_spec.in_spec, fields)]),
        "out_spec": json.dumps([1, _dump_tree(results, fields)]),
        "forward_arg_names": getattr(
            program.module_call_graph[0].signature, "forward_arg_names", None
        ),
    }
    if not only_guards:
        writer.add_nodes(program.graph.nodes)
        for output, role in zip(
            graph_outputs(program.graph_module), program.graph_signature.output_specs, strict=True
        ):
            writer.add_output(output)
            key = (
                "user_input_name"
                if role.kind == OutputKind.USER_INPUT_MUTATION
                else role.kind.name.lower().replace("mutation", "name")
            )
            output_specs.append({role.kind.name.lower(): {key: role.target}})
    ranges = {
        str(symbol): {"min_val": _limit(bounds.lower), "max_val": _limit(bounds.upper)}
        for symbol, bounds in program.range_constraints.items()
    }
    text = _program(
        writer.graph,
        input_specs,
        output_specs,
        [{"signature": call}],
        fields=fields,
        range_constraints=ranges,
        guards_code=program._guards_code,
    )
    return text, weights
