"""Each kernel, with its gradients, against the torch operations that it stands for."""

import itertools
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from onpolicy.models.cores import make_core
from onpolicy.models.cores.cells import GruCells
from onpolicy.models.kernels import attention, centring, choice, linear, tensors
from onpolicy.scripts.common import compose
from tests.helpers import CORES

BASELINE = compose(["arch=baseline"]).arch
sizes = st.integers(1, 9) | st.integers(1, 140)
dtypes = st.sampled_from([torch.float32, torch.bfloat16])


def assert_both_ways_agree(function, *arguments, tolerance=1e-5):
    results = []
    leaves = [each for each in arguments if getattr(each, "requires_grad", False)]
    for use_kernels in (True, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tensors, "_HAS_MASKS", use_kernels)
            output = function(*arguments)
            with torch.inference_mode():
                assert torch.allclose(function(*arguments), output, atol=1e-4)
        assert isinstance(output.grad_fn, torch.autograd.function.BackwardCFunction) == use_kernels
        direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
        results.append([output, *torch.autograd.grad(output, leaves, direction.to(output.dtype))])
    for ours, theirs in zip(*results, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert (ours - theirs).abs().max() <= tolerance * max(theirs.abs().max(), 1)


def leaf(*shape, dtype=torch.float32, scale=1.0):
    return (scale * torch.randn(shape)).to(dtype).requires_grad_()


@given(st.integers(1, 3), sizes, sizes, sizes, st.booleans(), st.integers(1, 2), dtypes)
def test_group_linear(groups, batch, width, outputs, biased, stride, dtype):
    terms = leaf(batch, groups, width, stride)[..., 0], leaf(groups, outputs, width)
    bias = leaf(groups * outputs) if biased else None
    tolerance = 1e-5 if dtype == torch.float32 else 2e-2
    assert_both_ways_agree(linear.group_linear, *terms, bias, dtype, tolerance=tolerance)


def test_terms_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        linear.group_linear(leaf(2, 3, 4), leaf(3, 5, 6))
    with pytest.raises(ValueError, match="do not match"):
        attention.attend_to_positions(leaf(2, 3, 1, 6), leaf(2, 5, 4), leaf(4, 2), False)
    with pytest.raises(ValueError, match="do not match"):
        GruCells(2, 4, 5)(leaf(3, 2, 4), leaf(3, 2, 6))


@given(st.integers(1, 40), sizes, sizes, st.sampled_from([0.3, 2]))
def test_attend(slots, key, value, scale):
    terms = leaf(3, slots, 2 * key + value, scale=scale)
    assert_both_ways_agree(attention.attend, terms, key, tolerance=1e-4)


@given(st.integers(1, 7), st.integers(1, 3), sizes, st.integers(3, 70), dtypes, st.booleans())
def test_attend_to_positions(slots, heads, positions, channels, dtype, compete):
    def read_and_weights(*terms):
        read, weights = attention.attend_to_positions(*terms, compete)
        seen.append(weights)
        return read

    seen, constants = [], torch.randn(positions, 5)
    terms = leaf(2, slots, heads, channels + 5), leaf(2, positions, channels, dtype=dtype, scale=3)
    assert_both_ways_agree(read_and_weights, *terms, constants, tolerance=close_in(dtype))
    torch.testing.assert_close(seen[0], seen[-1], atol=1e-4, rtol=0)


@given(st.integers(1, 40), st.integers(1, 5), sizes, st.integers(1, 2))
def test_choose(rows, options, key, parts):
    def draw_and_choose(*terms):
        torch.manual_seed(0)
        return choice.choose(*terms, None)[0]

    terms = leaf(rows, 2, key, scale=0.3), leaf(rows, 2, options, parts * key)
    assert_both_ways_agree(draw_and_choose, *terms, tolerance=1e-4)


@given(sizes, sizes, dtypes)
def test_centre(positions, channels, dtype):
    values = leaf(2, positions, channels)
    assert_both_ways_agree(centring.centre, values, dtype, tolerance=close_in(dtype))


def close_in(dtype):
    return 2e-5 if dtype == torch.float32 else 1e-2


@given(sizes, sizes, sizes, st.sampled_from([(1, 1), (3, 3), (3, 1)]), dtypes, st.booleans())
def test_gru(batch, width, size, groups, dtype, saturated):
    cells = GruCells(groups[0], width, size)
    for layer in (cells.from_input, cells.from_hidden):
        layer.product_type = dtype
        torch.nn.init.normal_(layer.bias, std=100 if saturated and layer is cells.from_input else 1)
    terms = leaf(batch, groups[1], width), leaf(batch, groups[1], size), *cells.parameters()
    tolerance = 2 * close_in(dtype)
    assert_both_ways_agree(lambda *terms: cells(*terms[:2]), *terms, tolerance=tolerance)


@given(st.integers(1, 6), st.integers(1, 80), st.integers(1, 40), st.sampled_from([0, 0.3, 1]))
def test_the_plain_core_unrolls_alike_with_and_without_its_kernel(length, batch, size, resets):
    core = make_core(replace(BASELINE, hidden_size=size, input_size=3), (2, 2), 3)
    starts = torch.rand(length, batch) < resets

    def unroll(inputs, state, *weights):
        return core.unroll(inputs, starts, state)[0]

    terms = leaf(length, batch, 1, 3), leaf(batch, 1, size), *core.cells.parameters()
    assert_both_ways_agree(unroll, *terms, tolerance=1e-4)


@pytest.mark.parametrize("arch", CORES)
def test_a_graph_is_freed_with_its_outputs(arch):
    core = make_core(compose([f"arch={arch}"]).arch, (2, 2), 3)
    inputs = core.embed(leaf(6, 4, 3)).unflatten(0, (3, 2))
    states, _ = core.unroll(inputs, torch.zeros(3, 2).bool(), leaf(2, *core.state_shape))
    states.sum().backward()
    watched = weakref.ref(inputs.untyped_storage())
    del inputs, states
    assert watched() is None


def test_sizes_past_the_kernels_room_go_to_torch():
    outputs = [
        linear.group_linear(leaf(2, 1, 2000), leaf(1, 2000, 2000)),
        GruCells(1, 4, 600)(leaf(2, 1, 4), leaf(2, 1, 600)),
        attention.attend(leaf(1, 2, 10**6), 4),
        attention.attend_to_positions(leaf(1, 2, 1, 8), leaf(1, 10**6, 4), leaf(10**6, 4), True)[0],
    ]
    for output in outputs:
        assert not isinstance(output.grad_fn, torch.autograd.function.BackwardCFunction)


def test_one_gru_serves_many_slots():
    cells, inputs, state = GruCells(1, 4, 5), torch.randn(2, 3, 4), torch.randn(2, 3, 5)
    torch.nn.init.normal_(cells.from_input.bias)
    one_by_one = [cells(inputs[:, [slot]], state[:, [slot]]) for slot in range(3)]
    torch.testing.assert_close(cells(inputs, state), torch.cat(one_by_one, 1))


def test_a_nan_is_never_hidden():
    terms = torch.ones(1, 3, 3)
    terms[0, 1, 1] = torch.nan
    assert attention.attend(terms, 1).isnan().all()
    for gate, dtype in itertools.product(range(3), (torch.float32, torch.bfloat16)):
        cells = GruCells(1, 1, 1).requires_grad_(False)
        cells.from_input.product_type = dtype
        cells.from_input.weight[0, gate] = torch.nan
        assert cells(torch.ones(1, 1, 1), torch.zeros(1, 1, 1)).isnan()
