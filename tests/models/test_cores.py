"""The cores against loop-by-loop statements of their equations, with torch's own cells."""

import math

import pytest
import torch

from onpolicy.models.cores import make_core
from onpolicy.models.cores.cells import GruCells
from onpolicy.models.cores.plain import Plain
from onpolicy.models.fourier import fourier_features
from onpolicy.scripts.common import compose
from tests.helpers import CELLS, CORES

HIDDEN, POSITIONS, CHANNELS = 5, 6, 7


AS_PUBLISHED = [
    "arch.bind_positions=false",
    "arch.read_norm=false",
    "arch.balance=false",
    "arch.message_scale=1",
]


def small_core(arch, cell, *overrides):
    sizes = [f"arch.hidden_size={HIDDEN}", "arch.input_size=8", *overrides]
    core = make_core(compose([f"arch={arch}", f"arch.cell={cell}", *sizes]).arch, (2, 3), CHANNELS)
    for parameter in core.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return core


def random_step(core, batch=4):
    inputs = core.embed(torch.randn(batch, POSITIONS, CHANNELS))
    return inputs, torch.rand(batch, *core.state_shape) - 0.5


def bias(layer, group):
    return layer.bias.chunk(len(layer.weight))[group]


def linear(layer, group, x):
    return layer.weight[group] @ x + (0 if layer.bias is None else bias(layer, group))


def cell(core, group, x, state):
    ours = core.cells
    weights = {
        "weight_ih": ours.from_input.weight[group],
        "bias_ih": bias(ours.from_input, group),
        "weight_hh": ours.from_hidden.weight[group],
        "bias_hh": bias(ours.from_hidden, group),
    }
    if len(state) == HIDDEN:
        return torch.func.functional_call(torch.nn.GRUCell(len(x), HIDDEN), weights, (x, state))
    lstm = torch.nn.LSTMCell(len(x), HIDDEN)
    return torch.cat(torch.func.functional_call(lstm, weights, (x, tuple(state.split(HIDDEN)))))


def scaled_dots(query, keys):
    return torch.stack([query @ key for key in keys]) / math.sqrt(len(query))


def input_scores(core, group, head, state, elements):
    query = linear(core.attention.query, group, state[:HIDDEN]).chunk(len(core.attention.key))[head]
    return scaled_dots(query, [core.attention.key[head] @ x for x in elements])


def weighted_values(core, head, weights, elements):
    return sum(w * (core.attention.value[head] @ x) for w, x in zip(weights, elements, strict=True))


def communicate(core, groups, slot, reader, states):
    layers = core.communication
    keys = [linear(layers.key, g, s[:HIDDEN]) for g, s in zip(groups, states, strict=True)]
    values = [linear(layers.value, g, s[:HIDDEN]) for g, s in zip(groups, states, strict=True)]
    weights = scaled_dots(linear(layers.query, groups[slot], reader[:HIDDEN]), keys).softmax(0)
    message = sum(w * v for w, v in zip(weights, values, strict=True))
    hidden = states[slot][:HIDDEN] + layers.scale * message
    return torch.cat([hidden.clamp(-1, 1), states[slot][HIDDEN:]])


def with_places(core, features):
    places = fourier_features((2, 3), 4)
    if hasattr(core.positions, "code"):
        pairs = zip(features, places, strict=True)
        return torch.stack([own * (core.positions.code.weight @ place) for own, place in pairs])
    return torch.cat([torch.nn.functional.layer_norm(features, [CHANNELS]), places], 1)


def normalised(core, read):
    spread = (read.var(correction=0) + 1e-5).sqrt()
    return (read - read.mean()) / spread if core.attention.read_norm else read


def slow_rim(core, features, state):
    positions = with_places(core, features)
    units, heads = range(len(state)), range(len(core.attention.key))
    elements = [torch.zeros_like(positions[0]), *positions]
    weights = [
        [input_scores(core, k, h, state[k], elements).softmax(0) for h in heads] for k in units
    ]
    on_input = [sum(head[1:].sum() for head in weights[k]) for k in units]
    if core.usual is not None:
        on_null = [sum(head[0] for head in weights[k]).log() for k in units]
        on_input = [(core.usual.mean[k] - on_null[k]) / core.usual.std[k] for k in units]
    active = sorted(units, key=lambda k: -on_input[k])[: core.top_k]
    stepped = list(state)
    for k in active:
        read = torch.cat([weighted_values(core, h, weights[k][h], elements) for h in heads])
        stepped[k] = cell(core, k, normalised(core, read), state[k])
    after = [
        communicate(core, units, k, stepped[k], stepped) if k in active else state[k] for k in units
    ]
    return torch.stack(after), sorted(active)


def slow_scoff(core, features, state, noise):
    positions = with_places(core, features)
    files, heads = range(len(state)), range(len(core.attention.key))
    shares = [
        torch.stack([input_scores(core, 0, h, state[k], positions) for k in files]).softmax(0)
        for h in heads
    ]
    stepped = []
    for k in files:
        read = torch.cat([weighted_values(core, h, shares[h][k], positions) for h in heads])
        read = normalised(core, read * len(files) / len(positions))
        proposals = [cell(core, j, read, state[k]) for j in range(len(noise[k]))]
        seen = torch.stack([state[k], *proposals])[:, :HIDDEN]
        seen = seen.detach() if core.detach_selection else seen
        keys = [core.schema_key(proposal) for proposal in seen[1:]]
        soft = (scaled_dots(core.schema_query(seen[0]), keys) + noise[k]).softmax(0)
        through = sum((p - p.detach()) * h for p, h in zip(soft, proposals, strict=True))
        stepped.append(proposals[soft.argmax()] + through)
    return torch.stack([communicate(core, [0] * len(files), k, state[k], stepped) for k in files])


def assert_same_with_gradients(core, state, ours, expected):
    torch.testing.assert_close(ours, expected)
    leaves = [state, *(p for name, p in core.named_parameters() if name != "initial")]
    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, leaves, direction),
        torch.autograd.grad(expected, leaves, direction),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize("variant", [[], AS_PUBLISHED])
@pytest.mark.parametrize("kind", CELLS)
def test_rim_follows_its_equations_and_updates_the_units_that_attend_most(kind, variant):
    core = small_core("rim", kind, *variant)
    core.adapt(core.step(*random_step(core, 50))[1])
    inputs, state = torch.randn(4, POSITIONS, CHANNELS), random_step(core)[1]
    ours, routing = core.step(core.embed(inputs), state.requires_grad_())
    expected, active = zip(*map(slow_rim, [core] * 4, inputs, state, strict=True), strict=True)
    assert_same_with_gradients(core, state, ours, torch.stack(expected))
    for updated in (routing[..., 0], (ours != state).any(-1)):
        assert [row.nonzero().flatten().tolist() for row in updated] == list(active)


@pytest.mark.parametrize("variant", [[], [*AS_PUBLISHED, "arch.detach_selection=false"]])
@pytest.mark.parametrize("kind", CELLS)
def test_scoff_follows_its_equations(kind, variant):
    core = small_core("scoff", kind, *variant)
    inputs, state = torch.randn(4, POSITIONS, CHANNELS), random_step(core)[1]
    ours, routing = core.step(core.embed(inputs), state.requires_grad_())
    expected = list(
        map(slow_scoff, [core] * 4, inputs, state, routing.chunk(3, -1)[1], strict=True)
    )
    assert_same_with_gradients(core, state, ours, torch.stack(expected))


@pytest.mark.parametrize("kind", CELLS)
def test_the_plain_core_is_torchs_cell(kind):
    core = small_core("baseline", kind)
    features = torch.rand(4, POSITIONS, CHANNELS)
    state = torch.rand(4, *core.state_shape, requires_grad=True)
    mapped = features.flatten(1) @ core.linear.weight.T + core.linear.bias
    inputs = torch.nn.functional.layer_norm(mapped, [8]).relu()
    expected = [cell(core, 0, x, s[0])[None] for x, s in zip(inputs, state, strict=True)]
    ours = core.step(core.embed(features), state)[0]
    assert_same_with_gradients(core, state, ours, torch.stack(expected))


def test_a_subclass_of_the_plain_core_is_unrolled_with_its_own_step():
    class Counting(Plain):
        def step(self, inputs, state, routing=None):
            return state + 1, super().step(inputs, state)[1]

    core = Counting(compose(["arch=baseline"]).arch, (2, 3), CHANNELS)
    inputs = torch.stack([random_step(core)[0] for _ in range(3)])
    states, _ = core.unroll(inputs, torch.zeros(3, 4).bool(), core.initial_state(4))
    assert states.mean((1, 2, 3)).tolist() == [1, 2, 3]


def test_scoffs_noise_is_gumbel_and_its_files_start_apart():
    core = make_core(compose(["arch=scoff"]).arch, (2, 3), CHANNELS)
    noise = core.step(*random_step(core, 2000))[1].chunk(3, -1)[1]
    assert noise.mean().item() == pytest.approx(0.5772, abs=0.03)
    assert noise.var().item() == pytest.approx(math.pi**2 / 6, abs=0.1)
    assert torch.pdist(core.initial_state(1)[0]).min() > 1


@pytest.mark.parametrize("kind", CELLS)
@pytest.mark.parametrize("arch", CORES)
def test_nothing_leaks_across_a_reset(arch, kind):
    core = small_core(arch, kind)
    inputs = torch.stack([random_step(core, 2)[0] for _ in range(6)])
    starts = torch.zeros(6, 2, dtype=torch.bool)
    starts[3, 0] = True
    states, routing = core.unroll(inputs, starts, random_step(core, 2)[1])
    inputs = torch.cat([torch.randn_like(inputs[:3]), inputs[3:]])
    other, _ = core.unroll(inputs, starts, random_step(core, 2)[1], routing)
    assert torch.equal(states[3:, 0], other[3:, 0])
    assert not torch.allclose(states[3, 1], other[3, 1])


@pytest.mark.parametrize("arch", ["rim", "scoff"])
def test_states_stay_bounded_through_a_long_episode(arch):
    core = small_core(arch, "gru", "arch.message_scale=1").requires_grad_(False)
    core.communication.value.weight *= 10
    inputs, state = random_step(core)
    states, _ = core.unroll(inputs.expand(300, -1, -1, -1), torch.zeros(300, 4).bool(), state)
    assert states.abs().max() <= 1


@pytest.mark.parametrize("arch", ["rim", "scoff"])
def test_the_message_scale_keeps_the_first_messages_and_slows_their_change(arch):
    messages = []
    for scale in (1, 0.1):
        torch.manual_seed(0)
        core = make_core(compose([f"arch={arch}", f"arch.message_scale={scale}"]).arch, (2, 3), 7)
        state = random_step(core)[1]
        first = core.communication(state, state)
        core.communication.value.weight.data += 0.01
        messages.append((first, core.communication(state, state) - first))
    (first, change), (scaled_first, scaled_change) = messages
    torch.testing.assert_close(scaled_first, first)
    torch.testing.assert_close(scaled_change, change / 10)


def test_one_gru_serves_many_slots():
    cells, inputs, state = GruCells(1, 4, 5), torch.randn(2, 3, 4), torch.randn(2, 3, 5)
    torch.nn.init.normal_(cells.from_input.bias)
    one_by_one = [cells(inputs[:, [slot]], state[:, [slot]]) for slot in range(3)]
    torch.testing.assert_close(cells(inputs, state), torch.cat(one_by_one, 1))


@pytest.mark.parametrize("bound", [True, False])
@pytest.mark.parametrize("arch", ["rim", "scoff"])
def test_even_attention_tells_where_a_thing_is_only_if_it_is_bound_to_its_place(arch, bound):
    core = small_core(arch, "gru", f"arch.bind_positions={bound}")
    torch.nn.init.zeros_(core.attention.key)
    features = torch.randn(1, POSITIONS, CHANNELS)
    here, there = (
        core.attention(core.initial_state(1), core.embed(each), compete=arch == "scoff")[0]
        for each in (features, features.roll(1, 1))
    )
    assert torch.allclose(here, there, atol=1e-5) != bound


@pytest.mark.parametrize("balance", [True, False])
@pytest.mark.parametrize("arch", ["rim", "scoff"])
def test_a_unit_or_schema_that_would_always_lose_takes_part_when_balanced(arch, balance):
    core = make_core(compose([f"arch={arch}", f"arch.balance={balance}"]).arch, (2, 3), CHANNELS)
    core.requires_grad_(False)
    if arch == "rim":  # The first unit asks for nothing, so it attends most to the null element.
        core.attention.query.weight[0] *= 0.1
        core.attention.query.weight[1:] *= 30
    else:  # The first schema proposes what no file wants.
        core.schema_query.bias[:], core.schema_key.weight[:] = 1, 0.2
        core.cells.from_input.bias.view(3, 3, -1)[0, 1:] = -5
    for _ in range(2):
        core.adapt(routing := core.step(*random_step(core, 500))[1])
    assert (min(core.activity_shares(routing).values()) > 0.1) == balance
