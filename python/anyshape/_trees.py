"""PyTorch's descriptions of nested arguments and results. Only custom classes need PyTorch."""

import collections
import functools
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ._errors import Error

_SEQUENCES = {"builtins.tuple": tuple, "builtins.list": list}
_MAPPINGS = {"builtins.dict": dict, "collections.OrderedDict": collections.OrderedDict}


class Tree:
    def __init__(self, spec: dict[str, Any], fields: Mapping[str, list[str]]) -> None:
        self.spec = spec
        self.kind: str | None = spec["type"]
        self.children = [Tree(child, fields) for child in spec["children_spec"]]
        self.keys: list[Any] = json.loads(spec["context"]) if self.kind in _MAPPINGS else []
        self.fields = fields.get(spec["context"]) if self.kind == "collections.namedtuple" else None

    def _custom(self) -> tuple[Any, Any]:
        """PyTorch's functions for a class that was registered with it, and their context."""
        pytree = sys.modules.get("torch.utils._pytree")
        if pytree is None or self.kind not in pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE:
            raise Error(f"The program uses {self.kind}. Import that first, or use engine.run.")
        spec = pytree.treespec_loads(json.dumps([1, self.spec]))
        return pytree.SUPPORTED_NODES[spec.type], spec.context

    def flatten(self, value: Any, path: str, leaves: list[tuple[str, Any]]) -> None:
        if self.kind is None:
            leaves.append((path, value))
            return
        if self.kind in _MAPPINGS:
            if not isinstance(value, Mapping) or set(value) != set(self.keys):
                raise Error(f"Argument {path} must be a dict with the keys {self.keys}.")
            items = [value[key] for key in self.keys]
        elif self.kind in _SEQUENCES or self.kind == "collections.namedtuple":
            items = value
        else:
            items = self._custom()[0].flatten_fn(value)[0]
        if not isinstance(items, list | tuple) or len(items) != len(self.children):
            raise Error(f"Argument {path} must hold {len(self.children)} items, as when exported.")
        for key, child, item in zip(
            self.keys or range(len(items)), self.children, items, strict=True
        ):
            child.flatten(item, f"{path}[{key!r}]", leaves)

    def build(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        items = [child.build(leaves) for child in self.children]
        if self.kind in _SEQUENCES:
            return _SEQUENCES[self.kind](items)
        if self.kind in _MAPPINGS:
            return _MAPPINGS[self.kind](zip(self.keys, items, strict=True))
        if self.fields is not None:
            return _named_tuple(tuple(self.fields))(*items)
        node, context = self._custom()
        return node.unflatten_fn(items, context)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Result", fields)
