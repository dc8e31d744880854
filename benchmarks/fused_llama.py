"""A Llama model from transformers in ONNX Runtime's fused operators, as its GenAI builder has it.

Its transformer optimizer finds no attention in PyTorch's export, which then copies the whole cache
in each step.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from decoders import CONTEXT
from model_set import Member
from models import ModelFile, cached
from onnx import TensorProto, helper, numpy_helper

CONTRIB = "com.microsoft"


class _Builder:
    def __init__(self, model: Any) -> None:
        self.model, self.config = model, model.config
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.head_size = self.config.hidden_size // self.config.num_attention_heads
        angles = torch.outer(torch.arange(CONTEXT), model.model.rotary_emb.inv_freq)
        self.rotations = [self.constant(angles.cos()), self.constant(angles.sin())]

    def constant(self, tensor: torch.Tensor) -> str:
        name = f"weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.array(tensor.detach()), name))
        return name

    def node(self, op: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        self.nodes.append(helper.make_node(op, inputs, outputs, outputs[0], **attributes))

    def fresh(self) -> str:
        return f"value{len(self.nodes)}"

    def apply(self, op: str, *inputs: str, **attributes: Any) -> str:
        result = self.fresh()
        self.node(op, list(inputs), [result], **attributes)
        return result

    def linear(self, x: str, *layers: Any) -> str:
        return self.apply("MatMul", x, self.constant(torch.cat([each.weight for each in layers]).T))

    def add_and_norm(self, x: str, residual: str, norm: Any) -> tuple[str, str]:
        normed, total = self.fresh(), f"{self.fresh()}_sum"
        self.node(
            "SkipSimplifiedLayerNormalization",
            [x, residual, self.constant(norm.weight)],
            [normed, "", "", total],
            domain=CONTRIB,
            epsilon=self.config.rms_norm_eps,
        )
        return normed, total

    def attention(self, x: str, layer: Any, cache: list[str]) -> str:
        packed = self.linear(x, layer.q_proj, layer.k_proj, layer.v_proj)
        result, pasts = self.fresh(), [f"past.{name}" for name in cache]
        self.node(
            "GroupQueryAttention",
            [packed, "", "", *pasts, "last_position", "total_length", *self.rotations],
            [result, *(f"present.{name}" for name in cache)],
            domain=CONTRIB,
            num_heads=self.config.num_attention_heads,
            kv_num_heads=self.config.num_key_value_heads,
            do_rotary=1,
        )
        return self.linear(result, layer.o_proj)

    def feed_forward(self, x: str, mlp: Any) -> str:
        gate = self.linear(x, mlp.gate_proj)
        active = self.apply("Mul", gate, self.apply("Sigmoid", gate))
        return self.linear(self.apply("Mul", active, self.linear(x, mlp.up_proj)), mlp.down_proj)

    def graph(self) -> onnx.GraphProto:
        """Gives logits from the position `first_logit` on."""
        body = self.model.model
        caches = [[f"{number}.key", f"{number}.value"] for number in range(len(body.layers))]
        first, *norms = [*(layer.input_layernorm for layer in body.layers), body.norm]
        total = self.apply("Gather", self.constant(body.embed_tokens.weight), "input_ids")
        gains, epsilon = self.constant(first.weight), self.config.rms_norm_eps
        x = self.apply("SimplifiedLayerNormalization", total, gains, epsilon=epsilon)
        for layer, cache, next_norm in zip(body.layers, caches, norms, strict=True):
            x = self.attention(x, layer.self_attn, cache)
            x, total = self.add_and_norm(x, total, layer.post_attention_layernorm)
            x, total = self.add_and_norm(self.feed_forward(x, layer.mlp), total, next_norm)
        stop, axis = (self.constant(torch.tensor([value])) for value in (CONTEXT, 1))
        logits = self.linear(self.apply("Slice", x, "first_logit", stop, axis), self.model.lm_head)
        self.node("Identity", [logits], ["logits"])

        info = helper.make_tensor_value_info
        inputs = [
            info("input_ids", TensorProto.INT64, [1, "length"]),
            info("last_position", TensorProto.INT32, [1]),
            info("total_length", TensorProto.INT32, []),
            info("first_logit", TensorProto.INT64, [1]),
        ]
        outputs = [info("logits", TensorProto.FLOAT, [1, "kept", self.config.vocab_size])]
        shape = [1, self.config.num_key_value_heads, CONTEXT, self.head_size]
        for cache in caches:
            inputs += [info(f"past.{name}", TensorProto.FLOAT, shape) for name in cache]
            outputs += [info(f"present.{name}", TensorProto.FLOAT, shape) for name in cache]
        return helper.make_graph(self.nodes, "llama", inputs, outputs, self.weights)


def model_file(member: Member) -> ModelFile:
    def write(path: Path) -> None:
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)]
        graph = _Builder(member.load()).graph()
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)

    name = f"{member.name}-grouped"
    return ModelFile(name, cached(f"{name}.onnx", write))
