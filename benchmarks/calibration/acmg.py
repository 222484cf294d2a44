"""Coverage of the likelihood ratio's and of F1's intervals."""

import numpy as np

from benchmarks.harness import accuracy, one_thread, publish
from genestats import acmg

RUNS = 1000


def likelihood_ratios(rng, n, sensitivity, false_rate):
    tp, fp = rng.binomial(n, sensitivity, RUNS), rng.binomial(n, false_rate, RUNS)
    fits = [
        acmg.odds_path(
            true_positives=a, false_negatives=n - a, false_positives=b, true_negatives=n - b
        )
        .to_frame()
        .loc["positive", ["estimate", "lower", "upper", "pvalue"]]
        for a, b in zip(tp, fp, strict=True)
    ]
    *ratios, pvalue = np.array(fits, dtype=float).T
    truth = np.log(sensitivity / false_rate)
    setting = (
        f"log likelihood ratio; {n} + {n} controls, positive in {sensitivity} and {false_rate}"
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate, lower, upper = np.log(ratios)
        naive, half = np.log(tp / fp), 1.96 * np.sqrt(1 / tp + 1 / fp - 2 / n)
        return [
            accuracy(
                setting, "odds_path", estimate, truth, lower, upper, None if truth else pvalue
            ),
            accuracy(setting, "naive: Wald interval", naive, truth, naive - half, naive + half),
        ]


def f1(rng, n, share, right):
    fits = []
    for _ in range(RUNS):
        truth = rng.random(n) < share
        score = acmg.score_verification(truth ^ (rng.random(n) > right), truth, n_bootstrap=200)
        fits.append(score.to_frame().loc["f1"])
    estimate, se, lower, upper, mean = np.array(fits).T
    truth = 2 * share * right / (2 * share * right + 1 - right)
    setting, half = f"F1; {n} verdicts, {right:.0%} right", 1.96 * se
    return [
        accuracy(setting, "score_verification", estimate, truth, lower, upper),
        accuracy(setting, "naive: bootstrap mean and sd", mean, truth, mean - half, mean + half),
    ]


def main():
    one_thread()
    rng, rows = np.random.default_rng(0), []
    for setting in [(20, 0.9, 0.05), (200, 0.8, 0.1), (30, 0.3, 0.3)]:
        rows += likelihood_ratios(rng, *setting)
    for setting in [(40, 0.4, 0.92), (240, 0.4, 0.65)]:
        rows += f1(rng, *setting)
    notes = """The Wald interval fails whenever no benign control is positive. There odds_path
    assumes one contrary control, which biases its estimate towards 1 on purpose."""
    publish("calibration", "acmg", rows, notes)


if __name__ == "__main__":
    main()
