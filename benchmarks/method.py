"""How contenders are timed: interleaved, on the same calls, with every output checked."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Runner = Callable[[Feed], Any]
"""Runs one call, and returns the first output as something that NumPy can read."""
Turn = tuple[float, Sequence[Any]]
"""The mean seconds of a call, and the outputs of the last calls."""

OURS = "anyshape"
FLOAT32_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int


@dataclass(frozen=True)
class SelfTimed:
    """A contender that takes a whole round at once, because only a part of its work counts."""

    take_turn: Callable[[Sequence[Feed]], Turn]


Contender = Runner | SelfTimed


@dataclass(frozen=True)
class Result:
    ours: float
    peers: Mapping[str, float]
    ratio: float | None = None
    """The best peer's figure over ours."""
    error: float | None = None
    peer_error: float | None = None
    """That of the best peer."""
    gflops: float = 0
    unit: str = "ms"
    fault: str = ""
    """Who gave a wrong answer, if anyone did."""


@dataclass(frozen=True)
class Heat:
    """What was measured of some contenders on the same calls."""

    seconds: Mapping[str, Sequence[float]]
    """For each round, the mean time of a call."""
    errors: Mapping[str, float]
    """The largest relative L2 error against the reference."""

    def milliseconds(self, name: str) -> float:
        return 1e3 * statistics.median(self.seconds[name])

    def result(
        self,
        ours: str,
        peers: Iterable[str],
        tolerance: float = FLOAT32_TOLERANCE,
        peer_tolerance: float = FLOAT32_TOLERANCE,
        work: Sequence[float] = (),
    ) -> Result:
        """`work` has the mean operations of a call, for each round."""
        times = {name: self.milliseconds(name) for name in peers}
        best = min(times, key=times.__getitem__)
        bounds = {ours: tolerance} | dict.fromkeys(times, peer_tolerance)
        faults = [
            f"{name} is off by {self.errors[name]:.1e}, over {bound:.0e}"
            for name, bound in bounds.items()
            if not self.errors[name] <= bound
        ]

        def over_our_time(values: Sequence[float]) -> float:
            return float(np.median(np.divide(values, self.seconds[ours])))

        return Result(
            self.milliseconds(ours),
            times,
            over_our_time(self.seconds[best]),
            self.errors[ours],
            self.errors[best],
            over_our_time(work) / 1e9 if work else 0,
            fault="; ".join(faults),
        )


def relative_error(got: object, want: object) -> float:
    reference = np.asarray(want, np.float64)
    # Not a norm from BLAS, whose threads would go on spinning.
    squares = np.square(np.asarray(got) - reference).sum() / np.square(reference).sum()
    return float(np.sqrt(squares))


def settle() -> None:
    """Waits for the last contender's threads to stop spinning, for a second at most."""
    pause = 0.02
    for _ in range(50):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return


def take_turn(contender: Contender, feeds: Sequence[Feed], keeps_all: bool = True) -> Turn:
    if isinstance(contender, SelfTimed):
        return contender.take_turn(feeds)
    start = time.perf_counter()
    outputs = deque(map(contender, feeds), maxlen=None if keeps_all else 1)
    return (time.perf_counter() - start) / len(feeds), outputs


def measure(
    contenders: Mapping[str, Contender],
    rounds: Sequence[Sequence[Feed]],
    reference: str,
    keeps_all: bool = True,
    compared: Callable[[Feed, Any], Any] = lambda _, output: output,
) -> Heat:
    """Each round has its own calls, so first visits to a shape are timed like any other.

    Where a round repeats one call, holding every output would time the allocator. Without
    `keeps_all`, only the last is kept and checked. `compared` picks what counts of an output.
    """
    names = list(contenders)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    errors: dict[str, list[float]] = {name: [] for name in names}
    for number, feeds in enumerate(rounds):
        outputs = {}
        for name in names[number % len(names) :] + names[: number % len(names)]:
            settle()
            mean, outputs[name] = take_turn(contenders[name], feeds, keeps_all)
            seconds[name].append(mean)
        for name in names:
            calls = zip(*map(reversed, (feeds, outputs[name], outputs[reference])), strict=False)
            errors[name] += [
                relative_error(compared(feed, got), compared(feed, want))
                for feed, got, want in calls
            ]
    # Unlike Python's, NumPy's maximum keeps a NaN.
    return Heat(seconds, {name: float(np.max(each)) for name, each in errors.items()})


def work_of(rounds: Sequence[Sequence[Feed]], flops: Callable[[Feed], float]) -> list[float]:
    return [statistics.mean(map(flops, feeds)) for feeds in rounds]


def race(
    contenders: Mapping[str, Contender],
    rounds: Sequence[Sequence[Feed]],
    flops: Callable[[Feed], float] = lambda _: 0.0,
    tolerance: float = FLOAT32_TOLERANCE,
    keeps_all: bool = True,
) -> Result:
    """OURS against all the others, of which the first is the reference."""
    peers = [name for name in contenders if name != OURS]
    heat = measure(contenders, rounds, peers[0], keeps_all)
    return heat.result(OURS, peers, tolerance, tolerance, work_of(rounds, flops))
