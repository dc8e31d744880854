"""llama.cpp through its C interface, as llama-bench drives it, but with logits that we can check.

The library is the one that pip builds for this CPU. That of conda-forge has no AVX.
"""

import ctypes
import logging
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from decoders import CONTEXT, Rewind, Tokens

logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL + 1)
llama_cpp.llama_backend_init()


class LlamaCpp:
    """Gives the logits of the last position. Its cache has llama.cpp's default of float16."""

    def __init__(self, path: Path, threads: int, flash_attention: bool) -> None:
        defaults = llama_cpp.llama_model_default_params()
        model = llama_cpp.llama_model_load_from_file(bytes(path), defaults)
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = CONTEXT
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash_attention)
        if not model or not (context := llama_cpp.llama_init_from_model(model, options)):
            raise RuntimeError(f"llama.cpp could not load {path}.")
        self.context = context
        self.memory: Any = llama_cpp.llama_get_memory(context)
        vocabulary: Any = llama_cpp.llama_model_get_vocab(model)
        self.logits_shape = (1, 1, llama_cpp.llama_vocab_n_tokens(vocabulary))

    def keep(self, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(self.memory, 0, length, -1)

    def reset(self) -> None:
        self.keep(0)

    def run(self, tokens: Tokens, past: int) -> Any:
        ids = (ctypes.c_int32 * tokens.size)(*tokens[0].tolist())
        if status := llama_cpp.llama_decode(
            self.context, llama_cpp.llama_batch_get_one(ids, tokens.size)
        ):
            raise RuntimeError(f"llama_decode returned {status} after {past} tokens.")
        logits: Any = llama_cpp.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, self.logits_shape).copy()

    def mark(self) -> Rewind:
        length = llama_cpp.llama_memory_seq_pos_max(self.memory, 0) + 1
        return lambda: self.keep(length)
