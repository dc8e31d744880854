"""Seeded random graphs with symbolic sizes, compiled once each and compared with NumPy."""

import anyshape
import numpy as np
import onnx
import pytest
from onnx_support import floats

SIZES = [0, 1, 1, 2, 3, 7, 16, 17]


class RandomGraph:
    """Each value is a name, its dims as text, and a function from a feed to its elements."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.values = [], [], {}, []
        self.add_input(
            [self.pick(["a", "b", "c", "1", "4"]) for _ in range(self.pick([1, 2, 3, 4]))]
        )
        for _ in range(self.pick(range(3, 12))):
            steps = [
                self.unary,
                self.binary,
                self.binary,
                self.reduce,
                self.softmax,
                self.transpose,
                self.slice,
                self.concat,
                self.matmul,
                self.flatten,
                self.take,
            ]
            self.pick(steps)(*self.pick(self.values[-3:]))

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def add_input(self, dims):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = dims
        self.values.append((name, dims, lambda feed: feed[name].astype(np.float64)))
        return self.values[-1]

    def constant(self, value):
        name = f"constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, op, inputs, dims, compute, **attributes):
        name = f"value{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op, inputs, [name], **attributes))
        self.values.append((name, dims, compute))

    def unary(self, x, dims, f):
        op, g = self.pick(
            [("Tanh", np.tanh), ("Neg", np.negative), ("Abs", np.abs), ("Sin", np.sin)]
        )
        self.add(op, [x], dims, lambda feed: g(f(feed)))

    def binary(self, x, dims, f):
        def fits(other):
            return len(other) <= len(dims) and all(
                d in ("1", e) for d, e in zip(other[::-1], dims[::-1], strict=False)
            )

        fresh = [self.pick(["1", dim, dim]) for dim in dims[self.pick(range(len(dims))) :]]
        known = [value for value in self.values if fits(value[1])]
        y, _, g = self.pick(known) if self.pick([True, False]) else self.add_input(fresh)
        op, h = self.pick([("Add", np.add), ("Mul", np.multiply), ("Max", np.maximum)])
        self.add(op, [y, x], dims, lambda feed: h(g(feed), f(feed)))

    def reduce(self, x, dims, f):
        axis = self.pick(range(len(dims)))
        dims = [*dims[:axis], "1", *dims[axis + 1 :]]
        self.add(
            "ReduceSum",
            [x, self.constant([axis])],
            dims,
            lambda feed: f(feed).sum(axis, keepdims=True),
        )

    def softmax(self, x, dims, f):
        axis = self.pick([-1, -1, 0])

        def compute(feed):
            value = f(feed)
            terms = np.exp(value - value.max(axis, keepdims=True, initial=-np.inf))
            return terms / terms.sum(axis, keepdims=True)

        self.add("Softmax", [x], dims, compute, axis=axis)

    def transpose(self, x, dims, f):
        order = self.random.permutation(len(dims)).tolist()
        self.add(
            "Transpose",
            [x],
            [dims[i] for i in order],
            lambda feed: f(feed).transpose(order),
            perm=order,
        )

    def slice(self, x, dims, f):
        axis = self.pick(range(len(dims)))
        cut = self.pick([(1, 2**63 - 1, 1), (0, 3, 1), (0, -1, 2), (-1, -(2**63), -1)])
        dims = [*dims[:axis], f"len(range({dims[axis]})[slice{cut}])", *dims[axis + 1 :]]
        arguments = [self.constant([value]) for value in (cut[0], cut[1], axis, cut[2])]
        self.add(
            "Slice",
            [x, *arguments],
            dims,
            lambda feed: f(feed)[(slice(None),) * axis + (slice(*cut),)],
        )

    def concat(self, x, dims, f):
        axis = self.pick(range(len(dims)))
        y, other, g = self.add_input([*dims[:axis], self.pick(["a", "1"]), *dims[axis + 1 :]])
        dims = [*dims[:axis], f"({dims[axis]} + {other[axis]})", *dims[axis + 1 :]]
        self.add(
            "Concat", [x, y], dims, lambda feed: np.concatenate([f(feed), g(feed)], axis), axis=axis
        )

    def matmul(self, x, dims, f):
        if len(dims) > 1:
            columns = self.pick(["b", "c", "1", "20"])
            y, _, g = self.add_input([*self.pick([dims[:-2], []]), dims[-1], columns])
            self.add("MatMul", [x, y], [*dims[:-1], columns], lambda feed: f(feed) @ g(feed))

    def flatten(self, x, dims, f):
        axis = self.pick(range(len(dims)))

        def compute(feed):
            value = f(feed)
            return value.reshape(int(np.prod(value.shape[:axis])), int(np.prod(value.shape[axis:])))

        dims = [f"({' * '.join(part)})" if part else "1" for part in (dims[:axis], dims[axis:])]
        self.add("Flatten", [x], dims, compute, axis=axis)

    def take(self, x, dims, f):
        if "4" in dims:
            axis, picks = dims.index("4"), self.random.integers(-4, 4, 4)
            self.add(
                "Gather",
                [x, self.constant(picks)],
                dims,
                lambda feed: f(feed).take(picks, axis),
                axis=axis,
            )

    def model(self):
        def info(name, dims):
            shape = [int(dim) if dim.isdigit() else dim for dim in dims]
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        inputs = [info(name, dims) for name, dims in self.inputs.items()]
        outputs = [info(name, dims) for name, dims, _ in self.outputs()]
        graph = onnx.helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 19)])

    def outputs(self):
        read = {name for node in self.nodes for name in node.input}
        return [value for value in self.values if value[0] not in read]

    def feed(self):
        sizes = {name: self.pick(SIZES) for name in "abc"}
        return {
            name: floats(*(eval(dim, dict(sizes)) for dim in dims), stream=stream)
            for stream, (name, dims) in enumerate(self.inputs.items())
        }


def check_seed(seed, compile_model):
    graph = RandomGraph(seed)
    engine = compile_model(graph.model())
    for _ in range(6):
        feed = graph.feed()
        for got, (_, _, compute) in zip(engine.run(feed).values(), graph.outputs(), strict=True):
            want = compute(feed)
            tolerance = 1e-3 * max(1, np.abs(want).max(initial=0))
            assert got.shape == want.shape, f"seed {seed}"
            np.testing.assert_allclose(got, want, 0, tolerance, err_msg=f"seed {seed}")


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_graphs(first):
    for seed in range(first, first + 100):
        check_seed(seed, anyshape.compile)


def test_random_graphs_survive_saving(reloaded):
    for seed in range(1000, 1100):
        check_seed(seed, reloaded)
