"""The resident memory of one engine, in MB. Each function needs a process of its own."""

import importlib
import re
from collections.abc import Sequence
from pathlib import Path

import anyshape
import numpy as np
import peers
from method import Feed, Runner

LIBRARIES = {"anyshape": "anyshape", "ORT": "onnxruntime", "OpenVINO": "openvino"}


def _status(field: str) -> float:
    [kibibytes] = re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def _restart_peak() -> float:
    """Returns the level that it starts from."""
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _open(name: str, path: Path, threads: int) -> Runner:
    if path.suffix == ".engine":
        return peers.our_engine(anyshape.load(path, threads))
    return peers.FROM_FILE[name](path, threads)


def peaks(name: str, path: Path, threads: int, feed: Feed) -> tuple[float, float]:
    """From opening the model on, and in the calls alone. Both count the weights."""
    importlib.import_module(LIBRARIES[name])
    before = _restart_peak()
    run = _open(name, path, threads)
    opening = _status("VmHWM")
    _restart_peak()
    for _ in range(3):
        run(feed)
    calls = _status("VmHWM")
    return max(opening, calls) - before, calls - before


def growth(
    name: str, path: Path, threads: int, shapes: Sequence[tuple[int, int]], settling: int
) -> float:
    """What a text encoder gains over the shapes that follow the first `settling`."""
    run, before = _open(name, path, threads), 0.0
    for number, shape in enumerate(shapes):
        if number == settling:
            before = _status("VmRSS")
        ones = np.ones(shape, np.int64)
        run({"input_ids": ones, "attention_mask": ones, "token_type_ids": ones})
    return _status("VmRSS") - before


def rising_peaks(name: str, path: Path, threads: int, feeds: Sequence[Feed]) -> list[float]:
    """The peak of each call but the first, above the level after the first."""
    run = _open(name, path, threads)
    run(feeds[0])
    before = _restart_peak()
    found = []
    for feed in feeds[1:]:
        run(feed)
        found.append(_status("VmHWM") - before)
    return found
