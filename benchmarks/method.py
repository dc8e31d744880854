"""How contenders are timed: interleaved, on the same calls, with every output checked."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Runner = Callable[[Feed], Any]
"""Runs one call, and returns the first output as something that NumPy can read."""

OURS = "anyshape"
SETTLE_SECONDS = 0.25
"""Long enough for the last contender's threads to stop spinning."""


@dataclass(frozen=True)
class Result:
    milliseconds: dict[str, float]
    """For each contender, the median over rounds of the mean time of a call."""
    peer: str
    """The fastest other contender."""
    ratio: float
    """The median over rounds of that peer's time over ours."""
    error: float
    """Our largest relative L2 error against the first peer."""
    gflops: float


Row = tuple[str, Result]


def relative_error(got: object, want: object) -> float:
    reference = np.asarray(want, np.float64)
    return float(np.linalg.norm(np.asarray(got) - reference) / np.linalg.norm(reference))


def race(
    contenders: Mapping[str, Runner],
    rounds: Sequence[Sequence[Feed]],
    flops: Callable[[Feed], float] = lambda _: 0.0,
    tolerance: float = 1e-4,
    keeps_all: bool = True,
) -> Result:
    """Each round has its own calls, so first visits to a shape are timed like any other.

    Where a round repeats one call, holding every output would time the allocator. Without
    `keeps_all`, only the last is kept and checked.
    """
    peers = [name for name in contenders if name != OURS]
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    errors = dict.fromkeys(contenders, 0.0)
    for number, feeds in enumerate(rounds):
        names = list(contenders)
        outputs = {}
        for name in names[number % len(names) :] + names[: number % len(names)]:
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            outputs[name] = deque(map(contenders[name], feeds), maxlen=None if keeps_all else 1)
            seconds[name].append((time.perf_counter() - start) / len(feeds))
        for name in names:
            errors[name] = max(errors[name], *map(relative_error, outputs[name], outputs[peers[0]]))
            if not errors[name] <= tolerance:
                raise SystemExit(f"{name} differs from {peers[0]} by {errors[name]:.1e}.")

    milliseconds = {name: 1e3 * statistics.median(times) for name, times in seconds.items()}
    peer = min(peers, key=milliseconds.__getitem__)
    ratios = [theirs / ours for theirs, ours in zip(seconds[peer], seconds[OURS], strict=True)]
    work = [statistics.mean(map(flops, feeds)) for feeds in rounds]
    gflops = statistics.median(w / t / 1e9 for w, t in zip(work, seconds[OURS], strict=True))
    return Result(milliseconds, peer, statistics.median(ratios), errors[OURS], gflops)
