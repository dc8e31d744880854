"""Calls an engine as the PyTorch module that it came from is called."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._errors import Error
from ._trees import Tree

Run = Callable[[tuple[object, ...], dict[str, object], type | None], list[Any]]


def _constant(leaf: dict[str, Any]) -> Any:
    return float(leaf["float"]) if "float" in leaf else leaf["constant"]


def _equals(value: object, constant: object) -> bool:
    is_plain = value is None or isinstance(value, int | float | str | np.generic)
    return is_plain and bool(value == constant or (value != value and constant != constant))


def _address(array: Any) -> tuple[int, int]:
    """The bytes that an array or tensor may occupy."""
    if isinstance(array, np.ndarray):
        first, itemsize, strides = array.ctypes.data, array.itemsize, array.strides
    else:
        first, itemsize = array.data_ptr(), array.element_size()
        strides = tuple(stride * itemsize for stride in array.stride())
    reach = [(size - 1) * stride for size, stride in zip(array.shape, strides, strict=True)]
    return first + sum(min(r, 0) for r in reach), first + sum(max(r, 0) for r in reach) + itemsize


def overlaps(inputs: Sequence[Any], mutated: Sequence[int]) -> bool:
    """Whether a mutated input may share memory with another, which an engine would not see."""
    spans = {
        i: _address(x)
        for i, x in enumerate(inputs)
        if (isinstance(x, np.ndarray) or hasattr(x, "data_ptr")) and 0 not in x.shape
    }
    return any(
        i != j and i in spans and spans[i][0] < end and begin < spans[i][1]
        for i in mutated
        for j, (begin, end) in spans.items()
    )


class Signature:
    """Reads the JSON that src/frontend/torch/signature.cpp writes."""

    def __init__(self, text: str) -> None:
        signature = json.loads(text)
        self.mutated: list[int] = signature["mutated"]
        self._inputs: list[Any] = signature["inputs"]
        self._outputs: list[Any] = signature["outputs"]
        self._numbers = [
            i
            for i, leaf in enumerate(o for o in self._outputs if isinstance(o, str))
            if leaf == "number"
        ]
        self._has_constant_outputs = not all(isinstance(leaf, str) for leaf in self._outputs)
        if signature["arguments"] is None:  # A part of a graph has flat inputs and outputs.
            return
        positional, named = Tree(signature["arguments"], signature["fields"]).children
        self._results = Tree(signature["results"], signature["fields"])
        self._arguments = positional.children + named.children
        count = len(positional.children)
        names = signature["names"] or [f"args_{i}" for i in range(count)]
        self._names = names[:count] + named.keys
        is_flat = all(tree.kind is None for tree in self._arguments)
        has_constants = not all(isinstance(leaf, str) for leaf in self._inputs)
        self._plain_count = len(self._arguments) if is_flat and not has_constants else -1

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The engine's inputs. Arguments that were constants when exported must be so again."""
        if len(args) == self._plain_count and not kwargs:
            return args
        given = dict(zip(self._names, args, strict=False)) | kwargs
        if len(given) != len(args) + len(kwargs) or set(given) != set(self._names):
            raise Error(
                f"The program was exported with the arguments ({', '.join(self._names)}), but got "
                f"{len(args)} by position and {', '.join(kwargs) or 'none'} by name."
            )
        leaves: list[tuple[str, Any]] = []
        for name, tree in zip(self._names, self._arguments, strict=True):
            tree.flatten(given[name], name, leaves)
        inputs = []
        for (path, value), leaf in zip(leaves, self._inputs, strict=True):
            if isinstance(leaf, str):
                inputs.append(value)
            elif not _equals(value, _constant(leaf)):
                raise Error(
                    f"Argument {path} was the constant {_constant(leaf)!r} when exported, but is "
                    f"now {value!r}.\n  Export it as a tensor, or an int with Dim.DYNAMIC."
                )
        return tuple(inputs)

    def finish(self, inputs: Sequence[Any], outputs: list[Any]) -> list[Any]:
        """Updates the mutated inputs, and returns the flat results."""
        for position in reversed(self.mutated):
            target = inputs[position]
            if isinstance(target, np.ndarray):
                target[...] = outputs.pop()
            else:
                target.copy_(outputs.pop())
        for position in self._numbers:
            outputs[position] = outputs[position].item()
        if not self._has_constant_outputs:
            return outputs
        computed = iter(outputs)
        return [
            next(computed) if isinstance(leaf, str) else _constant(leaf) for leaf in self._outputs
        ]

    def call(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs = self.flatten(args, kwargs)
        if self.mutated:
            self._check_writable(inputs)
        output_type = None
        if (torch := sys.modules.get("torch")) is not None:
            for value in inputs:
                if isinstance(value, torch.Tensor):
                    output_type = torch.Tensor
                    if value.requires_grad and torch.is_grad_enabled():
                        raise Error(
                            "An input needs gradients, which an engine does not compute.\n"
                            "  Call it under torch.no_grad(), or use anyshape.torch.compile."
                        )
        results = self.finish(inputs, run(inputs, {}, output_type))
        return results[0] if self._results.kind is None else self._results.build(iter(results))

    def _check_writable(self, inputs: Sequence[Any]) -> None:
        for position in self.mutated:
            target = inputs[position]
            if not (
                target.flags.writeable
                if isinstance(target, np.ndarray)
                else hasattr(target, "copy_")
            ):
                raise Error(f"The program updates input {position + 1}, which must be writable.")
        if overlaps(inputs, self.mutated):
            raise Error("The program updates an input that shares memory with another. Clone one.")
