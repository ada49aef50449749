"""Each kernel against the torch function that it stands for, and the cases that it must decline."""

import copy
import importlib.util
import inspect
import itertools
import os
import platform
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from onpolicy.bench.commands import AVX2_ONLY
from onpolicy.models import operations
from onpolicy.models.cores import make_core
from onpolicy.models.cores.cells import GruCells
from onpolicy.models.kernels import attention, centring, dispatch, gru, linear, tiles
from onpolicy.models.kernels.dispatch import fingerprint, kernels_enabled
from onpolicy.scripts.common import compose
from tests.helpers import CORES, CountingEnv, collect, make_learner

sizes = st.integers(1, 9) | st.integers(1, 140)
dtypes = st.sampled_from([None, torch.bfloat16])


@pytest.fixture(autouse=True, scope="module")
def _on_any_processor():
    with pytest.MonkeyPatch.context() as patch:
        for module in (attention, centring, gru, linear):
            patch.setattr(module, "HAS_AVX", True)
        yield


def used_kernel(output):
    return isinstance(output.grad_fn, torch.autograd.function.BackwardCFunction)


def assert_both_ways_agree(function, *arguments, tolerance=1e-5):
    results = []
    leaves = [each for each in arguments if getattr(each, "requires_grad", False)]
    for enabled in (True, False):
        with kernels_enabled(enabled):
            output = function(*arguments)
            with torch.inference_mode():
                assert torch.allclose(function(*arguments), output, atol=1e-4)
        assert used_kernel(output) == enabled
        direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
        results.append([output, *torch.autograd.grad(output, leaves, direction.to(output.dtype))])
    for ours, theirs in zip(*results, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert (ours - theirs).abs().max() <= tolerance * max(theirs.abs().max(), 1)


def leaf(*shape, scale=1.0):
    return (scale * torch.randn(shape)).requires_grad_()


@pytest.mark.parametrize(
    ("kernel", "function"),
    [
        (linear.GroupLinear, operations.group_linear),
        (gru.GruCell, operations.gru_cell),
        (centring.Centre, operations.centre),
        (attention.Attention, operations.attention),
        (tiles.TilesInUse, operations.tiles_in_use),
        (tiles.ConvolveTiles, operations.convolve_tiles),
    ],
)
def test_each_kernel_is_written_for_todays_function(kernel, function):
    """If you have changed a function on purpose, its kernel is now off, and this test says so."""
    assert kernel.written_for == fingerprint(function, *kernel.replaces)


@given(st.integers(1, 3), sizes, sizes, sizes, st.booleans(), st.integers(1, 2), dtypes)
def test_group_linear(groups, batch, width, outputs, biased, stride, dtype):
    terms = leaf(batch, groups, width, stride)[..., 0], leaf(groups, outputs, width)
    bias = leaf(groups, outputs) if biased else None
    tolerance = 2e-2 if dtype else 1e-5
    assert_both_ways_agree(operations.group_linear, *terms, bias, dtype, tolerance=tolerance)


@given(sizes, sizes, sizes, st.sampled_from([(1, 1), (3, 3), (3, 1)]), dtypes, st.booleans())
def test_gru_cell(batch, width, size, groups, dtype, saturated):
    cells = GruCells(groups[0], width, size)
    for layer in (cells.from_input, cells.from_hidden):
        layer.product_type = dtype
        torch.nn.init.normal_(layer.bias, std=100 if saturated and layer is cells.from_input else 1)
    terms = leaf(batch, groups[1], width), leaf(batch, groups[1], size), *cells.parameters()
    tolerance = 2e-2 if dtype else 4e-5
    assert_both_ways_agree(lambda *terms: cells(*terms[:2]), *terms, tolerance=tolerance)


def test_the_fused_cell_that_a_gpu_gets_is_the_same_function():
    cells, kernel = GruCells(1, 4, 5), gru.TorchGruCell()
    for weights in cells.parameters():
        torch.nn.init.normal_(weights)
    terms = leaf(3, 1, 4), leaf(3, 1, 5), cells.from_input, cells.from_hidden
    assert kernel.suits(*terms)
    torch.testing.assert_close(kernel.run(None, *terms), operations.gru_cell.__wrapped__(*terms))


@given(sizes, sizes, dtypes)
def test_centre(positions, channels, dtype):
    features = torch.randn(2, positions, channels).to(dtype).requires_grad_()
    tolerance = 2e-2 if dtype else 2e-5
    assert_both_ways_agree(operations.centre, features, leaf(2, channels), tolerance=tolerance)


@given(
    st.integers(1, 7), st.integers(1, 3), sizes | st.just(16), sizes, st.none() | sizes, st.data()
)
def test_attention(slots, heads, elements, key, value, data):
    def read(*terms):
        result, weights = operations.attention(*terms, *switches)
        seen.append(weights)
        return result

    seen, switches = [], data.draw(st.tuples(st.booleans(), st.booleans()))
    queries, keys = leaf(2, slots, heads, key, scale=0.3), leaf(2, elements, key)
    values = keys if value is None else leaf(2, elements, value)
    if dtype := data.draw(dtypes):
        rounded = {id(each): each.detach().to(dtype).requires_grad_() for each in (keys, values)}
        keys, values = rounded[id(keys)], rounded[id(values)]
    assert_both_ways_agree(read, queries, keys, values, tolerance=2e-2 if dtype else 1e-4)
    torch.testing.assert_close(seen[0], seen[-1], atol=1e-4, rtol=0)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(4, 9), st.sampled_from([16, 32, 48]))
def test_convolve_tiles(side, stride, columns, channels):
    rows = 6
    if side == 1:  # Unless they are padded as the encoder's are, torch corrupts memory on AVX2.
        rows, columns = (size + (side - size) % stride for size in (rows, columns))
    ids = torch.randint(7, (3, rows, columns), dtype=torch.int32)
    terms = leaf(7, 5), ids, leaf(channels, 5, side, side), leaf(3, channels)
    assert_both_ways_agree(operations.convolve_tiles, *terms, stride, None)


@given(st.lists(st.floats(width=32), min_size=16, max_size=16))
def test_the_kernel_rounds_to_bf16_as_torch_does(values):
    bias, ids = torch.tensor([values]), torch.zeros(1, 1, 1, dtype=torch.int32)
    nothing = torch.zeros(1, 1), ids, torch.zeros(16, 1, 1, 1)
    ours = operations.convolve_tiles(*nothing, bias, 1, torch.bfloat16)
    torch.testing.assert_close(ours[0, 0], bias.relu().bfloat16(), atol=0, rtol=0, equal_nan=True)


def test_terms_that_do_not_match_get_torchs_own_errors():
    with pytest.raises(RuntimeError, match="Expected size"):
        operations.group_linear(leaf(2, 3, 4), leaf(3, 5, 6), None, None)
    with pytest.raises(RuntimeError, match="Expected size"):
        operations.attention(leaf(2, 3, 1, 6), leaf(2, 5, 4), leaf(2, 5, 2), False, False)
    with pytest.raises(RuntimeError, match="shape"):
        GruCells(2, 4, 5)(leaf(3, 2, 4), leaf(3, 2, 6))
    ids = torch.full((1, 1, 1), 7, dtype=torch.int32)
    with pytest.raises(IndexError):
        operations.convolve_tiles(leaf(7, 1), ids, leaf(16, 1, 1, 1), leaf(1, 16), 1, None)


def test_sizes_past_the_kernels_room_go_to_torch():
    many = leaf(1, 10**6, 4)
    outputs = [
        operations.group_linear(leaf(2, 1, 2000), leaf(1, 2000, 2000), None, None),
        GruCells(1, 4, 600)(leaf(2, 1, 4), leaf(2, 1, 600)),
        operations.attention(leaf(1, 2, 1, 4), many, many, True, False)[0],
    ]
    assert not any(map(used_kernel, outputs))


def test_a_nan_is_never_hidden():
    keys = torch.ones(1, 3, 1)
    keys[0, 1] = torch.nan
    assert operations.attention(torch.ones(1, 3, 1, 1), keys, keys, False, False)[0].isnan().all()
    for gate, dtype in itertools.product(range(3), (None, torch.bfloat16)):
        cells = GruCells(1, 1, 1).requires_grad_(False)
        cells.from_input.product_type = cells.from_hidden.product_type = dtype
        cells.from_input.weight[0, gate] = torch.nan
        assert cells(torch.ones(1, 1, 1), torch.zeros(1, 1, 1)).isnan()


@pytest.mark.parametrize("arch", CORES)
def test_a_graph_is_freed_with_its_outputs(arch):
    core = make_core(compose([f"arch={arch}"]).arch, (2, 2), 3)
    inputs = core.embed(leaf(6, 4, 3)).unflatten(0, (3, 2))
    states, _ = core.unroll(inputs, torch.zeros(3, 2).bool(), leaf(2, *core.state_shape))
    states.sum().backward()
    watched = weakref.ref(inputs.untyped_storage())
    del inputs, states
    assert watched() is None


def edited_operations(folder, old, new):
    source = inspect.getsource(operations)
    assert old in source
    path = Path(folder, "edited.py")
    path.write_text(source.replace(old, new))
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_an_edited_operation_runs_as_edited(tmp_path):
    edited = edited_operations(tmp_path, "new = torch.tanh(", "new = torch.relu(")
    cells = GruCells(1, 1, 1).requires_grad_(False)
    cells.from_input.bias[2], nothing = 8, torch.zeros(1, 1, 1)
    assert edited.gru_cell(nothing, nothing, cells.from_input, cells.from_hidden).item() == 4


def test_an_edited_comment_keeps_the_kernel(tmp_path):
    edited = edited_operations(
        tmp_path, "    new = torch.tanh", "    # Hello.\n    new = torch.tanh"
    )
    layers = GruCells(1, 1, 1).children()
    assert used_kernel(edited.gru_cell(leaf(1, 1, 1), leaf(1, 1, 1), *layers))


def edit_the_cells(network):
    class Squashed(GruCells):
        def forward(self, inputs, state):
            return super().forward(inputs, state).sin()

    network.core.cells.__class__ = Squashed


def edit_a_layer_of_the_cells(network):
    class Halved(type(network.core.cells.from_input)):
        def forward(self, inputs):
            return super().forward(inputs) / 2

    network.core.cells.from_input.__class__ = Halved


def edit_the_step(network):
    step = network.core.step
    network.core.step = lambda inputs, state, routing: step(inputs, -state, routing)


def hook_every_layer(network):
    for module in network.modules():
        if hasattr(module, "weight"):
            module.register_forward_hook(lambda module, inputs, output: 0.9 * output)


def learn_the_initial_state(network):
    initial = torch.nn.Parameter(torch.rand(network.core.state_shape))
    del network.core.initial
    network.core.initial = initial


def plain_loss(unrolled, network):
    return unrolled.outputs.square().sum()


def gradient_penalty(unrolled, network):
    loss, weights = plain_loss(unrolled, network), list(network.parameters())
    return sum(g.square().sum() for g in torch.autograd.grad(loss, weights, create_graph=True))


@pytest.mark.parametrize("arch", CORES)
@pytest.mark.parametrize(
    ("change", "loss"),
    [
        (edit_the_cells, plain_loss),
        (edit_a_layer_of_the_cells, plain_loss),
        (edit_the_step, plain_loss),
        (hook_every_layer, plain_loss),
        (learn_the_initial_state, plain_loss),
        (torch.nn.Module.double, plain_loss),
        (torch.nn.Module.train, gradient_penalty),
    ],
)
def test_a_researchers_change_gives_the_same_with_kernels_as_without(arch, change, loss):
    learner = make_learner(CountingEnv(), f"arch={arch}")
    collect(learner)
    rollout, original = learner.rollout, learner.agents.actor.networks[0]
    torch.nn.init.normal_(original.head.weight, std=0.1)
    change(changed := copy.deepcopy(original))

    def run(network, enabled):
        carried = (each.to(network.head.weight.dtype) for each in rollout.actor[0])
        state, routing = next(carried)[0], next(carried)[:8]
        with kernels_enabled(enabled):
            value = loss(network(rollout.atlas, *rollout.steps(0, 8), state, routing), network)
        return [value, *torch.autograd.grad(value, list(network.parameters()))]

    tolerance = 1e-12 if change is torch.nn.Module.double else 1e-3
    for ours, theirs in zip(on := run(changed, True), run(changed, False), strict=True):
        assert theirs.norm() > 0
        assert (ours - theirs).norm() <= tolerance * theirs.norm()
    if not hasattr(torch.nn.Module, change.__name__):
        assert on[0].item() != pytest.approx(run(original, True)[0].item(), rel=1e-3)


@pytest.mark.parametrize("arch", CORES)
def test_the_hook_of_every_layer_fires(arch):
    learner = make_learner(CountingEnv(), f"arch={arch}")
    silent = {module for module in learner.agents.modules() if hasattr(module, "weight")}
    for module in silent:
        module.register_forward_hook(lambda module, *_: silent.discard(module))
    learner.iterate()
    assert not silent


def test_a_loss_on_the_attention_weights_and_torchs_transforms_get_their_gradients():
    def entropy(queries):
        return torch.special.entr(operations.attention(queries, keys, keys, False, True)[1]).sum()

    queries, keys = leaf(2, 3, 1, 4), torch.randn(2, 5, 4)
    torch.testing.assert_close(
        torch.autograd.grad(entropy(queries), queries)[0], torch.func.grad(entropy)(queries)
    )


@pytest.mark.parametrize(("setting", "expected"), [("auto", True), ("off", False)])
def test_kernels_off_runs_none(setting, expected, monkeypatch):
    calls, run = [], dispatch.Kernel.run
    monkeypatch.setattr(dispatch.Kernel, "run", lambda *all: calls.append(1) or run(*all))
    make_learner(CountingEnv(), f"kernels={setting}").iterate()
    assert bool(calls) == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is an x86 extension.")
def test_the_kernels_agree_with_torch_on_a_processor_with_avx2_alone():
    tests = ["-q", __file__, "-k", "edit_the_cells"]
    check = "from onpolicy.models.kernels.dispatch import *; assert HAS_AVX and not HAS_AVX512"
    program = f"{check}; import pytest; raise SystemExit(pytest.main({tests}))"
    result = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | AVX2_ONLY, capture_output=True, text=True
    )
    assert "3 passed" in result.stdout, result.stdout + result.stderr
