"""A row for each published model, on the file from PyTorch's default exporter."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anyshape
import lineup
import numpy as np
import peers
import speech
from method import OURS, Feed, Runner, Settings, race
from model_set import MEMBERS
from models import ModelFile
from table import Row

STEPS = 24
Sizes = Callable[[np.random.Generator], Sequence[int]]

# For each member: what its calls are, how many make a round, and how to draw their sizes.
CALLS: dict[str, tuple[str, int, Sizes]] = {
    "bert-base": ("4 to 128 tokens", 10, lambda random: [random.integers(4, 129)]),
    "distilbert-sst2": ("4 to 128 tokens", 20, lambda random: [random.integers(4, 129)]),
    "t5-encoder": ("4 to 128 tokens", 30, lambda random: [random.integers(4, 129)]),
    "whisper-encoder": ("30 s of sound", 3, lambda _: [1]),
    "resnet-50": ("224 x 224", 10, lambda _: [1, 224, 224]),
    "vit-base": ("160 to 288 pixels a side", 4, lambda random: [1, *random.integers(160, 289, 2)]),
    "detr": ("400 to 640 pixels a side", 2, lambda random: [1, *random.integers(400, 641, 2)]),
}
# The length of the cache, and that of the encoder's output if there is one.
DECODING = [
    ("gpt2", 32, 0),
    ("gpt2", 900, 0),
    ("t5-decoder", 8, 50),
    ("whisper-decoder", 8, 1500),
]
GOALS: dict[str, lineup.Goals] = {
    "resnet-50": {"fp32": 1.2, "int16": 2},
    "whisper-encoder": {"fp32": 1.2},
}
# SmolLM2 has its rows in decoder_rows.py.
OTHERS = [name for name in [*MEMBERS, "piper"] if name not in [*GOALS, "smollm2"]]


def calls(name: str, settings: Settings) -> Iterator[Row]:
    title, count, draw = CALLS[name]
    member, random = MEMBERS[name], np.random.default_rng(0)
    warm_up, *rounds = (
        [member.feed(*map(int, draw(random))) for _ in range(count)]
        for _ in range(1 + settings.rounds)
    )
    family = "bart" if name == "whisper-encoder" else None
    model = ModelFile(name, member.onnx("dynamo"), family=family)
    goals = GOALS.get(name, {"fp32": None})
    found = lineup.from_file(model, settings.threads, goals).warmed_up(warm_up[0])
    return found.race(f"{name}, {title}", rounds, goals)


def carrying(run: Callable[[Feed], Sequence[Any]], names: Sequence[str]) -> Runner:
    """Gives each call the cache that the last one returned, unless it brings its own."""
    cache: Feed = {}

    def step(feed: Feed) -> object:
        logits, *present = run(cache | feed)
        cache.update(zip(names, present, strict=False))
        return logits

    return step


def decoding_steps(name: str, past: int, source: int) -> list[Feed]:
    """Only the first brings a cache."""
    member = MEMBERS[name]
    first = member.feed(1, 1, past, source)
    names = [key for key in first if key.startswith("past")]
    _, *cache = member.source(member.feed(1, past, 0, source)).values()
    first |= {key: x.contiguous().numpy() for key, x in zip(names, cache, strict=True)}
    steps = [first]
    for step in range(1, STEPS):
        feed = {key: x for key, x in first.items() if key not in names}
        if "attention_mask" in feed:
            feed["attention_mask"] = np.ones((1, past + step + 1), np.int64)
        steps.append(feed | {"input_ids": first["input_ids"] + step})
    return steps


def decoding(name: str, past: int, source: int, threads: int, rounds: int) -> Row:
    path, steps = MEMBERS[name].onnx("dynamo"), decoding_steps(name, past, source)
    names = [key for key in steps[0] if key.startswith("past")]
    session = anyshape.compile(path, threads=threads).session("auto")
    contenders: dict[str, Runner] = {
        OURS: lambda feed: session.run(feed)["logits"],
        "ORT": carrying(peers.onnx_runtime_outputs(path, threads), names),
        "OpenVINO": carrying(peers.openvino_outputs(path, threads), names),
    }
    return Row(f"{name}, one token after {past}, fp32", race(contenders, [steps] * rounds))


def piper(threads: int, rounds: int) -> Row:
    feeds = list(map(speech.feed, speech.PHONEMES))
    contenders = {name: each(speech.voice(), threads) for name, each in peers.FROM_FILE.items()}
    # The sound is so sensitive to rounding that ORT differs by 4e-5 from ORT unoptimized.
    return Row("piper, three sentences, fp32", race(contenders, [feeds] * rounds, tolerance=1e-3))


def rows(name: str, settings: Settings) -> Iterator[Row]:
    if name == "piper":
        yield piper(settings.threads, settings.rounds)
    if name in CALLS:
        yield from calls(name, settings)
    for case in DECODING:
        if case[0] == name:
            yield decoding(*case, settings.threads, settings.rounds)
