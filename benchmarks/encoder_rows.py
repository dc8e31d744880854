"""The rows of MiniLM and BERT-base on single requests and batches."""

import functools
from collections.abc import Iterator, Sequence

import lineup
import models
import numpy as np
import onnx_edits
import peers
import torch
from lineup import REFERENCE, Lineup
from method import OURS, Feed, Runner, Settings, measure, race, work_of
from models import sentence_lengths, text_batch
from table import Goal, Row

SINGLES = "MiniLM, single requests of 4 to 128 tokens"
PRECISIONS = ["fp32", "int16", "int8"]
# No round has this shape, so it takes no first visit away from them.
WARM_UP = text_batch(np.array([200]))
SAME_SPEED = 0.97
"""The least ratio that noise explains."""


@functools.cache
def minilm(threads: int) -> Lineup:
    return lineup.from_file(models.minilm().file(), threads, PRECISIONS).warmed_up(WARM_UP)


def singles(settings: Settings) -> Iterator[Row]:
    rounds, goals = models.single_requests(settings.rounds), {"fp32": 1.4, "int16": 2, "int8": 2}
    return minilm(settings.threads).race(SINGLES, rounds, goals, models.minilm().flops)


def sentence_embeddings(**inputs: torch.Tensor) -> torch.Tensor:
    return models.mean_pool(models.minilm().module(**inputs), inputs["attention_mask"])


@functools.cache
def pooled_minilm(threads: int) -> Lineup:
    found = lineup.from_file(onnx_edits.mean_pooled(models.minilm().file()), threads, ["fp32"])
    return found.joined_by("eager", peers.pytorch(sentence_embeddings, threads)).warmed_up(WARM_UP)


def batches(rounds: int, count: int) -> list[list[Feed]]:
    lengths = [sentence_lengths(32 * count, seed) for seed in range(rounds)]
    return [list(map(text_batch, each.reshape(count, 32))) for each in lengths]


def sorted_batches(rounds: int) -> list[list[Feed]]:
    """Each round samples the batches of a whole sorted corpus at even steps."""
    count, step = 48, 8
    corpora = [np.sort(sentence_lengths(32 * count, seed)) for seed in range(rounds)]
    return [
        list(map(text_batch, corpus.reshape(count, 32)[(3 * number + 1) % step :: step]))
        for number, corpus in enumerate(corpora)
    ]


def padding(rounds: Sequence[Sequence[Feed]]) -> str:
    masks = np.concatenate([feed["attention_mask"].ravel() for feeds in rounds for feed in feeds])
    return f"{1 - masks.mean():.0%} padding"


def embeddings(order: str, rounds: list[list[Feed]], goal: float, threads: int) -> Iterator[Row]:
    title = f"MiniLM embeddings, batches of 32 {order} ({padding(rounds)})"
    return pooled_minilm(threads).race(title, rounds, {"fp32": goal}, models.minilm().flops)


def padded(settings: Settings) -> Iterator[Row]:
    return embeddings("in arrival order", batches(settings.rounds, 3), 3, settings.threads)


def by_length(settings: Settings) -> Iterator[Row]:
    rounds = sorted_batches(settings.rounds)
    return embeddings("sorted by length", rounds, 1.3, settings.threads)


@functools.cache
def skipping_minilm(threads: int) -> Runner:
    run = peers.ours(models.minilm().onnx, threads, padding_mask="attention_mask")
    run(WARM_UP)
    return run


def hidden_states(settings: Settings) -> Iterator[Row]:
    found, rounds = minilm(settings.threads), batches(settings.rounds, 2)
    theirs, skipping = found.peers["fp32"], f"{OURS} with padding_mask"
    contenders = {OURS: found.ours["fp32"], skipping: skipping_minilm(settings.threads), **theirs}
    heat = measure(
        contenders, rounds, REFERENCE, compared=lambda feed, x: x[feed["attention_mask"] != 0]
    )
    title = f"MiniLM hidden states, batches of 32 ({padding(rounds)})"
    work = work_of(rounds, models.minilm().flops)
    yield Row(f"{title}, `padding_mask=`", heat.result(skipping, theirs, work=work), 3)
    yield Row(f"{title}, no option", heat.result(OURS, theirs))


def unpadded(settings: Settings) -> Iterator[Row]:
    contenders = {
        OURS: skipping_minilm(settings.threads),
        "anyshape with no option": minilm(settings.threads).ours["fp32"],
    }
    rounds = [[text_batch(np.full(32, length)) for length in (16, 40, 64)]] * settings.rounds
    result = race(contenders, rounds, models.minilm().flops)
    goal = Goal("no slower", (result.ratio or 0) >= SAME_SPEED)
    yield Row("MiniLM hidden states, unpadded batches of 32, `padding_mask=`", result, goal)


def dense(settings: Settings) -> Iterator[Row]:
    model, feed = models.bert_base(), text_batch(np.full(8, 128))
    found = lineup.from_file(model.file(), settings.threads, PRECISIONS)
    found = found.joined_by("Inductor", peers.pytorch(model.module, settings.threads, "inductor"))
    goals = {"fp32": 1.2, "int16": 2, "int8": 1.2}
    return found.warmed_up(feed).race(
        "BERT-base, 8 x 128", [[feed]] * settings.rounds, goals, model.flops
    )
