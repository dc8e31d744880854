"""Races anyshape against ONNX Runtime, OpenVINO and PyTorch, and prints a Markdown table."""

import argparse
import functools
import logging
import os
import statistics
from collections.abc import Callable, Iterable

import anyshape
import model_rows
import models
import numpy as np
import onnx
import peers
import pytorch_rows
import torch
import transformers
from method import OURS, Feed, Result, Row, Runner, race
from models import CACHE, Encoder, sentence_lengths, text_batch


class Rows:
    """Each method named in ROWS gives one row, titled by its docstring, or several with titles."""

    def __init__(self, threads: int, rounds: int) -> None:
        self.threads = threads
        self.rounds = range(rounds)
        self.minilm = functools.cache(lambda: self.prepare(models.minilm()))
        self.bert = functools.cache(lambda: self.prepare(models.bert_base()))

    def named(self, name: str) -> Iterable[Row]:
        if name in model_rows.NAMES:
            return model_rows.rows(name, self.threads, len(self.rounds))
        method = getattr(self, name)
        results = method()
        return [(method.__doc__, results)] if isinstance(results, Result) else results

    def prepare(self, model: Encoder) -> tuple[Encoder, dict[str, Runner]]:
        fused = peers.optimize_for_onnx_runtime(model.onnx, CACHE / f"{model.name}-fused.onnx")
        contenders = {
            OURS: peers.our_engine(anyshape.compile(model.onnx, threads=self.threads)),
            "ORT": peers.onnx_runtime(model.onnx, self.threads),
            "ORT optimized": peers.onnx_runtime(fused, self.threads),
            "OpenVINO": peers.openvino(model.onnx, self.threads),
            "eager": peers.pytorch(model.module, self.threads),
            "Inductor": peers.pytorch(model.module, self.threads, "inductor"),
        }
        # Inductor compiles once for a batch of 1 and once for larger ones. Neither is timed.
        for run in contenders.values():
            run(text_batch(np.array([200])))
            run(text_batch(np.array([200, 150, 100])))
        return model, contenders

    def single_requests(self) -> list[list[Feed]]:
        lengths = np.random.default_rng(0).integers(4, 129, (len(self.rounds), 60, 1))
        return [list(map(text_batch, calls)) for calls in lengths]

    def singles(self) -> Result:
        """MiniLM, single requests of 4 to 128 tokens"""
        model, contenders = self.minilm()
        return race(contenders, self.single_requests(), model.flops)

    def batches(self, arrange: Callable[[np.ndarray], np.ndarray]) -> Result:
        model, contenders = self.minilm()
        rounds = [arrange(sentence_lengths(256, seed)).reshape(-1, 32) for seed in self.rounds]
        return race(contenders, [list(map(text_batch, calls)) for calls in rounds], model.flops)

    def padded(self) -> Result:
        """MiniLM, batches of 32 in arrival order"""
        return self.batches(np.asarray)

    def sorted(self) -> Result:
        """MiniLM, batches of 32 sorted by length"""
        return self.batches(np.sort)

    def dense(self) -> Result:
        """BERT-base, 8 x 128"""
        model, contenders = self.bert()
        return race(
            contenders, [[text_batch(np.full(8, 128))] * 2 for _ in self.rounds], model.flops
        )

    def first_answer(self, open_ours: Callable[[], anyshape.Engine]) -> Result:
        path = self.bert()[0].onnx
        contenders: dict[str, Runner] = {
            OURS: lambda feed: peers.our_engine(open_ours())(feed),
            "ORT": lambda feed: peers.onnx_runtime(path, self.threads)(feed),
            "OpenVINO": lambda feed: peers.openvino(path, self.threads)(feed),
        }
        return race(contenders, [[text_batch(np.array([16]))] for _ in self.rounds])

    def start(self) -> Result:
        """BERT-base, from model file to first answer"""
        return self.first_answer(
            lambda: anyshape.compile(self.bert()[0].onnx, threads=self.threads)
        )

    def restart(self) -> Result:
        """The same from a saved engine"""
        anyshape.compile(self.bert()[0].onnx).save(CACHE / "bert-base.engine")
        return self.first_answer(lambda: anyshape.load(CACHE / "bert-base.engine", self.threads))

    def overhead(self) -> Result:
        """One operator on 16 floats, from Python"""
        text = """<ir_version: 9, opset_import: ["": 19]>
            g (float[n] x) => (float[n] y) { y = Tanh(x) }"""
        onnx.save(onnx.parser.parse_model(text), CACHE / "tanh.onnx")
        feed: Feed = {"x": np.linspace(-1, 1, 16, dtype=np.float32)}
        module, tensor = torch.nn.Tanh(), torch.from_numpy(feed["x"])
        engine = anyshape.compile(CACHE / "tanh.onnx", threads=self.threads)
        contenders: dict[str, Runner] = {
            OURS: peers.our_engine(engine),
            "ORT": peers.onnx_runtime(CACHE / "tanh.onnx", self.threads),
            "eager": lambda _: module(tensor),
        }
        return race(contenders, [[feed] * 5000 for _ in self.rounds], keeps_all=False)

    def routes(self) -> Iterable[Row]:
        return pytorch_rows.routes(models.minilm(), self.threads, self.single_requests())

    def compiling(self) -> Iterable[Row]:
        return [pytorch_rows.compile_time(models.minilm())]

    def indexing(self) -> Iterable[Row]:
        return pytorch_rows.indexing(self.threads, len(self.rounds))


ROWS = [
    "singles",
    "padded",
    "sorted",
    "dense",
    "start",
    "restart",
    "overhead",
    "routes",
    "compiling",
    "indexing",
    *model_rows.NAMES,
]


def print_row(title: str, result: Result, peak: float) -> None:
    times = dict(result.milliseconds)
    ours = times.pop(OURS)

    def figure(value: float) -> str:
        return f"{float(f'{value:.3g}'):g}"

    others = ", ".join(
        f"{peer} {figure(times[peer])}" for peer in sorted(times, key=times.__getitem__)
    )
    share = f"{result.gflops / peak:.0%}" if result.gflops else ""
    cells = [title, figure(ours), others, f"{result.ratio:.2f}x", f"{result.error:.0e}", share]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(unknown)}")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    CACHE.mkdir(parents=True, exist_ok=True)

    peaks = [anyshape._native.measure_peak_flops(arguments.threads) / 1e9 for _ in range(5)]
    peak = statistics.median(peaks)
    print(f"Threads: {arguments.threads}. Measured float32 peak: {peak:.0f} GFLOP/s.\n")
    print("| Work | anyshape, ms | Peers, ms | Ratio | Error | Share of peak |")
    print("| --- | --- | --- | --- | --- | --- |")
    rows = Rows(arguments.threads, arguments.rounds)
    for name in arguments.rows or ROWS:
        for title, result in rows.named(name):
            print_row(title, result, peak)


if __name__ == "__main__":
    main()
