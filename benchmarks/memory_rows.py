"""The rows for memory: beyond the weights, over many shapes, and against length."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import anyshape
import decoder_rows
import footprint
import isolated
import models
import numpy as np
import peers
import transformers
from method import OURS, Result, Settings
from models import CACHE, cached, text_batch
from table import Goal, Row

SHAPES = 10_000
FLAT_MEGABYTES = 1
LENGTHS = [512, 1024, 2048, 4096]
LINEAR_GROWTH = 2.2
"""The most by which twice the length may multiply the memory."""


def megabytes(figures: Mapping[str, float], with_ratio: bool = True) -> Result:
    ours, theirs = figures[OURS], {name: x for name, x in figures.items() if name != OURS}
    ratio = min(theirs.values()) / ours if with_ratio and theirs and ours > 0 else None
    return Result(ours, theirs, ratio, unit="MB")


def beyond_weights(settings: Settings) -> Iterator[Row]:
    model, feed = models.bert_base(), text_batch(np.array([128]))
    weights = sum(each.nbytes for each in model.module.parameters()) / 1e6
    peaks = {
        name: isolated.call(partial(footprint.peaks, name, model.onnx, settings.threads, feed))
        for name in peers.FROM_FILE
    }
    for index, span in enumerate(["from opening the file on", "once it is open"]):
        result = megabytes({name: each[index] - weights for name, each in peaks.items()})
        goal = Goal("half", result.ours <= min(result.peers.values()) / 2)
        yield Row(f"BERT-base 1 x 128, peak memory beyond the weights, {span}", result, goal)


def small_encoder(path: Path) -> None:
    """One narrow layer of random weights, so that 10,000 calls take seconds."""
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.AutoConfig.for_model("bert", num_hidden_layers=1, **sizes)
    model = transformers.AutoModel.from_config(config, add_pooling_layer=False)  # type: ignore[no-untyped-call]
    models.export_encoder(models.HiddenStates(model).eval(), path)


def many_shapes(settings: Settings) -> Iterator[Row]:
    path, settling = cached("small-encoder.onnx", small_encoder), SHAPES // 10
    every = [(batch, length) for batch in range(1, SHAPES // 4) for length in range(1, 65)]
    smallest = sorted(every, key=lambda shape: shape[0] * shape[1])[: SHAPES + settling]
    shapes = [smallest[at] for at in np.random.default_rng(0).permutation(len(smallest))]
    figures = {
        name: isolated.call(
            partial(footprint.growth, name, path, settings.threads, shapes, settling)
        )
        for name in (OURS, "ORT")
    }
    goal = Goal(f"under {FLAT_MEGABYTES} MB", figures[OURS] < FLAT_MEGABYTES)
    title = f"A small BERT, memory gained over {SHAPES:,} new shapes"
    yield Row(title, megabytes(figures, with_ratio=False), goal)


def against_length(settings: Settings) -> Iterator[Row]:
    path = CACHE / "smollm2-last.engine"
    anyshape.compile(decoder_rows.model_file(last_only=True).path, precision="int8").save(path)
    feeds = [decoder_rows.MEMBER.feed(1, length, 0) for length in [2, *LENGTHS]]
    peaks = isolated.call(partial(footprint.rising_peaks, OURS, path, settings.threads, feeds))
    for length, peak, at_half in zip(LENGTHS, peaks, [None, *peaks], strict=False):
        title = f"SmolLM2-135M int8, peak memory of a {length}-token prompt with its cache"
        goal = Goal("linear", peak <= LINEAR_GROWTH * at_half) if at_half else None
        yield Row(title, megabytes({OURS: peak}), goal)
