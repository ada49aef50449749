import os

import pytest
import torch
from hypothesis import Phase, settings

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    phases=[Phase.generate],
)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
