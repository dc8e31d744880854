"""Language models that hold their cache, each in the way that suits its engine."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import anyshape
import numpy as np
import peers
from method import Feed
from numpy.typing import NDArray

Tokens = NDArray[np.int64]
"""Of shape [1, length]."""
Rewind = Callable[[], None]


class Decoder(Protocol):
    def reset(self) -> None: ...

    def run(self, tokens: Tokens, past: int) -> Any:
        """Appends to the `past` tokens in the cache, and returns logits."""

    def mark(self) -> Rewind:
        """Returns a function that brings the cache back to what it is now."""


def _feed(tokens: Tokens, past: int) -> Feed:
    return {"input_ids": tokens, "attention_mask": np.ones((1, past + tokens.size), np.int64)}


class Ours:
    def __init__(self, path: Path, threads: int, precision: str) -> None:
        self.session = anyshape.compile(path, threads=threads, precision=precision).session("auto")

    def reset(self) -> None:
        self.session.reset()

    def run(self, tokens: Tokens, past: int) -> Any:
        return self.session.run(_feed(tokens, past))["logits"]

    def mark(self) -> Rewind:
        saved = self.session.copy()

        def rewind() -> None:
            self.session = saved.copy()

        return rewind


class OnnxRuntime:
    """Passes each call's cache to the next."""

    def __init__(self, path: Path, threads: int, empty: Feed) -> None:
        self.outputs = peers.onnx_runtime_outputs(path, threads)
        self.cache = self.empty = empty

    def reset(self) -> None:
        self.cache = self.empty

    def run(self, tokens: Tokens, past: int) -> Any:
        logits, *present = self.outputs(self.cache | _feed(tokens, past))
        self.cache = dict(zip(self.empty, present, strict=True))
        return logits

    def mark(self) -> Rewind:
        saved = self.cache

        def rewind() -> None:
            self.cache = saved

        return rewind


class OpenVino:
    """Takes a stateful model. With narrow weights, its cache has OpenVINO's default of 8 bits."""

    def __init__(self, model: Any, threads: int, precision: str) -> None:
        exact = {"KV_CACHE_PRECISION": "f32"} if precision == "fp32" else {}
        self.request = peers.openvino_model(model, threads, **exact).create_infer_request()

    def reset(self) -> None:
        self.request.reset_state()

    def run(self, tokens: Tokens, past: int) -> Any:
        feed = _feed(tokens, past) | {"beam_idx": np.zeros(1, np.int32)}
        return self.request.infer(feed, share_inputs=True)[0]

    def mark(self) -> Rewind:
        import openvino as ov

        states: Sequence[Any] = self.request.query_state()
        saved = [each.state.data.copy() for each in states]

        def rewind() -> None:
            for each, values in zip(states, saved, strict=True):
                each.state = ov.Tensor(values)

        return rewind
