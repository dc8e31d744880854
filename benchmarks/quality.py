"""How much a precision changes real models' answers, on real text and photographs.

The text is the language reference that comes with Python, and the photographs come with
scikit-image. Calibration gets other samples, of other shapes.
"""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import models
import numpy as np
import skimage
import transformers
from method import Feed, Runner, relative_error
from model_set import MEMBERS
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Task:
    path: Path
    feeds: Sequence[Feed]
    calibration: Sequence[Feed]
    measure: str
    summarize: Callable[[Feed, Array], Array]
    """What is compared of the first output."""
    compare: Callable[[Array, Array], float]
    """Takes those of all feeds, and then the same in float32."""

    def answers(self, run: Runner) -> Array:
        return np.concatenate([self.summarize(feed, run(feed)) for feed in self.feeds])


def prose(*names: str) -> str:
    """The paragraphs of these topics, without their headings, lists and code."""
    paragraphs = (each for name in names for each in topics[name].split("\n\n"))
    return " ".join(" ".join(each.split()) for each in paragraphs if re.match(r"\w.{50}", each))


def sentence_batches(text: str, sizes: Sequence[int], names: Sequence[str]) -> list[Feed]:
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    sentences = iter(re.split(r"(?<=\.) ", text))
    batches = [[next(sentences) for _ in range(size)] for size in sizes]
    encoded = (tokenizer(batch, padding=True, return_tensors="np") for batch in batches)
    return [{name: each[name] for name in names} for each in encoded]


def embeddings(path: Path, names: Sequence[str]) -> Task:
    def mean_pool(feed: Feed, states: Array) -> Array:
        mask = feed["attention_mask"][..., None]
        return np.asarray((states * mask).sum(1) / mask.sum(1))

    feeds = sentence_batches(prose("objects", "naming"), [1, 2, 5, 8, 16, 32], names)
    calibration = sentence_batches(prose("exceptions", "class"), [3, 4, 7], names)
    return Task(path, feeds, calibration, "error of the pooled output", mean_pool, relative_error)


def perplexity(name: str) -> Task:
    member = MEMBERS[name]
    tokenizer = transformers.AutoTokenizer.from_pretrained(member.load().name_or_path)

    def passages(text: str, lengths: Sequence[int]) -> list[Feed]:
        parts = np.split(np.array(tokenizer(text, verbose=False).input_ids), np.cumsum(lengths))
        return [member.feed(1, len(part), 0) | {"input_ids": part[None]} for part in parts[:-1]]

    def surprises(feed: Feed, logits: Array) -> Array:
        scores = logits[0, :-1] - logits[0, :-1].max(-1, keepdims=True)
        chosen = np.take_along_axis(scores, feed["input_ids"][0, 1:, None], -1)[:, 0]
        return np.asarray(np.log(np.exp(scores).sum(-1, dtype=np.float64)) - chosen)

    text = prose("objects", "naming", "calls", "import", "function", "try")
    return Task(
        member.onnx("dynamo"),
        passages(text, [1024, 700, 512, 300, 1000, 64, 500]),
        passages(prose("exceptions", "class"), [100, 200]),
        "rise in perplexity",
        surprises,
        lambda got, want: float(np.expm1(got.mean() - want.mean())),
    )


def photographs(sizes: dict[str, tuple[int, int]]) -> list[Feed]:
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    feeds = []
    for name, size in sizes.items():
        pixels = skimage.io.imread(Path(skimage.data.data_dir) / name)
        colors = skimage.color.gray2rgb(pixels) if pixels.ndim == 2 else pixels[..., :3]
        scaled = (skimage.transform.resize(colors, size) - mean) / deviation
        feeds.append({"pixel_values": np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], "f4")})
    return feeds


def classification(name: str) -> Task:
    def least_cosine(got: Array, want: Array) -> float:
        # A shift of all logits changes no answer, and would flatter the cosine.
        a, b = (x - x.mean(1, keepdims=True) for x in (got, want))
        return float(((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min())

    feeds = {
        "chelsea.png": (224, 224),
        "coffee.png": (240, 360),
        "rocket.jpg": (200, 300),
        "camera.png": (288, 288),
        "coins.png": (180, 230),
    }
    calibration = {
        "astronaut.png": (256, 256),
        "motorcycle_left.png": (210, 320),
        "ihc.png": (160, 160),
    }
    return Task(
        MEMBERS[name].onnx("dynamo"),
        photographs(feeds),
        photographs(calibration),
        "least cosine of the logits",
        lambda _, logits: logits,
        least_cosine,
    )


TASKS: dict[str, Callable[[], Task]] = {
    "minilm": lambda: embeddings(models.minilm().onnx, models.INPUTS),
    "bert-base": lambda: embeddings(MEMBERS["bert-base"].onnx("dynamo"), models.INPUTS[:2]),
    "gpt2": functools.partial(perplexity, "gpt2"),
    "smollm2": functools.partial(perplexity, "smollm2"),
    "resnet-50": functools.partial(classification, "resnet-50"),
}
