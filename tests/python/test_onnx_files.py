"""Model files as they come, files that only look like models, and models that are out of scope."""

import json
import struct

import anyshape
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_support import floats, parse

W = floats(64, 64)
EYE = np.eye(64, dtype=np.float32)


def external_model(location, offset=0):
    model = parse("g (float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }", w=W)
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, location, offset, W.nbytes)
    tensor.ClearField("raw_data")
    return model.SerializeToString()


def test_external_data_past_4_gb(tmp_path):
    offset = 2**32 + 4097
    with open(tmp_path / "weights", "wb") as file:
        file.seek(offset)  # The hole takes no space.
        file.write(W.tobytes())
    (tmp_path / "model.onnx").write_bytes(external_model("weights", offset))
    engine = anyshape.compile(tmp_path / "model.onnx")
    (tmp_path / "weights").unlink()
    np.testing.assert_allclose(engine(EYE), W)


def test_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/abc/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "1f").write_bytes(external_model("model.onnx_data"))
    (blobs / "2e").write_bytes(W.tobytes())
    (snapshot / "model.onnx").symlink_to("../../../blobs/1f")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2e")
    np.testing.assert_allclose(anyshape.compile(snapshot / "model.onnx")(EYE), W)


def test_external_data_must_be_in_the_folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "weights").write_bytes(W.tobytes())
    (tmp_path / "model/model.onnx").write_bytes(external_model("../weights"))
    with pytest.raises(anyshape.Error, match="outside the model's folder"):
        anyshape.compile(tmp_path / "model/model.onnx")


def test_safetensors_is_named(tmp_path):
    header = json.dumps({"w": {"dtype": "F32", "shape": [64, 64], "data_offsets": [0, W.nbytes]}})
    path = tmp_path / "model.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + W.tobytes())
    with pytest.raises(anyshape.Error, match="is a safetensors file"):
        anyshape.compile(path)


@pytest.mark.parametrize("zipped", [True, False])
def test_state_dict_is_named(tmp_path, zipped):
    torch = pytest.importorskip("torch")
    path = tmp_path / "pytorch_model.bin"
    torch.save(torch.nn.Linear(2, 2).state_dict(), path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(anyshape.Error, match=r"from torch\.save"):
        anyshape.compile(path)


def sparse(indices):
    values = numpy_helper.from_array(np.array([2, 3], np.float32), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers_and_constants(indices):
    model = parse("g (float[n, 2, 3] x) => (float[n, 2, 3] y) { t = Add(x, w) y = Add(t, k) }")
    model.graph.sparse_initializer.append(sparse(indices))
    model.graph.node.insert(
        0, helper.make_node("Constant", [], ["k"], sparse_value=sparse(indices))
    )
    x = floats(4, 2, 3)
    expected = x + np.array([[0, 4, 0], [0, 0, 6]])
    np.testing.assert_allclose(anyshape.compile(model)(x), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("indices", "message"),
    [([1, 6], "index 6 for a size of 6"), ([[0, 3], [1, 0]], "index 3"), ([1], "do not match")],
)
def test_bad_sparse_indices(indices, message):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    model.graph.sparse_initializer.append(sparse(indices))
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(model)


@pytest.mark.parametrize(
    ("graph", "field"),
    [
        ("(string[n] x) => (bool[n] y) { y = Equal(x, x) }", "work on strings"),
        ("(string[n] x) => (string[n] y) { y = StringConcat(x, x) }", "work on strings"),
        ("(float[n] x) => (string[n] y) { y = Cast<to=8>(x) }", "work on strings"),
        ("(float[n] x) => (float[n] y) { y = ai.onnx.ml.Binarizer(x) }", "machine learning"),
        ("(float[n] x) => (float[n] y) { y = ai.onnx.preview.training.Adam(x) }", "training"),
        ("(uint8[n] x) => (uint8[?, ?, ?] y) { y = ImageDecoder(x) }", "image decoding"),
    ],
)
def test_out_of_scope(graph, field):
    with pytest.raises(anyshape.Error, match=f"{field} is out of scope"):
        anyshape.compile(parse("g " + graph, '"": 20'))
