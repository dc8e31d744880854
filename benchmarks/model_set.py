"""Published models with real weights, as PyTorch modules and as ONNX files from both exporters.

The tests check anyshape against them, and the race times it on them.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from method import Feed
from models import CACHE, text_batch
from torch.export import Dim

Tensors = dict[str, torch.Tensor]
EXPORTERS = ["dynamo", "torchscript"]


class Graph(torch.nn.Module):
    """A function of named tensors, with the flat arguments and results that exporters need."""

    def __init__(
        self, model: Any, function: Callable[[Any, Tensors], Tensors], names: Sequence[str]
    ) -> None:
        super().__init__()
        self.model, self.function, self.names = model, function, names

    def forward(self, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.function(self.model, dict(zip(self.names, values, strict=True))).values())


@dataclass(frozen=True)
class Member:
    name: str
    load: Callable[[], Any]
    function: Callable[[Any, Tensors], Tensors]
    make_feed: Callable[..., Feed]
    """Takes the loaded model, and one entry of `sizes`."""
    sizes: Sequence[tuple[int, ...]]
    """The first is the example to export with."""
    axes: dict[str, dict[int, str]]
    """The dynamic axes of the inputs whose names start with each key."""

    def feed(self, *sizes: int) -> Feed:
        return self.make_feed(self.load(), *sizes)

    @torch.no_grad()
    def source(self, feed: Feed) -> Tensors:
        return self.function(self.load(), {name: torch.from_numpy(x) for name, x in feed.items()})

    def dynamic_axes(self, name: str) -> dict[int, str]:
        return next(axes for key, axes in self.axes.items() if name.startswith(key))

    def onnx(self, exporter: str) -> Path:
        path = CACHE / exporter / f"{self.name}.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.export(exporter, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
        return path

    def export(self, exporter: str, path: Path) -> None:
        feed = self.feed(*self.sizes[0])
        axes = {name: self.dynamic_axes(name) for name in feed}
        shapes = tuple(dict.fromkeys(each, Dim.DYNAMIC) for each in axes.values())
        options: dict[str, Any] = (
            {"dynamic_shapes": (shapes,), "external_data": False}
            if exporter == "dynamo"
            else {"dynamic_axes": axes, "dynamo": False}
        )
        torch.onnx.export(
            Graph(self.load(), self.function, list(feed)).eval(),
            tuple(map(torch.from_numpy, feed.values())),
            path,
            input_names=list(feed),
            output_names=list(self.source(feed)),
            verbose=False,
            **options,
        )


def pretrained(kind: str, name: str, **options: str) -> Callable[[], Any]:
    loader = getattr(transformers, kind).from_pretrained
    return functools.cache(lambda: loader(name, dtype=torch.float32, **options).eval())


def output(field: str, part: str = "") -> Callable[[Any, Tensors], Tensors]:
    return lambda model, inputs: {field: model.get_submodule(part)(**inputs)[field]}


def noise(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def text(_: Any, *lengths: int) -> Feed:
    feed = text_batch(np.array(lengths))
    return {"input_ids": feed["input_ids"], "attention_mask": feed["attention_mask"]}


def image(_: Any, batch: int, height: int, width: int) -> Feed:
    return {"pixel_values": noise(batch, 3, height, width)}


def decoder_feed(model: Any, batch: int, length: int, past: int, source: int = 0) -> Feed:
    """`source` is the length of what an encoder gave, if the model has one."""
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    shape = (batch, heads, past, config.hidden_size // config.num_attention_heads)
    feed = {"input_ids": text(model, *[length] * batch)["input_ids"]}
    if source:
        feed["encoder_hidden_states"] = noise(batch, source, config.hidden_size) / 4
    else:
        feed["attention_mask"] = np.ones((batch, past + length), np.int64)
    caches = noise(config.num_hidden_layers, 2, *shape)
    for layer, (key, value) in enumerate(caches):
        feed |= {f"past_key_values.{layer}.key": key, f"past_key_values.{layer}.value": value}
    return feed


def decode(model: Any, inputs: Tensors) -> Tensors:
    """One step of a language model, with its self-attention cache as inputs and outputs."""
    past = [x for name, x in inputs.items() if name.startswith("past")]
    cache: Any = transformers.DynamicCache()
    for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(key, value, layer)
        # An update joins them to an empty vector, which one exporter writes as an invalid Concat.
        cache.layers[layer].keys, cache.layers[layer].values = key, value
    if model.config.is_encoder_decoder:
        logits = model(
            decoder_input_ids=inputs["input_ids"],
            encoder_outputs=(inputs["encoder_hidden_states"],),
            past_key_values=transformers.EncoderDecoderCache(cache, transformers.DynamicCache()),
        ).logits
    else:
        logits = model(
            inputs["input_ids"], attention_mask=inputs["attention_mask"], past_key_values=cache
        ).logits
    outputs = {"logits": logits}
    for number, each in enumerate(cache.layers):
        outputs |= {f"present.{number}.key": each.keys, f"present.{number}.value": each.values}
    return outputs


def text_model(name: str, load: Callable[[], Any], field: str, part: str = "") -> Member:
    sizes = [(9, 5), (1,), (128,), (40, 7, 33)]
    return Member(name, load, output(field, part), text, sizes, {"": {0: "batch", 1: "length"}})


def decoder(name: str, load: Callable[[], Any], *sources: int) -> Member:
    sizes: list[tuple[int, ...]] = [(2, 5, 7), (1, 1, 0), (3, 20, 0), (1, 1, 90)]
    axes = {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total"},
        "encoder": {0: "batch", 1: "source"},
        "past": {0: "batch", 2: "past"},
    }
    if sources:
        sizes = [(*each, source) for each, source in zip(sizes, sources, strict=True)]
    return Member(name, load, decode, decoder_feed, sizes, axes)


def image_model(name: str, load: Callable[[], Any], **options: bool) -> Member:
    def logits(model: Any, inputs: Tensors) -> Tensors:
        results = model(**inputs, **options)
        return {key: results[key] for key in ("logits", "pred_boxes") if key in results}

    sizes = [(2, 128, 160), (1, 224, 224), (3, 65, 70), (1, 99, 300)]
    return Member(name, load, logits, image, sizes, {"": {0: "batch", 2: "height", 3: "width"}})


SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# With its default attention, the dynamo exporter fails.
t5 = pretrained("AutoModelForSeq2SeqLM", "google-t5/t5-small", attn_implementation="eager")
whisper = pretrained("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny")
MEMBERS = {
    member.name: member
    for member in [
        text_model(
            "bert-base",
            pretrained("AutoModel", "google-bert/bert-base-uncased"),
            "last_hidden_state",
        ),
        text_model(
            "distilbert-sst2", pretrained("AutoModelForSequenceClassification", SST2), "logits"
        ),
        decoder("gpt2", pretrained("AutoModelForCausalLM", "openai-community/gpt2")),
        decoder(
            "smollm2", pretrained("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct")
        ),
        text_model("t5-encoder", t5, "last_hidden_state", "encoder"),
        decoder("t5-decoder", t5, 11, 1, 30, 50),
        Member(
            "whisper-encoder",
            whisper,
            output("last_hidden_state", "model.encoder"),
            # The model takes 3000 frames and no other number.
            lambda _, batch: {"input_features": noise(batch, 80, 3000) / 2},
            [(2,), (1,), (3,)],
            {"": {0: "batch"}},
        ),
        decoder("whisper-decoder", whisper, 11, 1500, 30, 1500),
        image_model(
            "resnet-50", pretrained("AutoModelForImageClassification", "microsoft/resnet-50")
        ),
        image_model(
            "vit-base",
            pretrained("AutoModelForImageClassification", "google/vit-base-patch16-224"),
            interpolate_pos_encoding=True,
        ),
        image_model("detr", pretrained("AutoModelForObjectDetection", "facebook/detr-resnet-50")),
    ]
}
