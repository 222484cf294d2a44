"""The GLM engine against statsmodels, jaxqtl and lme4."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.harness import cpu_seconds, one_thread, publish, race, run_python, run_r
from genestats import stats

N_GENES, N_PEER_GENES = 2000, 100
JAXQTL = """
import json, time, jax, numpy as np
jax.config.update("jax_enable_x64", True)
import equinox, jax.numpy as jnp
from jaxqtl.distribution import NegativeBinomial
from jaxqtl.infer import GeneralizedLinearModel
data = np.load("data.npz")
fit = equinox.filter_jit(GeneralizedLinearModel(NegativeBinomial()).fit)
x, offset = jnp.asarray(data["design"]), jnp.asarray(data["offset"])
genes = [jnp.asarray(y, float) for y in data["counts"].T]
times = []
for _ in range(3):
    started = time.process_time()
    betas = [np.asarray(fit(x, y, offset).beta).tolist() for y in genes]
    times.append(time.process_time() - started)
print(json.dumps({"seconds": min(times), "betas": betas}))
"""
LME4 = """
suppressMessages(library(lme4)); cells <- read.csv("cells.csv")
seconds <- cpu(fit <- glmer(y ~ x0 + x1 + x2 + x3 + x4 + (1 | donor), cells, poisson))
cat(jsonlite::toJSON(list(seconds = seconds, beta = unname(fixef(fit))), digits = 12))
"""


def overdispersed_counts(n, n_genes):
    rng = np.random.default_rng(0)
    design, offset = np.column_stack([np.ones(n), rng.normal(size=(n, 10))]), rng.normal(0, 0.3, n)
    effects = np.vstack([rng.uniform(0, 5, n_genes), rng.normal(0, 0.1, (10, n_genes))])
    alpha, mean = rng.uniform(0.05, 1, n_genes), np.exp(design @ effects + offset[:, None])
    return rng.poisson(mean * rng.gamma(1 / alpha, alpha, mean.shape)), design, offset


def donor_cells(n_cells, n_donors):
    rng = np.random.default_rng(0)
    donor = rng.integers(n_donors, size=n_cells)
    x = np.column_stack([rng.normal(size=(n_donors, 3))[donor], rng.normal(size=(n_cells, 2))])
    y = rng.poisson(np.exp(x @ np.full(5, 0.15) + rng.normal(0, 0.5, n_donors)[donor]))
    return pd.DataFrame(x).add_prefix("x").assign(y=y, donor=donor)


def with_statsmodels(counts, design, offset):
    with warnings.catch_warnings(action="ignore"):
        fits = [
            sm.NegativeBinomial(y, design, offset=offset).fit(disp=0, maxiter=200) for y in counts.T
        ]
        return [(fit.params[:-1], fit.bse)[0] for fit in fits]


def negative_binomial(n, target, folder):
    counts, design, offset = overdispersed_counts(n, N_GENES)
    some = counts[:, :N_PEER_GENES]
    np.savez(Path(folder, "data.npz"), counts=some, design=design, offset=offset)
    ours, batch = cpu_seconds(
        partial(stats.fit_glm_batch, counts, design, family="negbin", offset=offset)
    )
    peers = {
        "statsmodels": (*cpu_seconds(partial(with_statsmodels, some, design, offset)), target),
        "jaxqtl": (*run_python(JAXQTL, folder).values(), 10),
    }
    work = f"{N_GENES:,} negative-binomial fits, 10 covariates, n = {n:,}"
    for peer, (seconds, betas, goal) in peers.items():
        gap = np.abs(batch.estimate[:N_PEER_GENES] - np.array(betas)).max(axis=1).median()
        seconds *= N_GENES / N_PEER_GENES
        yield race(work, peer, ours, seconds, goal, f"median largest difference {gap:.0e}")


def mixed_model(folder):
    cells = donor_cells(20_000, 200)
    cells.to_csv(Path(folder, "cells.csv"), index=False)
    formula = "y ~ x0 + x1 + x2 + x3 + x4"
    ours, fit = cpu_seconds(
        lambda: stats.fit_poisson_glmm(formula, cells, groups="donor", n_nodes=1), 9
    )
    peer = run_r(LME4, folder)
    agreement = f"coefficients within {np.abs(fit.estimate - peer['beta']).max():.0e}"
    work = "Poisson mixed model (Laplace), 20,000 cells of 200 donors, 5 covariates"
    return race(work, "lme4 glmer", ours, peer["seconds"][0], 200, agreement)


def main():
    one_thread()
    with tempfile.TemporaryDirectory() as folder:
        rows = [*negative_binomial(100, 100, folder), *negative_binomial(1000, 40, folder)]
        rows.append(mixed_model(folder))
    notes = f"""Each fit estimates its dispersion and standard errors. The peers run with their
    default optimisers and tolerances on {N_PEER_GENES} of the genes, and their time is scaled
    up."""
    publish("speed", "stats", rows, notes)


if __name__ == "__main__":
    main()
