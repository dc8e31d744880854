"""Prints a Markdown table of each precision's error, size and speed, beside ONNX Runtime's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyshape
import model_rows
import numpy as np
import peers
import quantized_files
from method import OURS, Feed, Runner, Settings, measure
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


def report(name: str, settings: Settings) -> None:
    task, threads = TASKS[name](), settings.threads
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
    heat = measure(runners, [calls] * settings.rounds, "ORT fp32")
    times = {label: heat.milliseconds(label) for label in runners}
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
