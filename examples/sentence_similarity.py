"""Ranks sentences by their similarity to a query, with all-MiniLM-L6-v2.

    python sentence_similarity.py ["a query" "a sentence" "another" ...]

Needs the huggingface_hub and tokenizers packages, and downloads 90 MB the first time.
"""

import sys

import anyshape
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
SAMPLE = [
    "How do I keep bread from going stale?",
    "The central bank left interest rates unchanged on Thursday.",
    "Store a loaf in a paper bag at room temperature, or slice and freeze it, to keep it fresh.",
    "Knead the dough for ten minutes.",
    "My bicycle chain keeps slipping.",
]


def embed(sentences: list[str]) -> NDArray[np.float32]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()  # To the longest sentence. The engine takes any length.
    tokenizer.enable_truncation(512)
    encodings = tokenizer.encode_batch(sentences)
    mask = np.array([encoding.attention_mask for encoding in encodings])

    engine = anyshape.compile(hf_hub_download(MODEL, "onnx/model.onnx"))
    states = engine(
        input_ids=[encoding.ids for encoding in encodings],
        attention_mask=mask,
        token_type_ids=np.zeros_like(mask),
    )
    totals = (states * mask[:, :, None]).sum(axis=1)
    return np.asarray(totals / np.linalg.norm(totals, axis=1, keepdims=True), np.float32)


def main() -> None:
    query, *sentences = sys.argv[1:] or SAMPLE
    vectors = embed([query, *sentences])
    print(query)
    for score, sentence in sorted(zip(vectors[1:] @ vectors[0], sentences, strict=True))[::-1]:
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
