"""anyshape.compile on exported programs: bounds, guards, calls, state and files."""

import collections
import copy
import subprocess
import sys
import zipfile

import anyshape
import numpy as np
import pytest
import torch
from anyshape import Input
from torch import nn, randn
from torch.export import Dim, export
from torch_support import DYN, Function, assert_same, observed


def doubled(axis):
    return export(Function(lambda x: x * 2), (randn(8, 3),), dynamic_shapes=({0: axis},))


@pytest.mark.parametrize("axis", [DYN, Dim("rows", max=4096)], ids=["dynamic", "broad"])
def test_each_engine_has_its_own_bounds(axis):
    program = doubled(axis)
    before = str(program)
    small, large = (
        anyshape.compile(program, inputs={"x": Input((1, 3), (8, 3), (most, 3))})
        for most in (100, 500)
    )
    assert small(randn(100, 3)).shape == (100, 3)
    assert large(randn(500, 3)).shape == (500, 3)
    for engine, rows, message in (
        (small, 101, "1 to 100, not 101"),
        (large, 501, "1 to 500, not 501"),
    ):
        with pytest.raises(anyshape.Error, match=message):
            engine(randn(rows, 3))
    assert str(program) == before
    assert anyshape.compile(program)(randn(4000, 3)).shape == (4000, 3)


@pytest.mark.parametrize(
    ("least", "most", "message"),
    [
        (
            (4, 3),
            (65, 3),
            '4 to 65 for axis 0 of input "x", but the program was exported for 4 to 64',
        ),
        ((3, 3), (64, 3), "3 to 64 .* exported for 4 to 64"),
        ((4, 3), (64, 5), "3 to 5 for axis 1 .* exported for only 3"),
    ],
)
def test_bounds_outside_the_exported_range_are_not_clamped(least, most, message):
    with pytest.raises(anyshape.Error, match=message):
        anyshape.compile(
            doubled(Dim("rows", min=4, max=64)), inputs={"x": Input(least, None, most)}
        )


def test_bounds_must_agree_on_a_shared_symbol():
    n = Dim("n")
    program = export(
        Function(lambda x, y: x.repeat(2) + y),
        (randn(4), randn(8)),
        dynamic_shapes=({0: n}, {0: 2 * n}),
    )
    engine = anyshape.compile(
        program, inputs={"x": Input(max_shape=(10,)), "y": Input(max_shape=(20,))}
    )
    with pytest.raises(anyshape.Error, match="which 7 is not"):
        engine(randn(3), randn(7))
    with pytest.raises(
        anyshape.Error, match=r'10 for axis 0 of input "x" and 0 to 30 .* input "y"'
    ):
        anyshape.compile(program, inputs={"x": Input(max_shape=(10,)), "y": Input(max_shape=(30,))})


def test_a_guard_from_the_users_own_if_is_named():
    def branch(batch):
        return batch["x"] + 1 if batch["x"].shape[0] % 3 == 0 else batch["x"] - 1

    engine = anyshape.compile(
        export(Function(branch), ({"x": randn(6)},), dynamic_shapes=({"x": {0: DYN}},))
    )
    assert_same([engine({"x": torch.zeros(9)})], [torch.ones(9)])
    with pytest.raises(
        anyshape.Error, match=r"only for sizes where .*batch_x.shape\[0\] % 3.* == 0"
    ):
        engine({"x": torch.zeros(7)})


Pair = collections.namedtuple("Pair", ["low", "high"])


def nested(x, extra, scale, *, mask=None, mode="sum"):
    total = x * scale + extra["terms"][0] + extra["pair"].high
    return {
        "total": total,
        "range": Pair(total.min(), total.max()),
        "rest": [x.shape[0], mode, mask],
    }


def test_nested_keyword_and_constant_arguments(reloaded):
    def extra():
        return {"terms": [torch.ones(3)], "pair": Pair(torch.zeros(3), torch.ones(3))}

    axes = ({0: DYN}, {"terms": [None], "pair": Pair(None, None)}, None, None)
    engine = reloaded(
        export(Function(nested), (randn(4, 3), extra(), 0.5), {"mode": "max"}, dynamic_shapes=axes)
    )
    x = randn(7, 3)
    got, want = (
        engine(mode="max", x=x, scale=0.5, extra=extra()),
        nested(x, extra(), 0.5, mode="max"),
    )
    assert_same([got["total"], got["range"].high], [want["total"], want["range"].high])
    assert got["rest"] == [7, "max", None]
    assert [output.name for output in engine.outputs] == [
        "total",
        "range.low",
        "range.high",
        "rest.0",
    ]
    with pytest.raises(
        anyshape.Error, match=r"scale was the constant 0\.5 when exported, but is now 2"
    ):
        engine(x, extra(), 2, mode="max")
    with pytest.raises(anyshape.Error, match="extra must be a dict with the keys"):
        engine(x, {}, 0.5, mode="max")


def test_writes_reach_the_base_through_any_chain_of_views():
    def writes(x):
        y = x.clone()
        row, flat = y[1], y.view(-1)
        y.t()[1:].diagonal().mul_(3)
        flat[::2] += 1
        y.unsqueeze(0).split(2, dim=2)[1].fill_(7)
        y.t().reshape(-1).zero_()  # A copy, so this changes nothing.
        y.t().contiguous().zero_()
        y.to(y.dtype).sub_(1)
        x[0] = row
        return y, row * 1, flat.sum()

    engine = anyshape.compile(
        export(Function(writes), (randn(5, 4),), dynamic_shapes=({0: Dim.AUTO},))
    )
    x = randn(8, 4)
    assert_same(observed(engine, [x.clone()]), observed(writes, [x.clone()]))


def test_mutated_inputs_must_be_writable_and_apart():
    engine = anyshape.compile(export(Function(lambda x, y: x.add_(1) * y), (randn(3), randn(3))))
    x = np.zeros(3, np.float32)
    np.testing.assert_array_equal(engine(x, x + 2), [2, 2, 2])
    np.testing.assert_array_equal(x, [1, 1, 1])
    assert list(engine.run({"x": x, "y": x})) == ["output", "x.updated"]
    with pytest.raises(anyshape.Error, match="shares memory"):
        engine(x, x)
    with pytest.raises(anyshape.Error, match="writable"):
        engine([0.0, 0.0, 0.0], x)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(4))

    def forward(self, ids):
        return self.seen.index_add_(0, ids, torch.ones(ids.shape[0])).sum()


def test_sessions_keep_their_own_buffers(reloaded):
    module = Counter()
    engine = reloaded(export(module, (torch.tensor([0, 1]),), dynamic_shapes=({0: DYN},)))
    assert [info.name for info in engine.inputs] == ["ids"]
    session = engine.session()
    assert [session([0, 1]), session([2]), engine([3])] == [2, 3, 1]
    fork = copy.copy(session)
    with pytest.raises(anyshape.Error, match="index 9"):
        session([0, 9])
    assert [session([0]), fork([0, 0]), engine([0])] == [4, 5, 2]
    session.reset()
    assert session([1]) == 1
    assert module.seen.sum() == 0


def test_gradients_are_never_dropped():
    engine = anyshape.compile(doubled(DYN))
    with pytest.raises(anyshape.Error, match="needs gradients"):
        engine(randn(2, 3, requires_grad=True))


def test_errors_name_the_operator_and_the_users_line():
    def forward(x):
        return torch.fft.rfft(x).abs() + torch.special.i0(x[0])

    with pytest.raises(
        anyshape.Error, match=r"(?s)aten.fft_rfft.default at test_torch_programs.py:\d+.*special_i0"
    ):
        anyshape.compile(export(Function(forward), (randn(8),)))

    def forward(x, n):
        return x[n.item()]

    engine = anyshape.compile(export(Function(forward), (randn(4), torch.tensor(1))))
    with pytest.raises(
        anyshape.Error, match=r"at test_torch_programs.py:\d+ got the index 4 for an axis of size 4"
    ):
        engine(randn(4), torch.tensor(4))


@pytest.fixture
def saved(tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(6, 6), nn.ReLU(), nn.Linear(6, 6))
    module[2].weight = module[0].weight
    module[0].bias = nn.Parameter(randn(20)[3:15:2])
    torch.export.save(
        export(module, (randn(2, 6),), dynamic_shapes=({0: DYN},)), tmp_path / "any name.pt2"
    )
    return module, tmp_path / "any name.pt2"


def test_a_file_needs_no_pytorch(saved, command, tmp_path):
    module, path = saved
    np.save(tmp_path / "x.npy", np.ones((5, 6), np.float32))
    command("run", path, "--input", "input=x.npy", "-o", "out.npz")
    assert_same([torch.tensor(np.load(tmp_path / "out.npz")["output"])], [module(torch.ones(5, 6))])
    assert "3 of 3 samples match" in command("verify", path, "--samples", 3)
    script = """import anyshape, sys
anyshape.compile(sys.argv[1])([[0] * 6])
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_file_that_was_zipped_again(saved, tmp_path):
    module, path = saved
    with (
        zipfile.ZipFile(path) as old,
        zipfile.ZipFile(tmp_path / "again.pt2", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in reversed(old.namelist()):
            new.writestr(name, old.read(name))
    x = randn(3, 6)
    assert_same([anyshape.compile(tmp_path / "again.pt2")(x)], [module(x)])


def test_files_that_are_not_programs(saved, tmp_path):
    module, path = saved
    good = path.read_bytes()
    weight = good.index(module[0].weight.detach().numpy().tobytes())
    torch.save(module.state_dict(), tmp_path / "checkpoint")
    for content, message in (
        (good[: len(good) // 2], "cut short"),
        (good[:weight] + b"\xff" + good[weight + 1 :], "is damaged"),
        ((tmp_path / "checkpoint").read_bytes(), "checkpoint from torch.save"),
    ):
        path.write_bytes(content)
        with pytest.raises(anyshape.Error, match=message):
            anyshape.compile(path)


def test_docs_hold_the_registrys_table(root):
    assert (
        anyshape._native.torch_operator_table() in (root / "docs/pytorch-operators.md").read_text()
    )
