import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error
from ._options import thread_count
from ._signature import Signature

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class TensorInfo:
    """One input or output. Each dim is a size, or a formula such as "(time + 3) // 4"."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    has_default: bool = False
    """Whether a call may leave this input out."""


def _describe(infos: list[_native.TensorInfo]) -> tuple[TensorInfo, ...]:
    return tuple(TensorInfo(i.name, i.dtype, tuple(i.shape), i.has_default) for i in infos)


def _checked(path: Path) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"An engine's path must be a str or a Path, but got {type(path).__name__}.")
    return path


class _Runner:
    """What engines and sessions share."""

    def __init__(self, runner: _native.Engine | _native.Session, engine: _native.Engine) -> None:
        self._run = runner.run
        self._run_by_name = runner.run_by_name
        self._output_names = tuple(output.name for output in runner.outputs)
        self._signature = Signature(engine.signature) if engine.signature else None

    def run(self, feed: Mapping[str, object]) -> dict[str, NDArray[Any]]:
        """Runs one call, and returns new arrays in the model's output order.

        Inputs may be NumPy arrays, CPU tensors that support DLPack, or Python lists and numbers.
        """
        if type(feed) is not dict:
            if not isinstance(feed, Mapping):
                raise Error(f"run takes a dict of inputs by name, but got {type(feed).__name__}.")
            feed = dict(feed)
        return self._run_by_name(feed, self._output_names)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        """Runs one call, as the model itself would.

        A PyTorch program takes its module's arguments, gives its results, and updates the inputs
        that it mutates. An ONNX model takes inputs by position or name, and gives its one output
        or a tuple of several.
        """
        if self._signature is not None:
            return self._signature.call(self._run, args, kwargs)
        outputs = self._run(args, kwargs, None)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


class Session(_Runner):
    """A series of calls that carry a model's state, for one thread at a time.

    A call that fails leaves the state as it was.
    """

    __module__ = "anyshape"

    def __init__(self, native: _native.Session, engine: _native.Engine) -> None:
        super().__init__(native, engine)
        self._native = native
        self._engine = engine

    def reset(self) -> None:
        """Goes back to the state that the model was compiled with."""
        self._native.reset()

    def copy(self) -> "Session":
        """A session with the same state, which goes on by itself."""
        return Session(self._native.copy(), self._engine)

    __copy__ = copy


class Engine(_Runner):
    """A model compiled for every size. Get one from `compile` or `load`.

    Any number of threads may call it at once, and a call releases the GIL. If the model has state,
    such as buffers that it updates, calls take turns in the engine's own session.
    """

    __module__ = "anyshape"

    def __init__(self, native: _native.Engine) -> None:
        super().__init__(native, native)
        self._native = native

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return _describe(self._native.inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return _describe(self._native.outputs)

    @property
    def report(self) -> str:
        """What was assumed, checked and fused."""
        return self._native.report()

    def session(self, carry: Mapping[str, str] | Literal["auto"] | None = None) -> Session:
        """A new session, with the state that the model was compiled with.

        `carry` maps outputs to inputs. Each such output stays inside, and is that input in the next
        call. "auto" pairs the usual names of a key/value cache.
        """
        pairs = _native.find_carry(self._native) if carry == "auto" else carry or {}
        if not isinstance(pairs, Mapping) or not all(
            isinstance(name, str) for pair in pairs.items() for name in pair
        ):
            raise Error(f'carry must be "auto" or a dict of names, but got {carry!r}.')
        if pairs and self._signature is not None:
            raise Error("carry is for ONNX models. Keep a PyTorch module's state in its buffers.")
        return Session(_native.Session(self._native, dict(pairs)), self._native)

    def save(self, path: Path) -> None:
        """Writes the engine. The file is replaced whole, or not at all."""
        self._native.save(_checked(path))

    def __repr__(self) -> str:
        names = ", ".join(info.name for info in self._native.inputs)
        return f"<anyshape.Engine ({names}) -> ({', '.join(self._output_names)})>"


def load(path: Path, threads: int | None = None) -> Engine:
    """Opens a saved engine. Its weights are mapped from the file, and not copied."""
    return Engine(_native.load(_checked(path), thread_count(threads)))
