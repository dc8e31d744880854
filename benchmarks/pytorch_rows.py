"""The rows that compare the PyTorch routes with each other, and with eager PyTorch."""

import time
from collections.abc import Callable, Iterator
from typing import Any, cast

import anyshape
import models
import numpy as np
import peers
import torch
from method import OURS, Result, Runner, Settings, race, relative_error
from models import text_batch
from table import Row
from torch._inductor.utils import fresh_cache
from torch.export import Dim

DYNAMIC = Dim.DYNAMIC


def routes(settings: Settings) -> Iterator[Row]:
    model, threads = models.minilm(), settings.threads
    rounds = models.single_requests(settings.rounds)
    torch.set_num_threads(threads)
    example = {
        name: torch.from_numpy(value) for name, value in text_batch(np.array([9, 5])).items()
    }
    axes = {name: {0: DYNAMIC, 1: DYNAMIC} for name in example}
    program = torch.export.export(model.module, (), example, dynamic_shapes=axes)
    ours = {
        "an exported program": peers.our_engine(anyshape.compile(program, threads=threads)),
        "anyshape.torch.compile": peers.pytorch(
            anyshape.torch.compile(model.module, example), threads
        ),
        "torch.compile": peers.pytorch(
            cast(torch.nn.Module, torch.compile(model.module, backend="anyshape")), threads
        ),
        "torch.compile, `dynamic=True`": peers.pytorch(model.module, threads, "anyshape"),
    }
    from_onnx = peers.our_engine(anyshape.compile(model.onnx, threads=threads))
    for name, run in ours.items():
        # Without dynamic=True, Dynamo makes a length dynamic once it has seen two.
        torch.compiler.reset()
        run(text_batch(np.array([200])))
        run(text_batch(np.array([150])))
        contenders = {OURS: run, "anyshape from ONNX": from_onnx}
        yield Row(f"MiniLM singles through {name}", race(contenders, rounds, model.flops))


def compile_time(settings: Settings) -> Iterator[Row]:
    """Each back end gets the graph that Dynamo traced, and an empty cache."""
    model, feed = models.minilm(), text_batch(np.array([9, 5]))
    seconds, outputs = {}, {}
    for name, backend in (OURS, "anyshape"), ("Inductor", "inductor"):

        def timed(graph: Any, inputs: Any, name: str = name, backend: str = backend) -> Any:
            start = time.perf_counter()
            compiled = torch._dynamo.lookup_backend(backend)(graph, inputs)
            seconds[name] = time.perf_counter() - start
            return compiled

        torch.compiler.reset()
        with fresh_cache():
            outputs[name] = peers.pytorch(model.module, settings.threads, timed)(feed)
    error = relative_error(outputs[OURS], outputs["Inductor"])
    ours, theirs = 1e3 * seconds[OURS], 1e3 * seconds["Inductor"]
    result = Result(ours, {"Inductor": theirs}, theirs / ours, error)
    yield Row("MiniLM, compiling a traced graph", result)


class Function(torch.nn.Module):
    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        return self.function(x, index, values)


put = torch.ops.aten.index_put
INDEXING: dict[str, Callable[..., torch.Tensor]] = {
    "x[index] = values": lambda x, index, values: put(x, [index], values),
    "x[:, index] = row": lambda x, index, values: put(x, [None, index], values[:, 0]),
    "x[index] += values, accumulating": lambda x, index, values: put(x, [index], values, True),
    "x[index]": lambda x, index, _: x[index],
    "x[:, index]": lambda x, index, _: x[:, index],
    "x[mask]": lambda x, _, __: x[x[:, 0] > 0],
    "x[-n:, :-n] * 2": lambda x, index, _: x[-index.shape[0] :, : -index.shape[0]] * 2,
}


def indexing(settings: Settings) -> Iterator[Row]:
    threads, rounds = settings.threads, settings.rounds
    torch.set_num_threads(threads)

    def call(size: int) -> tuple[torch.Tensor, ...]:
        return (
            torch.randn(size, size),
            torch.randperm(size)[: size // 4],
            torch.randn(size // 4, size),
        )

    for name, function in INDEXING.items():
        module = Function(function)
        axes = ({0: DYNAMIC, 1: DYNAMIC}, {0: DYNAMIC}, {0: DYNAMIC, 1: DYNAMIC})
        engine = anyshape.compile(
            torch.export.export(module, call(40), dynamic_shapes=axes), threads=threads
        )
        for size, count in (16, 2000), (256, 200), (2048, 5):
            feed: Any = call(size)
            contenders: dict[str, Runner] = {OURS: _spread(engine), "eager": _spread(module)}
            yield Row(
                f"`{name}`, {size} x {size}",
                race(contenders, [[feed] * count] * rounds, keeps_all=False),
            )


def _spread(function: Callable[..., Any]) -> Runner:
    return lambda arguments: function(*arguments)
