"""Mutations clustered by their share of cancer cells, over one or several samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    Seed,
    as_positive,
    check_integer,
    check_unique,
    counted,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes, axes, legend_above, literal
from genestats.core.results import Result
from genestats.io import Role, read_table
from genestats.io.roles import binds

ROLES = (
    Role("mutation", "text", ["mutation_id"]),
    Role("sample", "text", ["sample_id"], required=False),
    Role("ref_count", "count", ["ref_counts", "t_ref_count"]),
    Role("alt_count", "count", ["alt_counts", "var_counts", "t_alt_count"]),
    Role("major_cn", "count"),
    Role("minor_cn", "count"),
    Role("normal_cn", "count", required=False),
    Role("purity", "fraction", ["tumour_content", "tumor_content"]),
)
GRID = np.linspace(1e-6, 1 - 1e-6, 100)
_ERROR_RATE = 1e-3


class Clones(Result):
    """Clusters of mutations, numbered from the most prevalent.

    Attributes
    ----------
    clones
        By clone and sample: n_mutations, and the share of cancer cells as estimate, se, lower and
        upper. The 95% limits take the clusters, purity and copy numbers as known.
    mutations
        Each one's clone, and the probability of that.
    """

    clones: pd.DataFrame
    mutations: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each clone's prevalence across the samples."""
        ax = axes(ax)
        for clone, own in self.clones.groupby("clone"):
            names = list(map(literal, own.index.get_level_values("sample")))
            label = f"{clone} ({own['n_mutations'].iloc[0]:,})"
            ax.errorbar(names, own["estimate"], 1.96 * own["se"], marker="o", label=label)
        ax.set(xlabel="sample", ylabel="share of cancer cells", ylim=(-0.03, 1.03))
        return legend_above(ax)


@public
@binds(*ROLES)
def cluster_clones(
    mutations: Any,
    *,
    max_clones: int = 10,
    precision: float = 200,
    restarts: int = 10,
    rng: Seed = 0,
    columns: Mapping[str, str] | None = None,
) -> Clones:
    """Fit PyClone-VI's mixture by variational Bayes, and keep the best of several starts.

    Parameters
    ----------
    mutations
        A table or its file, with a row for each mutation and sample: ref_count, alt_count,
        major_cn, minor_cn and purity. A mutation that a sample lacks is judged by the others.
    precision
        Of the beta-binomial read counts; larger is nearer the binomial.

    Returns
    -------
    Clones
        The clones, and each mutation's.

    References
    ----------
    Gillis and Roth (2020). BMC Bioinformatics 21, 571.
    """
    table = read_table(mutations).bind(*ROLES, columns=columns)
    frame, findings = table.frame, table.findings
    frame = frame.assign(sample=frame.get("sample", "tumour"), normal_cn=frame.get("normal_cn", 2))
    check_unique(frame["mutation"] + " in " + frame["sample"], "The mutations")
    reject(frame["purity"] <= 0, frame["purity"], "purity", "a sample needs cancer cells")
    reject(
        frame["minor_cn"] > frame["major_cn"],
        frame["minor_cn"],
        "minor_cn",
        "it cannot exceed major_cn",
    )
    if n := int((frame["major_cn"] == 0).sum()):
        message = f"Left out {counted(n, 'row')} at which the tumour has no copy."
        frame = frame[frame["major_cn"] > 0]
        findings += [notice("no_copies", message, "dropped", n=n)]
    if not len(frame):
        raise InputError("No mutation lies where the tumour has a copy.")
    (rows, ids), (places, samples) = (
        pd.factorize(frame[c], sort=True) for c in ("mutation", "sample")
    )
    logs = np.zeros((len(ids), len(samples), len(GRID)))
    logs[rows, places] = grid_logliks(frame, float(as_positive(precision, "precision")))
    if n := logs[..., 0].size - len(frame):
        message = (
            f"{counted(n, 'pair')} of mutation and sample have no row. Absence needs zero reads."
        )
        findings += [notice("rows_absent", message, doubtful=n > len(frame) / 10, n=n)]
    logs -= logs.max(axis=2, keepdims=True)
    random, k = np.random.default_rng(rng), check_integer(max_clones, "max_clones")
    fits = (_fit(logs, k, random) for _ in range(check_integer(restarts, "restarts")))
    _, chances, posterior = max(fits, key=lambda fit: fit[0])
    sizes, mean = np.bincount(best := chances.argmax(axis=1), minlength=k), posterior @ GRID
    order = [c for c in np.argsort(-mean.sum(axis=1)) if sizes[c]]
    if len(order) == k > 1:
        message = f"All {k} clones are in use, so there may be more: raise max_clones."
        findings += [notice("too_few_clones", message, doubtful=True)]
    below, half = posterior[order].cumsum(axis=2), GRID[1] / 2
    found = {
        "n_mutations": sizes[order].repeat(len(samples)),
        "estimate": mean[order].ravel(),
        "se": np.sqrt(np.abs(posterior @ GRID**2 - mean**2) + half**2 / 3)[order].ravel(),
        "lower": np.maximum(GRID[(below > 0.025).argmax(axis=2)] - half, 0).ravel(),
        "upper": np.minimum(GRID[(below > 0.975).argmax(axis=2)] + half, 1).ravel(),
    }
    index = pd.MultiIndex.from_product(
        [range(1, len(order) + 1), samples], names=["clone", "sample"]
    )
    members = {"clone": 1 + pd.Index(order).get_indexer(best), "probability": chances.max(axis=1)}
    return Clones(
        clones=pd.DataFrame(found, index),
        mutations=pd.DataFrame(members, pd.Index(ids, name="mutation")),
        findings=findings,
    )


def grid_logliks(frame: pd.DataFrame, precision: float) -> Array:
    """Return each row's log-likelihood on `GRID`, averaged over its possible genotypes."""
    names = ["ref_count", "alt_count", "major_cn", "minor_cn", "normal_cn", "purity"]
    ref, alt, major, minor, normal, purity = frame[names].to_numpy(float).T[:, :, None]
    copies, total = major + minor, np.full((len(frame), len(GRID)), -np.inf)
    # Before the change in copy number, any number of the major allele's copies; after it, one.
    cases = [(m, normal, major >= m) for m in range(1, int(major.max()) + 1)]
    for m, others, applies in [*cases, (1, copies, copies != normal)]:
        at = applies[:, 0]
        without = (1 - purity[at]) * normal[at] + purity[at] * (1 - GRID) * others[at]
        mutated = purity[at] * GRID * copies[at]
        p = without * _ERROR_RATE + mutated * np.minimum(m / copies[at], 1 - _ERROR_RATE)
        a = precision * p / (without + mutated)
        logs = special.betaln(alt[at] + a, ref[at] + precision - a) - special.betaln(
            a, precision - a
        )
        total[at] = np.logaddexp(total[at], logs)
    ways = -np.log(ref + alt + 1) - special.betaln(ref + 1, alt + 1)
    return total + ways - np.log(major + (copies != normal))


def _fit(logs: Array, k: int, random: np.random.Generator) -> tuple[float, Array, Array]:
    """Return the evidence's lower bound, each mutation's chances, and each clone's posterior."""
    flat, bound = logs.reshape(len(logs), -1), -np.inf
    chances = random.dirichlet(np.ones(k), len(logs)).T
    for _ in range(2000):
        sums = (chances @ flat).reshape(k, *logs.shape[1:])
        top = sums.max(axis=2, keepdims=True)
        posterior = np.exp(np.maximum(sums - top, -200))
        posterior /= (mass := posterior.sum(axis=2, keepdims=True))
        sizes = 1 + chances.sum(axis=1)
        before, bound = (
            bound,
            (
                (top + np.log(mass)).sum()
                + special.gammaln(sizes).sum()
                - np.vdot(chances, np.log(chances))
            ),
        )
        if bound - before < 1e-6 * abs(bound):
            break
        scores = posterior.reshape(k, -1) @ flat.T + special.digamma(sizes)[:, None]
        chances = np.exp(np.maximum(scores - scores.max(axis=0), -200))
        chances /= chances.sum(axis=0)
    return float(bound), chances.T, posterior
