import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from onpolicy.config import EncoderConfig
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.tiles import TileAtlas
from onpolicy.models.encoder import Encoder
from onpolicy.models.fourier import fourier_features


@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (4, 1)])
def test_tile_lookup_equals_the_pixel_convolution(kernel, stride):
    pixels, atlas = Game(Substrate("clean_up"), 0).observe("RGB"), TileAtlas()
    ids = torch.from_numpy(atlas.encode(pixels))
    encoder = Encoder(EncoderConfig(16, 32, kernel, stride, None), (11, 11), 0)
    torch.nn.init.normal_(encoder.tile_conv.bias)
    ours = encoder(encoder.tile_table(torch.from_numpy(atlas.pixels)), ids, torch.empty(7, 0))

    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    first = functional.conv2d(images, encoder.tile_conv.weight, encoder.tile_conv.bias, stride=8)
    second = functional.conv2d(first.relu(), encoder.conv.weight, encoder.conv.bias, stride)
    expected = second.relu().flatten(2).mT

    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-5)
    direction, weights = torch.randn_like(ours), list(encoder.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, weights, direction),
        torch.autograd.grad(expected, weights, direction),
        atol=1e-3,
        rtol=1e-4,
    )


@pytest.mark.parametrize("shape", [(5, 5), (18, 24), (5, 9), (23, 38)])
def test_every_tile_and_extra_reaches_the_features(shape):
    encoder = Encoder(EncoderConfig(16, 32, 3, 2, 6), shape, 2)
    table = torch.rand(math.prod(shape), 16, requires_grad=True)
    extras = torch.tensor([[1.0, -300.0]], requires_grad=True)
    features = encoder(table, torch.arange(len(table)).view(1, *shape), extras)
    assert features.shape == (1, math.prod(encoder.grid), 32)
    features.sum().backward()
    assert table.grad.any(dim=1).all()
    assert extras.grad.all()


def test_fourier_features_by_hand():
    # Row 1 of 5 is at -0.5, with bands 1 and 2.5. Column 2 of 4 is at 1/3, with bands 1 and 2.
    expected = []
    for x, bands in ((-0.5, np.array([1, 2.5])), (1 / 3, np.array([1, 2]))):
        expected += [x, *np.sin(np.pi * bands * x), *np.cos(np.pi * bands * x)]
    np.testing.assert_allclose(fourier_features((5, 4), 2)[1 * 4 + 2], expected, atol=1e-6)
