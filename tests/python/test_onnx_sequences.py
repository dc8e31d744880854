"""Sequences and optionals inside a graph, at counts and sizes that change from call to call."""

import anyshape
import numpy as np
import onnx
import pytest
from onnx_support import assert_same, floats, oracle, parse

NUMBERS = {"zero": np.int64(0), "one": np.int64(1), "last": np.int64(-1), "yes": np.True_}
LISTS = {"axis0": np.array([0]), "axis1": np.array([1]), "start": np.array([0])}


def model_of(text):
    return parse(text, **{name: np.asarray(value) for name, value in (NUMBERS | LISTS).items()})


def check(model, rows, engine=None):
    """Each row has a value for each input. A tuple stands for floats of that shape."""
    engine, session = engine or anyshape.compile(model), oracle(model)
    for row in rows:
        feed = {
            info.name: floats(*value) if isinstance(value, tuple) else np.asarray(value)
            for info, value in zip(model.graph.input, row, strict=True)
        }
        assert_same(engine.run(feed), session.run(None, feed))
    return engine


@pytest.mark.parametrize("split", ["", ", one"])
def test_unbind(split):
    model = model_of(f"""g (float[a, b] x, int64 i) => (float[?] y, int64 n, float[?, ?] z) {{
        s = SplitToSequence<axis=1, keepdims=0>(x{split})
        y = SequenceAt(s, i) n = SequenceLength(s)
        z = ConcatFromSequence<axis=0, new_axis=1>(s) }}""")
    engine = check(model, [((2, 3), 0), ((2, 3), -1), ((1, 1), 0), ((4, 7), -7), ((0, 2), 1)])
    for shape, position in ((2, 3), 3), ((2, 3), -4):
        with pytest.raises(anyshape.Error, match=f"position {position} in a sequence of 3"):
            engine(floats(*shape), position)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_chunks(axis):
    model = model_of(f"""g (float[a, b, c] x, int64 k, int64 i)
            => (float[?, ?, ?] y, float[?, ?, ?] z, float[?, ?, ?] w) {{
        s = SplitToSequence<axis={axis}>(x, k)
        y = SequenceAt(s, i)
        t = SequenceInsert(s, y, one)
        z = ConcatFromSequence<axis={axis}>(t)
        u = SequenceErase(t, i)
        w = ConcatFromSequence<axis={axis}>(u) }}""")
    rows = [((5, 7, 3), 2, -1), ((5, 7, 3), 2, 1), ((1, 1, 1), 4, 0), ((4, 4, 4), 1, 2)]
    engine = check(model, rows)
    with pytest.raises(anyshape.Error, match="pieces of length 0"):
        engine(floats(2, 2, 2), 0, 0)


def test_split_by_a_list_of_any_length(reloaded):
    model = model_of("""g (float[a, b, c] x, int64[n] lengths, int64 i)
            => (float[?, ?, ?] y, float[?, ?, ?] z) {
        s = SplitToSequence<axis=1>(x, lengths)
        y = SequenceAt(s, i)
        z = ConcatFromSequence<axis=1>(s) }""")
    rows = [
        ((2, 6, 3), [1, 2, 3], 1),
        ((2, 6, 3), [0, 4, 0, 0, 2, 0], -2),
        ((3, 1, 1), [1], 0),
        ((2, 0, 2), [0, 0], 1),
        ((0, 3, 2), [2, 1], 0),
    ]
    engine = check(model, rows, reloaded(model))
    for lengths, message in ([1, 2], "add up to 3"), ([5, -1], "lengths from 0 to 4"):
        with pytest.raises(anyshape.Error, match=message):
            engine(floats(1, 4, 1), lengths, 0)


def test_fixed_list_may_mix_ranks():
    model = model_of("""g (float[a] x, float[b, c] w) => (float[?, ?] y, float[?] z, int64 n) {
        e = SequenceEmpty()
        s = SequenceInsert(e, x) t = SequenceInsert(s, w, zero) same = Identity(t)
        y = SequenceAt(same, zero)
        u = SequenceInsert(t, x) v = SequenceErase(u, zero)
        z = ConcatFromSequence<axis=0>(v) n = SequenceLength(u) }""")
    check(model, [((2,), (3, 4)), ((0,), (1, 0))])


def test_fixed_list_at_any_position():
    model = model_of("""g (float[a, b] x, float[c, d] w, int64 i) => (float[?, ?] y) {
        s = SequenceConstruct(x, w, x) y = SequenceAt(s, i) }""")
    check(model, [((2, 3), (4, 1), i) for i in range(-3, 3)] + [((0, 3), (1, 1), 1)])


RECURRENT = """g (float[batch, time, 4] x) => (float[?, ?, ?] stacked, float[?, ?] joined) {
    steps = SplitToSequence<axis=1, keepdims=0>(x, one)
    n = SequenceLength(steps) first = SequenceAt(steps, zero) none = SequenceEmpty()
    h, all = Loop(n, yes, first, none) <body = b (int64 i, bool c, float[?, 4] h0,
            seq(float[?, 4]) s0) => (bool c1, float[?, 4] h1, seq(float[?, 4]) s1) {
        step = SequenceAt(steps, i) sum = Add(h0, step) h1 = Tanh(sum)
        s1 = SequenceInsert(s0, h1) c1 = Identity(c) }>
    stacked = ConcatFromSequence<axis=1, new_axis=1>(all)
    joined = ConcatFromSequence<axis=0>(all) }"""


def test_loop_appends_and_stacks(reloaded):
    model = model_of(RECURRENT)
    engine = check(model, [((2, 5, 4),), ((1, 1, 4),), ((3, 40, 4),)], reloaded(model))
    # The elements are collected, and so keep the sizes that are known outside the loop.
    assert engine.outputs[0].shape[::2] == ("batch", 4)


@pytest.mark.parametrize("axis", [0, 1])
def test_loop_appends_elements_that_grow(axis):
    model = model_of(f"""g (float[a, b] x, int64 n) => (float[?, ?] y, float[?, ?] z) {{
        none = SequenceEmpty()
        all = Loop(n, yes, none) <body = b (int64 i, bool c, seq(float[?, ?]) s0)
                => (bool c1, seq(float[?, ?]) s1) {{
            stop = Unsqueeze(i, axis0) part = Slice(x, start, stop, axis{axis})
            s1 = SequenceInsert(s0, part) c1 = Identity(c) }}>
        y = ConcatFromSequence<axis={axis}>(all) z = SequenceAt(all, last) }}""")
    engine = check(model, [((3, 4), 3), ((1, 1), 1), ((2, 5), 7), ((1, 6), 2)])
    with pytest.raises(anyshape.Error, match=r"empty sequence|sequence of 0"):
        engine(floats(2, 2), 0)


def test_elements_that_differ_cannot_be_stacked():
    model = model_of("""g (float[a] x, int64 k) => (float[?, ?] y) {
        s = SplitToSequence(x, k) y = ConcatFromSequence<axis=1, new_axis=1>(s) }""")
    engine = check(model, [((6,), 2), ((1,), 5)])
    with pytest.raises(anyshape.Error, match="along axis 0 differ by 1"):
        engine(floats(5), 2)


def test_loop_reads_its_list_and_appends_under_a_condition():
    model = model_of("""g (float[a] x, int64 n) => (float[?, ?] y, int64 count) {
        begun = SequenceConstruct(x)
        all = Loop(n, yes, begun) <body = b (int64 i, bool c, seq(float[?]) s0)
                => (bool c1, seq(float[?]) s1) {
            skips = Equal(i, one)
            s1 = If(skips) <
                then_branch = t () => (seq(float[?]) kept) { kept = Identity(s0) },
                else_branch = e () => (seq(float[?]) more) {
                    before = SequenceAt(s0, last) next = Sin(before)
                    more = SequenceInsert(s0, next) }>
            c1 = Identity(c) }>
        y = ConcatFromSequence<axis=0, new_axis=1>(all) count = SequenceLength(all) }""")
    check(model, [((3,), 0), ((3,), 1), ((1,), 5), ((0,), 3)])


def test_loop_reads_a_list_that_starts_empty():
    model = model_of("""g (float[a] x, int64 n, int64 skipped) => (float[?, ?] y) {
        none = SequenceEmpty()
        all = Loop(n, yes, none) <body = b (int64 i, bool c, seq(float[?]) s0)
                => (bool c1, seq(float[?]) s1) {
            later = Greater(i, skipped)
            next = If(later) <
                then_branch = t () => (float[?] u) {
                    before = SequenceAt(s0, last) u = Sin(before) },
                else_branch = e () => (float[?] v) { v = Neg(x) }>
            s1 = SequenceInsert(s0, next) c1 = Identity(c) }>
        y = ConcatFromSequence<axis=0, new_axis=1>(all) }""")
    engine = check(model, [((3,), 1, 0), ((3,), 4, 0), ((1,), 5, 2)])
    with pytest.raises(anyshape.Error, match="position -1 in a sequence of 0"):
        engine(floats(2), 2, -1)


def test_nested_loops_append_to_a_list_that_has_begun():
    model = model_of("""g (float[a] x, int64 n) => (float[?] y) {
        begun = SequenceConstruct(x, x)
        all = Loop(n, yes, begun) <body = b (int64 i, bool c, seq(float[?]) s0)
                => (bool c1, seq(float[?]) s1) {
            s1 = Loop(i, c, s0) <body = inner (int64 j, bool d, seq(float[?]) t0)
                    => (bool d1, seq(float[?]) t1) {
                k = Cast<to=1>(j) item = Add(x, k) t1 = SequenceInsert(t0, item) d1 = Identity(d) }>
            c1 = Identity(c) }>
        y = ConcatFromSequence<axis=0>(all) }""")
    check(model, [((3,), 0), ((2,), 1), ((1,), 4), ((5,), 3)])


def test_branches_give_sequences_of_different_lengths():
    model = model_of("""g (float[a, b] x, bool c) => (float[?, ?] y, int64 n) {
        s = If(c) <
            then_branch = t () => (seq(float[?, ?]) rows) { rows = SplitToSequence(x) },
            else_branch = e () => (seq(float[?, ?]) two) { two = SequenceConstruct(x, x) }>
        y = ConcatFromSequence<axis=1>(s) n = SequenceLength(s) }""")
    check(model, [(shape, c) for shape in ((3, 2), (1, 1), (2, 5)) for c in (True, False)])


@pytest.mark.parametrize("source", ["SplitToSequence(x, k)", "SequenceConstruct(x, w)"])
def test_sequence_map(source):
    model = model_of(f"""g (float[a] x, float[1] w, int64 k) => (float[?] y, float[?] z) {{
        s = {source}
        scaled, sums = SequenceMap(s, w, s) <body = b (float[?] p, float[1] q, float[?] r)
                => (float[?] m, float[1] total) {{ m = Mul(p, q) total = ReduceSum(r) }}>
        y = ConcatFromSequence<axis=0>(scaled) z = ConcatFromSequence<axis=0>(sums) }}""")
    check(model, [((7,), (1,), 3), ((1,), (1,), 1), ((4,), (1,), 1)])


def test_optional_that_a_loop_fills():
    model = model_of("""g (float[a] x, int64 n) => (float[?] y) {
        none = Optional<type = float[?]>()
        sum = Loop(n, yes, none) <body = b (int64 i, bool c, optional(float[?]) o0)
                => (bool c1, optional(float[?]) o1) {
            has = OptionalHasElement(o0)
            value = If(has) <
                then_branch = t () => (float[?] more) {
                    old = OptionalGetElement(o0) more = Add(old, x) },
                else_branch = e () => (float[?] first) { first = Neg(x) }>
            o1 = Optional(value) c1 = Identity(c) }>
        y = OptionalGetElement(sum) }""")
    engine = check(model, [((3,), 1), ((1,), 4), ((0,), 2)])
    with pytest.raises(anyshape.Error, match="holds nothing"):
        engine(floats(2), 0)


def test_optional_sequence_from_a_branch():
    model = model_of("""g (float[a] x, bool c) => (bool has, float[?] y) {
        o = If(c) <
            then_branch = t () => (optional(seq(float[?])) some) {
                s = SequenceConstruct(x, x) some = Optional(s) },
            else_branch = e () => (optional(seq(float[?])) none) {
                none = Optional<type = seq(float[?])>() }>
        has = OptionalHasElement(o)
        y = If(has) <
            then_branch = t () => (float[?] both) {
                got = OptionalGetElement(o) both = ConcatFromSequence<axis=0>(got) },
            else_branch = e () => (float[?] alone) { alone = Neg(x) }> }""")
    check(model, [((3,), True), ((3,), False), ((1,), True)])


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(seq(float[a]) s) => (int64 n) { n = SequenceLength(s) }", 'input "s" is a sequence'),
        ("(optional(float[a]) o) => (bool n) { n = OptionalHasElement(o) }", '"o" is an optional'),
        ("(float[a] x) => (seq(float[a]) s) { s = SequenceConstruct(x) }", '"s" is a sequence'),
        ("(float[a] x) => (float[a] y) { s = SequenceConstruct(x) y = Neg(s) }", "be a tensor"),
        ("(float[a] x) => (float[a] y) { y = SequenceAt(x, zero) }", "must be a sequence"),
    ],
)
def test_refusals(graph, message):
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(model_of("g " + graph))


@pytest.mark.parametrize("lengths", ["lengths", '""'])
def test_scan_of_opset_8(lengths):
    model = parse(
        f"""g (int64[n] lengths, float[n, d] h, float[n, t, d] x)
                => (float[n, d] last, float[n, t, d] y) {{
            last, y = Scan({lengths}, h, x) <num_scan_inputs=1, directions=[1],
                body = b (float[d] h0, float[d] step) => (float[d] h1, float[d] out) {{
                    h1 = Add(h0, step) out = Neg(h1) }}> }}""",
        '"": 8',
    )
    check(model, [([3, 1], (2, 4), (2, 3, 4)), ([1], (1, 1), (1, 1, 1)), ([2], (1, 2), (1, 5, 2))])


@pytest.mark.filterwarnings("ignore")
def test_lists_as_pytorch_exports_them(tmp_path):
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def forward(self, x):
            sums, pieces = [], []
            for row in x.unbind(0):
                sums.append(row.tanh())
            for piece in x.split(2, 1):
                pieces.append(piece * piece.size(1))
            return torch.stack(sums, 1), torch.cat(pieces, 1)

    path = tmp_path / "model.onnx"
    torch.onnx.export(
        torch.jit.script(Model()),
        (torch.ones(2, 3),),
        path,
        input_names=["x"],
        dynamic_axes={"x": {0: "a", 1: "b"}},
        dynamo=False,
    )
    assert "SplitToSequence" in {node.op_type for node in onnx.load(path).graph.node}
    engine = anyshape.compile(path)
    for x in floats(1, 1), floats(3, 5), floats(6, 4):
        assert_same(engine.run({"x": x}), [y.numpy() for y in Model()(torch.from_numpy(x))])
