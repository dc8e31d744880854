"""Races anyshape against ONNX Runtime, OpenVINO, llama.cpp and PyTorch, and prints Markdown tables.

"precisions [model...]" prints each precision's error, size and speed instead.
"""

import argparse
import os
import re
import statistics
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import anyshape
import decoder_rows
import encoder_rows
import interface_rows
import latency_plot
import memory_rows
import model_rows
import precisions
import pytorch_rows
import start_rows
import table
import untuned_rows
from method import Settings
from models import CACHE, silence_libraries
from quality import TASKS

Rows = Callable[[Settings], Iterable[table.Row]]

GOALS: dict[str, Rows] = {
    "singles": encoder_rows.singles,
    "padded": encoder_rows.padded,
    "sorted": encoder_rows.by_length,
    "hidden": encoder_rows.hidden_states,
    "unpadded": encoder_rows.unpadded,
    "dense": encoder_rows.dense,
    **{name: partial(model_rows.rows, name) for name in model_rows.GOALS},
    "decode": decoder_rows.decode,
    "prompt": decoder_rows.prompt,
    "prompt-last": decoder_rows.prompt_last,
    "start": start_rows.start,
    "restart": start_rows.restart,
    "bounds": start_rows.bounds,
    "unseen": start_rows.unseen,
    "overhead": start_rows.overhead,
    "memory": memory_rows.beyond_weights,
    "shapes": memory_rows.many_shapes,
    "lengths": memory_rows.against_length,
    "plot": latency_plot.plot,
}
GROUPS: dict[str, dict[str, Rows]] = {
    "goals": GOALS,
    "interfaces": {
        "callers": interface_rows.ways_in,
        "one-thread": interface_rows.one_thread,
        "avx2": interface_rows.avx2,
        "concurrent": interface_rows.concurrent,
        "routes": pytorch_rows.routes,
        "compiling": pytorch_rows.compile_time,
    },
    "untuned": {name: partial(untuned_rows.rows, name) for name in untuned_rows.CASES},
    "models": {name: partial(model_rows.rows, name) for name in model_rows.OTHERS},
    "indexing": {"indexing": pytorch_rows.indexing},
}
PEERS = ["onnxruntime", "openvino", "nncf", "llama-cpp-python", "torch"]


def print_group(rows: Mapping[str, Rows], settings: Settings, peak: float) -> list[str]:
    """Returns the names of the rows that failed, which do not hold up the others."""
    failed = []
    table.print_header()
    for name, measure in rows.items():
        try:
            for row in measure(settings):
                table.print_row(row, peak)
                failed += [name] * bool(row.result.fault)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    return failed


def print_tables(names: Sequence[str], settings: Settings) -> None:
    peaks = [anyshape._native.measure_peak_flops(settings.threads) / 1e9 for _ in range(5)]
    peak = statistics.median(peaks)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"CPU: {cpu[1] if cpu else 'unknown'}. Threads: {settings.threads}.", end=" ")
    print(f"Measured float32 peak: {peak:.0f} GFLOP/s. Rounds: {settings.rounds}.")
    print(f"Peers: {', '.join(f'{name} {version(name)}' for name in PEERS)}.")
    failed = []
    for group, rows in GROUPS.items():
        if chosen := {name: rows[name] for name in rows if {name, group} & set(names)}:
            start = time.perf_counter()
            print(f"\n## {group.capitalize()}\n")
            failed += print_group(chosen, settings, peak)
            print(f"\nThat took {time.perf_counter() - start:.0f} s.")
    if failed:
        raise SystemExit(f"Failed: {', '.join(dict.fromkeys(failed))}.")


def main() -> None:
    listing = [f"{group}: {', '.join(rows)}" for group, rows in GROUPS.items()]
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join([*listing, f"precisions: {', '.join(TASKS)}"]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help="groups or rows (default: all but precisions)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    of_precisions = arguments.names[:1] == ["precisions"]
    names = arguments.names[of_precisions:]
    known = set(TASKS) if of_precisions else set(GROUPS).union(*GROUPS.values())
    if unknown := set(names) - known:
        parser.error(f"unknown names: {', '.join(sorted(unknown))}. See --help.")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1.")

    # OpenVINO and NNCF report their use over the network unless told not to.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    silence_libraries()
    CACHE.mkdir(parents=True, exist_ok=True)
    settings = Settings(arguments.threads, arguments.rounds)
    if of_precisions:
        for name in names or TASKS:
            precisions.report(name, settings)
    else:
        print_tables(names or list(GROUPS), settings)


if __name__ == "__main__":
    main()
