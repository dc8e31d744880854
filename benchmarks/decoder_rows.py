"""The rows of SmolLM2-135M: one token at a time, and prompts. The tokens are real text."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import decoders
import fused_llama
import gguf_files
import numpy as np
import onnx_edits
import openvino_files
import quantized_files
import transformers
from decoders import Decoder, Tokens
from lineup import REFERENCE, TOLERANCES, Lineup
from method import OURS, Contender, Feed, SelfTimed, Settings, Turn, take_turn
from model_set import MEMBERS
from models import ModelFile
from quality import prose
from table import Row

MEMBER = MEMBERS["smollm2"]
PRECISIONS = ["fp32", "int8", "int4"]
GGUF_KINDS = {"int8": "Q8_0", "int4": "Q4_0"}
STEPS = 16
Decoders = Mapping[str, Mapping[str, Decoder]]
"""By precision, and then by name."""


@functools.cache
def text() -> Tokens:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MEMBER.load().name_or_path)
    words = prose("objects", "naming", "calls", "import", "function", "try")
    return np.array([tokenizer(words, verbose=False).input_ids])


def model_file(last_only: bool) -> ModelFile:
    model = ModelFile(MEMBER.name, MEMBER.onnx("dynamo"))
    return onnx_edits.last_position(model) if last_only else model


def empty_cache() -> Feed:
    return {name: x for name, x in MEMBER.feed(1, 1, 0).items() if name.startswith("past")}


@dataclass(frozen=True)
class Field:
    ours: Mapping[str, Decoder]
    peers: Decoders

    def joined_by(self, more: Decoders) -> "Field":
        joined = {key: {**each, **more.get(key, {})} for key, each in self.peers.items()}
        return Field(self.ours, joined)

    def lineup(self, enter: Callable[[Decoder], Contender]) -> Lineup:
        def entered(group: Mapping[str, Decoder]) -> dict[str, Contender]:
            return {key: enter(each) for key, each in group.items()}

        return Lineup(entered(self.ours), {key: entered(x) for key, x in self.peers.items()})


@functools.cache
def field(threads: int, last_only: bool) -> Field:
    model, fused = model_file(last_only), fused_llama.model_file(MEMBER)
    files = {
        "fp32": fused.path,
        "int8": quantized_files.dynamic_int8(fused.name, fused, ["MatMul"]),
        "int4": quantized_files.blocks_of_int4(fused.name, fused),
    }
    theirs: dict[str, dict[str, Decoder]] = {}
    for precision, path in files.items():
        stateful = openvino_files.stateful_decoder(MEMBER, precision)
        source = openvino_files.last_position(stateful) if last_only else stateful
        suffix = "" if precision == "fp32" else f" {precision}"
        theirs[precision] = {
            f"ORT fused{suffix}": decoders.FusedOnnxRuntime(path, threads, last_only),
            f"OpenVINO{suffix}": decoders.OpenVino(source, threads, precision),
        }
    theirs["fp32"][REFERENCE] = decoders.OnnxRuntime(model.path, threads, empty_cache())
    return Field({each: decoders.Ours(model.path, threads, each) for each in PRECISIONS}, theirs)


@functools.cache
def llama_cpp(threads: int) -> Decoders:
    from llama_peer import LlamaCpp

    return {
        precision: {
            f"llama.cpp {kind}{label}": LlamaCpp(gguf_files.quantized(MEMBER, kind), threads, flash)
            for label, flash in [("", False), (" flash", True)]
        }
        for precision, kind in GGUF_KINDS.items()
    }


def stepping(decoder: Decoder, past: int) -> SelfTimed:
    """Each turn starts from the same cache, which the decoder itself has filled."""
    decoder.reset()
    decoder.run(text()[:, : past - 1], 0)
    rewind = decoder.mark()

    def turn(feeds: Sequence[Feed]) -> Turn:
        rewind()
        # Some engines finish rewinding in their next call.
        decoder.run(text()[:, past - 1 : past], past - 1)
        return take_turn(lambda feed: decoder.run(feed["tokens"], int(feed["past"])), feeds)

    return SelfTimed(turn)


def decode(settings: Settings) -> Iterator[Row]:
    others, llama = field(settings.threads, False), llama_cpp(settings.threads)
    for past, ratios in (32, [1.4, 2, 2.5]), (1000, [2.0, 3, 4]):
        steps: list[Feed] = [
            {"tokens": text()[:, at : at + 1], "past": np.array(at)}
            for at in range(past, past + STEPS)
        ]
        everyone = others.joined_by(llama).lineup(functools.partial(stepping, past=past))
        heat = everyone.measure([steps] * settings.rounds)
        title = f"SmolLM2-135M, one token after {past}"
        without_llama = {
            precision: {name: everyone.peers[precision][name] for name in names}
            for precision, names in others.peers.items()
        }
        goals = dict(zip(PRECISIONS, ratios, strict=True))
        yield from Lineup(everyone.ours, without_llama).rows(title, heat, goals)
        for precision, names in llama.items():
            # Both files come from our conversion, and Q8_0 is fine enough to show a fault in it.
            bound = TOLERANCES[precision]
            theirs = bound if precision == "int8" else math.inf
            result = heat.result(f"{OURS} {precision}", names, bound, theirs)
            yield Row(f"{title}, {precision} against llama.cpp", result, 1.2)


def prompting(decoder: Decoder) -> Contender:
    def run(feed: Feed) -> object:
        decoder.reset()
        return decoder.run(feed["tokens"], 0)

    return run


def prompt_rows(title: str, entrants: Field, rounds: int) -> Iterator[Row]:
    feeds = [{"tokens": text()[:, at : at + 128]} for at in range(0, 256, 128)]
    found = entrants.lineup(prompting).warmed_up(feeds[0])
    heat = found.measure([feeds] * rounds, keeps_all=False)
    goals = {"fp32": None, "int8": 2, "int4": 2}
    return found.rows(f"SmolLM2-135M, 128-token prompt, {title}", heat, goals)


def prompt(settings: Settings) -> Iterator[Row]:
    return prompt_rows("all logits", field(settings.threads, False), settings.rounds)


def prompt_last(settings: Settings) -> Iterator[Row]:
    entrants = field(settings.threads, True).joined_by(llama_cpp(settings.threads))
    return prompt_rows("last logits", entrants, settings.rounds)
