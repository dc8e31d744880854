import runpy
import subprocess
import sysconfig
from pathlib import Path

import anyshape
import onnx
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The path of a small text encoder with the inputs input_ids and attention_mask."""
    path = tmp_path_factory.mktemp("tiny") / "tiny.onnx"
    onnx.save(runpy.run_path(ROOT / "examples/tiny_encoder.py")["make_model"](), path)
    return path


@pytest.fixture(scope="session")
def tiny_engine(tiny_model):
    return anyshape.compile(tiny_model)


@pytest.fixture(params=["avx512bf16", "avx512vnni", "avx512", "avxvnni", "avx2", "portable"])
def isa(request, monkeypatch):
    """Each instruction set that this CPU has, for the engines that a test makes."""
    monkeypatch.setenv("ANYSHAPE_ISA", request.param)
    try:
        anyshape._native.check_options(anyshape._native.CompileOptions())
    except anyshape.Error as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def reloaded(tmp_path):
    """Compiles a model, saves the engine and loads it again."""

    def compile_and_reload(model, **options):
        anyshape.compile(model, **options).save(tmp_path / "reloaded.engine")
        return anyshape.load(tmp_path / "reloaded.engine")

    return compile_and_reload


@pytest.fixture
def command(tmp_path):
    """Runs the native command in a scratch folder, and returns what it printed."""

    def run(*arguments, status=0, **options):
        program = Path(sysconfig.get_path("scripts")) / "anyshape"
        done = subprocess.run(
            [program, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
