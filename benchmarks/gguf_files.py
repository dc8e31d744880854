"""A Llama model from transformers as llama.cpp's files. They take tokens, and have no tokenizer."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

from model_set import Member
from models import CACHE, cached


def _write_float32(model: Any, path: Path) -> None:
    import gguf

    config = model.config
    head_size = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    # A tied head is not among the parameters, and llama.cpp then reads the embeddings.
    for name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where transformers pairs the two halves of a head.
            halves = weights.reshape(-1, 2, head_size // 2, config.hidden_size)
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(f"{names[name.removesuffix('.weight')]}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantized(member: Member, kind: str) -> Path:
    """As llama-quantize writes it. `kind` is a name such as "Q8_0"."""

    def write(path: Path) -> None:
        import llama_cpp

        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            exact = Path(folder) / "model.gguf"
            _write_float32(member.load(), exact)
            if llama_cpp.llama_model_quantize(bytes(exact), bytes(path), ctypes.byref(options)):
                raise RuntimeError(f"llama.cpp could not quantize {member.name} to {kind}.")

    return cached(f"{member.name}-{kind}.gguf", write)
