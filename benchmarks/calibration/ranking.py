"""Coverage of paired comparisons, and the rankers on the surrogate task."""

import numpy as np

from benchmarks.harness import accuracy, figure, one_thread, publish, reference_dir
from genestats import ranking
from tests.ranking import surrogate

RUNS = 2000
OUTSIDE = ["gemini-3-pro", "gpt-5.4", "LLM RRF Ensemble"]


def scores(rng, studies, study_sd, advantage):
    """Skewed scores, cut at 0 as AnDCG is. Screens of a study share part of each ranker's luck."""
    level = rng.gamma(0.8, 0.1, len(studies))
    luck = (
        rng.normal(0, 0.04, (2, len(studies)))
        + rng.normal(0, study_sd, (2, studies.max() + 1))[:, studies]
    )
    first, second = np.maximum(level + luck, 0)
    return first + advantage * rng.exponential(size=len(studies)), second


def comparisons():
    uneven = np.arange(30).repeat([12, 8, 6, 5, 5, 4, 4] + [2] * 16 + [1] * 7)
    settings = [
        ("83 independent screens, no difference", np.arange(83), 0, 0),
        ("83 independent screens, difference 0.02", np.arange(83), 0, 0.02),
        ("15 independent screens, difference 0.02", np.arange(15), 0, 0.02),
        ("83 screens from 30 studies, no difference", uneven, 0.03, 0),
    ]
    for setting, studies, study_sd, advantage in settings:
        methods = (
            {"compare_rankers, groups": studies, "naive: no groups": None}
            if study_sd
            else {"compare_rankers": None}
        )
        for method, groups in methods.items():
            draws = (
                scores(np.random.default_rng(run), studies, study_sd, advantage)
                for run in range(RUNS)
            )
            fits = [ranking.compare_rankers(*pair, groups=groups) for pair in draws]
            estimate, lower, upper, pvalue = np.array(
                [(f.estimate, *f.conf_int(), f.pvalue) for f in fits]
            ).T
            yield accuracy(
                setting, method, estimate, advantage, lower, upper, None if advantage else pvalue
            )


def surrogate_task():
    screens, outside, hits, library = surrogate.load(reference_dir() / "ranking")
    train, test = screens[screens["split"] == "train"], screens[screens["split"] == "test"]
    rankers = {
        "phenotype frequency (the baseline)": surrogate.baseline(),
        "CombinedRanker (chosen beforehand)": ranking.CombinedRanker(),
        "FrequencyRanker": ranking.FrequencyRanker(),
        "NeighbourRanker": ranking.NeighbourRanker(),
        "FusionRanker of CombinedRanker and three language-model lists": ranking.FusionRanker(
            OUTSIDE, rankers=[ranking.CombinedRanker()]
        ),
    }
    lists = {
        name: ranker.fit(train, hits).predict(test.join(outside))
        for name, ranker in rankers.items()
    }
    lists["the published language-model ensemble alone"] = outside[OUTSIDE[-1]][test.index]
    result = ranking.score_lists(lists, surrogate.relevance(hits, library, test.index))
    baseline, *others = lists
    means = result.summary()["estimate"]
    yield figure(f"Surrogate task: {baseline}", f"{means[baseline]:.3f}")
    for name in others:
        paired, grouped = (
            result.compare(name, baseline, groups=g) for g in (None, test["source_id"])
        )
        ends = [f"{end:+.4f}" for fit in (paired, grouped) for end in fit.conf_int()]
        text = "{:.3f}; {:+.4f} on the baseline ({} to {}; by study {} to {})"
        target = "interval above 0" if "chosen" in name else ""
        yield figure(
            f"Surrogate task: {name}", text.format(means[name], paired.estimate, *ends), target
        )


def main():
    one_thread()
    notes = """
        The surrogate task's figures are mean AnDCG@100 on 83 test screens, with paired 95%
        intervals. Its hits are each screen's published top genes, and every screen is taken to
        assay one library, so they are not AssayBench scores. The rankers are fitted to the 450
        training screens. Their defaults were fixed on those and the 49 validation screens, before
        the test screens were scored.
    """
    publish("calibration", "ranking", [*comparisons(), *surrogate_task()], notes)


if __name__ == "__main__":
    main()
