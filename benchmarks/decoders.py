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

CONTEXT = 2048
"""The length of a cache, for the peers that need it ahead."""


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


class FusedOnnxRuntime:
    """Takes a file from fused_llama.py, and appends to its cache in place."""

    def __init__(self, path: Path, threads: int, last_only: bool) -> None:
        self.session = peers.onnx_runtime_session(path, threads)
        self.binding = self.session.io_binding()
        self.first_logit = np.array([-1 if last_only else 0])
        pasts = [each for each in self.session.get_inputs() if each.name.startswith("past")]
        self.cache = {each.name: np.zeros(each.shape, np.float32) for each in pasts}
        for name, x in self.cache.items():
            memory = "cpu", 0, np.float32, x.shape, x.ctypes.data
            self.binding.bind_input(name, *memory)
            self.binding.bind_output(name.replace("past", "present"), *memory)
        self.vocabulary = self.session.get_outputs()[0].shape[-1]

    def reset(self) -> None:
        """Each call says how much of the cache counts."""

    def run(self, tokens: Tokens, past: int) -> Any:
        feed: Feed = {
            "input_ids": tokens,
            "last_position": np.array([past + tokens.size - 1], np.int32),
            "total_length": np.array(past + tokens.size, np.int32),
            "first_logit": self.first_logit,
        }
        for name, x in feed.items():
            self.binding.bind_cpu_input(name, x)
        kept = 1 if self.first_logit[0] else tokens.size
        logits = np.empty((1, kept, self.vocabulary), np.float32)
        self.binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        return logits

    def mark(self) -> Rewind:
        return self.reset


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
