"""Compile a model once, and run it at every shape."""

import importlib
from types import ModuleType

from . import _native
from ._compile import compile
from ._engine import Engine, Session, TensorInfo, load
from ._errors import Error
from ._options import Input

__all__ = ["Engine", "Error", "Input", "Session", "TensorInfo", "compile", "load"]
__version__: str = _native.version()


def __getattr__(name: str) -> ModuleType:
    """Imports anyshape.torch on first use, so that the rest of the package needs no PyTorch."""
    if name != "torch":
        raise AttributeError(f"module 'anyshape' has no attribute {name!r}")
    return importlib.import_module("anyshape.torch")
