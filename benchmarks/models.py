"""Real models and traffic for the race. Files are kept in build/benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from method import Feed
from numpy.typing import NDArray

CACHE = Path(__file__).parents[1] / "build/benchmarks"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class HiddenStates(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> object:
        return self.model(input_ids, attention_mask, token_type_ids).last_hidden_state


@dataclass(frozen=True)
class Encoder:
    name: str
    module: HiddenStates
    onnx: Path

    def flops(self, feed: Feed) -> float:
        """The operations in its matmuls, padding included."""
        config = self.module.model.config
        batch, length = feed["input_ids"].shape
        per_token = 4 * config.hidden_size + 2 * config.intermediate_size + 2 * length
        return float(2 * batch * length * config.num_hidden_layers * config.hidden_size * per_token)


def minilm() -> Encoder:
    module = HiddenStates("sentence-transformers/all-MiniLM-L6-v2").eval()
    return Encoder(
        "minilm", module, Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    )


def bert_base() -> Encoder:
    module = HiddenStates("google-bert/bert-base-uncased").eval()
    path = CACHE / "bert-base.onnx"
    if not path.exists():
        example = tuple(map(torch.from_numpy, text_batch(np.array([9, 5])).values()))
        torch.onnx.export(
            module,
            example,
            path,
            input_names=INPUTS,
            external_data=False,
            verbose=False,
            dynamic_shapes=[{0: "batch", 1: "seq"}] * len(INPUTS),
        )
    return Encoder("bert-base", module, path)


def text_batch(lengths: NDArray[np.int64]) -> Feed:
    """Random tokens, padded to the longest row."""
    mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
    ids = np.random.default_rng(lengths).integers(1000, 30000, mask.shape) * mask
    return dict(zip(INPUTS, [ids, mask, np.zeros_like(mask)], strict=True))


def sentence_lengths(count: int, seed: int) -> NDArray[np.int64]:
    """Skewed as real text is: most are short, and a few are several times as long."""
    return np.random.default_rng(seed).lognormal(3.2, 0.65, count).clip(4, 128).astype(np.int64)
