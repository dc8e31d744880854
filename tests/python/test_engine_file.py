import anyshape
import numpy as np
import pytest
from onnx_support import floats, parse, tokens

FEED = tokens(2, 9, ["input_ids", "attention_mask"])


@pytest.fixture
def saved(tmp_path):
    model = parse("g (float[n, 3] x) => (float[n, 3] y) { y = MatMul(x, w) }", w=floats(3, 3))
    anyshape.compile(model).save(tmp_path / "small.engine")
    return tmp_path / "small.engine"


def test_saving_again_gives_the_same_bytes(tiny_engine, tmp_path):
    tiny_engine.save(tmp_path / "first")
    loaded = anyshape.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert loaded.report == tiny_engine.report


def test_every_flipped_bit_and_cut_is_refused(saved):
    good = saved.read_bytes()
    flipped = (
        good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :] for at in range(len(good))
    )
    for bad in *flipped, *(good[:at] for at in range(0, len(good), 7)), good + b"\0":
        saved.write_bytes(bad)
        with pytest.raises(anyshape.Error, match="Cannot load"):
            anyshape.load(saved)


def test_a_newer_format_says_so(saved):
    good = saved.read_bytes()
    saved.write_bytes(good[:8] + bytes([99]) + good[9:])
    with pytest.raises(anyshape.Error, match=r"format version 99.*newer release"):
        anyshape.load(saved)


def test_replacing_the_file_leaves_a_loaded_engine_alone(saved, tiny_engine):
    engine = anyshape.load(saved)
    tiny_engine.save(saved)
    np.testing.assert_array_equal(engine(np.eye(3, dtype=np.float32)), floats(3, 3))
    np.testing.assert_array_equal(anyshape.load(saved)(**FEED), tiny_engine(**FEED))
    assert [path.name for path in saved.parent.iterdir()] == [saved.name]


def test_models_and_engines_are_told_apart(saved, tiny_model):
    with pytest.raises(anyshape.Error, match="is a saved engine"):
        anyshape.compile(saved)
    with pytest.raises(anyshape.Error, match="not an engine file"):
        anyshape.load(tiny_model)


def test_unwritable_paths(tiny_engine, tmp_path):
    for path in tmp_path, tmp_path / "missing/model.engine":
        with pytest.raises(anyshape.Error, match="Cannot write"):
            tiny_engine.save(path)
