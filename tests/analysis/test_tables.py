"""The tables of final scores, from run folders that are written by hand."""

import pytest

from tests.analysis.stored import store

SUMMARY = {"format_version": 2, "env_steps": 50_000, "standard_error": 0.5, "sight": 0.25}
SUMMARY |= {"random_per_capita_return": 1.0, "seconds": 61.2, "per_capita_return": 7.0}


def test_results_take_an_outcome_an_event_or_a_file_of_scores(tmp_path, plot):
    for arch, level in {"baseline": 1, "rim": 3}.items():
        summary = SUMMARY | {"equality": level / 4, "events/zapped": 10.0 * level}
        files = {"partners.json": {"focal_per_capita_return": 100 * level}}
        store(tmp_path / arch, summary=summary, files=files, arch__name=arch)
    plot("results", "--measure", "equality", "zapped", "partners")
    for row in ("equality | RIM | 1 | 50k | 0.75 | +0.50", "zapped | RIM | 1 | 50k | 30.0 | +20.0"):
        assert row in plot.out
    assert "partners | RIM | 1 | 50k | 300.0 | +200.0" in plot.out
    with pytest.raises(SystemExit, match="has equalty in its summary"):
        plot("results", "--measure", "equalty")


def test_each_substrate_has_one_row_with_its_controls(tmp_path, plot):
    store(tmp_path / "a", summary=SUMMARY, env__substrate="a")
    store(tmp_path / "b", summary=SUMMARY, episodes=0, env__substrate="b")
    blind = SUMMARY | {"per_capita_return": 3.0}
    store(tmp_path / "blind", summary=blind, env__substrate="a", encoder__blind=True)
    plot("substrates")
    assert plot.out.splitlines()[2:4] == [
        "| `a` | 1.0 | 3.0 ± 0.5 | 7.0 ± 0.5 | 0.25 | 61 |",
        "| `b` | 1.0 |  | 7.0 ± 0.5 | 0.25 | 61 |",
    ]
    store(tmp_path / "b2", 1, summary=SUMMARY, env__substrate="b")
    with pytest.raises(SystemExit, match="b has 2 and 0"):
        plot("substrates")


def test_scenarios_stand_beside_the_best_published_score_and_the_blind_one(tmp_path, plot):
    for seed, score, blind in [(1, 400, False), (2, 410, False), (1, 100, True)]:
        result = {"scenario": "territory__rooms_2", "episodes": 9, "standard_error": 2}
        files = {"s.json": result | {"focal_per_capita_return": score}}
        store(tmp_path / str(score), seed, summary=SUMMARY, files=files, encoder__blind=blind)
    plot("best-published")
    assert "| `territory__rooms_2` | 296.5 | 100.0 ± 2.0 | 405.0 ± 5.0 | 2 |" in plot.out


def test_blanking_is_averaged_over_seeds_that_blanked_as_much(tmp_path, plot):
    def keep(seed, share):
        means = {"nothing": 10, "random": 8, "attended": 4 * seed, "extra_loss": 8 - 4 * seed}
        returns = {name: {"mean": mean, "standard_error": 9} for name, mean in means.items()}
        store(
            tmp_path / str(seed),
            seed,
            files={"blanking.json": {"blank": share, "returns": returns}},
        )

    keep(0, 0.2)
    keep(1, 0.2)
    plot("blanking")
    assert "| RIM | 2 | 10.0 ± 0.0 | 8.0 ± 0.0 | 2.0 ± 2.0 | 6.0 ± 2.0 |" in plot.out
    keep(2, 0.5)
    with pytest.raises(SystemExit, match="blank different shares"):
        plot("blanking")
