"""What torch.compile and anyshape.torch.compile share: fallback, weights and gradients."""

import multiprocessing
import os

import anyshape
import pytest
import torch
from anyshape.torch import FallbackWarning
from thread_support import worker_states
from torch import nn, randn
from torch_support import Function, assert_same, observed

pytestmark = pytest.mark.filterwarnings("error::anyshape.torch.FallbackWarning")
Errors = (anyshape.Error, torch._dynamo.exc.BackendCompilerFailed)


@torch.library.custom_op("tests::every_other", mutates_args=())
def every_other(x: torch.Tensor, limit: int) -> torch.Tensor:
    return x[:limit:2].clone()


@every_other.register_fake
def _(x, limit):
    return x.new_empty((limit + 1) // 2, *x.shape[1:])


@torch.library.custom_op("tests::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> None:
    x += 1


def through_dynamo(module, example, **options):
    torch.compiler.reset()
    compiled = torch.compile(module, backend="anyshape", dynamic=True, options=options)
    with torch.no_grad():
        compiled(*(x.clone() for x in example))
    return compiled


@pytest.fixture(params=[through_dynamo, anyshape.torch.compile], ids=["dynamo", "export"])
def route(request):
    return request.param


@pytest.fixture
def builds(monkeypatch):
    """The engines that are built with weights."""
    built, build = [], anyshape._native.compile_program

    def counting(text, weights, options):
        built.extend([text] if weights else [])
        return build(text, weights, options)

    monkeypatch.setattr(anyshape._native, "compile_program", counting)
    return built


def check(compiled, module, *shapes):
    for shape in shapes:
        x = randn(shape)
        assert_same(observed(compiled, [x.clone()]), observed(module, [x.clone()]))


class Custom(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 6), nn.Linear(6, 2)

    def forward(self, x):
        rows = x.shape[0]
        picked = every_other(self.first(x).relu(), rows - 1)
        return self.second(picked).sum(0) * rows


def test_runs_around_a_custom_operator(route, builds):
    module = Custom()
    with pytest.warns(
        FallbackWarning,
        match=r"(?s)tests.every_other.default at test_torch_routes.py:\d+.*picked = ",
    ):
        compiled = route(module, [randn(9, 4)])
    check(compiled, module, (9, 4), (6, 4), (30, 4))
    assert len(builds) == 2


def test_require_full_compilation(route):
    with pytest.raises(Errors, match=r"(?s)require_full_compilation.*every_other.*no converter"):
        route(Custom(), [randn(9, 4)], require_full_compilation=True)


@pytest.mark.parametrize(
    "op",
    [
        torch.ops.aten.linear.default,
        torch.ops.aten.linear,
        "torch.ops.aten.linear.default",
        "aten::linear",
    ],
)
def test_torch_executed_ops(route, op, builds):
    module = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
    with pytest.warns(FallbackWarning, match="aten.linear.default. It is in torch_executed_ops"):
        check(route(module, [randn(3, 4)], torch_executed_ops={op}), module, (5, 4))
    assert not builds


def test_min_block_size(route, builds):
    module = Custom()
    with pytest.warns(
        FallbackWarning, match="aten.relu.default. Its block is under min_block_size"
    ):
        check(route(module, [randn(9, 4)], min_block_size=3), module, (7, 4))
    assert len(builds) == 1


def test_dryrun_reports_and_builds_nothing(route, builds, capsys):
    module = Custom()
    check(route(module, [randn(9, 4)], dryrun=True), module, (7, 4))
    report = capsys.readouterr().out
    assert "Engines: 2, with 5 operators. In PyTorch: 1." in report
    assert "every_other" in report
    assert not builds


def test_build_failures(route):
    def forward(x):
        return x.reshape([-1] + [1] * 40).exp()

    with pytest.warns(FallbackWarning, match="limit"):
        check(route(Function(forward), [randn(4)]), forward, (5,))
    with pytest.raises(
        Errors, match=r"(?s)aten.reshape.default at test_torch_routes.py:\d+.*limit.*x.reshape"
    ):
        route(Function(forward), [randn(4)], pass_through_build_failures=True)


def test_unknown_options_are_refused(route):
    for options, message in (
        ({"min_blocks": 3}, 'no option "min_blocks"'),
        ({"precision": "fp8"}, "fp8"),
    ):
        with pytest.raises(Errors, match=message):
            route(nn.ReLU(), [randn(3)], **options)


def test_writes_cross_a_boundary(route):
    def shared(x):
        y = x * 2
        head, tail = y[:2], y[1:]
        bump(head)
        tail.mul_(head.sum())
        z = every_other(y, 4)
        head.sub_(1)
        x[0] = z[0]
        return y + 1, tail

    with pytest.warns(FallbackWarning):
        check(route(Function(shared), [randn(6, 3)]), shared, (6, 3), (9, 5))


def test_outputs_keep_their_sharing_and_strides(route):
    def views(x):
        y = x.exp()
        return x[1:], y, y.t(), (y + 1).t()

    x = torch.zeros(4, 3)
    part, y, turned, other = route(Function(views), [randn(5, 6)])(x)
    part += 1
    turned += 1
    assert x.sum() == 9
    assert y.sum() == 24
    assert other.stride() == (1, 3)


@torch.no_grad()
def test_weights_are_packed_once_and_updates_are_seen(route, builds):
    def make():
        return nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.Linear(64, 3)).eval()

    module = make()
    compiled = route(module, [randn(4, 64)])
    check(compiled, module, (2, 64), (9, 64))
    assert len(builds) == 1
    for update in (
        lambda: module.load_state_dict(make().state_dict()),
        lambda: module[0].weight[5, 7].add_(9),
        lambda: module[0].weight.data.mul_(2),
        lambda: module[2].bias.data[1].add_(1),
        lambda: module[1].running_mean.add_(1),
        lambda: module.load_state_dict(make().state_dict(), assign=True),
    ):
        update()
        check(compiled, module, (3, 64), (4, 64))
    assert len(builds) == 7


def in_child(function):
    """Runs a function in a fork of this process, and returns whether it raised nothing."""
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    return child.exitcode == 0


@torch.no_grad()
def test_any_write_to_one_element_of_a_large_weight_is_seen(route, builds):
    module = nn.Linear(256, 256)
    array = module.weight.detach().numpy()
    reader, writer = os.pipe()
    os.write(writer, bytes(4))
    # The second is asked after the first has dealt with the write.
    both = [route(module, [randn(3, 256)]), anyshape.torch.compile(module, [randn(3, 256)])]
    for write in (
        lambda: module.weight.data[100, 7].add_(9),
        lambda: module.weight.data[0, 0].add_(9),
        lambda: module.weight.data[-1, -1].add_(9),
        lambda: array[200, 3:4].fill(9),
        lambda: os.readv(reader, [array[200, 3:4]]),
    ):
        write()
        for compiled in both:
            check(compiled, module, (3, 256), (4, 256))
    count = len(builds)
    array[100] = array[100].copy()
    check(both[0], module, (3, 256))
    assert len(builds) == count, "equal values need no packing"


@pytest.mark.filterwarnings("ignore:.*fork")
@torch.no_grad()
def test_a_write_by_another_process_is_seen(route):
    module = nn.Linear(256, 256).share_memory()
    compiled = route(module, [randn(3, 256)])
    assert in_child(lambda: module.weight.detach().numpy()[100, 7:8].fill(9))
    assert module.weight[100, 7] == 9
    check(compiled, module, (3, 256))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_watches_its_own_weights():
    weights = (torch.zeros(256, 256),)
    watch = anyshape._native.WeightWatch(weights, False)

    def child():
        assert watch.changed(weights) == []
        weights[0].numpy()[100, 7] = 9
        assert watch.changed(weights) == [0]

    assert in_child(child)
    assert watch.changed(weights) == []


@torch.no_grad()
def test_trusted_versions_still_show_counted_updates(route):
    module = nn.Linear(256, 256)
    compiled = route(module, [randn(3, 256)], trust_weight_versions=True)
    module.weight[100, 7] += 9
    check(compiled, module, (3, 256))


@torch.no_grad()
def test_a_weight_that_always_changes_becomes_an_input(route, builds):
    module = nn.Linear(4, 4)
    compiled = route(module, [randn(3, 4)])
    for _ in range(8):
        module.bias += 1
        check(compiled, module, (3, 4))
    assert len(builds) == 3


@torch.no_grad()
def test_an_edited_embedding_row_is_seen(route):
    module = nn.Sequential(nn.Embedding(1000, 8), nn.ReLU())
    ids = torch.tensor([3, 4])
    compiled = route(module, [ids])
    module[0].weight.data[3] = 5
    assert_same([compiled(ids)], [module(ids)])


def test_calls_that_need_gradients_get_them(route):
    module = nn.Linear(4, 2)
    compiled = route(module, [randn(3, 4)])
    with pytest.warns(FallbackWarning, match="needs gradients"):
        compiled(torch.ones(3, 4)).sum().backward()
    assert_same([module.bias.grad], [torch.full((2,), 3.0)])
    with torch.inference_mode():
        check(compiled, module, (5, 4))


def test_engines_share_pytorchs_threads(route):
    before, module = len(worker_states()), nn.Linear(256, 256)
    check(route(module, [randn(512, 256)], threads=7), module, (400, 256))
    assert len(worker_states()) <= before


@torch.no_grad()
def test_the_back_end_adds_no_guards_or_recompilations():
    def trace(backend):
        torch.compiler.reset()
        guards = []

        def counting(module, inputs):
            compiled = torch._dynamo.lookup_backend(backend)(module, inputs)
            guards.append(len(torch._guards.TracingContext.get().fake_mode.shape_env.guards))
            return compiled

        compiled = torch.compile(model, backend=counting, dynamic=True)
        for shape in (2, 5, 16), (3, 40, 16), (9, 2, 16):
            check(compiled, model, shape)
        return guards

    model = nn.TransformerEncoderLayer(16, 2, 32, norm_first=True).eval()
    assert trace("anyshape") == trace("eager")


@torch.no_grad()
def test_instances_that_share_a_graph_keep_their_own_engines(builds):
    torch.compiler.reset()
    run = torch.compile(lambda layer, x: layer(x), backend="anyshape")
    layers, x = [nn.Linear(4, 4) for _ in range(3)], randn(2, 4)
    for layer in layers * 3:
        assert_same([run(layer, x)], [layer(x)])
    assert len(builds) == 3


@torch.no_grad()
def test_floats_that_change_between_calls():
    def scaled(x, scale, epsilon):
        return nn.functional.layer_norm(x * scale, [4], eps=epsilon) + scale

    torch.compiler.reset()
    compiled, x = torch.compile(scaled, backend="anyshape", dynamic=True), randn(3, 4)
    for scale, epsilon in (2.0, 0.5), (3.5, 0.5), (3.5, 4.0):
        assert_same([compiled(x, scale, epsilon)], [scaled(x, scale, epsilon)])


@torch.no_grad()
def test_autocast():
    module, x = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8)), randn(3, 8)
    with torch.autocast("cpu"):
        torch.testing.assert_close(through_dynamo(module, [x])(x), module(x), atol=0.05, rtol=0.05)


def test_bounds_by_input():
    bounds = anyshape.Input((1, 4), (8, 4), (16, 4))
    double = Function(lambda x: x * 2)
    for compiled in (
        anyshape.torch.compile(double, [bounds]),
        through_dynamo(double, [randn(3, 4)], inputs={"x": bounds}),
    ):
        check(compiled, double, (1, 4), (16, 4))
        with pytest.raises(anyshape.Error, match="1 to 16, not 17"):
            compiled(randn(17, 4))


@torch.no_grad()
def test_a_narrow_precision_is_packed_again_after_an_update(route):
    module, x = nn.Sequential(nn.Linear(64, 64), nn.ReLU()), randn(5, 64)
    compiled = route(module, [randn(3, 64)], precision="int8")
    for _ in range(2):
        assert 1e-4 < (compiled(x) - module(x)).norm() / module(x).norm() < 3e-2
        module[0].weight.neg_()


@torch.no_grad()
def test_calibration_reaches_each_engine_and_changes_no_buffer():
    class Split(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(64, 64), nn.Linear(64, 64)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            self.calls += 1
            return self.second(every_other(self.first(x), x.shape[0]))

    module, x = Split(), randn(9, 64)
    options = {"precision": "int8", "calibration": [randn(4, 64), {"x": randn(7, 64)}]}
    with pytest.warns(FallbackWarning):
        compiled = anyshape.torch.compile(module, [randn(3, 64)], max_error=1e-3, **options)
    assert module.calls == 0
    assert compiled.report.count("on 2 calibration feeds") == 2
    assert 0 < (compiled(x) - module(x)).norm() / module(x).norm() < 2e-3
    with pytest.raises(Errors, match=r"Use anyshape\.torch\.compile"):
        through_dynamo(module, [x], **options)


def test_a_program_takes_calibration_feeds_in_order():
    module = nn.Conv2d(8, 32, 3, padding=1)
    axes = [dict.fromkeys([0, 2, 3], torch.export.Dim.DYNAMIC)]
    program = torch.export.export(module, (randn(2, 8, 9, 9),), dynamic_shapes=axes)
    engine = anyshape.compile(program, precision="int8", calibration=[(randn(3, 8, 20, 11),)])
    assert "with a fixed scale" in engine.report
    x = randn(1, 8, 5, 7)
    assert (engine(x) - module(x)).norm() / module(x).norm() < 3e-2
