"""Calibration of the GLM engine, the Poisson mixed model and the gap finder."""

from collections import defaultdict

import numpy as np

from benchmarks.harness import accuracy, figure, one_thread, publish
from genestats import stats

RUNS = 1000


def row(setting, method, frame):
    return accuracy(
        setting, method, frame["estimate"], 0.0, frame["lower"], frame["upper"], frame["pvalue"]
    )


def overdispersed(n):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 3))])
    counts = rng.poisson(20 * rng.gamma(4, 0.25, (n, RUNS)))
    for method, options in (
        ("negative binomial", {"family": "negbin"}),
        ("negative binomial, jackknife", {"family": "negbin", "covariance": "jackknife"}),
        ("Poisson (naive)", {"family": "poisson"}),
    ):
        frame = stats.fit_glm_batch(counts, design, **options).to_frame().xs("x1", level="term")
        yield row(f"Overdispersed counts, n = {n}", method, frame)


def clustered():
    rng, results = np.random.default_rng(0), defaultdict(list)
    for _ in range(RUNS):
        donor = np.arange(40).repeat(rng.integers(5, 100, 40))
        design = np.column_stack([np.ones(len(donor)), rng.binomial(2, 0.4, 40)[donor]])
        y = rng.poisson(np.exp(rng.normal(0, 0.4, 40))[donor])
        fits = {
            "Poisson mixed model": stats.fit_poisson_glmm(y, design, groups=donor),
            "cluster sandwich": stats.fit_glm(y, design, family="poisson", clusters=donor),
            "cluster jackknife": stats.fit_glm(
                y, design, family="poisson", clusters=donor, covariance="jackknife"
            ),
            "independent cells (naive)": stats.fit_glm(y, design, family="poisson"),
        }
        for method, fit in fits.items():
            results[method].append(fit.to_frame().loc["x1"])
    for method, rows in results.items():
        frame = {column: np.array([r[column] for r in rows]) for column in rows[0].index}
        yield row("40 donors with 5 to 99 cells", method, frame)


def gaps():
    rng = np.random.default_rng(0)

    def rate(draw, **options):
        return f"{np.mean([stats.find_gap(draw(), **options).found for _ in range(RUNS)]):.1%}"

    for law in ("normal", "uniform", "exponential", "lognormal"):
        rates = [rate(lambda n=n, law=law: getattr(rng, law)(size=n)) for n in (24, 2000)]
        yield figure(
            f"find_gap, false alarms on 24 and 2,000 {law} values", " and ".join(rates), "1%"
        )
    yield figure(
        "find_gap with assume_normal, false alarms on 24 normal values",
        rate(lambda: rng.normal(size=24), assume_normal=True),
        "1%",
    )
    for distance in (6, 10):
        means = np.r_[np.zeros(18), np.full(6, distance)]
        rates = [
            rate(lambda means=means: rng.normal(means), assume_normal=normal)
            for normal in (False, True)
        ]
        what = f"find_gap, 6 of 24 values {distance} SD away: found without and with assume_normal"
        yield figure(what, " and ".join(rates))


def main():
    one_thread()
    notes = """The true coefficient is zero. Model-based intervals use the normal distribution and
    the maximum-likelihood variance, as MASS and lme4 do, and are too short with few observations
    or donors; the jackknife holds its level there."""
    publish(
        "calibration",
        "stats",
        [*overdispersed(30), *overdispersed(200), *clustered(), *gaps()],
        notes,
    )


if __name__ == "__main__":
    main()
