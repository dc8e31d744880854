"""anyshape for PyTorch modules. Operators that it declines run in PyTorch, and never silently."""

from ._backend import backend
from ._module import CompiledModule, compile
from ._settings import FallbackWarning

__all__ = ["CompiledModule", "FallbackWarning", "backend", "compile"]
