"""Each precision on real weights, text and photographs. scripts/models runs the large models."""

import functools

import anyshape
import pytest
import quantized_files
from large_models import large
from onnx_support import oracle
from quality import TASKS

pytestmark = pytest.mark.filterwarnings("ignore")
SIZES = {"fp16": 0.55, "int8": 0.32, "int4": 0.25}


@functools.lru_cache(1)
def task_of(name):
    task = TASKS[name]()
    return task, answers(task, anyshape.compile(task.path))


def answers(task, engine):
    return task.answers(lambda feed: next(iter(engine.run(feed).values())))


@pytest.fixture
def measure(tmp_path):
    def figure(name, precision, **options):
        task, exact = task_of(name)
        engine = anyshape.compile(task.path, precision=precision, **options)
        engine.save(tmp_path / "a.engine")
        share = (tmp_path / "a.engine").stat().st_size / task.path.stat().st_size
        assert share <= SIZES.get(precision, 0.55)
        return task.compare(answers(task, engine), exact)

    return figure


@pytest.mark.parametrize("name", ["minilm", pytest.param("bert-base", marks=large)])
def test_pooled_outputs(name, measure):
    assert measure(name, "fp16") <= 2e-3
    assert measure(name, "int16") <= 2e-3
    assert measure(name, "bf16") <= 2e-2
    assert measure(name, "int4") <= 0.25
    task, exact = task_of(name)
    peer = oracle(quantized_files.dynamic_int8(name, task))
    theirs = task.compare(task.answers(lambda feed: peer.run(None, feed)[0]), exact)
    assert measure(name, "int8") <= min(theirs / 2, 0.04)


@large
@pytest.mark.parametrize(("precision", "rise"), [("int16", 0.002), ("int8", 0.02), ("int4", 0.1)])
def test_perplexity(precision, rise, measure):
    assert measure("gpt2", precision) <= rise


def test_logits_of_photographs(measure):
    assert measure("resnet-50", "int8") >= 0.99
    assert measure("resnet-50", "int8", calibration=task_of("resnet-50")[0].calibration) >= 0.99
