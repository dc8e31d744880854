"""Models of three families that no kernel or pass was tuned on. Keep it so: do not profile them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import lineup
import numpy as np
from method import Feed, Settings
from model_set import Member, Tensors, image, noise, output, pretrained, text
from models import ModelFile, mean_pool, sentence_lengths
from table import Row


@dataclass(frozen=True)
class Case:
    member: Member
    family: str
    title: str
    calls: int
    draw: Callable[[np.random.Generator], Any]
    """The sizes of one call."""


def embeddings(model: Any, inputs: Tensors) -> Tensors:
    return {"pooled": mean_pool(model(**inputs).last_hidden_state, inputs["attention_mask"])}


def sound(_: Any, batch: int, samples: int) -> Feed:
    return {"input_values": noise(batch, samples)}


CASES = {
    case.member.name: case
    for case in [
        Case(
            Member(
                "mpnet",
                pretrained("AutoModel", "sentence-transformers/all-mpnet-base-v2"),
                embeddings,
                text,
                [(9, 5)],
                {"": {0: "batch", 1: "length"}},
            ),
            "bert",
            "embeddings of padded batches of 8",
            2,
            lambda random: sentence_lengths(8, int(random.integers(2**31))),
        ),
        Case(
            Member(
                "wav2vec2",
                pretrained("AutoModelForCTC", "facebook/wav2vec2-base-960h"),
                output("logits"),
                sound,
                [(2, 8000)],
                {"": {0: "batch", 1: "samples"}},
            ),
            "bert",
            "1 to 5 s of sound",
            2,
            lambda random: [1, random.integers(16000, 80001)],
        ),
        Case(
            Member(
                "dinov2",
                pretrained("AutoModel", "facebook/dinov2-small"),
                output("last_hidden_state"),
                image,
                [(2, 126, 168)],
                {"": {0: "batch", 2: "height", 3: "width"}},
            ),
            "vit",
            "168 to 336 pixels a side",
            4,
            lambda random: [1, *14 * random.integers(12, 25, 2)],
        ),
    ]
}


def rows(name: str, settings: Settings) -> Iterator[Row]:
    case, random = CASES[name], np.random.default_rng(0)
    warm_up, *rounds = (
        [case.member.feed(*map(int, case.draw(random))) for _ in range(case.calls)]
        for _ in range(1 + settings.rounds)
    )
    model = ModelFile(name, case.member.onnx("dynamo"), family=case.family)
    goals = dict.fromkeys(["fp32", "int16"])
    found = lineup.from_file(model, settings.threads, goals).warmed_up(warm_up[0])
    return found.race(f"{name}, {case.title}", rounds, goals)
