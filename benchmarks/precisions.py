"""Prints a Markdown table of each precision's error, size and speed, beside ONNX Runtime's."""

import argparse
import logging
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyshape
import model_rows
import numpy as np
import peers
import quantized_files
import transformers
from method import OURS, Feed, Runner, race
from models import CACHE, text_batch
from quality import TASKS, Task

NARROW = ["fp16", "bf16", "int16", "int8", "int4"]
Quantizers = dict[str, Callable[[str, Task], Path]]
FOR_TEXT: Quantizers = {
    "dynamic int8": quantized_files.dynamic_int8,
    "int4": quantized_files.blocks_of_int4,
}
FOR_IMAGES: Quantizers = {"static int8": quantized_files.static_int8}


def traffic(name: str, task: Task) -> tuple[str, list[Feed]]:
    if name == "resnet-50":
        return "224 x 224", [task.feeds[0]] * 8
    if name in ("gpt2", "smollm2"):
        return "one token after 32", model_rows.decoding_steps(name, 32, 0)
    lengths = np.random.default_rng(0).integers(4, 129, (40 if name == "minilm" else 8, 1))
    batches = map(text_batch, lengths)
    return "4 to 128 tokens", [{key: each[key] for key in task.feeds[0]} for each in batches]


def report(name: str, threads: int, rounds: int) -> None:
    task = TASKS[name]()
    title, calls = traffic(name, task)
    past = [key for key in calls[0] if key.startswith("past")]
    runners: dict[str, Runner] = {}
    sizes = {}

    def add_ours(label: str, path: Path, **options: Any) -> None:
        engine = anyshape.compile(path, threads=threads, **options)
        engine.save(CACHE / "precision.engine")
        sizes[label] = (CACHE / "precision.engine").stat().st_size
        run = (engine.session("auto") if past else engine).run
        runners[label] = lambda feed: next(iter(run(feed).values()))

    def add_peer(label: str, path: Path) -> None:
        sizes[label] = path.stat().st_size
        runners[label] = model_rows.carrying(peers.onnx_runtime_outputs(path, threads), past)

    add_peer("ORT fp32", task.path)
    add_ours(OURS, task.path)
    for precision in NARROW:
        add_ours(precision, task.path, precision=precision)
    add_ours("int8, calibrated", task.path, precision="int8", calibration=task.calibration)
    for kind, quantize in (FOR_IMAGES if name == "resnet-50" else FOR_TEXT).items():
        add_peer(f"ORT {kind}", quantize(name, task))
        add_ours(f"ORT's {kind} file", quantize(name, task))

    answers = {label: task.answers(run) for label, run in runners.items()}
    times = race(runners, [calls] * rounds, tolerance=math.inf).milliseconds
    print(f"\n| {name} | {task.measure.capitalize()} | Size | ms, {title} | Against ORT fp32 |")
    print("| --- | --- | --- | --- | --- |")
    for label in sorted(runners, key=lambda label: label.startswith("ORT ")):
        quality = task.compare(answers[label], answers["ORT fp32"])
        form = ".2%" if past else ".4f" if name == "resnet-50" else ".1e"
        cells = [
            "fp32" if label == OURS else label,
            format(quality, form),
            f"{sizes[label] / sizes['ORT fp32']:.2f}",
            f"{times[label]:.3g}",
            f"{times['ORT fp32'] / times[label]:.2f}x",
        ]
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(TASKS):
        parser.error(f"unknown models: {', '.join(unknown)}")
    logging.disable(logging.WARNING)
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in arguments.models or TASKS:
        report(name, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
