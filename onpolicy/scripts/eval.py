"""`onpolicy-eval`."""

import hydra
from omegaconf import DictConfig

from onpolicy.config import parse
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.scripts.common import CONFIG_FOLDER, plain_errors, run_with_hydra, to_values


@hydra.main(config_path=CONFIG_FOLDER, config_name="eval", version_base="1.3")
def job(composed: DictConfig) -> float | None:
    config = parse(to_values(composed), EvalConfig)
    from onpolicy.evaluation.evaluate import evaluate  # Help and typos need not wait for numba.

    result = evaluate(config)
    return result.get("focal_per_capita_return", result.get("normalised_score"))


def main() -> None:
    with plain_errors(EvalConfig):
        run_with_hydra(job)


if __name__ == "__main__":
    main()
