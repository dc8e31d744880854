"""Writes a small transformer encoder with random weights:  python tiny_encoder.py model.onnx"""

import sys

import numpy as np
import onnx

VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 1000, 512, 64, 4, 2

EMBEDDINGS = """
    length = Shape<start = 1>(input_ids)
    positions = Slice(position_table, zero, length)
    words = Gather(word_table, input_ids)
    x0 = Add(words, positions)
    keep = Cast<to = 9>(attention_mask)
    flat_bias = Where(keep, visible, hidden)
    bias = Unsqueeze(flat_bias, middle_axes)
"""

HEAD_SPLIT = """
    {p}_flat{i} = MatMul(x{i}, {p}_weights{i})
    {p}_split{i} = Reshape({p}_flat{i}, by_head)
    {p}{i} = Transpose<perm = {order}>({p}_split{i})
"""

LAYER = """
    scores{i} = MatMul(q{i}, k{i})
    masked{i} = Add(scores{i}, bias)
    attention{i} = Softmax(masked{i})
    heads{i} = MatMul(attention{i}, v{i})
    by_token{i} = Transpose<perm = [0, 2, 1, 3]>(heads{i})
    mixed{i} = Reshape(by_token{i}, merged)
    sum{i} = Add(x{i}, mixed{i})
    normal{i} = LayerNormalization(sum{i}, gain)
    wide{i} = MatMul(normal{i}, up{i})
    active{i} = Gelu(wide{i})
    narrow{i} = MatMul(active{i}, down{i})
    x{next} = Add(normal{i}, narrow{i})
"""


def make_model() -> onnx.ModelProto:
    body = EMBEDDINGS
    shapes = {"word_table": (VOCABULARY, WIDTH), "position_table": (POSITIONS, WIDTH)}
    for i in range(LAYERS):
        for part, order in ("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]):
            body += HEAD_SPLIT.format(p=part, i=i, order=order)
            shapes[f"{part}_weights{i}"] = (WIDTH, WIDTH)
        body += LAYER.format(i=i, next=i + 1)
        shapes |= {f"up{i}": (WIDTH, 4 * WIDTH), f"down{i}": (4 * WIDTH, WIDTH)}
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        tiny_encoder (int64[batch, seq] input_ids, int64[batch, seq] attention_mask)
            => (float[batch, seq, {WIDTH}] states)
        <int64[1] zero = {{0}}, int64[2] middle_axes = {{1, 2}},
         int64[4] by_head = {{0, 0, {HEADS}, {WIDTH // HEADS}}},
         int64[3] merged = {{0, 0, {WIDTH}}},
         float visible = {{0}}, float hidden = {{-1e30}}> {{
            {body}
            states = LayerNormalization(x{LAYERS}, gain)
        }}""")
    random = np.random.default_rng(0)
    for name, shape in {**shapes, "gain": (WIDTH,)}.items():
        weights = random.standard_normal(shape, np.float32) / np.float32(8)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


if __name__ == "__main__":
    onnx.save(make_model(), sys.argv[1])
