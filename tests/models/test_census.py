import pytest
import torch

from onpolicy.models.census import Census

APPLE = 1


def worlds(count):
    """Returns frames of 20 x 20 tiles, in which any share of the tiles are of two further kinds."""
    frames = (torch.rand(count, 400) < torch.rand(count, 1)) * (2 + torch.randint(2, (count, 400)))
    apples = torch.randint(12, (count, 1))
    return frames.masked_fill(torch.arange(400) < apples, APPLE).view(1, count, 20, 20).short()


@pytest.fixture
def atlas():
    return torch.randint(256, (4, 8, 8, 3), dtype=torch.uint8)


def test_a_small_count_can_be_read_off_linearly_beside_a_large_one(atlas):
    census, frames = Census(32), worlds(500)
    assert not census(atlas, frames).any()
    census.observe(census.sum_codes(atlas, frames)[0])
    features, apples = census(atlas, frames)[0], (frames[0] == APPLE).sum((1, 2)).float()
    # With whitened features, one step along the gradient is already nearly the whole fit.
    fit = features @ (features.T @ (apples - apples.mean()) / 500)
    assert torch.corrcoef(torch.stack([fit, apples]))[0, 1] > 0.98
    assert fit.std() > 0.6 * apples.std()


def test_it_depends_on_the_tiles_pixels_but_not_on_their_ids_or_places(atlas):
    census, frames = Census(32), worlds(20)
    census.observe(census.sum_codes(atlas, frames)[0])
    renumbered = census(atlas.flip(0), (3 - frames).flip(2))
    torch.testing.assert_close(renumbered, census(atlas, frames), atol=1e-3, rtol=0)


def test_a_world_that_never_changes_gives_zeros(atlas):
    census, frames = Census(32), worlds(1).expand(1, 9, 20, 20)
    census.observe(census.sum_codes(atlas, frames)[0])
    assert census(atlas, frames).abs().max() < 1e-3
