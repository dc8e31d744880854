"""Compile a model once, and run it at every shape."""

from . import _native
from ._compile import compile
from ._engine import Engine, TensorInfo, load
from ._errors import Error
from ._options import Input

__all__ = ["Engine", "Error", "Input", "TensorInfo", "compile", "load"]
__version__: str = _native.version()
