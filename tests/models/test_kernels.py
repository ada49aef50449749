"""Each kernel, with its gradients, against the torch operations that it stands for."""

import functools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from onpolicy.models.cores import make_core
from onpolicy.models.cores.base import Core
from onpolicy.models.cores.cells import GruCells
from onpolicy.models.kernels import gru, products, rows, tensors
from onpolicy.scripts.common import compose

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


@given(
    st.sampled_from(["bgi,gio->bgo", "gbi,goi->gbo", "gbi,gio->gbo", "gio,bgi->bgo"]),
    st.fixed_dictionaries({"g": st.integers(1, 3), "b": sizes, "i": sizes, "o": sizes}),
    st.integers(1, 2),
)
def test_products_in_any_layout(equation, lengths, stride):
    terms = equation.partition("->")[0].split(",")
    factors = [leaf(*(lengths[axis] for axis in term), stride)[..., 0] for term in terms]
    assert_both_ways_agree(products.einsum, equation, *factors)


def test_factors_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        products.Product.run("bgi,gio->bgo", leaf(2, 3, 4), leaf(3, 5, 6))


@given(sizes, st.sampled_from([1, 30, 1000]))
def test_softmax(size, scale):
    assert_both_ways_agree(rows.softmax, leaf(3, 2, size, scale=scale))


@given(st.integers(3, 70), sizes, dtypes)
def test_layer_norm(channels, more, dtype):
    arguments = leaf(3, 5, channels, dtype=dtype, scale=3), torch.randn(5, more)
    assert_both_ways_agree(rows.layer_norm_beside, *arguments, tolerance=close_in(dtype))


@given(sizes, sizes, dtypes)
def test_centre(positions, channels, dtype):
    values = leaf(2, positions, channels)
    assert_both_ways_agree(rows.centre, values, dtype, tolerance=close_in(dtype))


def close_in(dtype):
    return 2e-5 if dtype == torch.float32 else 1e-2


@given(sizes, st.sampled_from([(1, 1), (3, 3), (3, 1)]), dtypes, st.sampled_from([1, 100]))
def test_gru(size, groups, dtype, scale):
    terms = [
        term
        for _ in range(2)
        for term in (
            leaf(4, groups[0], 3 * size, dtype=dtype, scale=scale),
            leaf(groups[0] * 3 * size),
        )
    ]
    tolerance = max(close_in(dtype), 1e-4)
    assert_both_ways_agree(gru.gru, *terms, leaf(4, groups[1], size), tolerance=tolerance)


@given(st.integers(1, 6), st.integers(1, 40), st.sampled_from([0, 0.3, 1]))
def test_a_sequence_is_torchs_cell_step_after_step(length, size, resets):
    cell, starts = torch.nn.GRUCell(3, size), torch.rand(length, 4) < resets
    inputs, first = leaf(length, 4, 3), leaf(4, size)
    terms = (inputs @ cell.weight_ih.T)[:, :, None], cell.bias_ih, cell.weight_hh.T, cell.bias_hh
    ours, states = gru.Sequence.run(*terms, first[:, None], starts)[:, :, 0], [first]
    for step, start in zip(inputs, starts, strict=True):
        states.append(cell(step, states[-1] * ~start[:, None]))
    leaves, direction = [inputs, first, *cell.parameters()], torch.randn_like(ours)
    results = (
        [output, *torch.autograd.grad(output, leaves, direction)]
        for output in (ours, torch.stack(states[1:]))
    )
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_plain_core_unrolls_alike_with_and_without_its_kernel():
    core = make_core(compose(["arch=baseline"]).arch, (2, 2), 3)
    core.cells.from_hidden.product_type = torch.bfloat16
    inputs, state = leaf(8, 5, 1, 3 * core.output_size, dtype=torch.bfloat16), leaf(5, 1, 96)
    starts = torch.rand(8, 5) < 0.2
    leaves = [inputs, state, *core.cells.from_hidden.parameters(), core.cells.from_input.bias]
    results = []
    for unroll in (core.unroll, functools.partial(Core.unroll, core)):
        states, routing = unroll(inputs, starts, state)
        results.append([states, routing, *torch.autograd.grad(states.square().sum(), leaves)])
    for ours, theirs in zip(*results, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() <= 0.01 * theirs.norm()


def test_one_gru_serves_many_slots():
    cells, inputs, state = GruCells(1, 4, 5), torch.randn(2, 3, 4), torch.randn(2, 3, 5)
    torch.nn.init.normal_(cells.from_input.bias)
    one_by_one = [cells(inputs[:, [slot]], state[:, [slot]]) for slot in range(3)]
    torch.testing.assert_close(cells(inputs, state), torch.cat(one_by_one, 1))


def test_a_nan_is_never_hidden():
    scores = torch.tensor([[0, torch.nan, 1]])
    assert rows.Softmax.run(scores).isnan().all()
    for gate in range(3):
        product, bias = scores.roll(gate, 1)[None], torch.zeros(3)
        assert gru.Gates.run(
            product, bias, torch.zeros(1, 1, 3), bias, torch.zeros(1, 1, 1)
        ).isnan()
