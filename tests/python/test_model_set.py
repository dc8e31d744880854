"""Published models, from both of PyTorch's ONNX exporters, against their source.

scripts/models runs them all. Otherwise only the small ones run.
"""

import functools

import anyshape
import numpy as np
import pytest
import speech
import torch
import transformers
from large_models import large
from model_set import EXPORTERS, MEMBERS
from onnx_support import oracle, relative_error

SMALL = {"t5-encoder", "t5-decoder", "whisper-encoder", "whisper-decoder", "resnet-50"}
each_exporter = pytest.mark.parametrize("exporter", EXPORTERS)
pytestmark = pytest.mark.filterwarnings("ignore")
NEW_TOKENS = 40


def members(*names):
    return [pytest.param(name, marks=() if name in SMALL else large) for name in names]


@functools.lru_cache(2)
def engine_of(name, exporter):
    return anyshape.compile(MEMBERS[name].onnx(exporter))


@each_exporter
@pytest.mark.parametrize("name", members(*MEMBERS))
def test_one_engine_matches_the_source_at_every_shape(name, exporter):
    member = MEMBERS[name]
    for sizes in member.sizes:
        feed = member.feed(*sizes)
        outputs = engine_of(name, exporter).run(feed)
        for key, want in member.source(feed).items():
            assert relative_error(outputs[key], want.numpy()) < 1e-4, (sizes, key)


def decode_greedily(run, prompt, make_feed, count=NEW_TOKENS, end=None):
    tokens, new = list(prompt), prompt
    while len(tokens) < len(prompt) + count and tokens[-1] != end:
        logits = run({"input_ids": np.array([new])} | make_feed(len(tokens)))["logits"]
        new = [int(logits[0, -1].argmax())]
        tokens += new
    return tokens


@each_exporter
@pytest.mark.parametrize("name", members("gpt2", "smollm2"))
def test_a_session_decodes_the_same_tokens(name, exporter):
    model = MEMBERS[name].load()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    prompt = tokenizer("The three largest rivers of Europe are").input_ids
    tokens = decode_greedily(
        engine_of(name, exporter).session("auto").run,
        prompt,
        lambda total: {"attention_mask": np.ones((1, total), np.int64)},
    )
    want = model.generate(
        torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=None
    )
    assert tokens == want[0].tolist()


def transduce(family, exporter, feed, prompt):
    """The tokens that an encoder and a decoder give, which must be those of the source."""
    encoder, decoder = MEMBERS[f"{family}-encoder"], MEMBERS[f"{family}-decoder"]
    model = decoder.load()
    states = {"encoder_hidden_states": engine_of(encoder.name, exporter)(**feed)}
    session = engine_of(decoder.name, exporter).session("auto")
    end = model.config.eos_token_id
    tokens = decode_greedily(session.run, prompt, lambda _: states, end=end)
    # At each position, the source's choice is the token that follows.
    with torch.no_grad():
        inputs = {name: torch.from_numpy(x) for name, x in feed.items()}
        logits = model(**inputs, decoder_input_ids=torch.tensor([tokens[:-1]])).logits
    assert logits[0, len(prompt) - 1 :].argmax(-1).tolist() == tokens[len(prompt) :]
    return tokens


@each_exporter
def test_t5_translates(exporter):
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    feed = tokenizer("translate English to German: The house is small.", return_tensors="np")
    tokens = transduce("t5", exporter, dict(feed), [tokenizer.pad_token_id])
    assert tokenizer.decode(tokens, skip_special_tokens=True) == "Das Haus ist klein."


@pytest.fixture(scope="module")
def voice():
    return anyshape.compile(speech.voice())


def test_piper_matches_onnx_runtime_without_its_noise(voice):
    session = oracle(speech.voice())
    for sentence in speech.PHONEMES:
        feed = speech.feed(sentence)
        assert relative_error(voice(**feed), session.run(None, feed)[0]) < 1e-4


@each_exporter
def test_whisper_hears_what_piper_says(voice, exporter):
    sentence = "The weather is nice today."
    sound = voice(**speech.feed(sentence)).ravel()
    assert not np.array_equal(sound, voice(**speech.feed(sentence, noise=True)).ravel())
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
    rate = processor.feature_extractor.sampling_rate
    times = np.arange(0, len(sound), speech.SAMPLE_RATE / rate)
    # Whisper misses a word that starts with no silence before it.
    samples = np.pad(np.interp(times, np.arange(len(sound)), sound), rate // 2)
    feed = processor(samples, sampling_rate=rate, return_tensors="np")
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens = transduce(
        "whisper", exporter, dict(feed), processor.tokenizer.convert_tokens_to_ids(start)
    )
    assert processor.decode(tokens, skip_special_tokens=True).strip() == sentence
