"""Checks the types of options. The native code checks their meaning."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

from . import _native
from ._errors import Error

_Value = TypeVar("_Value")

DimBounds = int | tuple[int, int | None] | tuple[int, int | None, int | None]


@dataclass(frozen=True)
class Input:
    """Bounds for every axis of one input. Each call is checked against the least and greatest.

    `opt_shape` is the usual shape, and never changes an answer. `dtype` is a `torch.dtype`, and is
    needed only where anyshape.torch.compile has to make up an example. The default is float32.
    """

    min_shape: Sequence[int] | None = None
    opt_shape: Sequence[int] | None = None
    max_shape: Sequence[int] | None = None
    dtype: object = None


def _integer(value: object, what: str, bits: int = 64) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or abs(int(value)) >> (bits - 1):
        raise Error(f"{what} must be an integer of at most {bits} bits, but got {value!r}.")
    return int(value)


def _bounds(least: object, usual: object, most: object, what: str) -> _native.Bounds:
    def size(value: object) -> int | None:
        return None if value is None else _integer(value, f"Each bound for {what}")

    return _native.Bounds(size(least) or 0, size(usual), size(most))


def dim_bounds(name: str, bounds: DimBounds) -> _native.Bounds:
    what = f'dim "{name}"'
    match bounds:
        case (least, usual, most):
            return _bounds(least, usual, most, what)
        case (least, most):
            return _bounds(least, None, most, what)
        case Integral():
            return _bounds(bounds, bounds, bounds, what)
    raise Error(f"The bounds for {what} must be (min, opt, max) or one size, but got {bounds!r}.")


def input_bounds(name: str, bounds: Input) -> list[_native.Bounds]:
    what = f'input "{name}"'
    if not isinstance(bounds, Input):
        raise Error(f"The bounds for {what} must be an anyshape.Input, but got {bounds!r}.")
    shapes = (bounds.min_shape, bounds.opt_shape, bounds.max_shape)
    try:
        (rank,) = {len(shape) for shape in shapes if shape is not None}
    except (TypeError, ValueError):
        raise Error(
            f"The bounds for {what} must be shapes of one rank, but got {bounds}."
        ) from None
    least, usual, most = ([None] * rank if shape is None else shape for shape in shapes)
    return [_bounds(least[axis], usual[axis], most[axis], what) for axis in range(rank)]


def _by_name(option: str, values: Mapping[str, _Value] | None) -> Mapping[str, _Value]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
        raise Error(f"{option} must be a dict with names as its keys, but got {values!r}.")
    return values


def thread_count(threads: int | None) -> int | None:
    return None if threads is None else _integer(threads, "threads", bits=32)


def input_name(option: str, name: object) -> str | None:
    if not isinstance(name, str | None):
        raise Error(f"{option} must be the name of an input, but got {name!r}.")
    return name


def compile_options(
    dims: Mapping[str, DimBounds] | None,
    inputs: Mapping[str, Input] | None,
    precision: str,
    device: str,
    threads: int | None,
) -> _native.CompileOptions:
    options = _native.CompileOptions()
    options.dims = {name: dim_bounds(name, v) for name, v in _by_name("dims", dims).items()}
    options.inputs = {name: input_bounds(name, v) for name, v in _by_name("inputs", inputs).items()}
    options.precision = str(precision)
    options.device = str(device)
    options.threads = thread_count(threads)
    return options


def add_calibration(
    options: _native.CompileOptions, feeds: Iterable[object] | None, max_error: float | None
) -> None:
    """Each feed is a dict by input name, a tuple of inputs in order, or the only input."""
    if not isinstance(max_error, Real | None):
        raise Error(f"max_error must be a number, but got {max_error!r}.")
    options.max_error = None if max_error is None else float(max_error)
    for feed in list_feeds(feeds):
        if isinstance(feed, Mapping):
            named = _by_name("A calibration feed", feed)
            options.add_calibration((), {name: _typed(x) for name, x in named.items()})
        else:
            options.add_calibration(
                tuple(map(_typed, feed if isinstance(feed, tuple) else [feed])), {}
            )


def list_feeds(feeds: Iterable[object] | None) -> list[object]:
    if feeds is None:
        return []
    if (
        isinstance(feeds, Mapping | str)
        or not isinstance(feeds, Iterable)
        or hasattr(feeds, "shape")
    ):
        raise Error(f"calibration must be a list of feeds, but got {type(feeds).__name__}.")
    return list(feeds)


def _typed(value: object) -> object:
    """Plain numbers and lists take the types that NumPy gives them."""
    return np.asarray(value) if isinstance(value, Real | list) else value
