import pytest

from onpolicy.scripts.common import compose
from tests.helpers import SMALL, train


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Trains a tiny run on territory__rooms for each distinct list of overrides."""
    made = {}

    def run(*overrides):
        if overrides not in made:
            made[overrides] = folder = tmp_path_factory.mktemp("run")
            train(compose([*SMALL, "env.frame_cap=60", *overrides, f"run_dir={folder}"]))
        return made[overrides]

    return run
