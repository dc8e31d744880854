"""The rows for what is paid once: for a model, for a shape and for a call."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

import anyshape
import models
import numpy as np
import onnx
import openvino_files
import peers
import torch
from method import OURS, Feed, Result, Runner, Settings, race, settle
from models import CACHE, cached, text_batch
from table import Goal, Row

UNSEEN_MILLISECONDS = 0.02


def first_answer(open_ours: Callable[[], anyshape.Engine], settings: Settings) -> Result:
    path = models.bert_base().onnx
    contenders: dict[str, Runner] = {
        OURS: lambda feed: peers.our_engine(open_ours())(feed),
        "ORT": lambda feed: peers.onnx_runtime(path, settings.threads)(feed),
        "OpenVINO": lambda feed: peers.openvino(path, settings.threads)(feed),
    }
    return race(contenders, [[text_batch(np.array([16]))]] * settings.rounds)


def start(settings: Settings) -> Iterator[Row]:
    path = models.bert_base().onnx
    result = first_answer(lambda: anyshape.compile(path, threads=settings.threads), settings)
    yield Row("BERT-base, from model file to first answer", result, 2)


def restart(settings: Settings) -> Iterator[Row]:
    path = CACHE / "bert-base.engine"
    anyshape.compile(models.bert_base().onnx).save(path)
    result = first_answer(lambda: anyshape.load(path, settings.threads), settings)
    yield Row("BERT-base, from a saved engine to first answer", result, 5)


def bounds(settings: Settings) -> Iterator[Row]:
    def compiling(batch: int, length: int) -> Runner:
        dims = {"batch_size": (1, batch), "sequence_length": (1, length)}
        return lambda feed: peers.ours(models.minilm().onnx, settings.threads, dims=dims)(feed)

    contenders = {OURS: compiling(65536, 512), "anyshape up to 2 x 16": compiling(2, 16)}
    result = race(contenders, [[text_batch(np.array([8]))] * 2] * settings.rounds)
    goal = Goal("within 10%", (result.ratio or 0) >= 0.9)
    yield Row("MiniLM, compiling for sizes up to 65,536 x 512", result, goal)


def cost_of_first_visits(run: Runner, feeds: Sequence[Feed]) -> float:
    """The median milliseconds by which a shape's first call is longer than its second.

    Shapes come as a, b, a, b, so that no call follows one of its own shape.
    """

    def seconds(feed: Feed) -> float:
        before = time.perf_counter()
        run(feed)
        return time.perf_counter() - before

    extra: list[float] = []
    for pair in zip(feeds[::2], feeds[1::2], strict=False):
        first, second = ([seconds(feed) for feed in pair] for _ in range(2))
        extra.extend(np.subtract(first, second))
    return 1e3 * statistics.median(extra)


def unseen(settings: Settings) -> Iterator[Row]:
    model = models.minilm().file()
    openers = {name: functools.partial(f, model.path) for name, f in peers.FROM_FILE.items()}
    openers["OpenVINO int8"] = functools.partial(peers.openvino, openvino_files.static_int8(model))
    # Calls are short, so that their noise does not hide what is measured.
    shapes = [(batch, length) for batch in range(1, 33) for length in range(2, 64 // batch + 1)]
    feeds = [text_batch(np.full(*shape)) for shape in np.random.default_rng(0).permutation(shapes)]
    costs = {}
    for name, open_engine in openers.items():
        run = open_engine(settings.threads)
        settle()
        run(text_batch(np.full(32, 65)))
        costs[name] = cost_of_first_visits(run, feeds)
    ours = costs.pop(OURS)
    goal = Goal(f"under {UNSEEN_MILLISECONDS} ms", ours < UNSEEN_MILLISECONDS)
    yield Row("MiniLM, extra cost of an unseen shape", Result(ours, costs), goal)


def overhead(settings: Settings) -> Iterator[Row]:
    text = """<ir_version: 9, opset_import: ["": 19]>
        g (float[n] x) => (float[n] y) { y = Tanh(x) }"""
    path = cached("tanh.onnx", functools.partial(onnx.save, onnx.parser.parse_model(text)))
    feed: Feed = {"x": np.linspace(-1, 1, 16, dtype=np.float32)}
    module, tensor = torch.nn.Tanh(), torch.from_numpy(feed["x"])
    contenders: dict[str, Runner] = {
        OURS: peers.ours(path, settings.threads),
        "ORT": peers.onnx_runtime(path, settings.threads),
        "eager": lambda _: module(tensor),
    }
    result = race(contenders, [[feed] * 20000] * settings.rounds, keeps_all=False)
    yield Row("One operator on 16 floats, from Python", result, 2)
