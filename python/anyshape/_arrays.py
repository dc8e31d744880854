"""Conversions for the native module, which handles contiguous arrays by itself."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error

_LARGEST_FLOAT4 = 6


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bool" or hasattr(np, name):  # NumPy 1.24 has no np.bool.
        return np.dtype(name)
    try:
        importlib.import_module("ml_dtypes")  # It makes its names known to NumPy.
        return np.dtype(name)
    except (ImportError, TypeError):
        raise Error(
            f"NumPy needs the ml_dtypes package for {name}. Install or upgrade it."
        ) from None


def as_dense_array(value: object, name: str, wanted: np.dtype[Any]) -> NDArray[Any]:
    """Returns a contiguous array in native byte order."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise Error(f'Input "{name}" has masked elements. Fill them in first.')
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        hint = "\n  Pad its rows to one length." if isinstance(value, list | tuple) else ""
        raise Error(f'Input "{name}" is not an array: {error}{hint}') from None
    if isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic):
        array = _adopt_type(array, wanted)
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")


def _adopt_type(array: NDArray[Any], wanted: np.dtype[Any]) -> NDArray[Any]:
    """Python's numbers have no width, so they take the input's type wherever they fit it."""
    if array.dtype.kind not in "biuf":
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(wanted)
    if "float" not in wanted.name:
        fits = np.array_equal(converted, array)
    elif wanted.name == "float4_e2m1fn":  # It has no infinity or NaN to show an overflow with.
        fits = bool(np.all(np.abs(array) <= _LARGEST_FLOAT4))
    else:
        fits = np.array_equal(np.isfinite(converted), np.isfinite(array))
    return converted if fits else array
