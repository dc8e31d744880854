import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Bounds:
    def __init__(self, least: int, usual: int | None, most: int | None, /) -> None: ...

class CompileOptions:
    dims: dict[str, Bounds]
    inputs: dict[str, list[Bounds]]
    precision: str
    device: str
    threads: int | None

class TensorInfo:
    name: str
    dtype: np.dtype[Any]
    shape: list[int | str]
    has_default: bool

class Engine:
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    def run(self, args: tuple[object, ...], named: dict[str, object], /) -> list[NDArray[Any]]: ...
    def report(self) -> str: ...
    def save(self, path: str | os.PathLike[str], /) -> None: ...

def compile_file(path: str | os.PathLike[str], options: CompileOptions, /) -> Engine: ...
def compile_onnx(model: bytes, options: CompileOptions, /) -> Engine: ...
def load(path: str | os.PathLike[str], threads: int | None, /) -> Engine: ...
def version() -> str: ...
def onnx_operators() -> list[str]: ...
def measure_peak_flops(threads: int, /) -> float: ...
