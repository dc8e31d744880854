"""A Piper voice, which is published as ONNX alone."""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from method import Feed

VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
SAMPLE_RATE = 22050
PHONEMES = {
    "Good morning.": "ɡˈʊd mˈɔːɹnɪŋ.",  # noqa: RUF001
    "The weather is nice today.": "ðə wˈɛðɚɹ ɪz nˈaɪs tədˈeɪ.",  # noqa: RUF001
    "We can see the old house from the top of the hill.": (
        "wiː kæn sˈiː ðɪ ˈoʊld hˈaʊs fɹʌmðə tˈɑːp ʌvðə hˈɪl."  # noqa: RUF001
    ),
}


def voice() -> Path:
    return Path(hf_hub_download(*VOICE))


def feed(sentence: str, noise: bool = False) -> Feed:
    """With no noise, every engine gives the same sound."""
    config = json.loads(Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_bytes())
    ids = [config["phoneme_id_map"][sign][0] for sign in "_".join(f"^{PHONEMES[sentence]}$")]
    scales = config["inference"]
    return {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([scales["noise_scale"] * noise, 1, scales["noise_w"] * noise], "f4"),
    }
