"""Who races whom in each precision, and how far off each may be."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx_edits
import openvino_files
import peers
import quantized_files
from method import FLOAT32_TOLERANCE, OURS, Contender, Feed, Heat, Runner, measure, work_of
from models import ModelFile
from table import Row

REFERENCE = "ORT"
# The last two tell a broken result from a rounded one. The tests hold the bounds on quality.
TOLERANCES = {"fp32": FLOAT32_TOLERANCE, "int16": 2e-3, "int8": 0.2, "int4": 0.7}
Goals = Mapping[str, float | None]
"""The precisions to race in, each with the ratio to reach if there is one."""


@dataclass(frozen=True)
class Lineup:
    ours: Mapping[str, Contender]
    """By precision."""
    peers: Mapping[str, Mapping[str, Contender]]
    """By precision, and then by name."""

    def contenders(self) -> dict[str, Contender]:
        everyone = {f"{OURS} {precision}": run for precision, run in self.ours.items()}
        return everyone | {name: run for each in self.peers.values() for name, run in each.items()}

    def joined_by(self, name: str, peer: Runner) -> "Lineup":
        return Lineup(self.ours, {**self.peers, "fp32": {**self.peers["fp32"], name: peer}})

    def warmed_up(self, feed: Feed) -> "Lineup":
        for run in self.contenders().values():
            if callable(run):
                run(feed)
        return self

    def measure(self, rounds: Sequence[Sequence[Feed]], **options: Any) -> Heat:
        return measure(self.contenders(), rounds, REFERENCE, **options)

    def rows(
        self, title: str, heat: Heat, goals: Goals, work: Sequence[float] = ()
    ) -> Iterator[Row]:
        for precision, goal in goals.items():
            # No peer has a mode as accurate as int16 that is faster than its float32.
            theirs = "fp32" if precision == "int16" else precision
            result = heat.result(
                f"{OURS} {precision}",
                self.peers[theirs],
                TOLERANCES[precision],
                FLOAT32_TOLERANCE if theirs == "fp32" else math.inf,
                work if precision == "fp32" else (),
            )
            yield Row(f"{title}, {precision}", result, goal)

    def race(
        self,
        title: str,
        rounds: Sequence[Sequence[Feed]],
        goals: Goals,
        flops: Callable[[Feed], float] = lambda _: 0.0,
    ) -> Iterator[Row]:
        return self.rows(title, self.measure(rounds), goals, work_of(rounds, flops))


def float_peers(model: ModelFile, threads: int) -> dict[str, Contender]:
    found: dict[str, Contender] = {
        REFERENCE: peers.onnx_runtime(model.path, threads),
        "OpenVINO": peers.openvino(model.path, threads),
    }
    if model.family:
        found["ORT optimized"] = peers.onnx_runtime(onnx_edits.fused(model).path, threads)
    return found


def int8_peers(model: ModelFile, threads: int) -> dict[str, Contender]:
    """For transformers. ONNX Runtime is slower with more than these operators in integers."""
    fused = onnx_edits.fused(model)
    dynamic = quantized_files.dynamic_int8(fused.name, fused, ["MatMul", "Attention"])
    static = quantized_files.static_int8(model.name, model, ["MatMul"])
    return {
        "ORT dynamic int8": peers.onnx_runtime(dynamic, threads),
        "ORT static int8": peers.onnx_runtime(static, threads),
        "OpenVINO static int8": peers.openvino(openvino_files.static_int8(model), threads),
    }


def from_file(model: ModelFile, threads: int, precisions: Iterable[str]) -> Lineup:
    ours = {each: peers.ours(model.path, threads, precision=each) for each in precisions}
    theirs = {"fp32": float_peers(model, threads)}
    if "int8" in ours:
        theirs["int8"] = int8_peers(model, threads)
    return Lineup(ours, theirs)
