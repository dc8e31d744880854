"""Real models and traffic for the race. Files are kept in build/benchmarks."""

import contextlib
import functools
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from method import Feed
from numpy.typing import NDArray

BUILD = Path(__file__).parents[1] / "build"
CACHE = BUILD / "benchmarks"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def silence_libraries() -> None:
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A file or folder that is written once, and is never seen half written."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        part = path.with_stem(f"{path.stem}-part")
        with contextlib.redirect_stdout(sys.stderr):  # Tools must not print into the table.
            write(part)
        part.rename(path)
    return path


@dataclass(frozen=True)
class ModelFile:
    name: str
    path: Path
    calibration: Sequence[Feed] = ()
    """Typical calls, for the peers that need some to quantize."""
    family: str | None = None
    """What ONNX Runtime's transformer optimizer calls it, if it is a transformer."""


class HiddenStates(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> object:
        return self.model(input_ids, attention_mask, token_type_ids).last_hidden_state


def hidden_states(name: str) -> HiddenStates:
    model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    return HiddenStates(model).eval()


def mean_pool(states: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
    """As sentence-transformers has it."""
    mask = attention_mask.unsqueeze(-1).expand(states.size()).float()
    return (states * mask).sum(1) / mask.sum(1).clamp(min=1e-9)


@dataclass(frozen=True)
class Encoder:
    name: str
    module: HiddenStates
    onnx: Path

    def file(self) -> ModelFile:
        calibration = [text_batch(np.array([length])) for length in range(10, 129, 16)]
        return ModelFile(self.name, self.onnx, calibration, "bert")

    def flops(self, feed: Feed) -> float:
        """The operations in its matmuls, without those for padding."""
        config = self.module.model.config
        lengths = feed["attention_mask"].sum(1)
        per_token = 4 * config.hidden_size + 2 * config.intermediate_size + 2 * lengths
        return float(2 * config.num_hidden_layers * config.hidden_size * lengths @ per_token)


@functools.cache
def minilm() -> Encoder:
    module = hidden_states("sentence-transformers/all-MiniLM-L6-v2")
    return Encoder(
        "minilm", module, Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    )


def export_encoder(module: HiddenStates, path: Path) -> None:
    torch.onnx.export(
        module,
        tuple(map(torch.from_numpy, text_batch(np.array([9, 5])).values())),
        path,
        input_names=INPUTS,
        external_data=False,
        verbose=False,
        dynamic_shapes=[{0: "batch", 1: "seq"}] * len(INPUTS),
    )


@functools.cache
def bert_base() -> Encoder:
    module = hidden_states("google-bert/bert-base-uncased")
    path = cached("bert-base.onnx", functools.partial(export_encoder, module))
    return Encoder("bert-base", module, path)


def text_batch(lengths: NDArray[np.int64]) -> Feed:
    """Random tokens, padded to the longest row."""
    mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
    ids = np.random.default_rng(lengths).integers(1000, 30000, mask.shape) * mask
    return dict(zip(INPUTS, [ids, mask, np.zeros_like(mask)], strict=True))


def sentence_lengths(count: int, seed: int) -> NDArray[np.int64]:
    """Skewed as real text is: most are short, and a few are several times as long."""
    return np.random.default_rng(seed).lognormal(3.2, 0.65, count).clip(4, 128).astype(np.int64)


def single_requests(rounds: int, calls: int = 60) -> list[list[Feed]]:
    lengths = np.random.default_rng(0).integers(4, 129, (rounds, calls, 1))
    return [list(map(text_batch, each)) for each in lengths]
