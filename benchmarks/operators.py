"""Times single operators against ONNX Runtime and eager PyTorch, at three sizes each.

    python benchmarks/operators.py [NAME...] [--threads N] [--times]

Each figure is the faster peer's time over ours, so above 1 is a win. Every contender gets its
inputs in its own format, and gives a dense result.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import anyshape
import numpy as np
import onnx
import torch
from method import OURS
from numpy.typing import NDArray
from peers import onnx_runtime
from torch.nn import functional

Shape = tuple[int, ...]
Call = Callable[[], Any]

SIZES = ("tiny", "medium", "large")
MATRICES = ((4, 16), (200, 320), (2000, 2048))
SORTED = ((4, 16), (100, 320), (250, 2048))
CUBES = ((2, 4, 8), (24, 40, 64), (100, 160, 256))
IMAGES = ((1, 32, 4, 4), (1, 32, 48, 48), (4, 32, 160, 160))
ROUNDS = 3
TURN_SECONDS = 0.01
TOLERANCE = 1e-4
LEAST_RATIO = 1 / 1.2

TYPES = {
    "float": np.float32,
    "float16": np.float16,
    "double": np.float64,
    "uint8": np.uint8,
    "int32": np.int32,
    "int64": np.int64,
    "bool": np.bool_,
}


@dataclass(frozen=True)
class Case:
    name: str
    inputs: str
    """Such as "float[a,b] x; int64[b] i". The letters a to d are the dims of a size, in order."""
    nodes: str
    """In ONNX's text form. They give `y`."""
    eager: Callable[..., torch.Tensor]
    sizes: Sequence[Shape] = MATRICES
    result: str = "float"
    index_limit: str = ""
    """The dim that integer inputs stay below."""


def ints(name: str, *values: int) -> str:
    return f"{name} = Constant<value_ints={list(values)}>()\n"


def floats(name: str, values: NDArray[np.float32]) -> str:
    shape, elements = list(values.shape) or "", ",".join(map(str, values.flatten()))
    return f"{name} = Constant<value=float{shape} {{{elements}}}>()\n"


def permuted(order: Shape, x: torch.Tensor) -> torch.Tensor:
    return x.permute(order).contiguous()


def transposes() -> Iterator[Case]:
    for dtype in ("float", "uint8", "int64"):
        for order in ((1, 0), (0, 2, 3, 1), (0, 3, 1, 2), (0, 2, 1, 3), (3, 2, 1, 0)):
            dims, sizes = ("a,b", MATRICES) if len(order) == 2 else ("a,b,c,d", IMAGES)
            yield Case(
                f"transpose-{''.join(map(str, order))}-{dtype}",
                f"{dtype}[{dims}] x",
                f"y = Transpose<perm={list(order)}>(x)",
                partial(permuted, order),
                sizes,
                dtype,
            )


def reductions() -> Iterator[Case]:
    x = "float[a,b,c] x"
    for axes in ((0,), (1,), (2,), (0, 1, 2)):
        where = axes[0] if len(axes) == 1 else "all"
        for name, function in (("Sum", torch.sum), ("Mean", torch.mean), ("Max", torch.amax)):
            nodes = ints("axes", *axes) + f"y = Reduce{name}<keepdims=0>(x, axes)"
            yield Case(f"{name.lower()}-{where}", x, nodes, partial(function, dim=axes), CUBES)
    for axis in range(3):
        nodes = f"y = ArgMax<axis={axis}, keepdims=0>(x)"
        yield Case(f"argmax-{axis}", x, nodes, partial(torch.argmax, dim=axis), CUBES, "int64")
    flat = ints("all", -1) + "f = Reshape(x, all)\n"
    yield Case("argmax-all", x, flat + "y = ArgMax<keepdims=0>(f)", torch.argmax, CUBES, "int64")
    yield Case("sum-flat", x, flat + "y = ReduceSum<keepdims=0>(f)", torch.sum, CUBES)


def rows() -> Iterator[Case]:
    x = "float[a,b,c] x"
    for axis in (1, 2):
        nodes = f"y = Softmax<axis={axis}>(x)"
        yield Case(f"softmax-{axis}", x, nodes, partial(torch.softmax, dim=axis), CUBES)
        nodes = f"axis = Constant<value_int={axis}>()\n y = CumSum(x, axis)"
        yield Case(f"cumsum-{axis}", x, nodes, partial(torch.cumsum, dim=axis), CUBES)
    yield Case(
        "layer-norm",
        "float[a,b] x; float[b] w; float[b] z",
        "y = LayerNormalization(x, w, z)",
        lambda x, w, z: functional.layer_norm(x, w.shape, w, z),
    )
    x = "float[a,b] x"
    nodes = "k = Shape<start=1>(x)\n y, i = TopK<largest=0>(x, k)"
    yield Case("sort", x, nodes, lambda x: x.sort()[0], SORTED)
    yield Case("top-k", x, ints("k", 10) + "y, i = TopK(x, k)", lambda x: x.topk(10)[0])


def select(axis: int, x: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return x.index_select(axis, indices)


def gather(axis: int, x: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return x.gather(axis, indices)


def concat(axis: int, *parts: torch.Tensor) -> torch.Tensor:
    return torch.cat(parts, axis)


def copies() -> Iterator[Case]:
    for axis, dim in enumerate("ab"):
        for name, op, dims, function in (
            ("gather", "Gather", dim, select),
            ("gather-elements", "GatherElements", "a,b", gather),
        ):
            inputs, nodes = f"float[a,b] x; int64[{dims}] i", f"y = {op}<axis={axis}>(x, i)"
            yield Case(f"{name}-{axis}", inputs, nodes, partial(function, axis), index_limit=dim)
    for axis in range(3):
        inputs, nodes = "float[a,b,c] x; float[a,b,c] z", f"y = Concat<axis={axis}>(x, z)"
        yield Case(f"concat-{axis}", inputs, nodes, partial(concat, axis), CUBES)
    x = "float[a,b] x"
    bounds = ints("s", 1, 1) + ints("e", 2**62, 2**62) + ints("axes", 0, 1) + ints("steps", 3, 2)
    nodes = bounds + "y = Slice(x, s, e, axes, steps)"
    yield Case("slice", x, nodes, lambda x: x[1::3, 1::2].contiguous())
    yield Case("tile", x, ints("r", 2, 2) + "y = Tile(x, r)", lambda x: x.repeat(2, 2), SORTED)
    for mode in ("constant", "reflect"):
        nodes = ints("p", 0, 0, 1, 2, 0, 0, 1, 2) + f'y = Pad<mode="{mode}">(x, p)'
        eager = partial(functional.pad, pad=(2, 2, 1, 1), mode=mode)
        yield Case(f"pad-{mode}", "float[a,b,c,d] x", nodes, eager, IMAGES)


def images() -> Iterator[Case]:
    case = partial(Case, inputs="float[a,32,c,d] x", sizes=IMAGES)
    for size, stride, pad in ((2, 2, 0), (3, 2, 1), (3, 1, 1)):
        window = f"kernel_shape={[size] * 2}, strides={[stride] * 2}, pads={[pad] * 4}"
        for name, op, function in (
            ("max", f"MaxPool<{window}>", functional.max_pool2d),
            ("average", f"AveragePool<{window}, count_include_pad=1>", functional.avg_pool2d),
        ):
            eager = partial(function, kernel_size=size, stride=stride, padding=pad)
            yield case(f"{name}-pool-{size}-{stride}", nodes=f"y = {op}(x)", eager=eager)
    eager = partial(functional.adaptive_avg_pool2d, output_size=1)
    yield case("global-pool", nodes="y = GlobalAveragePool(x)", eager=eager)
    scales = floats("s", np.array([1, 1, 2, 2], np.float32))
    for mode, attributes in (
        ("nearest", 'nearest_mode="floor", coordinate_transformation_mode="asymmetric"'),
        ("bilinear", 'mode="linear"'),
    ):
        nodes = scales + f"y = Resize<{attributes}>(x, , s)"
        eager = partial(functional.interpolate, scale_factor=2, mode=mode)
        yield case(f"resize-{mode}", nodes=nodes, eager=eager)
    for stride in (1, 2):
        weights = np.random.default_rng(0).standard_normal((32, 1, 3, 3), np.float32)
        conv = f"y = Conv<group=32, pads=[1,1,1,1], strides={[stride] * 2}>(x, w)"
        eager = partial(
            functional.conv2d, weight=torch.from_numpy(weights), stride=stride, padding=1, groups=32
        )
        yield case(f"depthwise-{stride}", nodes=floats("w", weights) + conv, eager=eager)


def cast(dtype: torch.dtype, x: torch.Tensor) -> torch.Tensor:
    return x.to(dtype)


def elementwise() -> Iterator[Case]:
    x, pair = "float[a,b] x", "{0}[a,b] x; {0}[a,b] z".format
    yield Case("add", pair("float"), "y = Add(x, z)", torch.add)
    yield Case("add-double", pair("double"), "y = Add(x, z)", torch.add, result="double")
    yield Case("add-outer", "float[a,1] x; float[b] z", "y = Add(x, z)", torch.add)
    yield Case(
        "chain",
        "float[a,b] x; float[b] w; float[a,1] z",
        "p = Mul(x, w)\n s = Add(p, z)\n r = Relu(s)\n y = Sigmoid(r)",
        lambda x, w, z: (x * w + z).relu().sigmoid(),
    )
    yield Case("less", pair("float"), "y = Less(x, z)", torch.lt, result="bool")
    yield Case("equal-int64", pair("int64"), "y = Equal(x, z)", torch.eq, result="bool")
    yield Case("where", "bool[a,b] c; " + pair("float"), "y = Where(c, x, z)", torch.where)
    yield Case("and", pair("bool"), "y = And(x, z)", torch.logical_and, result="bool")
    yield Case("not", "bool[a,b] x", "y = Not(x)", torch.logical_not, result="bool")
    for name in ("Exp", "Log", "Sqrt", "Sin", "Cos", "Tanh", "Erf"):
        yield Case(name.lower(), x, f"y = {name}(x)", getattr(torch, name.lower()))
    yield Case("pow", pair("float"), "y = Pow(x, z)", torch.pow)
    for dtype in ("int32", "int64"):
        for name, function in (
            ("Add", torch.add),
            ("Mul", torch.mul),
            ("Div", partial(torch.div, rounding_mode="trunc")),
        ):
            nodes = f"y = {name}(x, z)"
            yield Case(f"{name.lower()}-{dtype}", pair(dtype), nodes, function, result=dtype)
    others = ("int32", "int64", "float16", "bool")
    for source, to in [*(("float", t) for t in others), *((t, "float") for t in others)]:
        nodes = f"y = Cast<to={getattr(onnx.TensorProto, to.upper())}>(x)"
        eager = partial(cast, torch.from_numpy(np.empty(0, TYPES[to])).dtype)
        yield Case(f"cast-{source}-{to}", f"{source}[a,b] x", nodes, eager, result=to)


@cache
def draw(dtype: str, shape: Shape, limit: int, name: str) -> NDArray[Any]:
    """All are positive, for the sake of logarithms and divisions."""
    random = np.random.default_rng(list(name.encode()))
    if dtype == "bool":
        return random.random(shape) < 0.5
    if "int" in dtype:
        return random.integers(1, limit, shape, TYPES[dtype])
    return (random.random(shape, np.float32) * 4 + 0.01).astype(TYPES[dtype])


def draw_inputs(case: Case, size: Shape) -> dict[str, NDArray[Any]]:
    dims = dict(zip("abcd", size, strict=False))
    feed = {}
    for declared in case.inputs.split("; "):
        dtype, rest = declared.split("[")
        axes, name = rest.split("] ")
        shape = tuple(dims.get(dim) or int(dim) for dim in axes.split(","))
        feed[name] = draw(dtype, shape, dims.get(case.index_limit, 200), name)
    return feed


def prepare(case: Case, threads: int) -> dict[str, list[Call]]:
    """For each contender, a call at each size. Each compiles once."""
    header = '<ir_version: 9, opset_import: ["": 19]>'
    signature = f"({case.inputs.replace(';', ',')}) => ({case.result}[] y)"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(onnx.parser.parse_model(f"{header} g {signature} {{ {case.nodes} }}"), path)
        engine = anyshape.compile(path, threads=threads)
        session = onnx_runtime(path, threads)
    feeds = [draw_inputs(case, size) for size in case.sizes]
    return {
        OURS: [partial(engine, *feed.values()) for feed in feeds],
        "ONNX Runtime": [partial(session, feed) for feed in feeds],
        "eager": [partial(case.eager, *map(torch.from_numpy, feed.values())) for feed in feeds],
    }


def settle() -> None:
    """Waits until the last contender's threads have stopped spinning."""
    pause = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return


def median_seconds(call: Call) -> float:
    seconds: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while len(seconds) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def check(case: Case, calls: dict[str, list[Call]]) -> None:
    for name in (OURS, "eager"):
        for call, reference in zip(calls[name], calls["ONNX Runtime"], strict=True):
            got, want = np.asarray(call()), reference()
            is_right = (got.shape, got.dtype) == (want.shape, want.dtype) and (
                np.array_equal(got, want)
                or (want.dtype.kind == "f" and abs(got - want).max() <= TOLERANCE * abs(want).max())
            )
            if not is_right:
                raise SystemExit(f"{name} differs from ONNX Runtime on {case.name}.")


def measure(case: Case, threads: int) -> list[dict[str, float]]:
    """For each size, each contender's seconds: the median over interleaved rounds."""
    calls = prepare(case, threads)
    check(case, calls)
    turns: dict[str, list[list[float]]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name in calls:
            settle()
            turns[name].append([median_seconds(call) for call in calls[name]])
    return [
        {name: statistics.median(turn[size] for turn in turns[name]) for name in calls}
        for size in range(len(SIZES))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="run the cases whose names start with these")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--times", action="store_true", help="add each contender's microseconds")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    families = (transposes, reductions, rows, copies, images, elementwise)
    prefixes = tuple(options.names) or ("",)
    cases = [case for family in families for case in family() if case.name.startswith(prefixes)]
    if not cases:
        parser.error("no case has such a name")

    print(f"| Operator | {' | '.join(SIZES)} |\n| --- |{' ---: |' * len(SIZES)}")
    ratios = []
    for case in cases:
        cells = []
        for size, seconds in zip(SIZES, measure(case, options.threads), strict=True):
            ratio = min(t for name, t in seconds.items() if name != OURS) / seconds[OURS]
            ratios.append((ratio, f"{case.name} ({size})"))
            times = "/".join(f"{1e6 * t:.1f}" for t in seconds.values())
            cells.append(f"{ratio:.2f} ({times})" if options.times else f"{ratio:.2f}")
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
    slow = sum(ratio < LEAST_RATIO for ratio, _ in ratios)
    worst = ", ".join(f"{name} {ratio:.2f}" for ratio, name in sorted(ratios)[:5])
    print(f"\n{slow} of {len(ratios)} are over 20% slower than the faster peer. Worst: {worst}.")


if __name__ == "__main__":
    main()
