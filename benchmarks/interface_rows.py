"""The same MiniLM requests by each way in, on one thread, on AVX2, and from two callers at once."""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import encoder_rows
import isolated
import models
import numpy as np
import onnx_edits
import peers
from encoder_rows import PRECISIONS, WARM_UP
from lineup import REFERENCE, Lineup
from method import (
    OURS,
    Contender,
    Feed,
    Runner,
    SelfTimed,
    Settings,
    Turn,
    measure,
    race,
    work_of,
)
from models import BUILD, text_batch
from table import Row

CALLERS = 2


def output_of(*command: object, text: str = "") -> str:
    words = list(map(str, command))
    return subprocess.run(words, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def cpp_turn(threads: int, feeds: Sequence[Feed]) -> Turn:
    requests = "\n".join(" ".join(map(str, feed["input_ids"][0])) for feed in [WARM_UP, *feeds])
    with tempfile.NamedTemporaryFile() as file:
        program = BUILD / "time_calls"
        seconds = output_of(program, models.minilm().onnx, threads, file.name, text=requests)
        values = np.fromfile(file.name, np.float32)
    ends = np.cumsum([feed["input_ids"].size for feed in feeds])
    return float(seconds), np.split(values.reshape(1, ends[-1], -1), ends[:-1], axis=1)


def command_turn(threads: int, feeds: Sequence[Feed]) -> Turn:
    """`anyshape bench` draws its own lengths from the same range. `anyshape run` is checked."""
    command, model = BUILD / "anyshape", [models.minilm().onnx, "--threads", threads]
    dims = ["--dim", "batch_size=1:1", "--dim", "sequence_length=4:128"]
    seed = feeds[0]["input_ids"][0, 0]
    report = output_of(command, "bench", *model, *dims, "--seed", seed, "--seconds", 0.6)
    [mean] = re.findall(r"mean (\S+) ms", report)
    with tempfile.TemporaryDirectory() as folder:
        for name, value in feeds[-1].items():
            np.save(f"{folder}/{name}.npy", value)
        inputs = [f"--input={name}={folder}/{name}.npy" for name in feeds[-1]]
        output_of(command, "run", *model, *inputs, "--output", f"{folder}/outputs.npz")
        return float(mean) / 1e3, list(np.load(f"{folder}/outputs.npz").values())


def ways_in(settings: Settings) -> Iterator[Row]:
    # Evenly spaced, so that their mean is that of the lengths that the command draws.
    lengths, random = np.arange(4, 129, 4)[:, None], np.random.default_rng(0)
    rounds = [list(map(text_batch, random.permutation(lengths))) for _ in range(settings.rounds)]
    for threads in sorted({1, settings.threads}):
        found = encoder_rows.minilm(threads)
        ways: dict[str, Contender] = {
            "Python": found.ours["fp32"],
            "C++": SelfTimed(partial(cpp_turn, threads)),
            "the command": SelfTimed(partial(command_turn, threads)),
        }
        heat = measure({**ways, **found.peers["fp32"]}, rounds, REFERENCE)
        work = work_of(rounds, models.minilm().flops) if threads == settings.threads else []
        for way in ways:
            title = f"MiniLM singles from {way}, {threads} thread{'s' * (threads > 1)}"
            yield Row(title, heat.result(way, found.peers["fp32"], work=work))


def one_thread(settings: Settings) -> Iterator[Row]:
    rounds, goals = models.single_requests(settings.rounds, 20), dict.fromkeys(PRECISIONS[1:])
    return encoder_rows.minilm(1).race("MiniLM singles from Python, 1 thread", rounds, goals)


def rows_on_avx2(settings: Settings) -> list[Row]:
    """ONNX Runtime has no such switch, so it only gives the reference."""
    models.silence_libraries()
    found = encoder_rows.minilm(settings.threads)
    forced = {
        precision: {name: run for name, run in each.items() if name.startswith("OpenVINO")}
        for precision, each in found.peers.items()
    }
    reference = {REFERENCE: found.peers["fp32"][REFERENCE]}
    found = Lineup(found.ours, forced | {"reference": reference})
    rounds = models.single_requests(settings.rounds, 30)
    return list(found.race("MiniLM singles, AVX2 forced", rounds, dict.fromkeys(PRECISIONS)))


def avx2(settings: Settings) -> list[Row]:
    switches = {"ANYSHAPE_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    return isolated.call(partial(rows_on_avx2, settings), **switches)


def at_once(callers: Sequence[Runner]) -> SelfTimed:
    """Each caller makes all of a round's calls. The time is that of all over their number."""

    def turn(feeds: Sequence[Feed]) -> Turn:
        with ThreadPoolExecutor(len(callers)) as pool:
            start = time.perf_counter()
            outputs = list(pool.map(lambda run: list(map(run, feeds)), callers))
            seconds = (time.perf_counter() - start) / (len(callers) * len(feeds))
        return seconds, [np.stack(each) for each in zip(*outputs, strict=True)]

    for run in callers:
        run(WARM_UP)
    return SelfTimed(turn)


def openvino_streams(path: Path) -> list[Runner]:
    model = peers.openvino_model(path, CALLERS, PERFORMANCE_HINT="THROUGHPUT", NUM_STREAMS=CALLERS)

    def caller() -> Runner:
        request = model.create_infer_request()
        return lambda feed: request.infer(feed, share_inputs=True)[0]

    return [caller() for _ in range(CALLERS)]


def concurrent(settings: Settings) -> Iterator[Row]:
    model = models.minilm().file()
    contenders = {
        OURS: at_once([peers.ours(model.path, 1)] * CALLERS),
        "ORT optimized": at_once([peers.onnx_runtime(onnx_edits.fused(model).path, 1)] * CALLERS),
        "OpenVINO": at_once(openvino_streams(model.path)),
    }
    result = race(contenders, models.single_requests(settings.rounds, 30), models.minilm().flops)
    yield Row(f"MiniLM singles, {CALLERS} callers of one engine, 1 thread each", result)
