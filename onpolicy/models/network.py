"""One network: encoder, core and output layer."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from onpolicy.config import ArchConfig, EncoderConfig
from onpolicy.envs.protocol import Frames
from onpolicy.models.cores import make_core
from onpolicy.models.encoder import Encoder
from onpolicy.models.plain_encoders import PixelEncoder, VectorEncoder
from onpolicy.models.reuse import fixed_weights

_ENCODERS: dict[Frames, type[Encoder] | type[VectorEncoder]] = {
    "tiles": Encoder,
    "pixels": PixelEncoder,
    "vector": VectorEncoder,
}


class Unrolled(NamedTuple):
    """A *seat* is one stream of frames: an agent's view, or the world for MAPPO's critic."""

    outputs: Tensor  # [time, env, seat, output]
    states: Tensor  # [time, env, seat, slot, cell state] after each step
    routing: Tensor  # [time, env, seat, slot, routing]


class Network(nn.Module):
    def __init__(
        self,
        encoder: EncoderConfig,
        arch: ArchConfig,
        frames: Frames,
        shape: tuple[int, ...],
        num_extras: int,
        make_head: Callable[[int], nn.Module],
        bf16: bool,
    ) -> None:
        super().__init__()
        self.encoder = _ENCODERS[frames](encoder, shape, num_extras)
        self.core = make_core(arch, self.encoder.grid, self.encoder.channels)
        # Only these products are large enough to gain from bf16.
        self.product_type = torch.bfloat16 if bf16 else torch.float32
        self.core.cells.from_input.product_type = self.product_type
        self.core.cells.from_hidden.product_type = self.product_type
        self.head = make_head(self.core.output_size)
        # Roughly what the forward and backward passes of one frame hold at their peak.
        self.activation_bytes = 4 * (3 * self.encoder.floats_per_frame + 30 * self.core.output_size)

    @fixed_weights()
    def forward(
        self,
        atlas: Tensor,
        ids: Tensor,
        extras: Tensor,
        starts: Tensor,
        state: Tensor,
        routing: Tensor | None,
    ) -> Unrolled:
        """Runs from `state[env, seat, ...]` through `ids[time, env, seat, row, column]`."""
        time, envs, seats = ids.shape[:3]
        inputs = self.core.embed(
            self.encoder(atlas, ids.flatten(0, 2), extras.flatten(0, 2), self.product_type)
        )
        states, routes = self.core.unroll(
            inputs.unflatten(0, (time, envs * seats)),
            starts[:, :, None].expand(-1, -1, seats).flatten(1),
            state.flatten(0, 1),
            None if routing is None else routing.flatten(1, 2),
        )
        states, routes = states.unflatten(1, (envs, seats)), routes.unflatten(1, (envs, seats))
        return Unrolled(self.head(self.core.output(states)), states, routes)
