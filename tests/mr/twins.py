"""Slow, obvious versions of the estimators, and the reference inputs."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from genestats import mr


@cache
def load(reference, name):
    """Return a reference folder's table, LD, the peer's results and the exact optima."""
    folder = reference / "mr" / name
    ld = next((np.loadtxt(path) for path in folder.glob("ld.tsv*")), None)
    results = [json.loads(path.read_text()) for path in sorted(folder.glob("ex*.json"))]
    return pd.read_csv(folder / "data.tsv", sep="\t"), ld, results[-1], results[0]


def reference_data(reference, name, *, many=False, pruned=False, correlated=False):
    table, ld, expected, _ = load(reference, name)
    x, se_x, y, se_y, n_x, n_y = {
        "lipids": (
            "ldlc hdlc trig",
            "ldlcse hdlcse trigse",
            "chdlodds",
            "chdloddsse",
            17723,
            17723,
        ),
        "calcium": ("calcium", "calciumse", "fastgluc", "fastglucse", 6351, 133010),
        "cis": ("bx1 bx2 bx3", "sx1 sx2 sx3", "by", "sy", 30000, 100000),
    }[name]
    table, k = table.set_index("variant"), None if many else 1
    data = mr.MRData(
        beta_x=table[x.split()[:k]],
        se_x=table[se_x.split()[:k]],
        beta_y=table[y],
        se_y=table[se_y],
        ld=ld,
        n_x=n_x,
        n_y=n_y,
        exposure_correlation=expected["truth"]["cor_x"] if correlated else None,
    )
    return data.select(table.index[table["pruned"] == 1]) if pruned else data


def uneven(data, seed=0):
    """Make the traits' standard errors disproportionate, as in separate studies."""
    rng = np.random.default_rng(seed)
    return replace(data, se_x=data.se_x * rng.uniform(0.9, 1.1, data.se_x.shape))


def recoded(data, rng):
    """Shuffle the variants and count the other allele of half of them."""
    data = data.select(rng.permutation(data.variants.index))
    signs = rng.choice([-1.0, 1.0], len(data))
    ld = None if data.ld is None else data.ld * np.outer(signs, signs)
    return replace(data, beta_x=data.beta_x * signs[:, None], beta_y=data.beta_y * signs, ld=ld)


def q_statistic(data, theta):
    contrast, se = np.r_[1, -np.asarray(theta)], np.column_stack([data.se_y, data.se_x])
    correlation = np.eye(len(contrast))
    correlation[1:, 1:] = data.exposure_correlation
    correlation[0, 1:] = correlation[1:, 0] = data.overlap
    omega = sum(
        contrast[a] * contrast[b] * correlation[a, b] * np.outer(se[:, a], se[:, b]) * data.ld
        for a, b in np.ndindex(correlation.shape)
    )
    residual = data.beta_y - data.beta_x @ theta
    return residual @ np.linalg.inv(omega) @ residual


def gls(data, extra=None):
    """Return the estimates and their standard errors, with further columns if given."""
    x = data.beta_x if extra is None else np.column_stack([data.beta_x, extra])
    weights = np.linalg.inv(np.outer(data.se_y, data.se_y) * data.ld)
    covariance = np.linalg.inv(x.T @ weights @ x)
    return covariance @ x.T @ weights @ data.beta_y, np.sqrt(np.diag(covariance))


def swap_alleles(table, rows):
    table = table.copy()
    table.loc[rows, ["effect_allele", "other_allele"]] = table.loc[
        rows, ["other_allele", "effect_allele"]
    ].to_numpy()
    table.loc[rows, "effect_allele_frequency"] = 1 - table.loc[rows, "effect_allele_frequency"]
    if "beta" in table:
        table.loc[rows, "beta"] *= -1
    return table
